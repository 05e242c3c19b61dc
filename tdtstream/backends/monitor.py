"""Health monitoring inside a long-running process: `tdtstream serve`, or a worker that exports the problems."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import get_args

from msgspec.structs import replace
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from tdtstream.backends.status import Status, check_status
from tdtstream.cluster import Cluster
from tdtstream.core.problem import GRACE_SECONDS, Problem, ProblemKind, utc
from tdtstream.stores.sqlite.health import HealthFile, disk_problems, probe_write, write_problems
from tdtstream.stores.sqlite.state_file import StateFile

_CLUSTER_CACHE_SECONDS = 10
_COMPARE_EVENTS_SECONDS = 600
_TASK_HUNG_SECONDS = 900
_EMBEDDED_STAGES = ("ingest", "score", "develop", "discover", "archive", "notify")

log = logging.getLogger("tdtstream.health")


class _StartDates:
    """Dates each problem that has no known start to the time when this process first saw it."""

    def __init__(self) -> None:
        self._first_seen: dict[tuple[str, str], float] = {}

    def fill(self, problems: list[Problem]) -> list[Problem]:
        keys = [(problem.kind, problem.subject) for problem in problems]
        seen = self._first_seen = {key: self._first_seen.get(key, time.time()) for key in keys}
        return [replace(each, since=each.since or utc(seen[each.kind, each.subject])) for each in problems]


class Monitor(Collector):
    """Gives the system's status, with this process's own problems added. It is also a Prometheus collector.

    Safe for threads.
    """

    def __init__(self, system: Cluster | StateFile, *, checks_database: bool = True) -> None:
        self._system, self.checks_database = system, checks_database
        self._lock = threading.Lock()
        self._dates = _StartDates()
        self._last_reports: dict[str, float] = {}
        self._failed_tasks: dict[str, Problem] = {}
        self._dead_threads: dict[str, Problem] = {}
        self._cached: Status | None = None
        self._refreshing: threading.Thread | None = None
        self._refreshed = self._events_compared = -math.inf

    def status(self) -> Status:
        """Check everything now. While a server is down, this waits for its time-out."""
        compare_events = time.monotonic() - self._events_compared > _COMPARE_EVENTS_SECONDS
        status = check_status(
            self._system, self._own_problems(), compare_events=compare_events, database=self.checks_database
        )
        kinds = {problem.kind for problem in status.problem_details}
        if compare_events and kinds.isdisjoint({"redis_failing", "kafka_failing"}):
            self._events_compared = time.monotonic()
        self._cached = status = status.with_problems(self._dates.fill(status.problem_details))
        self._refreshed = time.monotonic()
        return status

    def recent_status(self, timeout: float = 1) -> Status | None:
        """Like `status`, but for a cluster it caches the result and waits at most `timeout` seconds for a new one.

        Returns None until the first check has finished.
        """
        if isinstance(self._system, StateFile):
            return self.status()
        with self._lock:
            expired = time.monotonic() - self._refreshed > _CLUSTER_CACHE_SECONDS
            if expired and not (self._refreshing and self._refreshing.is_alive()):
                self._refreshing = threading.Thread(target=self.status, name="status", daemon=True)
                self._refreshing.start()
        if self._refreshing:
            self._refreshing.join(timeout)
        return self._cached

    def report(self, task: str, error: Exception | None) -> None:
        """Record the outcome of one round of a periodic task. A task that stops reporting counts as hung."""
        self._last_reports[task] = time.time()
        earlier = self._failed_tasks.get(task)
        if error is None:
            self._failed_tasks.pop(task, None)
            return
        since = earlier.since if earlier else utc(time.time())
        problem = self._failed_tasks[task] = Problem(
            "stage_failing", task, f"{task} is failing: {error}", since
        )
        if problem != earlier:
            log.warning(problem.message)

    def _own_problems(self) -> list[Problem]:
        """Return the problems that only this process can see: those of its threads, and of its writes."""
        now, alive = time.time(), {thread.name for thread in threading.enumerate()}
        problems = list(write_problems(self._system)) if isinstance(self._system, StateFile) else []
        problems += [problem for name, problem in self._dead_threads.copy().items() if name not in alive]
        problems += [
            problem
            for problem in self._failed_tasks.copy().values()
            if problem.since and now - problem.since.timestamp() >= GRACE_SECONDS
        ]
        problems += [
            Problem("stage_stopped", task, f"{task} hangs: restart `tdtstream serve`", utc(reported))
            for task, reported in self._last_reports.copy().items()
            if now - reported >= _TASK_HUNG_SECONDS
        ]
        return problems

    def why_unhealthy(self) -> str | None:
        """Describe a dead or hung thread, or an unwritable state file. Another server's outage does not count."""
        return next((str(each) for each in self._own_problems() if each.kind != "stage_failing"), None)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Watch this process in the background for as long as the block lasts."""
        with ExitStack() as stack:
            previous_hook = threading.excepthook

            def on_thread_death(death: threading.ExceptHookArgs) -> None:
                previous_hook(death)
                name = death.thread.name if death.thread else "unknown"
                message = f"the thread {name} died of {death.exc_value!r:.300}: restart `tdtstream serve`"
                self._dead_threads[name] = Problem("stage_stopped", name, message, utc(time.time()))

            threading.excepthook = on_thread_death
            stack.callback(setattr, threading, "excepthook", previous_hook)
            if isinstance(db := self._system, StateFile):
                file, dates = HealthFile(db), _StartDates()

                def write_report() -> None:
                    file.write(dates.fill([*self._own_problems(), *disk_problems(db)]))

                stack.enter_context(file.removed_unless_crashed())
                # Two threads, because the test write can block while the reports must go on.
                stack.enter_context(_repeating("health file", 1, write_report))
                stack.enter_context(_repeating("test write", GRACE_SECONDS, lambda: probe_write(db)))
            else:
                stack.enter_context(_repeating("status timer", 30, lambda: self.recent_status(timeout=0)))
            yield

    def describe(self) -> list[GaugeMetricFamily]:
        """Empty, so that registering this collector runs no check."""
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if (status := self.recent_status(timeout=2)) is None:
            return
        counts = GaugeMetricFamily("tdtstream_problems", "Problems that `status` shows", labels=["kind"])
        starts = GaugeMetricFamily(
            "tdtstream_problem_start_timestamp_seconds", "When the oldest of them began", labels=["kind"]
        )
        for kind in get_args(ProblemKind):
            times = [each.since for each in status.problem_details if each.kind == kind and each.since]
            counts.add_metric([kind], len(times))
            if times:
                starts.add_metric([kind], min(times).timestamp())
        yield from (counts, starts)
        if isinstance(self._system, StateFile):
            ready = GaugeMetricFamily(
                "tdtstream_ready", "1 while `serve` can run the stage", labels=["stage"]
            )
            healthy = self.why_unhealthy() is None
            for stage in _EMBEDDED_STAGES:
                ready.add_metric([stage], healthy)
            yield ready


@contextmanager
def _repeating(name: str, seconds: float, action: Callable[[], object]) -> Iterator[None]:
    """Call `action` in a thread, at once and then at this interval, until the block ends."""
    stop = threading.Event()

    def repeat() -> None:
        action()
        while not stop.wait(seconds):
            action()

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(1)
