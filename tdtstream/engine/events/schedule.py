"""When each event of a replay starts: right after the last example that it names by id."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tdtstream.core.event import Event
from tdtstream.core.story import Story


class Schedule:
    def __init__(self, events: Iterable[Event]) -> None:
        self._events = list(events)
        self._missing = [
            {
                story
                for story in (*event.examples, *event.counter_examples, *event.confirmed)
                if isinstance(story, str)
            }
            for event in self._events
        ]
        self._waiting: dict[str, list[int]] = defaultdict(list)
        for at, ids in enumerate(self._missing):
            for story_id in ids:
                self._waiting[story_id].append(at)

    def steps(self, stories: Iterable[Story], batch_size: int) -> Iterator[tuple[list[Story], list[Event]]]:
        """Batches of stories, each with the events to register once it has been processed."""
        yield [], [event for event, ids in zip(self._events, self._missing, strict=True) if not ids]
        batch: list[Story] = []
        for story in stories:
            batch.append(story)
            due = []
            for at in self._waiting.pop(story.id, ()):
                self._missing[at].discard(story.id)
                if not self._missing[at]:
                    due.append(self._events[at])
            if due or len(batch) >= batch_size:
                yield batch, due
                batch = []
        if batch:
            yield batch, []

    def never_started(self) -> list[str]:
        """A message for each event that still waits for an example."""
        return [
            f"event {event.id!r} never started: no story has the id {', '.join(map(repr, sorted(ids)))}"
            for event, ids in zip(self._events, self._missing, strict=True)
            if ids
        ]
