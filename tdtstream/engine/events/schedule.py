"""Decides when each event of an events file starts: right after the last story that it names by id."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tdtstream.core.event import Event
from tdtstream.core.story import Story


def named_stories(event: Event) -> set[str]:
    """The ids of the stories that must have arrived before the event can be registered."""
    given = (*event.examples, *event.counter_examples, *event.confirmed)
    return {story for story in given if isinstance(story, str)}


class Schedule:
    def __init__(self, events: Iterable[Event]) -> None:
        self._events = list(events)
        self._missing = [named_stories(event) for event in self._events]
        self._due = [at for at, ids in enumerate(self._missing) if not ids]
        self._waiting: dict[str, list[int]] = defaultdict(list)
        for at, ids in enumerate(self._missing):
            for story_id in ids:
                self._waiting[story_id].append(at)

    def note_arrival(self, story_id: str) -> None:
        for at in self._waiting.pop(story_id, ()):
            self._missing[at].discard(story_id)
            if not self._missing[at]:
                self._due.append(at)

    def watch(self, stories: Iterable[Story]) -> Iterator[Story]:
        """Pass stories through, noting each arrival. The events that they complete are due at the next step."""
        for story in stories:
            self.note_arrival(story.id)
            yield story

    def steps(self, stories: Iterable[Story], batch_size: int) -> Iterator[tuple[list[Story], list[Event]]]:
        """Batches of stories, each with the events to register once it has been processed."""
        yield [], self._take_due()
        batch: list[Story] = []
        for story in self.watch(stories):
            batch.append(story)
            if self._due or len(batch) >= batch_size:
                yield batch, self._take_due()
                batch = []
        if batch:
            yield batch, []

    def _take_due(self) -> list[Event]:
        due, self._due = self._due, []
        return [self._events[at] for at in sorted(due)]

    def never_started(self) -> list[str]:
        """A message for each event that still waits for an example."""
        return [
            f"event {event.id!r} never started: no story has the id {', '.join(map(repr, sorted(ids)))}"
            for event, ids in zip(self._events, self._missing, strict=True)
            if ids
        ]
