"""Registers each event of `serve --events` as soon as the stories that it names have arrived."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextvars import Context

from tdtstream.backends.base import Backend
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.database.stories import Stories
from tdtstream.engine.events.schedule import Schedule, named_stories
from tdtstream.stores import losses

log = logging.getLogger("tdtstream.desk")

_STARTED = "started-events"
"""A document of this kind marks each event that a file has registered, so that a removed event stays removed."""


class PendingEvents:
    """The events that wait for their examples. Safe for threads.

    Every story that this process takes in must go through `publish`, be it from a file, a feed or a request.
    """

    def __init__(
        self, backend: Backend, register: Callable[[Event], Definition], backfill: Callable[..., object]
    ) -> None:
        self._backend, self._register, self._backfill = backend, register, backfill
        self._lock = threading.Lock()
        self._events: dict[str, Event] = {}
        self._named: set[str] = set()
        self._schedule: Schedule | None = None
        self._waiting_since = 0

    def add(self, events: Sequence[Event]) -> None:
        """Register the events whose examples are retained, and hold the others. Call it before any `publish`."""
        store, documents = self._backend.store, self._backend.documents
        started, self._waiting_since = documents.all(_STARTED), store.seq()
        for event in events:
            exists = store.event(event.id) is not None
            if event.id not in started and not exists:
                self._events[event.id] = event
                self._named |= named_stories(event)
            elif event.id not in started:
                documents.put(_STARTED, event.id, b"1")
            elif not exists:
                log.warning(
                    f"event {event.id!r} was removed, and stays so: `tdtstream events add` restores it"
                )
        self.publish([])

    def publish(self, stories: Sequence[Story], wait: bool = False) -> int | None:
        """As `Backend.publish`, but each event is registered between its last example and the next story."""
        if not self._events:
            return self._backend.publish(stories, wait) if stories else 0
        with self._lock:
            # After a failure the schedule is ahead of the store, so it is kept only on success.
            schedule, self._schedule = self._schedule or self._new_schedule(), None
            repeats = []
            for batch, due in schedule.steps(stories, len(stories)):
                has_example = any(story.id in self._named for story in batch)
                repeats.append(self._backend.publish(batch, wait or has_example) if batch else 0)
                for event in due:
                    self._start(event)
            self._schedule = schedule
        return None if None in repeats else sum(filter(None, repeats))

    def catch_up(self) -> None:
        """Register the events whose examples another process has published, such as a cluster's `feeds` worker."""
        if not all(map(self._missing, [*self._events.values()])):
            with self._lock:
                self._schedule = None
            self.publish([])

    def report(self, limit: int | None = None) -> list[str]:
        """A message for each event that still waits."""
        return [
            f"event {event.id!r} waits for its examples: no recent story has the id {missing!r}"
            for event in [*self._events.values()][:limit]
            if (missing := self._missing(event))
        ]

    def _missing(self, event: Event) -> str | None:
        return next((one for one in sorted(named_stories(event)) if not self._has_arrived(one)), None)

    def _has_arrived(self, story_id: str) -> bool:
        store, database = self._backend.store, self._backend.database
        return bool(
            store.lives([story_id]) and (store.find(story_id) or Stories(database).versions([story_id]))
        )

    def _new_schedule(self) -> Schedule:
        schedule = Schedule(self._events.values())
        for story_id in filter(self._backend.store.find, self._named):
            schedule.note_arrival(story_id)
        return schedule

    def _start(self, event: Event) -> None:
        documents = self._backend.documents
        try:
            registered = Context().run(
                self._register, event
            )  # whoever sent the last example is not its author
        except (BadInput, NotFound, Conflict) as error:
            losses.note(documents, "events", "serve's input", 1, str(error), key=event.id)
        else:
            documents.put(_STARTED, event.id, b"1")
            newest = max((example.seq for example in registered.stories), default=0)
            if self._waiting_since < newest < (registered.registered or 0):
                self._backfill(event.id, after_seq=newest)  # another process published stories in between
        del self._events[event.id]
