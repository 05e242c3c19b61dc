"""Search and preview on a desk that keeps 500,000 stories, beside the same desk when it had a tenth as many."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import timedelta
from functools import partial
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi.testclient import TestClient
from msgspec.structs import replace

from benchmarks.figures import Figure, cpu_seconds, peak_megabytes
from benchmarks.workload import Workload
from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.storyline import WINDOW
from tdtstream.desk.desk import Desk
from tdtstream.engine.pipeline import BATCH
from tdtstream.web.app import create_app

PAGES = {
    "a search for two words": "/stories?q=oil+prices",
    "a search with a phrase and an exclusion": "/stories?q=%22interest+rates%22+-bank",
    "a search for the commonest word, since a date": "/stories?q=the&since=1988-01-01",
    "a preview, with more like it": "/new?example=0",
}
_MEMORY = "peak memory"


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    """In a process of its own, so that the memory is the desk's."""
    size = 500 if small else 500_000
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        wire = workload.history + workload.timed
        tenth, full = pool.submit(_grow, Path(folder, "desk.db"), workload.profile, wire, size).result()
    for what, value in full.items():
        yield Figure(f"Desk, {size:,} stories: {what}", value, "MB" if what == _MEMORY else "ms", tenth[what])


def _grow(path: Path, profile: Profile, wire: Sequence[Story], size: int) -> list[dict[str, float]]:
    """Only the last stories go through every stage: they are enough to fill the window of the storylines."""
    stories, taken, measured = _again_and_again(wire), 0, []
    with closing(Standalone(path, profile)) as backend:
        desk = Desk(backend)
        client = TestClient(create_app(desk, None), "http://localhost")
        for goal in (size // 10, size):
            while batch := list(islice(stories, min(BATCH, goal - taken))):
                taken += len(batch)
                (backend.publish if taken > size - WINDOW else backend.warm)(batch)
            times = {what: 1e3 * cpu_seconds(partial(_get, client, page), 3) for what, page in PAGES.items()}
            measured.append(times | {_MEMORY: peak_megabytes()})
    return measured


def _again_and_again(wire: Sequence[Story]) -> Iterator[Story]:
    """Each lap is a year later than the one before."""
    numbers = count()
    for lap in count():
        for story in wire:
            published = story.published and story.published + lap * timedelta(days=365)
            yield replace(story, id=str(next(numbers)), published=published)


def _get(client: TestClient, page: str) -> None:
    client.get(page).raise_for_status()
