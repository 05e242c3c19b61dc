"""A store in this process's memory."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.definition import Definition
from tdtstream.core.errors import Conflict
from tdtstream.stores.admission import Admission
from tdtstream.stores.base import Arrival, Changes, Entry, Limits

CHANGES_KEPT = 10_000


class MemoryStore:
    """See `Store` for the contract. Not safe for threads."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._recent: dict[int, Entry] = {}
        self._admission = Admission(self.limits.generation, self._recent.get)
        self._recent_bytes = 0
        self._backgrounds: dict[int, bytes] = {}
        self._events: dict[str, Definition] = {}
        self._cursor = 0
        self._log: list[str] = []

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        return [self._admit(arrival) for arrival in arrivals]

    def _admit(self, arrival: Arrival) -> Entry | None:
        before = self._admission.seq
        entry = self._admission.admit(arrival)
        return self._retain(entry) if entry and entry.seq > before else entry

    def _retain(self, entry: Entry) -> Entry:
        self._recent[entry.seq] = entry
        self._recent_bytes += _size(entry)
        while len(self._recent) > self.limits.recent_stories or self._recent_bytes > self.limits.recent_bytes:
            self._recent_bytes -= _size(self._recent.pop(entry.seq - len(self._recent) + 1))
        return entry

    def seq(self) -> int:
        return self._admission.seq

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        return self._admission.frequencies(terms)

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        return [self._recent[seq] for seq in seqs if seq in self._recent]

    def find(self, story_id: str) -> Entry | None:
        return self._recent.get(self._admission.latest(story_id))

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

    def changes(self, cursor: int | None) -> Changes:
        if cursor is None or not 0 <= self._cursor - cursor <= len(self._log):
            return Changes(self._cursor, list(self._events.values()), [], complete=True)
        ids = dict.fromkeys(self._log[len(self._log) - (self._cursor - cursor) :])
        changed = [self._events[event_id] for event_id in ids if event_id in self._events]
        removed = [event_id for event_id in ids if event_id not in self._events]
        return Changes(self._cursor, changed, removed, complete=False)


def successor(definition: Definition, stored_version: int, seq: int) -> Definition:
    """What `Store.put_event` stores over a version, or Conflict."""
    if definition.version - 1 != stored_version:
        raise Conflict(f"event {definition.id!r} was changed by someone else")
    return (
        msgspec.structs.replace(definition, registered=seq) if definition.registered is None else definition
    )


def _size(entry: Entry) -> int:
    arrival = entry.arrival
    texts = (arrival.story.title, arrival.story.text)
    return sum(text.__sizeof__() for text in texts) + 3 * len(arrival.terms) + len(arrival.embedding)
