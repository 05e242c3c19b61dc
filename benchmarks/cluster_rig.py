"""Real servers and workers for the benchmarks of the service, and the CPU time that each uses. Linux only."""

import os
import shlex
import subprocess
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NamedTuple

from benchmarks.figures import peak_megabytes
from benchmarks.workload import batches
from tdtstream.cluster import Cluster, ClusterSettings
from tdtstream.cluster.clients import send
from tdtstream.cluster.records import Message
from tdtstream.cluster.recovery import initialise
from tdtstream.cluster.saved_offsets import SavedOffsets
from tdtstream.cluster.status import SOURCES
from tdtstream.cluster.topics import Topics
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest

ROOT = Path(__file__).parents[1]
PARTITIONS = 2
_PATIENCE = 600


def _local(command: str, state: Path) -> str:
    return subprocess.check_output(
        [sys.executable, ROOT / "deploy/local", command, "--state", state], text=True
    )


@contextmanager
def servers() -> Iterator[Path]:
    """The --state folder of a Kafka and a Redis that nothing else uses."""
    with TemporaryDirectory() as scratch:
        state = Path(scratch, "servers")
        try:
            _local("up", state)
            yield state
        finally:
            _local("down", state)


class Cost(NamedTuple):
    seconds: float
    cpu: dict[str, float]
    """Seconds, by stage or server."""


class Rig:
    """One namespace on the servers, and its workers. Closing it ends them and frees its memory in Redis."""

    def __init__(self, state: Path, partitions: int = PARTITIONS) -> None:
        exported = (shlex.split(line)[1].partition("=") for line in _local("up", state).splitlines())
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("TDTSTREAM_")}
        self._env |= {name: value for name, _, value in exported}
        self._env |= {"TDTSTREAM_NAMESPACE": f"bench-{uuid.uuid4().hex[:8]}", "OPENBLAS_NUM_THREADS": "1"}
        self._servers = {name: int((state / f"{name}.pid").read_text()) for name in ("redis", "kafka")}
        self._running: list[tuple[str, subprocess.Popen[bytes], IO[bytes]]] = []
        self._cleanup = ExitStack()
        self.cluster = self._cleanup.enter_context(Cluster(ClusterSettings.load(self._env)))
        initialise(self.cluster, partitions, None, recover=False, say=lambda message: None)
        self._admin = self._cleanup.enter_context(closing(self.cluster.clients.admin()))
        self.topics = Topics(self.cluster.clients, self._admin, SavedOffsets(self.cluster.documents))
        self.topics.workers("ingest")  # waits until a new broker can answer for groups

    def prepare(self, history: Sequence[Story], events: Sequence[Event]) -> None:
        ingest = Ingest(self.cluster.store, self.cluster.profile.analyser)
        for batch in batches(history):
            ingest.process(batch)
        with self.cluster.store.together():
            for event in events:
                self.cluster.registry.add(event)

    def start(self, stage: str, *flags: str | Path) -> None:
        """A stage goes by its group's name, which for a shard is such as score-0-of-4."""
        self._start(
            stage, Path(sys.executable).with_name("tdtstream-worker"), stage.partition("-")[0], *flags
        )

    def start_relay(self, stage: str, target: str) -> None:
        self._start(stage, sys.executable, "-m", "benchmarks.cluster_relay", stage, SOURCES[stage], target)

    def _start(self, stage: str, *command: str | Path) -> None:
        log = self._cleanup.enter_context(TemporaryFile())  # noqa: SIM115
        self._running.append((stage, subprocess.Popen(command, cwd=ROOT, env=self._env, stderr=log), log))

    def settle(self) -> None:
        """Wait until every worker has its partitions. A worker joins its group only once it is prepared."""
        expected = Counter(self.cluster.settings.group(stage) for stage, *_ in self._running)

        def stable() -> bool:
            groups = self._admin.describe_groups(list(expected)).items()
            return expected == {
                name: len(one["members"]) for name, one in groups if one["group_state"] == "Stable"
            }

        self.until(stable)

    def stop(self) -> None:
        while self._running:
            _, process, _ = self._running.pop()
            process.terminate()
            process.wait()

    def release(self, messages: Iterable[Message]) -> None:
        """Write a backlog in one transaction, so that the workers see all of it at once, as this returns."""
        with closing(self.cluster.clients.producer(transactional_id=uuid.uuid4().hex)) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            send(producer, messages)
            producer.commit_transaction()

    def drain(self, *stages: str) -> None:
        """Wait for each stage in turn to commit all that is on its topic."""
        for stage in stages:
            self._drain(stage, SOURCES[stage.partition("-")[0]])

    def _drain(self, stage: str, source: str) -> None:
        ends = self.topics.ends(source)

        def reached() -> bool:
            done = self.topics.committed(stage, source)
            return all(done.get(at, 0) >= end - 1 for at, end in ends.items())  # the last is a commit marker

        self.until(reached)

    def cost(self, work: Callable[[], object]) -> Cost:
        before, began = self._cpu(), time.perf_counter()
        work()
        seconds = time.perf_counter() - began
        return Cost(seconds, {name: used - before[name] for name, used in self._cpu().items()})

    def peak_megabytes(self, stage: str) -> float:
        return max(peak_megabytes(process.pid) for name, process, _ in self._running if name == stage)

    def _cpu(self) -> dict[str, float]:
        used: dict[str, float] = {}
        for name, pid in [*self._servers.items(), *((stage, one.pid) for stage, one, _ in self._running)]:
            ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
            used[name] = used.get(name, 0) + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        return used

    def until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            for stage, process, log in self._running:
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{stage} ended, or nothing came:\n{log.read()[-2000:].decode()}")
            time.sleep(0.04)

    def close(self) -> None:
        with self._cleanup:
            self.stop()
            client = self.cluster.store.scripts.client
            client.unlink(*client.scan_iter(f"{{{self.cluster.settings.namespace}}}:*"))
