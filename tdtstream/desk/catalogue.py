"""Caches a summary of each event, so that listing thousands of events reads none of their definitions."""

import threading
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec

from tdtstream.core import cuts
from tdtstream.core.definition import Definition
from tdtstream.core.event import Settings
from tdtstream.engine.events.registry import Registry
from tdtstream.text.words import fold

EventState = Literal["active", "warming", "paused", "expired", "unfounded"]


class EventSummary(msgspec.Struct, frozen=True):
    """An event without its stories. `registered` is the seq of the last story before it went live.

    The state is `warming` until the wire has brought enough stories, and `unfounded` if all examples are withdrawn.
    A watch has a `query` and no examples, and needs no warming.
    """

    id: str
    name: str
    version: int
    state: EventState
    registered: int
    examples: int
    verdicts: int
    tags: tuple[str, ...]
    note: str
    query: str = ""

    @property
    def is_watch(self) -> bool:
        return not self.examples


def summary(event: Definition, seq: int) -> EventSummary:
    registered = event.registered or 0
    return EventSummary(
        event.id,
        event.name,
        event.version,
        _state(event.settings, event.unfounded, not event.is_watch and cuts.warming(registered, seq)),
        registered,
        len(event.examples),
        len(event.verdicts),
        event.settings.tags,
        event.settings.note,
        event.settings.query,
    )


def _state(settings: Settings, unfounded: bool, warming: bool) -> EventState:
    if settings.paused:
        return "paused"
    if settings.expires and settings.expires <= datetime.now(UTC):
        return "expired"
    if unfounded:
        return "unfounded"
    return "warming" if warming else "active"


class _Entry(NamedTuple):
    summary: EventSummary
    settings: Settings
    words: str
    example_ids: frozenset[str]


class Catalogue:
    """Safe for threads."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._store = registry, registry.store
        self._withdrawals: dict[str, bytes] = {}
        self._lock = threading.Lock()
        self._cursor: int | None = None
        self._lines: dict[str, _Entry] = {}

    def search(self, query: str = "") -> list[EventSummary]:
        """The events with each of the query's words somewhere in their name, id or tags, ordered by id."""
        lines, seq = self._caught_up(), self._store.seq()
        for word in set(fold(query).split()):
            lines = [line for line in lines if word in line.words]
        return [_current(line, seq) for line in lines]

    def tags(self) -> list[str]:
        return sorted({tag for line in self._caught_up() for tag in line.settings.tags}, key=str.casefold)

    def examples(self) -> list[tuple[EventSummary, frozenset[str]]]:
        """Each event that is not a watch, with the ids of the stories that it has as positive examples."""
        return [(line.summary, line.example_ids) for line in self._caught_up() if not line.summary.is_watch]

    def cursor(self) -> int | None:
        """A number that changes whenever any event does."""
        self._caught_up()
        return self._cursor

    def _caught_up(self) -> list[_Entry]:
        with self._lock:
            changes, withdrawals = self._store.changes(self._cursor), self._registry.withdrawals()
            if changes.complete:
                self._lines = {}
            for event_id in changes.removed:
                self._lines.pop(event_id, None)
            stale = {event_id for event_id, _ in withdrawals.items() ^ self._withdrawals.items()}
            stale |= withdrawals.keys() & {event.id for event in changes.changed}
            for event in (*changes.changed, *filter(None, map(self._registry.find, stale))):
                words = fold(" ".join((event.id, event.name, *event.settings.tags)))
                example_ids = frozenset(example.story.id for example in event.positives)
                self._lines[event.id] = _Entry(summary(event, 0), event.settings, words, example_ids)
            if changes.changed:
                self._lines = dict(sorted(self._lines.items()))
            self._cursor, self._withdrawals = changes.cursor, withdrawals
            return list(self._lines.values())


def _current(line: _Entry, seq: int) -> EventSummary:
    warming = line.summary.examples > 0 and cuts.warming(line.summary.registered, seq)
    state = _state(line.settings, line.summary.state == "unfounded", warming)
    return line.summary if state == line.summary.state else msgspec.structs.replace(line.summary, state=state)
