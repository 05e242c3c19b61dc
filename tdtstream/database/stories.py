"""Every version of every story, with its text."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace
from sqlalchemy import BigInteger, Column, Double, Index, LargeBinary, Table, select

from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.database.base import Database
from tdtstream.database.columns import Hashed, Serial, metadata

FILING = "filing"
"""The lock of all transactions that file stories or decisions. It makes rows appear in the order of their numbers."""

stories = Table(
    "stories",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("story", Hashed, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("filed_at", Double, nullable=False),  # in Unix seconds
    Column("version", LargeBinary, nullable=False),  # a `Version` in MessagePack
    Column("text", LargeBinary),  # compressed; NULL if it is not known
    Index("stories_by_id", "story", "seq", unique=True),
    sqlite_autoincrement=True,
)


class Version(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One version of a story, without its text."""

    story: Story
    """Its `text` is empty."""
    seq: int
    content: str
    """See `Story.content`."""
    opening: str = ""
    """The headline of a story that has no title."""
    update: bool = False
    """Whether the stream knew of an earlier version."""
    copy_of: str | None = None
    arrived: datetime | None = None

    @classmethod
    def of(cls, weighed: Weighed) -> "Version":
        story = weighed.story
        opening, update = "" if story.title else story.headline, weighed.kind == "update"
        bare = replace(story, text="")
        return cls(bare, weighed.seq, story.content, opening, update, weighed.copy_of, weighed.arrived)

    @property
    def headline(self) -> str:
        return self.opening or self.story.headline


unpack_version = msgspec.msgpack.Decoder(Version).decode


def unpack_text(packed: bytes) -> str:
    return zlib.decompress(packed).decode()


class Stories:
    """The queries on the table `stories`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, versions: Sequence[Weighed], now: float) -> None:
        """File the versions that are not on file yet."""
        rows = [
            {
                "story": weighed.story.id,
                "seq": weighed.seq,
                "filed_at": now,
                "version": msgspec.msgpack.encode(Version.of(weighed)),
                "text": zlib.compress(weighed.story.text.encode(), 1),
            }
            for weighed in versions
        ]
        if rows:
            with self._database.writing(FILING) as sql:
                sql.execute(self._database.insert(stories).on_conflict_do_nothing(), rows)

    def versions(self, story_ids: Iterable[str]) -> dict[str, list[Version]]:
        """Return each story's versions in order of arrival. Stories that are not on file are left out."""
        query = select(stories.c.version).where(self._database.among(stories.c.story, story_ids))
        found = defaultdict(list)
        for (packed,) in self._database.rows(query.order_by(stories.c.story, stories.c.seq)):
            version = unpack_version(packed)
            found[version.story.id].append(version)
        return dict(found)

    def whole(self, story_ids: Iterable[str]) -> dict[tuple[str, int], Story]:
        """Return each version of these stories that has its text on file, by story id and seq."""
        query = select(stories.c.version, stories.c.text).where(
            self._database.among(stories.c.story, story_ids)
        )
        found = ((unpack_version(packed), text) for packed, text in self._database.rows(query) if text)
        return {
            (each.story.id, each.seq): replace(each.story, text=unpack_text(text)) for each, text in found
        }
