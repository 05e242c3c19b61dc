"""What lasts of an event. All else about it can be derived again."""

from collections.abc import Iterator

import msgspec

from tdtstream.core.event import MAX_EXAMPLES, Event, Settings
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector

FORMAT = 1


class Example(msgspec.Struct, frozen=True):
    """A story that an event learns from. `seq` is 0 if it was pasted, and did not come over the wire."""

    story: Story
    vector: Vector
    seq: int = 0


class Verdict(msgspec.Struct, frozen=True):
    example: Example
    yes: bool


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
    format: int = FORMAT

    @property
    def name(self) -> str:
        return self.settings.name or self.id

    @property
    def positives(self) -> list[Example]:
        """The user's examples, then the stories judged YES, then those learned."""
        return [*self.examples, *self._judged(yes=True), *self.learned]

    @property
    def negatives(self) -> list[Example]:
        return [*self.counter_examples, *self._judged(yes=False)]

    def _judged(self, *, yes: bool) -> Iterator[Example]:
        return (verdict.example for verdict in self.verdicts if verdict.yes == yes)

    def export(self) -> Event:
        """The event as a user would write it, with its stories in full and its verdicts as examples."""
        return Event(
            id=self.id,
            examples=tuple(example.story for example in (*self.examples, *self._judged(yes=True)))[
                :MAX_EXAMPLES
            ],
            counter_examples=tuple(example.story for example in self.negatives)[:MAX_EXAMPLES],
            **msgspec.structs.asdict(self.settings),
        )
