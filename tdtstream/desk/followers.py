"""Which events already follow some stories."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Sequence

import msgspec

from tdtstream.core.storyline import WINDOW
from tdtstream.desk.desk import Desk

_LATEST = 10
_BATCH = 2_000


class Follower(msgspec.Struct, frozen=True):
    id: str
    name: str


class Followers:
    """Kept up with the events and with the latest of their matches. Safe for threads."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._lock = desk, threading.Lock()
        self._cursor: int | None = None
        self._events: dict[str, tuple[Follower, frozenset[str]]] = {}
        """Each with the ids of its examples."""
        self._filed = 0
        self._matched: OrderedDict[str, set[str]] = OrderedDict()
        """By story, the events that it matched."""

    def of(self, groups: Sequence[Sequence[str]]) -> list[list[Follower]]:
        """For each group of stories in order: the events with an example in it, or a match on half its latest."""
        with self._lock:
            self._catch_up()
            group_of = {story_id: at for at, group in enumerate(groups) for story_id in group}
            found = [self._matching(group[-_LATEST:]) for group in groups]
            for event, examples in self._events.values():
                for story_id in group_of.keys() & examples:
                    found[group_of[story_id]].add(event.id)
            return [[self._events[each][0] for each in sorted(ids & self._events.keys())] for ids in found]

    def _matching(self, story_ids: Sequence[str]) -> set[str]:
        matches = Counter(event_id for story_id in story_ids for event_id in self._matched.get(story_id, ()))
        return {event_id for event_id, count in matches.items() if 2 * count >= len(story_ids)}

    def _catch_up(self) -> None:
        changes, archive = self._desk.store.changes(self._cursor), self._desk.archive
        if changes.complete:
            self._events = {}
        for event_id in changes.removed:
            self._events.pop(event_id, None)
        for event in changes.changed:
            examples = frozenset(example.story.id for example in event.positives)
            self._events[event.id] = Follower(event.id, event.name), examples
        self._cursor, last = changes.cursor, archive.last()
        if changes.removed or last < self._filed:  # their matches have left the archive
            self._filed, self._matched = 0, OrderedDict()
        while filed := archive.after(max(self._filed, last - WINDOW), _BATCH):
            for self._filed, decision in filed:
                if decision["decision"] == "YES" and decision["event_id"]:
                    self._matched.setdefault(decision["story_id"], set()).add(decision["event_id"])
        while len(self._matched) > WINDOW:
            self._matched.popitem(last=False)
