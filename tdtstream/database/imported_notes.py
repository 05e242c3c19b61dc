"""What an endpoint was sent by a release that had no database.

Those releases kept notes under hashed keys, which cannot be turned back into stories' ids. So the notes are imported as
they are, and looked up when one of their stories comes again. A note has a version, which is a seq, and a text.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product

import xxhash
from sqlalchemy import BigInteger, Column, Table, Text, select

from tdtstream.core.decision import Decision
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, metadata
from tdtstream.database.deliveries import Entry, Gist, Progress, delivery_key

imported_notes = Table(
    "imported_notes",
    metadata,
    Column("endpoint", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("text", AnyText, nullable=False),
)

Name = tuple[str | None, ...]
Notes = dict[Name, tuple[int, str]]


class ImportedNotes:
    def __init__(self, database: Database, endpoint: str) -> None:
        self._database, self._mine = database, imported_notes.c.endpoint == endpoint

    def entries(self, decisions: Sequence[Decision]) -> list[Entry]:
        """Rebuild the entries of these decisions' stories and originals."""
        pairs = {
            (story_id, each["event_id"])
            for each in decisions
            for story_id in filter(None, (each["story_id"], each["copy_of"]))
        }
        notes = self.read(name for pair in pairs for name in _names(*pair))
        return [entry for pair in pairs for entry in _entries(*pair, notes)] if notes else []

    def originals(self, story_ids: Iterable[str]) -> set[str]:
        return {original for _, original in self.read(("copy-of", each) for each in story_ids).values()}

    def storyline_marks(self, storylines: Collection[str]) -> set[tuple[str, str]]:
        marks = {"storyline": "delivered", "mentions": "mentioned"}
        notes = self.read(product(marks, storylines))
        return {(each, marks[kind]) for kind, each in product(marks, storylines) if (kind, each) in notes}

    def read(self, names: Iterable[Name]) -> Notes:
        row = imported_notes.c
        if self._database.value(select(row.key).where(self._mine).limit(1)) is None:
            return {}
        by_key = {xxhash.xxh3_128_hexdigest(ascii(name).encode())[:24]: name for name in names}
        query = select(row.key, row.version, row.text).where(
            self._mine, self._database.among(row.key, by_key)
        )
        return {by_key[key]: (version, text) for key, version, text in self._database.rows(query)}


def _names(story_id: str, event_id: str | None) -> Iterator[Name]:
    yield from ((kind, story_id) for kind in ("offered", "retracted"))
    yield from ((kind, story_id, event_id) for kind in ("delivered", "shown", "latest", "owed", "stand-in"))


def _entries(story_id: str, event_id: str | None, notes: Notes) -> Iterator[Entry]:
    if note := notes.get(("offered", story_id)):  # the latest version that was tried, with its title
        yield Entry(Gist(story_id, note[0], title=note[1]), progress=Progress.ATTEMPTED)
    if note := notes.get(("retracted", story_id)):
        yield Entry(Gist(story_id, note[0], "retraction", answer="NO"))
    if note := notes.get(("latest", story_id, event_id)):
        yield Entry(Gist(story_id, note[0], "update", event_id))
    if note := notes.get(("owed", story_id, event_id)):  # the latest version that was new
        yield Entry(Gist(story_id, note[0], event_id=event_id), new=True)
    if note := notes.get(("stand-in", story_id, event_id)):  # a copy was delivered
        yield Entry(Gist("", note[0], event_id=event_id, copy_of=story_id), "", "sent", Progress.DELIVERED)
    if note := notes.get(("delivered", story_id, event_id)):  # the text is the decision's id
        answer, _, title = notes.get(("shown", story_id, event_id), (0, "YES"))[1].partition(" ")
        gist = Gist(story_id, note[0], "live" if event_id else "retraction", event_id, answer, title)
        yield Entry(gist, delivery_key(*note), "sent", Progress.DELIVERED)
