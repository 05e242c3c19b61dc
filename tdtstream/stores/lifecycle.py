"""A story's lifecycle: the state kept for one story id, and how the next version with that id changes it.

Names in the stores shorten "lifecycle" to `life`, and its plural to `lives`.
"""

from datetime import datetime

import msgspec
from msgspec.structs import asdict, astuple, replace

from tdtstream.core.story import Status, Story
from tdtstream.stores import pages

CONTENTS_KEPT = 16
"""How many of a story's earliest texts are remembered, to tell a new text from a return to an earlier one."""

_CONTENT_BYTES = 5
CONTENTS = 1 << 8 * _CONTENT_BYTES
"""The number of values that `Lifecycle.content` can have."""


class Lifecycle(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The state of a story after its latest version."""

    seq: int
    content: int
    """A hash of its id with its `Story.content`."""
    status: Status = "usable"
    embargoed: datetime | None = None
    version: int | None = None
    updated: datetime | None = None
    """`version` and `updated` are the latest values that the wire gave."""
    earlier: tuple[int, ...] = ()
    """The `content` of the earliest versions, not including the latest."""
    changes: int = 0
    """How many versions were admitted after the first."""
    receipt: int = 0
    """The latest version's `receipt_key`, cut to 32 bits. It identifies a redelivery after the receipt has expired."""

    @classmethod
    def begun(cls, story: Story, content: int, seq: int) -> "Lifecycle":
        return cls(seq, content, story.status, _embargo(story), story.version, story.updated)

    def overtakes(self, story: Story) -> bool:
        """Whether an incoming story is an older version than this state, by the wire's own numbering.

        Version numbers are compared first, then update times. On a tie the incoming story wins, except that it cannot
        undo a cancellation. If there is nothing to compare, the incoming story wins.
        """
        pairs = ((self.version, story.version), (self.updated, story.updated))
        compared = [pair for pair in pairs if None not in pair]
        ours, theirs = [pair[0] for pair in compared], [pair[1] for pair in compared]
        return ours > theirs or (bool(compared) and ours == theirs and self.status == "canceled")

    def is_repeated_by(self, story: Story, content: int) -> bool:
        """Whether an incoming story has the same text and embargo as this state, or is one withdrawal after another."""
        return content == self.content and _embargo(story) == self.embargoed

    def confirmed(self, story: Story) -> "Lifecycle":
        """The state after a repeat, which may bring a higher version number, or cancel a story that was withheld."""
        return replace(
            self,
            status=story.status,
            version=self.version if story.version is None else story.version,
            updated=story.updated or self.updated,
        )

    def changed(self, story: Story, content: int, seq: int) -> "Lifecycle":
        return replace(
            self.confirmed(story),
            seq=seq,
            content=content,
            embargoed=_embargo(story),
            earlier=(*self.earlier, self.content)[:CONTENTS_KEPT],
            changes=self.changes + 1,
        )

    def edition(self, story: Story) -> str:
        """See `Weighed.edition`. Empty if the latest version is certainly the first to have its content."""
        unseen = self.changes == len(self.earlier) and self.content not in self.earlier
        return "" if unseen else f"{story.content}.{self.changes}"


class _OptionalFields(msgspec.Struct, array_like=True, gc=False):
    """The fields of a lifecycle that most stories do not need, the rarest last. Trailing defaults are not stored."""

    receipt: int = 0
    updated: datetime | None = None
    version: int | None = None
    embargoed: datetime | None = None
    changes: int = 0
    earlier: tuple[int, ...] = ()
    status: Status = "usable"


_PLAIN = astuple(_OptionalFields())
_rest = msgspec.msgpack.Decoder(_OptionalFields).decode


def put_life(table: pages.Pages, name: int, life: Lifecycle, expired: int = -1) -> None:
    value = (life.content % CONTENTS).to_bytes(_CONTENT_BYTES)
    earlier = tuple(content % CONTENTS for content in life.earlier) if life.earlier else ()
    rest = (life.receipt, life.updated, life.version, life.embargoed, life.changes, earlier, life.status)
    if rest != _PLAIN:
        used = max(at for at, plain in enumerate(_PLAIN) if rest[at] != plain)
        value += msgspec.msgpack.encode(rest[: used + 1])
    pages.put(table, name, life.seq, value, expired)


def get_life(table: pages.Pages, name: int) -> Lifecycle | None:
    if (record := pages.get(table, name)) is None:
        return None
    content, packed = int.from_bytes(record.value[:_CONTENT_BYTES]), record.value[_CONTENT_BYTES:]
    return Lifecycle(record.seq, content, **asdict(_rest(packed) if packed else _OptionalFields()))


def life_from_format_1(seq: int, content: int, update: bool, retained: Story | None) -> Lifecycle:
    """Migrate a story from format 1, which kept only its content. The rest comes from the retained story, if any."""
    life = Lifecycle.begun(retained, content, seq) if retained else Lifecycle(seq, content)
    return replace(life, changes=int(update))


def _embargo(story: Story) -> datetime | None:
    return None if story.withdrawn else story.embargoed
