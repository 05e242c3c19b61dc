"""The stages develop and discover on one core, early in a stream and when it is ten times as long."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

from msgspec.structs import replace

from benchmarks.figures import Figure, cpu_seconds
from benchmarks.workload import Workload, batches
from tdtstream.core.storyline import WINDOW
from tdtstream.core.vectors import Weighed
from tdtstream.engine.develop.stage import Develop
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    laps = 2 if small else 10
    yield from _develop(workload, laps)
    yield from _discover(workload, laps, small)


def _develop(workload: Workload, laps: int) -> Iterator[Figure]:
    store, timed = workload.usual
    score = Score(store, workload.profile)
    matches = [score.process(batch) for batch in batches(timed)]
    develop, count = Develop(store, workload.profile), sum(map(len, matches))
    develop.prepare()

    def develop_lap(lap: int) -> None:
        for decisions, stories in zip(matches, batches(timed), strict=True):
            renamed = [
                one | {"story_id": f"{one['story_id']}.{lap}", "id": f"{lap}{one['id']}"} for one in decisions
            ]
            develop.process(renamed, _again(stories, lap))

    new = cpu_seconds(lambda: develop_lap(0))  # this lap also takes in each event's examples
    young, old = _first_and_last(lambda lap: develop_lap(1 + lap), 2 * laps - 1)
    yield Figure("`develop`, new events", count / new, "matches/s")
    what = f"`develop`, which decides `new` and `major`, on events {laps} times as old"
    yield Figure(what, count / old, "matches/s", count / young)


def _discover(workload: Workload, laps: int, small: bool) -> Iterator[Figure]:
    store, _ = workload.usual
    wire = list(
        map(Ingest(store, workload.profile.analyser).weighed, store.entries(range(1, store.seq() + 1)))
    )
    window = (len(wire) + 1) // 2 if small else WINDOW
    discover, filled = Discover(workload.profile, window), -(-window // len(wire))
    sizes = []

    def discover_lap(lap: int) -> None:
        discover.process(_again(wire, lap))

    for lap in range(filled):
        discover_lap(lap)
    sizes.append(sum(map(len, discover.records().values())) / 2**20)
    first, last = _first_and_last(
        lambda lap: discover_lap(filled + lap), laps * window // len(wire) - filled + 1
    )
    sizes.append(sum(map(len, discover.records().values())) / 2**20)
    yield Figure(f"`discover`, with a full window of {window:,}", len(wire) / first, "stories/s")
    yield Figure(
        f"`discover`, {laps} times as long a stream", len(wire) / last, "stories/s", len(wire) / first
    )
    yield Figure(f"`discover`'s state, {laps} times as long a stream", sizes[1], "MB", sizes[0])


def _again(stories: Sequence[Weighed], lap: int) -> list[Weighed]:
    """The same news under new ids, a year later for each lap."""
    later = lap * timedelta(days=365)
    return [
        replace(
            one,
            story=replace(
                one.story,
                id=f"{one.story.id}.{lap}",
                published=one.story.published and one.story.published + later,
            ),
            copy_of=None,
        )
        for one in stories
    ]


def _first_and_last(lap: Callable[[int], None], laps: int) -> tuple[float, float]:
    seconds = [cpu_seconds(lambda: lap(number)) for number in range(laps)]  # noqa: B023
    return seconds[0], seconds[-1]
