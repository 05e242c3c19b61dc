"""A tracker's record of its matches. Writing to it is cheap, and nothing reads it until a caller asks."""

from collections import deque
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Literal

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.formats import unpack

FORMAT = 1
MAX_BYTES = 64 * 2**20
_ENTRY_BYTES = 200
"""What an entry takes in memory besides its payload."""


class JournalEntry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One change to the matches.

    `decided` has a list of decisions as its payload, and `discarded` the ids of stories that no longer match the
    event. `removed` ends all of the event's earlier matches.
    """

    kind: Literal["decided", "discarded", "removed"]
    event_id: str = ""
    payload: bytes = b""  # in MessagePack


class _Saved(msgspec.Struct):
    format: int
    start: int
    entries: list[JournalEntry]


class Journal:
    """Holds the latest `MAX_BYTES` of changes, which are numbered from `start` up to but not including `end`."""

    def __init__(self) -> None:
        self.start, self._entries, self._bytes = 0, deque[JournalEntry](), 0

    @property
    def end(self) -> int:
        return self.start + len(self._entries)

    def note_decided(self, decisions: Iterable[Decision]) -> None:
        """Record the matches, corrections and retractions among some decisions."""
        notices = ("correction", "retraction")
        if kept := [each for each in decisions if each["decision"] == "YES" or each["kind"] in notices]:
            self._append(JournalEntry("decided", payload=msgspec.msgpack.encode(kept)))

    def note_discarded(self, event_id: str, story_ids: list[str]) -> None:
        self._append(JournalEntry("discarded", event_id, msgspec.msgpack.encode(story_ids)))

    def note_removed(self, event_id: str) -> None:
        self._append(JournalEntry("removed", event_id))

    def since(self, number: int) -> list[JournalEntry]:
        """Return the entries from this number on."""
        return list(islice(reversed(self._entries), self.end - number))[::-1]

    def records(self) -> dict[str, bytes]:
        return {"journal": msgspec.msgpack.encode(_Saved(FORMAT, self.start, list(self._entries)))}

    def restore(self, records: Mapping[str, bytes]) -> None:
        """Load `records` into an empty journal. A file from an earlier release has none."""
        if records:
            saved = unpack(records["journal"], _Saved, "the saved matches", FORMAT)
            self.start = saved.start
            for entry in saved.entries:
                self._append(entry)

    def _append(self, entry: JournalEntry) -> None:
        self._entries.append(entry)
        self._bytes += _size(entry)
        while self._bytes > MAX_BYTES:
            self._bytes -= _size(self._entries.popleft())
            self.start += 1


def _size(entry: JournalEntry) -> int:
    return _ENTRY_BYTES + len(entry.event_id) + len(entry.payload)
