"""A store in this process's memory."""

import zlib
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, Conflict
from tdtstream.core.formats import unpack
from tdtstream.stores.admission import Admission, Keys, Receipt, Remembered
from tdtstream.stores.base import Arrival, Changes, Entry, Limits
from tdtstream.stores.counts import Counts
from tdtstream.stores.lifecycle import Lifecycle
from tdtstream.stores.long_memory import LongMemory, paged
from tdtstream.stores.pages import Pages, Table

FORMAT = 2
"""The format version of `MemoryStore.dump`."""

CHANGES_KEPT = 10_000


class _Repeats(msgspec.Struct):
    receipts: dict[int, Receipt] = {}
    bands: dict[int, int] = {}
    lives: dict[int, Lifecycle] = {}
    """Only in format 1."""


class _Dump(msgspec.Struct):
    format: int
    limits: Limits
    seq: int
    counts: list[bytes]
    """Each part is compressed: most counters are 0."""
    remembered: _Repeats
    recent: list[Entry]
    backgrounds: dict[int, bytes]
    events: list[Definition]
    tables: dict[Table, Pages] = {}
    matches: list[dict[int, bytes]] = []
    """Only in format 1, which had no `tables`."""


class MemoryStore(LongMemory):
    """See `Store` for the contract. Not safe for threads."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._counts, self._remembered = Counts(self.limits.generation), Remembered()
        self._recent: dict[int, Entry] = {}
        self._recent_bytes = 0
        self._tables: dict[Table, Pages] = {"lives": self._remembered.lives, "matches": {}}
        self._backgrounds: dict[int, bytes] = {}
        self._events: dict[str, Definition] = {}
        self._cursor = 0
        self._log: list[str] = []

    def dump(self) -> bytes:
        """Serialise the whole store, as MessagePack with a format version."""
        dump = _Dump(
            format=FORMAT,
            limits=self.limits,
            seq=self.seq(),
            counts=[zlib.compress(part, 1) for part in self._counts.packed()],
            remembered=_Repeats(self._remembered.receipts, self._remembered.bands),
            recent=list(self._recent.values()),
            tables=self._tables,
            backgrounds=self._backgrounds,
            events=list(self._events.values()),
        )
        return msgspec.msgpack.encode(dump)

    @classmethod
    def load(cls, packed: bytes) -> "MemoryStore":
        """Load a `dump`. Raises BadInput, or Incompatible if it comes from a later release."""
        dump = unpack(packed, _Dump, "the saved store", FORMAT)
        store = cls(dump.limits)
        try:
            store._counts = Counts(dump.limits.generation, dump.seq, list(map(zlib.decompress, dump.counts)))
        except (zlib.error, ValueError) as error:
            raise BadInput(f"the saved store's counts cannot be read: {error}") from None
        repeats, store._backgrounds = dump.remembered, dump.backgrounds
        store._tables = dump.tables or paged(repeats.lives, dict(ChainMap(*dump.matches[::-1])), dump.seq)
        store._remembered = Remembered(store._tables["lives"], repeats.receipts, repeats.bands)
        store._recent = {entry.seq: entry for entry in dump.recent}
        store._recent_bytes = sum(map(_size, dump.recent))
        store._events = {event.id: event for event in dump.events}
        return store

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        counts, forgotten = self._counts, self._counts.forgotten
        results, new = Admission(self.entries, self.limits).admit(
            arrivals, map(Keys.of, arrivals), counts, self._remembered
        )
        for entry in new:
            self._recent[entry.seq] = entry
            self._recent_bytes += _size(entry)
        while len(self._recent) > self.limits.recent_stories or self._recent_bytes > self.limits.recent_bytes:
            self._recent_bytes -= _size(self._recent.pop(counts.seq - len(self._recent) + 1))
        if counts.forgotten > forgotten:
            self._forget(counts.forgotten)
        return results

    def _forget(self, last: int) -> None:
        known = self._remembered
        known.receipts = {name: receipt for name, receipt in known.receipts.items() if receipt.seq > last}
        known.bands = {band: seq for band, seq in known.bands.items() if seq > last}

    def seq(self) -> int:
        return self._counts.seq

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        return self._counts.n, self._counts.of(terms)

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        return [self._recent[seq] for seq in seqs if seq in self._recent]

    def retained(self) -> range:
        return range(self.seq() - len(self._recent) + 1, self.seq() + 1)

    def pages(self, table: Table, numbers: Iterable[int]) -> Pages:
        stored = self._tables[table]
        return {number: page for number in numbers if (page := stored.get(number))}

    def put_pages(self, table: Table, written: Pages, header: bytes | None = None) -> bool:
        self._tables[table].update(written)  # no other writer can have changed the header
        return True

    def put_background(self, cut: int, packed: bytes, keep: Sequence[int]) -> None:
        self._backgrounds = {at: kept for at, kept in self._backgrounds.items() if at >= cut or at in keep}
        self._backgrounds.setdefault(cut, packed)

    def background(self, cut: int) -> bytes | None:
        return self._backgrounds.get(cut)

    def cuts(self) -> list[int]:
        return sorted(self._backgrounds)

    def put_event(self, definition: Definition) -> Definition:
        stored = self._events.get(definition.id)
        definition = successor(definition, stored.version if stored else 0, self.seq())
        self._events[definition.id] = definition
        self._note(definition.id)
        return definition

    def remove_event(self, event_id: str) -> bool:
        self._note(event_id)
        return self._events.pop(event_id, None) is not None

    def _note(self, event_id: str) -> None:
        self._cursor += 1
        self._log.append(event_id)
        if len(self._log) > 2 * CHANGES_KEPT:
            del self._log[:CHANGES_KEPT]

    def event(self, event_id: str) -> Definition | None:
        return self._events.get(event_id)

    def changes(self, cursor: int | None, holds: Callable[[str], bool] = bool) -> Changes:
        if cursor is None or not 0 <= self._cursor - cursor <= len(self._log):
            return Changes(
                self._cursor, [one for one in self._events.values() if holds(one.id)], [], complete=True
            )
        ids = dict.fromkeys(self._log[len(self._log) - (self._cursor - cursor) :])
        changed = [self._events[event_id] for event_id in ids if event_id in self._events and holds(event_id)]
        removed = [event_id for event_id in ids if event_id not in self._events]
        return Changes(self._cursor, changed, removed, complete=False)


def successor(definition: Definition, stored_version: int, seq: int) -> Definition:
    """The compare-and-set of `Store.put_event`: return the definition to store, or raise Conflict."""
    if definition.version - 1 != stored_version:
        raise Conflict(f"event {definition.id!r} was changed by someone else")
    return (
        msgspec.structs.replace(definition, registered=seq) if definition.registered is None else definition
    )


def _size(entry: Entry) -> int:
    arrival = entry.arrival
    texts = (arrival.story.title, arrival.story.text)
    return sum(text.__sizeof__() for text in texts) + 3 * len(arrival.terms) + len(arrival.embedding)
