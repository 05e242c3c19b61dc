"""A store in this process's memory."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.definition import Definition
from tdtstream.errors import Conflict
from tdtstream.stores.base import SLOT_BITS, Arrival, Changes, Entry, Limits, key, slots

_CHANGES_KEPT = 10_000


class Generation:
    """What is remembered of one span of seqs."""

    def __init__(self) -> None:
        self.n = 0
        self.df = np.zeros(2**SLOT_BITS, np.uint16)
        self.first: dict[int, tuple[str, int, bool]] = {}  # id and content: origin, seq, update
        self.latest: dict[int, int] = {}  # id: seq
        self.bands: dict[int, int] = {}


class MemoryStore:
    """See `Store` for the contract. Not safe for threads."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._seq = 0
        self._old, self._new = Generation(), Generation()
        self._recent: dict[int, Entry] = {}
        self._recent_bytes = 0
        self._backgrounds: dict[int, bytes] = {}
        self._events: dict[str, Definition] = {}
        self._cursor = 0
        self._log: list[str] = []

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        return [self._admit(arrival) for arrival in arrivals]

    def _admit(self, arrival: Arrival) -> Entry | None:
        story, terms = arrival.story, np.frombuffer(arrival.terms, np.uint32)
        name, version = key(story.id), key(story.id, story.content)
        if first := self._new.first.get(version) or self._old.first.get(version):
            origin, seq, update = first
            if not origin or origin != arrival.origin:
                return None
            n, df = self.frequencies(terms)
            return self._recent.get(seq) or Entry(arrival, seq, update, n, df.tobytes(), [])

        if self._seq and self._seq % self.limits.generation == 0:
            self._old, self._new = self._new, Generation()
        old, new = self._old, self._new
        seq = self._seq = self._seq + 1
        update = name in new.latest or name in old.latest
        if not update and not story.withdrawn:
            new.n += 1
            new.df[slots(terms)] += 1
        new.first[version] = (arrival.origin, seq, update)
        new.latest[name] = seq
        similar = {old.bands.get(band) or new.bands.setdefault(band, seq) for band in arrival.bands} - {seq}
        n, df = self.frequencies(terms)
        return self._retain(Entry(arrival, seq, update, n, df.tobytes(), sorted(similar)))

    def _retain(self, entry: Entry) -> Entry:
        self._recent[entry.seq] = entry
        self._recent_bytes += _size(entry)
        while len(self._recent) > self.limits.recent_stories or self._recent_bytes > self.limits.recent_bytes:
            self._recent_bytes -= _size(self._recent.pop(entry.seq - len(self._recent) + 1))
        return entry

    def seq(self) -> int:
        return self._seq

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        where = slots(terms)
        df = self._new.df.take(where).astype(np.uint32)
        if self._old.n:
            df += self._old.df.take(where)
        return self._old.n + self._new.n, df

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        return [self._recent[seq] for seq in seqs if seq in self._recent]

    def find(self, story_id: str) -> Entry | None:
        name = key(story_id)
        return self._recent.get(self._new.latest.get(name) or self._old.latest.get(name, 0))

    def put_background(self, cut: int, packed: bytes, keep: Sequence[int]) -> None:
        self._backgrounds = {at: kept for at, kept in self._backgrounds.items() if at >= cut or at in keep}
        self._backgrounds.setdefault(cut, packed)

    def background(self, cut: int) -> bytes | None:
        return self._backgrounds.get(cut)

    def cuts(self) -> list[int]:
        return sorted(self._backgrounds)

    def put_event(self, definition: Definition) -> Definition:
        stored = self._events.get(definition.id)
        if definition.version - 1 != (stored.version if stored else 0):
            raise Conflict(f"event {definition.id!r} was changed by someone else")
        if definition.registered is None:
            definition = msgspec.structs.replace(definition, registered=self._seq)
        self._events[definition.id] = definition
        self._note(definition.id)
        return definition

    def remove_event(self, event_id: str) -> bool:
        self._note(event_id)
        return self._events.pop(event_id, None) is not None

    def _note(self, event_id: str) -> None:
        self._cursor += 1
        self._log.append(event_id)
        if len(self._log) > 2 * _CHANGES_KEPT:
            del self._log[:_CHANGES_KEPT]

    def event(self, event_id: str) -> Definition | None:
        return self._events.get(event_id)

    def changes(self, cursor: int | None) -> Changes:
        if cursor is None or not 0 <= self._cursor - cursor <= len(self._log):
            return Changes(self._cursor, list(self._events.values()), [], complete=True)
        ids = dict.fromkeys(self._log[len(self._log) - (self._cursor - cursor) :])
        changed = [self._events[event_id] for event_id in ids if event_id in self._events]
        removed = [event_id for event_id in ids if event_id not in self._events]
        return Changes(self._cursor, changed, removed, complete=False)


def _size(entry: Entry) -> int:
    arrival = entry.arrival
    texts = (arrival.story.title, arrival.story.text)
    return sum(text.__sizeof__() for text in texts) + 3 * len(arrival.terms) + len(arrival.embedding)
