"""An event's stored definition. Everything else about the event can be derived from it."""

from collections.abc import Iterable, Iterator

import msgspec

from tdtstream.core.event import MAX_EXAMPLES, Event, Settings
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector

FORMAT = 2
WITHOUT_QUERY = 1
"""Format 2 adds the query. An event that has none is still written in format 1, which earlier releases can read."""

PASTED = 0
"""The seq of a story that did not come over the wire, whose seqs begin at 1."""


class Example(msgspec.Struct, frozen=True):
    """A story that an event learns from."""

    story: Story
    vector: Vector
    seq: int = PASTED


class Verdict(msgspec.Struct, frozen=True):
    example: Example
    yes: bool
    margin: float | None = None
    """The logarithm of the story's score over the threshold, just before it was judged. See `scoring.breadth`."""


class Edit(msgspec.Struct, frozen=True):
    """A change that a person made, after the story with this seq."""

    seq: int
    what: tuple[str, ...]
    """The names of the settings that changed, and "examples", "counter_examples" or "verdicts"."""
    paused: bool
    """Whether the event was paused from then on."""


class Definition(msgspec.Struct, frozen=True, kw_only=True):
    """An event as it is stored. Each change by a person is a new version.

    `learned`, `prominence` and `withdrawn` come from the stream. In the store they are only where learning starts:
    `engine.learned` brings them up to date.
    """

    id: str
    version: int
    settings: Settings
    analyser: str
    examples: tuple[Example, ...]
    counter_examples: tuple[Example, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    registered: int | None = None
    """The last seq before the event went live. The store fills it in."""
    edits: tuple[Edit, ...] = ()
    """The latest changes, oldest first."""
    learned: tuple[Example, ...] = ()
    """The matches that the event has taken as further examples, if it is set to `follow`."""
    prominence: int = 0
    """By how many steps its recent matches have lowered its threshold; -1 raises it. See `scoring.prominence`."""
    withdrawn: tuple[str, ...] = ()
    """The ids of its stories that the wire has retracted. They teach nothing, unless the wire brings them back."""
    restarts: int = 0
    """How often a person has changed `learned` or `prominence`. Learning then restarts from the new values."""
    format: int = WITHOUT_QUERY

    @property
    def name(self) -> str:
        return self.settings.name or self.id

    @property
    def is_watch(self) -> bool:
        """Whether its query alone decides. A verdict on a watch holds for that story, and teaches nothing."""
        return not self.examples

    @property
    def newest_example(self) -> int:
        """The highest seq among the examples, which is `PASTED` if none came over the wire."""
        return max((example.seq for example in self.examples), default=PASTED)

    @property
    def idle(self) -> bool:
        """Whether nothing is decided for it: it is paused, or all that a person vouched for is withdrawn."""
        return self.settings.paused or self.unfounded

    @property
    def unfounded(self) -> bool:
        """Whether withdrawals have left the event with no example and no story judged YES."""
        if self.is_watch or not self.withdrawn:
            return False
        return not self._teaching((*self.examples, *self._judged(yes=True)))

    @property
    def standing(self) -> list[Example]:
        """The user's examples that are in use. An `unfounded` event keeps them all, so that it can be explained."""
        return list(self.examples) if self.unfounded else self._teaching(self.examples)

    @property
    def vouched(self) -> list[Example]:
        """The stories that a person says are on the event: the `standing` examples, then those judged YES."""
        return [*self.standing, *self._teaching(self._judged(yes=True))]

    @property
    def positives(self) -> list[Example]:
        """All the stories that teach the event: the `vouched` ones, then the learned ones."""
        return [*self.vouched, *self.learned]

    @property
    def negatives(self) -> list[Example]:
        return [*self.counter_examples, *self._judged(yes=False)]

    @property
    def labels(self) -> dict[int, bool]:
        """By seq, whether a person has said that the story is on the event."""
        return {each.seq: True for each in self.vouched} | {each.seq: False for each in self.negatives}

    @property
    def given(self) -> list[Example]:
        """Every story that a person gave the event: examples, counter-examples and stories with a verdict."""
        return [*self.examples, *self.counter_examples, *(verdict.example for verdict in self.verdicts)]

    @property
    def stories(self) -> list[Example]:
        """Every story that the event holds, given or learned."""
        return [*self.given, *self.learned]

    def _judged(self, *, yes: bool) -> Iterator[Example]:
        return (verdict.example for verdict in self.verdicts if verdict.yes == yes)

    def _teaching(self, examples: Iterable[Example]) -> list[Example]:
        return [example for example in examples if example.story.id not in self.withdrawn]

    def export(self) -> Event:
        """The event as a user would write it, with its stories in full, and its verdicts as examples where they fit."""
        vouched = tuple(example.story for example in self.vouched)
        fitting = 0 if self.is_watch else MAX_EXAMPLES
        return Event(
            id=self.id,
            examples=vouched[:fitting],
            counter_examples=tuple(example.story for example in self.negatives),
            confirmed=vouched[fitting:],
            **msgspec.structs.asdict(self.settings),
        )
