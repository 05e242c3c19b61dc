"""The develop stage's whole state, and the records in which it is saved."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

from tdtstream.core.formats import unpack
from tdtstream.engine.develop.event_state import FORMAT, Development, EventState, Report, Summary

MAX_RETRACTIONS = 1_000

_SUMMARY = "event"
_RETRACTIONS = "retractions"

T = TypeVar("T")


class _Retractions(msgspec.Struct, gc=False):
    seqs: dict[int, int] = {}
    """By story, the seq of its retraction, oldest first."""
    format: int = FORMAT


class DevelopState:
    """Every event's `EventState`, with an index by story. It is `Stateful`.

    A record is named PART:EVENT, where PART is a development's id or, for the event's summary, "event".
    """

    def __init__(self) -> None:
        self.restore({}, track_changes=False)

    def restore(self, records: Mapping[str, bytes], *, track_changes: bool = True) -> None:
        self.by_event: dict[str, EventState] = {}
        self._events_with: dict[int, tuple[str, ...]] = {}
        self._retractions = _Retractions()
        self._changed: set[tuple[str, str]] | None = set() if track_changes else None
        for name in sorted(records, key=lambda name: not name.startswith(f"{_SUMMARY}:")):
            part, _, event_id = name.partition(":")
            if part == _RETRACTIONS:
                self._retractions = _unpacked(records[name], _Retractions)
            elif part == _SUMMARY:
                self.by_event[event_id] = EventState(_unpacked(records[name], Summary))
            elif state := self.by_event.get(event_id):
                development = state.developments[part] = _unpacked(records[name], Development)
                for report in development.reports:
                    self._index(event_id, report)

    def take_changes(self) -> dict[str, bytes | None]:
        changed, self._changed = self._changed or set(), set()
        return {f"{part}:{event_id}": self._packed(event_id, part) for event_id, part in sorted(changed)}

    def records(self) -> dict[str, bytes]:
        parts = [("", _RETRACTIONS)] if self._retractions.seqs else []
        for event_id, state in self.by_event.items():
            parts += [(event_id, part) for part in (_SUMMARY, *state.developments)]
        return {f"{part}:{event_id}": self._packed(event_id, part) or b"" for event_id, part in parts}

    def _packed(self, event_id: str, part: str) -> bytes | None:
        record: object = None
        if part == _RETRACTIONS:
            record = self._retractions
        elif state := self.by_event.get(event_id):
            record = state.summary if part == _SUMMARY else state.developments.get(part)
        return msgspec.msgpack.encode(record) if record else None

    def note(self, event_id: str, part: str = _SUMMARY) -> None:
        """Mark an event's summary, or one of its developments, as changed."""
        if self._changed is not None:
            self._changed.add((event_id, part))

    def note_retraction(self, story: int, seq: int) -> None:
        seqs = self._retractions.seqs
        seqs[story] = max(seqs.pop(story, 0), seq)
        if len(seqs) > MAX_RETRACTIONS:
            del seqs[next(iter(seqs))]
        self.note("", _RETRACTIONS)

    def is_retracted(self, story: int, seq: int) -> bool:
        """Whether the version with this seq was retracted. On Kafka a retraction can overtake its story's match."""
        return self._retractions.seqs.get(story, 0) > seq

    def events_with(self, story: int) -> tuple[str, ...]:
        """The events that have the story in a development. It is needed because a retraction names no event."""
        return self._events_with.get(story, ())

    def find(self, event_id: str, story: int) -> tuple[Development, Report] | None:
        return self.by_event[event_id].find(story) if event_id in self.events_with(story) else None

    def add(self, event_id: str, development: Development, report: Report) -> None:
        self._index(event_id, report)
        if forgotten := development.add(report):
            self._unindex(event_id, forgotten)
        self.note(event_id, development.id)
        state = self.by_event[event_id]
        if evictable := state.evictable():
            state.summary.keep_facts(evictable)
            self.note(event_id)
            self._forget_development(event_id, evictable)

    def remove(self, event_id: str, development: Development, report: Report) -> None:
        development.remove(report)
        self._unindex(event_id, report)
        self.note(event_id, development.id)

    def forget(self, event_id: str) -> None:
        if state := self.by_event.get(event_id):
            for development in list(state.developments.values()):
                self._forget_development(event_id, development)
            del self.by_event[event_id]
            self.note(event_id)

    def _forget_development(self, event_id: str, development: Development) -> None:
        del self.by_event[event_id].developments[development.id]
        for report in development.reports:
            self._unindex(event_id, report)
        self.note(event_id, development.id)

    def _index(self, event_id: str, report: Report) -> None:
        self._events_with[report.story] = (*self.events_with(report.story), event_id)

    def _unindex(self, event_id: str, report: Report) -> None:
        if others := tuple(other for other in self._events_with.pop(report.story, ()) if other != event_id):
            self._events_with[report.story] = others


def _unpacked(packed: bytes, kind: type[T]) -> T:
    return unpack(packed, kind, "the develop stage's state", FORMAT)
