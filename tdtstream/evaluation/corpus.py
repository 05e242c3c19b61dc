"""A corpus: stories in order, with labels that say which event each story is on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.reading import Labelled
from tdtstream.stores.base import Arrival

NAMED = 5


def note(what: str, names: Sequence[str]) -> list[str]:
    """One line that counts some things and names the first few, or no line if there are none."""
    more = ", …" if len(names) > NAMED else ""
    return [f"{what}: {len(names):,} ({', '.join(names[:NAMED])}{more})"] if names else []


@dataclass(frozen=True)
class Corpus:
    """Stories are referred to by position. `yes` and `brief` map each event to the ascending positions of its labels.

    `events` are the user's own definitions, if any. `notes` describe the parts of the input that could not be used.
    """

    stories: list[Story]
    positions: dict[str, int]
    yes: dict[str, list[int]]
    brief: dict[str, list[int]]
    events: list[Event] | None
    notes: list[str]
    analysed: dict[AnalyserSettings, dict[Story, Arrival]] = field(
        default_factory=dict, repr=False, compare=False
    )
    """A cache of analysed stories, which the first replay fills for the later ones."""

    @classmethod
    def of(
        cls, stories: Iterable[Story], labels: Iterable[Labelled], events: Iterable[Event] | None = None
    ) -> "Corpus":
        """Build a corpus. Labels name ids, not versions, so only the first usable version of each story is kept."""
        first: dict[str, Story] = {}
        left_out = []
        for story in stories:
            if story.withdrawn or story.id in first:
                left_out.append(repr(story.id))
            else:
                first[story.id] = story
        if not first:
            raise BadInput("there are no stories to evaluate on")
        positions = {story_id: position for position, story_id in enumerate(first)}

        yes: dict[str, list[int]] = {}
        brief: dict[str, list[int]] = {}
        unknown = []
        for label in sorted(labels, key=lambda label: positions.get(label.story_id, -1)):
            lists = {"YES": yes.setdefault(label.event_id, []), "BRIEF": brief.setdefault(label.event_id, [])}
            if label.story_id not in positions:
                unknown.append(f"{label.story_id!r} on line {label.line}")
            elif label.level in lists:
                lists[label.level].append(positions[label.story_id])

        notes = note("stories left out as withdrawn or as repeats of an id", left_out)
        notes += note("labels that name an unknown story", unknown)
        dates = [story.published for story in first.values() if story.published]
        if dates and dates[0] > dates[-1]:
            notes.append(
                "the first story is dated after the last, and stories are replayed in the file's order"
            )
        return cls(
            list(first.values()), positions, yes, brief, None if events is None else list(events), notes
        )

    def resolve(self, examples: Iterable[str | Story]) -> tuple[Story, ...]:
        return tuple(self.stories[self.positions[e]] if isinstance(e, str) else e for e in examples)
