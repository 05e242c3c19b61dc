"""Key moments for an event of 10,000 matches: making each synopsis once, choosing from the synopses, and the page."""

from collections.abc import Iterator

from benchmarks.archive import key_moments_page
from benchmarks.figures import Figure, cpu_seconds
from benchmarks.workload import Workload
from tdtstream.scoring.moments import key_moments
from tdtstream.text.analyser import Analyser
from tdtstream.text.synopsis import Synopsis, synopsis_of


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    stories, analyser = workload.history[: 200 if small else 10_000], Analyser.of(workload.profile.analyser)
    packed = [synopsis_of(story, analyser).pack() for story in stories]
    synopsising = cpu_seconds(lambda: [synopsis_of(story, analyser) for story in stories])
    yield Figure("A story's synopsis, made once", 1e6 * synopsising / len(stories), "µs")
    yield Figure("A story's synopsis, stored", sum(map(len, packed)) / len(stories), "bytes")

    def from_stored(count: int) -> float:
        return 1e3 * cpu_seconds(lambda: key_moments(map(Synopsis.unpack, packed[:count]), 20, 2), repeats=3)

    what = f"Key moments from {len(stories):,} stored synopses, beside a tenth as many"
    yield Figure(what, from_stored(len(stories)), "ms", from_stored(len(stories) // 10))
    yield from key_moments_page(workload, len(stories))
