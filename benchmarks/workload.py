"""The workload: a history, events drawn from it, and the later stories, which are timed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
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
        known = {story.id: story for story in history}
        events = [event for event in events if known.keys() >= set(map(str, event.examples))]
        if small:  # so few stories might match nothing, so some examples come again
            events = events[:20]
            timed += [replace(known[str(one.examples[0])], id=f"again-{one.id}") for one in events[:3]]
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


def batches(items: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
