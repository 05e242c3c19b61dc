"""The service on real Kafka and Redis: rate, delay, growth with workers, and CPU time. See docs/sizing.md."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.cluster_rig import Cost, Rig, servers
from benchmarks.figures import Figure
from benchmarks.workload import Workload, events_within, examples_again
from tdtstream.cluster.records import Message, story_message
from tdtstream.cluster.shards import Shard
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.database.outbox import Outbox

RATE = "stories/s"
PACE = 200
"""Stories a second, while the delay is measured."""
SCALES = (1, 2, 4)
_SUBSCRIBERS = ("develop", "archive", "notify")
_NAMES = {"redis": "Redis", "kafka": "Kafka"}


class Wire(NamedTuple):
    """The history is shorter than the workload's, which leaves enough stories to time for several seconds."""

    history: list[Story]
    events: list[Event]
    backlog: list[Story]
    paced: list[Story]
    """Every fifth is an event's example under a new id, so that enough stories give a YES to be timed."""

    @classmethod
    def of(cls, workload: Workload, small: bool) -> "Wire":
        cut, paced = (len(workload.history), PACE // 10) if small else (4_000, 20 * PACE)
        stories = workload.history + workload.timed
        events = events_within(stories[:cut], workload.events)[:100]
        examples, rest = examples_again(stories[:cut], events), iter(stories[cut:])
        stream = [next(rest if at % 5 else examples) for at in range(paced)]
        return cls(stories[:cut], events, list(rest), stream)


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    with servers() as state:
        yield from measure_on(state, workload, small)


def measure_on(state: Path, workload: Workload, small: bool) -> Iterator[Figure]:
    wire, scales = Wire.of(workload, small), (2,) if small else SCALES
    yield from _against_relays(state, wire)
    yield from _workers(state, wire, scales)
    yield from _shards(state, workload, scales)
    yield from _all_events(state, workload)


@contextmanager
def _pipeline(state: Path, wire: Wire, *, relays: bool) -> Iterator[Rig]:
    with closing(Rig(state)) as rig:
        if relays:
            rig.start_relay("ingest", "vectors")
            rig.start_relay("score", "decisions")
        else:
            rig.start("ingest")
            rig.prepare(wire.history, wire.events)
            rig.start("score")
        rig.settle()
        yield rig


def _against_relays(state: Path, wire: Wire) -> Iterator[Figure]:
    count, costs, delays = len(wire.backlog), {}, {}
    for relays in (True, False):
        with _pipeline(state, wire, relays=relays) as rig:
            delays[relays] = _delays(rig, wire.paced)
            costs[relays] = _through(rig, _stories(rig, wire.backlog), "ingest", "score")
    ours, theirs = costs[False], costs[True]
    what = f"Stories topic to decisions topic, {len(wire.events)} events, against two relays"
    yield Figure(what, count / ours.seconds, RATE, count / theirs.seconds)
    for name in ("ingest", "score", "redis", "kafka"):
        relayed = 1e6 * theirs.cpu[name] / count if name != "redis" else None
        yield Figure(
            f"CPU of {_NAMES.get(name, name)}, on a backlog",
            1e6 * ours.cpu[name] / count,
            "µs a story",
            relayed,
        )
    yield Figure(
        "CPU of Redis against Kafka's",
        1e6 * ours.cpu["redis"] / count,
        "µs a story",
        1e6 * ours.cpu["kafka"] / count,
    )
    for name, rank in (("median", 50), ("p99", 99)):
        ms, relayed = (1e3 * float(np.percentile(delays[one].seconds, rank)) for one in (False, True))
        yield Figure(f"Arrival to visible decision at {PACE} stories/s, {name}", ms, "ms", relayed)
    paced = delays[False].cost
    for name in ("ingest", "score", "redis", "kafka"):
        yield Figure(
            f"CPU of {_NAMES.get(name, name)}, at {PACE} stories/s", paced.cpu[name] / paced.seconds, "cores"
        )


class Delays(NamedTuple):
    seconds: list[float]
    cost: Cost


class _Decided(msgspec.Struct):
    """A decision, or a story that was relayed."""

    id: str
    story_id: str | None = None


def _delays(rig: Rig, stories: Sequence[Story]) -> Delays:
    """From handing a story to a producer until a read_committed consumer has its first decision."""
    sent: dict[str, float] = {}
    seen: dict[str, float] = {}

    def publish() -> None:
        with closing(rig.cluster.clients.producer(linger_ms=0)) as producer:
            began = time.perf_counter()
            for number, (story, message) in enumerate(zip(stories, _stories(rig, stories), strict=True)):
                time.sleep(max(0, began + number / PACE - time.perf_counter()))
                sent[story.id] = time.perf_counter()
                producer.send(message.topic, message.value, message.key, list(message.headers))
        rig.drain("ingest", "score")

    def listen() -> None:
        publishing = pool.submit(publish)
        while (fetched := consumer.poll(200)) or not publishing.done():
            now = time.perf_counter()
            for record in (record for records in fetched.values() for record in records):
                decided = msgspec.json.decode(record.value, type=_Decided)
                seen.setdefault(decided.story_id or decided.id, now)
        publishing.result()

    with (
        ThreadPoolExecutor() as pool,
        rig.topics.reader("decisions", rig.topics.ends("decisions")) as consumer,
    ):
        cost = rig.cost(listen)
    return Delays([at - sent[story_id] for story_id, at in seen.items()], cost)


def _workers(state: Path, wire: Wire, scales: Sequence[int]) -> Iterator[Figure]:
    """Two cores cannot show scaling by the clock, so this is the CPU time of each process for the same backlog."""
    alone: dict[str, float] = {}
    for workers in scales:
        with closing(Rig(state, max(scales))) as rig:
            for stage in ["score", *["ingest"] * workers]:
                rig.start(stage)
            rig.prepare(wire.history, wire.events)
            rig.settle()
            cpu = _through(rig, _stories(rig, wire.backlog), "ingest", "score").cpu
        for name, processes in {"ingest": workers, "redis": 1, "kafka": 1}.items():
            each = 1e6 * cpu[name] / processes / len(wire.backlog)
            what = f"{workers} ingest workers: CPU of {_NAMES.get(name, f'one {name}')}"
            yield Figure(what, each, "µs a story of the wire", alone.setdefault(name, each))


def _shards(state: Path, workload: Workload, scales: Sequence[int]) -> Iterator[Figure]:
    """One shard's scorer on the same vectors, for each number of shards."""
    with closing(Rig(state)) as rig:
        rig.prepare(workload.history, workload.events)
        rig.start("ingest")
        rig.settle()
        _through(rig, _stories(rig, workload.timed), "ingest")
        groups = [Shard(0, count).group for count in scales]
        vectors, alone = _set_aside(rig, "vectors", *groups), None
        for count, group in zip(scales, groups, strict=True):
            rig.topics.commit(group, "vectors", rig.topics.ends("vectors"))
            rig.start(group, "--shards", str(count), "--shard", "0")
            rig.settle()
            cpu = 1e6 * _through(rig, vectors, group).cpu[group] / len(vectors)
            megabytes = rig.peak_megabytes(group)
            alone = alone or (cpu, megabytes)
            what = f"{len(workload.events):,} events in {count} shards: one scorer's"
            yield Figure(f"{what} CPU", cpu, "µs a story", alone[0])
            yield Figure(f"{what} peak memory", megabytes, "MB", alone[1])
            rig.stop()


def _all_events(state: Path, workload: Workload) -> Iterator[Figure]:
    with closing(Rig(state)) as rig:
        rig.prepare(workload.history, workload.events)
        rig.start("ingest")
        rig.start("score")
        rig.settle()
        cost, count = _through(rig, _stories(rig, workload.timed), "ingest", "score"), len(workload.timed)
        decisions, events = (
            _set_aside(rig, "decisions", *_SUBSCRIBERS),
            f"{len(workload.events):,} events",
        )
        yield Figure(f"Stories topic to decisions topic, {events}", count / cost.seconds, RATE)
        yield Figure(f"YES decisions, {events}", len(decisions) / count, "a story")
        yield Figure(f"CPU of score, {events}", 1e6 * cost.cpu["score"] / count, "µs a story")
        yield from _subscribers(rig, decisions[:2_000])


def _subscribers(rig: Rig, decisions: Sequence[Message]) -> Iterator[Figure]:
    """Notify sends each decision in a request of its own, to a webhook on loopback."""
    outbox = Outbox(rig.cluster.database, "hook")

    def work() -> None:
        rig.release(decisions)
        rig.drain(*_SUBSCRIBERS)
        rig.until(lambda: not outbox.sizes().waiting)

    with _webhook() as endpoints:
        rig.start("develop")
        rig.start("archive")
        rig.start("notify", "--alerts", endpoints)
        rig.settle()
        cpu = rig.cost(work).cpu
        rig.stop()
    for stage in _SUBSCRIBERS:
        yield Figure(f"CPU of {stage}", 1e6 * cpu[stage] / len(decisions), "µs a decision")


@contextmanager
def _webhook() -> Iterator[Path]:
    """A file of endpoints, with one that takes whatever it is sent."""

    class Accept(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response_only(204)
            self.end_headers()

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Accept) as server,
        ThreadPoolExecutor() as pool,
        TemporaryDirectory() as folder,
    ):
        file = Path(folder, "alerts.toml")
        file.write_text(
            f'[endpoints.hook]\ntype = "webhook"\nurl = "http://127.0.0.1:{server.server_port}/"\n'
            f'secret = "whsec_{"A" * 44}"\ncopies = true\nburst = 1000000\n'
        )
        pool.submit(server.serve_forever)
        try:
            yield file
        finally:
            server.shutdown()


def _stories(rig: Rig, stories: Sequence[Story]) -> list[Message]:
    return [story_message(rig.cluster.settings, story) for story in stories]


def _through(rig: Rig, backlog: Sequence[Message], *stages: str) -> Cost:
    rig.release(backlog)
    return rig.cost(lambda: rig.drain(*stages))


def _set_aside(rig: Rig, topic: str, *readers: str) -> list[Message]:
    """Stop the workers, and take what they wrote to a topic, to be released once its readers are up."""
    rig.stop()
    ends = rig.topics.ends(topic)
    for stage in readers:
        rig.topics.commit(stage, topic, ends)
    records = rig.topics.read(topic, rig.topics.starts(topic), ends)
    return [Message(record.topic, record.key, record.value, record.headers) for record in records]
