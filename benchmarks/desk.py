"""How long the desk's pages take on a full wire, beside one a tenth its size."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi.testclient import TestClient
from msgspec.structs import replace

from benchmarks.figures import Figure
from benchmarks.workload import Workload
from tdtstream.backends.standalone import Standalone
from tdtstream.core.event import Event
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.web.app import create_app

_LIVE = 25
"""One story in so many comes after the events."""


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    stories, events = (250, 10) if small else (50_000, 10_000)
    wire = cycle(workload.history + workload.timed)
    every = [replace(story, id=str(number)) for number, story in enumerate(islice(wire, stories))]
    tenth = _pages(workload.profile, every[: stories // 10], events // 10)
    for page, ms in _pages(workload.profile, every, events).items():
        yield Figure(f"Desk, {events:,} events and {stories:,} stories: {page}", ms, "ms", tenth[page])


def _pages(profile: Profile, stories: list[Story], events: int) -> dict[str, float]:
    with TemporaryDirectory() as folder, closing(Standalone(Path(folder, "desk.db"), profile)) as backend:
        desk, live = Desk(backend), len(stories) // _LIVE
        backend.publish(stories[:-live])
        with backend.together():
            for number in range(events):
                desk.register(Event(id=f"e{number}", examples=(str(4 * number),)))
        backend.publish(stories[-live:])
        client = TestClient(create_app(desk, None), "http://localhost")
        paths = {
            "the list of events": "/",
            "a search": "/new?q=oil+prices",
            "a preview, with more like it": "/new?example=0",
            "an event's matches": "/events/e0",
            "its near misses": "/events/e0/near-misses",
            "an explanation": "/events/e0/why?story=1",
        }
        return {page: _milliseconds(client, path) for page, path in paths.items()}


def _milliseconds(client: TestClient, path: str) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        client.get(path).raise_for_status()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)
