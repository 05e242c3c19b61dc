"""The workload: a history, events drawn from it, and the later stories, which are timed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Self, TypeVar

from msgspec.structs import replace

from tdtstream.core.event import Event
from tdtstream.core.profile import Profile, load_profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.events.schedule import Schedule
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.pipeline import BATCH
from tdtstream.reading import read_events, read_stories
from tdtstream.stores.memory import MemoryStore

T = TypeVar("T")


class KeepsBackgrounds(MemoryStore):
    """The whole stream is ingested before it is scored, yet the scorer finds what one that keeps up would."""

    def put_background(self, cut: int, packed: bytes, keep: Sequence[int]) -> None:
        super().put_background(cut, packed, self.cuts())


@dataclass
class Workload:
    history: list[Story]
    events: list[Event]
    timed: list[Story]
    profile: Profile

    @classmethod
    def read(cls, data: Path, small: bool) -> Self:
        stories = list(read_stories(data / "reuters" / "stories.jsonl.gz"))
        events = read_events(data / "reuters" / "events.jsonl")
        history, timed = (
            (stories[:2_100], stories[2_100:2_160]) if small else (stories[:16_000], stories[16_000:])
        )
        events = events_within(history, events)
        if small:  # so few stories might match nothing, so some examples come again
            events = events[:20]
            timed += islice(examples_again(history, events), 12)
        return cls(history, events, timed, load_profile())

    def steps(self, scattered: bool) -> Iterator[tuple[list[Story], list[Event]]]:
        """Events start after their last example, as in `track`, or all at the end of the history."""
        if scattered:
            yield from Schedule(self.events).steps(self.history, BATCH)
        else:
            yield self.history, self.events

    def prepared(self, scattered: bool) -> tuple[MemoryStore, list[Weighed]]:
        """A store with the history and the events, and the vectors of the timed stories."""
        store = KeepsBackgrounds()
        ingest, registry = Ingest(store, self.profile.analyser), Registry(store, self.profile)
        for stories, events in self.steps(scattered):
            ingest.process(stories)
            for event in events:
                registry.add(event)
        return store, [story for story in ingest.process(self.timed) if story]

    @cached_property
    def usual(self) -> tuple[MemoryStore, list[Weighed]]:
        return self.prepared(scattered=True)


def events_within(stories: Sequence[Story], events: Iterable[Event]) -> list[Event]:
    """The events whose examples are all among the stories."""
    known = {story.id for story in stories}
    return [event for event in events if known >= set(event.examples)]


def examples_again(stories: Sequence[Story], events: Sequence[Event]) -> Iterator[Story]:
    """The events' examples under new ids, without end. They are sure to match."""
    known = {story.id: story for story in stories}
    examples = cycle([known[str(example)] for event in events for example in event.examples])
    return (replace(example, id=f"again-{number}") for number, example in enumerate(examples))


def batches(items: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
