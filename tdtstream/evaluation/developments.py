"""Measure the develop stage, beside baselines: how well it groups an event's true matches, and which it calls new."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec

from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.decision import Decision
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.develop.stage import Develop
from tdtstream.engine.pipeline import BATCH, Pipeline
from tdtstream.evaluation.clustering import Assignment, b_cubed, day_of, one_pass
from tdtstream.evaluation.corpus import Corpus, note
from tdtstream.evaluation.protocol import Conditions, Task, tasks
from tdtstream.evaluation.tables import Table, figure
from tdtstream.stores.memory import MemoryStore

STAGE = "develop"


class Matches(NamedTuple):
    """An event's examples, and the labelled stories that came after them."""

    event_id: str
    examples: list[Weighed]
    later: list[Weighed]


class Figures(msgspec.Struct, frozen=True):
    """An undefined figure is NaN. The first four are undefined if no story has a labelled development."""

    b3_precision: float
    b3_recall: float
    b3_f1: float
    told: float
    """The share of labelled developments, other than the examples', in which some match was called new."""
    new: float
    """The share of matches that are new."""


class Measured(msgspec.Struct, frozen=True):
    matches: int
    rules: dict[str, Figures]
    """For the stage and for each baseline, the mean over events."""
    events: dict[str, Figures]
    """The stage's figures for each event."""
    notes: list[str]

    def tables(self, per_event: bool = False) -> list[Table]:
        title = f"Developments of the {self.matches:,} true matches, mean of {len(self.events):,} events"
        events = [_table("The develop stage on each event", "Event", self.events)] if per_event else []
        return [*events, _table(title, "Rule", self.rules)]


def measure(corpus: Corpus, profile: Profile, conditions: Conditions, labels: Mapping[str, str]) -> Measured:
    """Feed the stage the labelled matches, not the tracker's. `labels` maps a story's id to its development."""
    pipeline = Pipeline(MemoryStore(), profile)
    events = _replay(corpus, pipeline, tasks(corpus, conditions)[0])
    rules: dict[str, Callable[[Matches], list[Assignment]]] = {
        STAGE: lambda matches: by_stage(pipeline.develop, matches),
        "simple rule": by_simple_rule,
        "one a day": by_day,
        "every match": lambda matches: [Assignment(at, True) for at in range(len(matches.later))],
    }
    by_rule = {
        name: {matches.event_id: figures(matches, rule(matches), labels) for matches in events}
        for name, rule in rules.items()
    }
    stories = [each.story.id for matches in events for each in matches.later]
    unlabelled = [repr(story_id) for story_id in stories if labels and story_id not in labels]
    return Measured(
        len(stories),
        {name: mean(by_event.values()) for name, by_event in by_rule.items()},
        by_rule[STAGE],
        note("matches with no labelled development, which count only towards those that are new", unlabelled),
    )


def _replay(corpus: Corpus, pipeline: Pipeline, found: Sequence[Task]) -> list[Matches]:
    """Ingest the stories, and register each event after its examples."""
    wanted = {at for task in found for at in task.tested[task.on_event].tolist()}
    weighed: dict[int, Weighed] = {}
    examples: dict[str, list[Weighed]] = {}
    done = 0
    for task in [*sorted(found, key=lambda task: task.start), None]:
        end = task.start if task else len(corpus.stories)
        for start in range(done, end, BATCH):
            for each in pipeline.admit(corpus.stories[start : min(start + BATCH, end)]):
                if (at := corpus.positions[each.story.id]) in wanted:
                    weighed[at] = each
        done = end
        if task:
            event = pipeline.registry.add(task.event)
            examples[event.id] = [Weighed(one.story, one.vector, one.seq, "") for one in event.examples]
    return [
        Matches(task.event.id, examples[task.event.id], [weighed[at] for at in positions])
        for task in found
        if (positions := task.tested[task.on_event].tolist())
    ]


def develop_true_matches(
    corpus: Corpus, profile: Profile, conditions: Conditions
) -> dict[str, list[Decision]]:
    """Each event's labelled matches, as the develop stage describes them."""
    pipeline = Pipeline(MemoryStore(), profile)
    events = _replay(corpus, pipeline, tasks(corpus, conditions)[0])
    return {matches.event_id: _developed(pipeline.develop, matches) for matches in events}


def _developed(stage: Develop, matches: Matches) -> list[Decision]:
    decisions = [blank_decision(each, None) for each in matches.later]
    for decision in decisions:
        decision["event_id"], decision["decision"] = matches.event_id, "YES"
    return stage.process(decisions, matches.later)


def by_stage(stage: Develop, matches: Matches) -> list[Assignment]:
    return [Assignment(each["development"], each["new"]) for each in _developed(stage, matches)]


def by_simple_rule(matches: Matches) -> list[Assignment]:
    stories = [*matches.examples, *matches.later]
    vectors, days = [each.vector for each in stories], [day_of(each.story) for each in stories]
    return one_pass(vectors, days, threshold=0.25, decay=1, refresh=False)[len(matches.examples) :]


def by_day(matches: Matches) -> list[Assignment]:
    seen, placed = {day_of(each.story) // 1 for each in matches.examples}, []
    for each in matches.later:
        placed.append(Assignment(day := day_of(each.story) // 1, day not in seen))
        seen.add(day)
    return placed


def figures(matches: Matches, placed: Sequence[Assignment], labels: Mapping[str, str]) -> Figures:
    new = fmean(each.new for each in placed)
    pairs = [
        (labels[weighed.story.id], each)
        for weighed, each in zip(matches.later, placed, strict=True)
        if weighed.story.id in labels
    ]
    if not pairs:
        return Figures(math.nan, math.nan, math.nan, math.nan, new)
    to_tell = {label for label, _ in pairs} - {labels.get(each.story.id) for each in matches.examples}
    told = len(to_tell & {label for label, each in pairs if each.new}) / len(to_tell) if to_tell else math.nan
    return Figures(*b_cubed([(label, each.cluster) for label, each in pairs]), told, new)


def mean(events: Iterable[Figures]) -> Figures:
    columns = zip(*map(msgspec.structs.astuple, events), strict=True)
    defined = ([value for value in column if not math.isnan(value)] for column in columns)
    return Figures(*(fmean(values) if values else math.nan for values in defined))


def _table(title: str, first: str, rows: Mapping[str, Figures]) -> Table:
    cells = [[name, *map(figure, msgspec.structs.astuple(row))] for name, row in rows.items()]
    return Table(title, [first, "B³ precision", "B³ recall", "B³ F1", "Told", "New"], cells)
