"""`python -m benchmarks.soak`: show that Redis and the workers level off, though the vocabulary never does.

It starts a Kafka, a Redis and workers of its own. Linux only: it reads the workers' memory from /proc.
"""

import argparse
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, count, islice
from pathlib import Path
from typing import NamedTuple

from tdtstream.cluster import Cluster, ClusterSettings
from tdtstream.cluster.recovery import initialise
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.stores.pages import TABLES
from tdtstream.stores.redis.keys import key_name

STAGES = ("ingest", "score")
MOST_GROWTH = 1.1
"""Of the peak in the last quarter of the stream over the peak in the second."""

_BYTES_A_STORY = 300
"""For the long memory of ids and matches, which grows for 32 million stories. Its first ids cost the most."""
_STEP = 10_000
_PASSING_EVENTS = 50
_LASTING_EVERY = 20
_COMMON_WORDS = 20_000


class Sample(NamedTuple):
    stories: int
    bytes: dict[str, int]
    """Redis's allocated memory without the long memory of ids, and each worker's resident memory."""


def stories() -> Iterator[Story]:
    """Short stories. Each has two words that no other has, and shares four with one in 50 of those near it."""
    rng = random.Random(0)
    common = [f"common{rank}" for rank in range(_COMMON_WORDS)]
    zipf = list(accumulate(1 / rank for rank in range(1, _COMMON_WORDS + 1)))
    for number in count():
        subject = number // (2 * _STEP) * 50 + rng.randrange(50)
        title = " ".join(f"subject{subject}{letter}" for letter in "wxyz")
        words = [*rng.choices(common, cum_weights=zipf, k=8), f"new{number}x", f"new{number}z"]
        yield Story(f"story-{number}", title, " ".join(words))


def soak(environment: Mapping[str, str], total: int, step: int = _STEP) -> Iterator[Sample]:
    """Stream the stories, with an event added at each step. Most events are later removed; some stay."""
    with Cluster(ClusterSettings.load(environment)) as cluster, ExitStack() as running:
        initialise(cluster, 2, None, False, lambda message: None)
        workers = {stage: running.enter_context(_worker(stage, environment)) for stage in STAGES}

        def require_running(stage: str) -> None:
            if workers[stage].poll() is not None:
                sys.exit(f"error: the {stage} worker ended")

        wire, passing = stories(), deque[str]()
        for number, sent in enumerate(range(step, total + 1, step)):
            batch = list(islice(wire, step))
            cluster.wait(cluster.publish(batch), require_running)
            examples = [story.id for story in batch if story.title == batch[0].title][:4]
            event = cluster.registry.add(Event(id=f"event-{number}", examples=tuple(examples)))
            if number % _LASTING_EVERY:
                passing.append(event.id)
            if len(passing) > _PASSING_EVENTS:
                cluster.registry.remove(passing.popleft())
            if cluster.store.seq() != sent:
                sys.exit(f"error: {sent} stories were sent, and {cluster.store.seq()} were admitted")
            memory = cluster.store.scripts.client.execute_command("INFO", "memory")  # type: ignore[no-untyped-call]
            resident = {stage: _resident(worker.pid) for stage, worker in workers.items()}
            names = (key_name(cluster.settings.namespace, f"pages:{table}") for table in TABLES)
            long_memory = sum(
                cluster.store.scripts.client.memory_usage(name, samples=0) or 0 for name in names
            )
            if long_memory > _BYTES_A_STORY * sent:
                sys.exit(f"error: the memory of {sent} ids takes {long_memory} bytes")
            yield Sample(sent, {"Redis": memory["used_memory"] - long_memory} | resident)


def peaks(samples: Sequence[Sample], parts: int) -> list[Sample]:
    """The highest figures in each part of the stream. Redis's rise and fall with each generation of counts."""
    ends = [len(samples) * part // parts for part in range(parts + 1)]
    groups = [samples[ends[part] : ends[part + 1]] for part in range(parts)]
    return [
        Sample(group[-1].stories, {name: max(one.bytes[name] for one in group) for name in group[0].bytes})
        for group in groups
        if group
    ]


def growth(samples: Sequence[Sample]) -> dict[str, float]:
    _, second, _, last = peaks(samples, 4)
    return {name: size / second.bytes[name] for name, size in last.bytes.items()}


def report(samples: Sequence[Sample]) -> str:
    rows = [["Peak up to story", *(f"{name}, MB" for name in samples[0].bytes)], ["---"] * (2 + len(STAGES))]
    for peak in peaks(samples, 10):
        rows.append([f"{peak.stories:,}", *(f"{size / 1e6:.0f}" for size in peak.bytes.values())])
    rows.append(["Last quarter / second quarter", *(f"{ratio:.2f}" for ratio in growth(samples).values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@contextmanager
def _worker(stage: str, environment: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        [Path(sys.executable).with_name("tdtstream-worker"), stage], env=environment
    ) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def _resident(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) * 1024


@contextmanager
def _servers() -> Iterator[dict[str, str]]:
    ambient = {name: value for name, value in os.environ.items() if not name.startswith("TDTSTREAM_")}
    with tempfile.TemporaryDirectory() as folder:
        local = [
            sys.executable,
            str(Path(__file__).parents[1] / "deploy" / "local"),
            f"--state={folder}/servers",
        ]
        try:
            exports = subprocess.check_output([*local, "up"], text=True)
            yield ambient | dict(shlex.split(line)[1].split("=", 1) for line in exports.splitlines())
        finally:
            subprocess.check_call([*local, "down"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--stories", type=int, default=2_000_000, help="(default: %(default)s)")
    total = parser.parse_args().stories
    if total < 4 * _STEP:
        parser.error(f"give at least {4 * _STEP} stories")
    samples, began = [], time.monotonic()
    with _servers() as environment:
        for sample in soak(environment, total):
            samples.append(sample)
            print(f"{time.monotonic() - began:.0f} s: {sample.stories} {sample.bytes}", file=sys.stderr)
    print(report(samples))
    if growing := [name for name, ratio in growth(samples).items() if ratio > MOST_GROWTH]:
        sys.exit(f"error: still growing: {', '.join(growing)}")


if __name__ == "__main__":
    main()
