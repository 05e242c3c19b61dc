"""The long memory of story ids: each story's lifecycle, and which events have matched it.

The rules are here, once. A store only keeps the pages of the two tables.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
from more_itertools import chunked

from tdtstream.stores import pages
from tdtstream.stores.base import Entry, Limits, Matches, key
from tdtstream.stores.lifecycle import Lifecycle, get_life, put_life
from tdtstream.stores.pages import PAGES, Pages, Table, page_number

HEADER = -1
"""The number under which the table of matches keeps its `_Header`."""
_PAGES_AT_ONCE = 2_048


class _Header(msgspec.Struct, array_like=True):
    revision: int = 0
    """Rises with every write, so that a writer can tell whether another came between its read and its write."""
    size: int = 0
    """The total size of the table's pages, in bytes."""
    next_to_trim: int = 0


_pack = msgspec.msgpack.encode
_header = msgspec.msgpack.Decoder(_Header).decode
_matches = msgspec.msgpack.Decoder(Matches).decode


class LongMemory(ABC):
    """The base class of every store. See `Store` for what the methods do."""

    limits: Limits

    @abstractmethod
    def seq(self) -> int: ...

    @abstractmethod
    def entries(self, seqs: Sequence[int]) -> list[Entry]: ...

    @abstractmethod
    def pages(self, table: Table, numbers: Iterable[int]) -> Pages: ...

    @abstractmethod
    def put_pages(self, table: Table, written: Pages, header: bytes | None = None) -> bool:
        """Write pages atomically. If a `header` is given, do nothing and return False unless it is the stored one."""

    def all_pages(self, table: Table) -> Iterator[Pages]:
        parts = chunked(range(HEADER, PAGES), _PAGES_AT_ONCE)
        return filter(None, (self.pages(table, numbers) for numbers in parts))

    def lives(self, story_ids: Iterable[str]) -> dict[str, Lifecycle]:
        names = {story_id: key(story_id) for story_id in story_ids}
        found = self.pages("lives", map(page_number, names.values()))
        return {story_id: life for story_id, name in names.items() if (life := get_life(found, name))}

    def put_lives(self, lives: Mapping[str, Lifecycle]) -> None:
        found = self.pages("lives", (page_number(key(story_id)) for story_id in lives))
        for story_id, life in lives.items():
            put_life(found, key(story_id), life)
        self.put_pages("lives", found)

    def find(self, story_id: str) -> Entry | None:
        life = self.lives([story_id]).get(story_id)
        entries = self.entries([life.seq]) if life else []
        return next((entry for entry in entries if entry.arrival.story.id == story_id), None)

    def matches(self, story_ids: Sequence[str]) -> list[Matches]:
        names = list(map(key, story_ids))
        found = self.pages("matches", map(page_number, names))
        return [_matches(record.value) if (record := pages.get(found, name)) else {} for name in names]

    def note_matches(self, matches: Mapping[str, Matches]) -> int:
        named = {key(story_id): events for story_id, events in matches.items()}
        while named:
            seq = self.seq()
            found = self.pages("matches", [HEADER, *map(page_number, named)])
            header = found.get(HEADER, b"")
            put_matches(found, named, seq, seq - self.limits.remembered)
            cut = self._trim(found, seq - self.limits.remembered)
            if self.put_pages("matches", found, header):
                return cut
        return 0

    def _trim(self, written: Pages, expired: int) -> int:
        """While the table is too large, drop the oldest record of each page in turn.

        Return how many of the dropped records had not yet expired.
        """
        header, cut = _header(written[HEADER]), 0
        while header.size > self.limits.match_bytes:
            numbers = range(header.next_to_trim, min(header.next_to_trim + _PAGES_AT_ONCE, PAGES))
            stored = self.pages("matches", [HEADER, *numbers])
            if HEADER in stored and _header(stored[HEADER]).revision >= header.revision:
                break  # another process has written since our read, so this write will be refused
            for number in numbers:
                page = written.get(number, stored.get(number))
                if page and header.size > self.limits.match_bytes:
                    written[number], seq = pages.without_oldest(page)
                    header.size -= len(page) - len(written[number])
                    header.next_to_trim = (number + 1) % PAGES
                    cut += seq > expired
            if header.size > self.limits.match_bytes:
                header.next_to_trim = numbers.stop % PAGES
        written[HEADER] = _pack(header)
        return cut


def put_matches(found: Pages, matches: Mapping[int, Matches], seq: int, expired: int = -1) -> None:
    """Add to some stories' matches, and update the header. `found` must have the header and those stories' pages."""
    header = _header(found.pop(HEADER)) if HEADER in found else _Header()
    header.size -= sum(map(len, found.values()))
    for name, events in matches.items():
        if record := pages.get(found, name):
            known = _matches(record.value)
            events = known | {event: min(first, known.get(event, first)) for event, first in events.items()}
        pages.put(found, name, seq, _pack(events), expired)
    header.size += sum(map(len, found.values()))
    header.revision += 1
    found[HEADER] = _pack(header)


def paged(lives: Mapping[int, Lifecycle], matches: Mapping[int, bytes], seq: int) -> dict[Table, Pages]:
    """Convert the tables of earlier formats, which had a separate value for each story, to pages."""
    tables: dict[Table, Pages] = {"lives": {}, "matches": {}}
    for name, life in sorted(lives.items(), key=lambda item: item[1].seq):
        put_life(tables["lives"], name, life)
    put_matches(tables["matches"], {name: _matches(packed) for name, packed in matches.items()}, seq)
    return tables
