"""Which stories are an event's examples and which are its test set, under each condition."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.evaluation.corpus import Corpus, note
from tdtstream.evaluation.measures import Flags, Numbers

EXAMPLES = 4

Registration = Literal["early", "late", "empty"]


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How events are registered and used. The defaults are the paper's protocol, run as production runs."""

    examples: int | None = None
    """Examples for each event, the paper's Nt. The default is 4, or all that the event's own definition has."""
    titles: bool = False
    """Each example is given as its title alone."""
    registration: Registration = "early"
    """`late` takes the examples from the middle of the event; `empty` starts the system at registration."""
    clean: bool = False
    """Use the labels to keep an event's own earlier stories out of its negative examples."""
    verdicts: int = 0
    """A user judges this many of each event's first alerts."""
    questions: int = 0
    """A user answers up to this many of each event's questions."""
    negatives: int | Literal["all"] | None = None
    """Use this many stories before each registration, or all, as negative examples instead of the backgrounds."""
    steady: bool = False
    """Turn off `adapt`, so that no threshold moves with the event's matches. Level fitting needs this."""
    hindsight: bool = False
    """Means and deviations come from the finished run, not from the profile."""

    def __str__(self) -> str:
        parts = [
            self.examples and f"Nt = {self.examples}",
            self.titles and "titles alone as examples",
            {"early": "", "late": "late registration", "empty": "an empty system"}[self.registration],
            self.verdicts and f"{self.verdicts} alerts judged",
            self.questions and f"up to {self.questions} questions answered",
            self.negatives and f"{self.negatives} earlier stories as negatives",
            "standardised in hindsight" if self.hindsight else "online",
        ]
        return ", ".join(part for part in parts if part)


@dataclass(frozen=True)
class Task:
    """One event to test. It is registered after `start` stories, and `tested` holds the positions of its test set."""

    event: Event
    examples: tuple[Story, ...]
    start: int
    tested: Numbers
    on_event: Flags


def tasks(corpus: Corpus, conditions: Conditions) -> tuple[list[Task], list[str]]:
    """Return a task for each event that can be tested, and notes on the others. Raises BadInput if there is no task."""
    count = conditions.examples or EXAMPLES
    notes = list(corpus.notes)
    if corpus.events is None:
        drawn = {event_id: _draw(corpus, event_id, count, conditions) for event_id in sorted(corpus.yes)}
        events = [Event(id=event_id, examples=examples) for event_id, examples in drawn.items() if examples]
    else:
        notes += note("labelled events left out as not in the events file", _absent(corpus.events, corpus))
        drawn = {event.id: _given(corpus, event, conditions) for event in corpus.events}
        events = [replace(event, examples=drawn[event.id]) for event in corpus.events if drawn[event.id]]
        short = [repr(event.id) for event in events if len(event.examples) < (conditions.examples or 0)]
        notes += note(f"events defined with fewer than {count} examples", short)
    too_few = [repr(event_id) for event_id, examples in drawn.items() if not examples]
    notes += note(f"events left out for too few stories (examples: {count}, and one to find)", too_few)

    found = [_task(corpus, event) for event in events]
    notes += note(
        "events with no labelled story to find, so that only their false alarms count",
        [repr(task.event.id) for task in found if not task.on_event.any()],
    )
    if not any(task.on_event.any() for task in found):
        raise BadInput("; ".join(["no event has a labelled story after its examples", *notes]))
    if conditions.titles:
        untitled = [repr(story.id) for task in found for story in task.examples if not story.title]
        notes += note("examples kept whole for want of a title", untitled)
        found = [_titles_alone(task) for task in found]
    return found, notes


def _absent(events: list[Event], corpus: Corpus) -> list[str]:
    return [repr(event_id) for event_id in sorted(corpus.yes.keys() - {event.id for event in events})]


def _given(corpus: Corpus, event: Event, conditions: Conditions) -> tuple[str | Story, ...]:
    examples = event.examples[: conditions.examples]
    if conditions.registration == "late":
        return _draw(corpus, event.id, conditions.examples or len(examples), conditions)
    return examples


def _draw(corpus: Corpus, event_id: str, count: int, conditions: Conditions) -> tuple[str | Story, ...]:
    """Choose consecutive YES or BRIEF stories as examples. Return none if no YES story would be left to find."""
    yes = corpus.yes.get(event_id)
    usable = sorted(at for at in (*yes, *corpus.brief[event_id]) if at < yes[-1]) if yes else []
    if len(usable) < count:
        return ()
    first = min((len(usable) + 1) // 2, len(usable) - count) if conditions.registration == "late" else 0
    return tuple(corpus.stories[at].id for at in usable[first : first + count])


def _task(corpus: Corpus, event: Event) -> Task:
    given = (*event.examples, *event.counter_examples)
    named = [example for example in given if isinstance(example, str)]
    for story_id in named:
        if story_id not in corpus.positions:
            raise BadInput(f"event {event.id!r}: no story has the id {story_id!r}")
    start = max((corpus.positions[story_id] + 1 for story_id in named), default=0)
    pasted = [corpus.positions.get(example.id, -1) for example in given if isinstance(example, Story)]
    later = np.arange(start, len(corpus.stories), dtype=np.int32)
    tested = later[~np.isin(later, [*corpus.brief.get(event.id, []), *pasted])]
    return Task(
        event, corpus.resolve(event.examples), start, tested, np.isin(tested, corpus.yes.get(event.id, []))
    )


def _titles_alone(task: Task) -> Task:
    titles = [
        Story(f"{story.id} (title)", story.title, lang=story.lang) if story.title else story
        for story in task.examples
    ]
    return Task(
        replace(task.event, examples=tuple(titles)), tuple(titles), task.start, task.tested, task.on_event
    )
