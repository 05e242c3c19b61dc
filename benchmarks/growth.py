"""How a scorer's time and memory grow. Each size runs in a process of its own, which holds no stories."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace as with_fields

from benchmarks.figures import Figure, cpu_seconds, peak_megabytes
from benchmarks.workload import KeepsBackgrounds, Workload, batches
from tdtstream.cluster.shards import Shard
from tdtstream.core.definition import Definition
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score
from tdtstream.stores.memory import MemoryStore


class Cost(NamedTuple):
    start: float
    scoring: float
    megabytes: float


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    yield Figure(f"Registering {len(workload.events):,} events", _registration(workload), "s")
    usual = _cost(workload)
    yield Figure("A scorer's start with them", usual.start, "s")
    yield Figure("A scorer's peak memory, events registered at scattered times", usual.megabytes, "MB")

    timed, times = workload.timed, range(2 if small else 10)
    events = [with_fields(event, id=f"{event.id}.{n}") for n in times for event in workload.events]
    stream = [with_fields(story, id=f"{story.id}.{n}") for n in times for story in timed]
    long = [
        with_fields(story, text=" ".join(timed[(at + n) % len(timed)].text for n in times))
        for at, story in enumerate(timed)
    ]
    for what, larger in (
        ("as many events", replace(workload, events=events)),
        (
            "as many events, one shard of four",
            replace(workload, events=[one for one in events if Shard(0, 4).holds(one.id)]),
        ),
        ("as long a stream", replace(workload, timed=stream)),
        ("as long stories", replace(workload, timed=long)),
    ):
        cost = _cost(larger)
        yield Figure(f"{len(times)} times {what}: scoring time", cost.scoring, "s", usual.scoring)
        yield Figure(f"{len(times)} times {what}: peak memory", cost.megabytes, "MB", usual.megabytes)
        if larger.timed is stream:
            yield _past_thinning(larger, cost, times)


def _past_thinning(long: Workload, cost: Cost, times: range) -> Figure:
    """A stream so long that the events lose their backgrounds, and are modelled again on older ones."""
    longer = [with_fields(story, id=f"{story.id}.{n}") for n in times for story in long.timed]
    what = f"{len(times)} times as long again: scoring time"
    return Figure(what, _cost(replace(long, timed=longer)).scoring, "s", cost.scoring)


def _registration(workload: Workload) -> float:
    store = MemoryStore()
    Ingest(store, workload.profile.analyser).process(workload.history)
    registry = Registry(store, workload.profile)
    return cpu_seconds(lambda: [registry.add(event) for event in workload.events])


def _cost(workload: Workload) -> Cost:
    store, vectors = workload.usual
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        folder = Path(name)
        (folder / "events").write_bytes(msgspec.msgpack.encode(store.changes(None).changed))
        for cut in store.cuts():
            (folder / f"{cut}.background").write_bytes(store.background(cut) or b"")
        for number, batch in enumerate(batches(vectors)):
            (folder / f"{number:05}.batch").write_bytes(msgspec.msgpack.encode(batch))
        return pool.submit(_scorer, folder, workload.profile).result()


def _scorer(folder: Path, profile: Profile) -> Cost:
    store = KeepsBackgrounds()
    for definition in msgspec.msgpack.decode((folder / "events").read_bytes(), type=list[Definition]):
        store.put_event(with_fields(definition, version=1))
    for path in folder.glob("*.background"):
        store.put_background(int(path.stem), path.read_bytes(), keep=())
    stream = (
        msgspec.msgpack.decode(path.read_bytes(), type=list[Weighed])
        for path in sorted(folder.glob("*.batch"))
    )
    first, score = next(stream), Score(store, profile)
    start = cpu_seconds(score.prepare) + cpu_seconds(lambda: score.process(first[:1]))
    scoring = cpu_seconds(
        lambda: [len(score.process(first)), *(len(score.process(batch)) for batch in stream)]
    )
    return Cost(start, scoring, peak_megabytes())
