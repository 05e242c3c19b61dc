"""What lasts of an event. All else about it can be derived again."""

from collections.abc import Iterable, Iterator

import msgspec

from tdtstream.core.event import MAX_EXAMPLES, Event, Settings
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector

FORMAT = 1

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
    id: str
    version: int
    settings: Settings
    analyser: str
    examples: tuple[Example, ...]
    counter_examples: tuple[Example, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    learned: tuple[Example, ...] = ()
    registered: int | None = None
    """The last seq before the event went live. The store fills it in."""
    withdrawn: tuple[str, ...] = ()
    """The ids of its stories that the wire has retracted. They teach nothing, unless the wire brings them back."""
    edits: tuple[Edit, ...] = ()
    """The latest ones, oldest first."""
    edited: int | None = None
    """See `last_edit`. None if that is this very version."""
    prominence: int = 0
    """By how many steps its recent matches have lowered its threshold; -1 raises it. See `scoring.prominence`."""
    format: int = FORMAT

    @property
    def name(self) -> str:
        return self.settings.name or self.id

    @property
    def last_edit(self) -> int:
        """The last version that a person made. Later ones come from learning, or from a retraction."""
        return self.edited or self.version

    @property
    def idle(self) -> bool:
        """Whether nothing is decided for it: it is paused, or all that a person vouched for is withdrawn."""
        return self.settings.paused or self.unfounded

    @property
    def unfounded(self) -> bool:
        return bool(self.withdrawn) and not self._teaching((*self.examples, *self._judged(yes=True)))

    @property
    def standing(self) -> list[Example]:
        """The user's examples that teach. An `unfounded` event keeps them all, so that it can still be explained."""
        return list(self.examples) if self.unfounded else self._teaching(self.examples)

    @property
    def positives(self) -> list[Example]:
        """The `standing` examples, then the stories judged YES, then those learned."""
        return [*self.standing, *self._teaching(self._judged(yes=True)), *self.learned]

    @property
    def negatives(self) -> list[Example]:
        return [*self.counter_examples, *self._judged(yes=False)]

    @property
    def stories(self) -> list[Example]:
        """Every story that it holds, in whatever role."""
        judged = (verdict.example for verdict in self.verdicts)
        return [*self.examples, *self.counter_examples, *judged, *self.learned]

    def _judged(self, *, yes: bool) -> Iterator[Example]:
        return (verdict.example for verdict in self.verdicts if verdict.yes == yes)

    def _teaching(self, examples: Iterable[Example]) -> list[Example]:
        return [example for example in examples if example.story.id not in self.withdrawn]

    def export(self) -> Event:
        """The event as a user would write it, with its stories in full, and its verdicts as examples where they fit."""
        vouched = tuple(example.story for example in self.positives[: -len(self.learned) or None])
        return Event(
            id=self.id,
            examples=vouched[:MAX_EXAMPLES],
            counter_examples=tuple(example.story for example in self.negatives),
            confirmed=vouched[MAX_EXAMPLES:],
            **msgspec.structs.asdict(self.settings),
        )
