"""What every worker process has: a name, logs, /metrics, /healthz, /readyz, a watchdog and a clean stop."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from prometheus_client import MetricsHandler, disable_created_metrics

from tdtstream.core.errors import BadInput, TdtError

from . import metrics
from .logs import STAGE, configure_logging

UNHEALTHY_AFTER = 120
"""Seconds without a heartbeat, after which /healthz fails."""
GIVE_UP_AFTER = 300
"""Seconds without a heartbeat. The process then exits with HUNG_EXIT_STATUS, so that its supervisor restarts it."""
HUNG_EXIT_STATUS = 70

log = logging.getLogger(__name__)


class Process:
    """A worker process. Each stage that it runs gets its own `Process` object, from `parts`, to report its health."""

    def __init__(self, stage: str, worker_id: str | None, host: str, port: int) -> None:
        self.stage = stage
        self.id = worker_id or f"{socket.gethostname()}-{os.getpid()}"
        self.stopping = threading.Event()
        self.begun = threading.Event()
        """Set at the first heartbeat."""
        self.unready_reason: str | None = "starting"
        self._silent_seconds = 0
        self._address = (host, port)
        self._parts: list[Process] = []

    def parts(self, stages: Sequence[str]) -> list["Process"]:
        """Make a child for each stage, with its own heartbeat and readiness. All children share `stopping`."""
        self._parts = [Process(stage, self.id, *self._address) for stage in stages]
        for part in self._parts:
            part.stopping = self.stopping
            metrics.READY.labels(part.stage).set(0)
        return self._parts

    def beat(self) -> None:
        """Give the watchdog a heartbeat. Keep calling this during an outage too, since waiting is not hanging."""
        self._silent_seconds = 0
        self.begun.set()

    def report(self, reason: str | None) -> None:
        """Say why the worker is not ready, or None if it is. Each change is logged once."""
        if reason != self.unready_reason:
            log.log(logging.WARNING if reason else logging.INFO, reason or "ready")
        self.unready_reason = reason
        metrics.READY.labels(self.stage).set(reason is None)

    def why_unhealthy(self) -> str | None:
        if self._parts:
            return _by_stage({part.stage: part.why_unhealthy() for part in self._parts})
        return "no progress" if self._silent_seconds >= UNHEALTHY_AFTER else None

    def why_not_ready(self) -> str | None:
        if self._parts:
            return _by_stage({part.stage: part.why_not_ready() for part in self._parts})
        return self.why_unhealthy() or self.unready_reason

    @contextmanager
    def running(self) -> Iterator["Process"]:
        """Start the logging, the probes and the watchdog. Call it from the main thread.

        SIGTERM and SIGINT set `stopping`. A TdtError in the block is logged, and the process exits with 1.
        """
        configure_logging(self.stage, self.id)
        disable_created_metrics()  # type: ignore[no-untyped-call]
        # A new thread sets the event: the handler could deadlock if it interrupted `stopping.wait`.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: threading.Thread(target=self.stopping.set).start())
        try:
            self._serve_probes()
            threading.Thread(target=self._watchdog, daemon=True).start()
            yield self
        except TdtError as error:
            log.error(str(error))
            sys.exit(1)
        log.info("stopped")

    def run_together(self, stages: Mapping[str, Callable[["Process"], None]]) -> None:
        """Run each stage in a thread. When any stage ends, the others stop, and its exception is raised here."""

        def run(part: Process) -> None:
            STAGE.set(part.stage)
            try:
                stages[part.stage](part)
            finally:
                self.stopping.set()
                part.begun.set()

        with ThreadPoolExecutor(len(stages)) as pool:
            running = []
            for part in self.parts(list(stages)):
                if not self.stopping.is_set():
                    running.append(pool.submit(run, part))
                    part.begun.wait()  # one at a time, since threads that import the same modules can deadlock
        for stage in running:
            stage.result()

    def _watchdog(self) -> None:
        """Exit if a stage hangs. Time is counted in ticks, so a suspended process is not mistaken for a hung one."""
        while all(part._silent_seconds < GIVE_UP_AFTER for part in self._parts):
            time.sleep(1)
            for part in self._parts:
                part._silent_seconds += 1
        log.critical(f"no progress for {GIVE_UP_AFTER} seconds")
        os._exit(HUNG_EXIT_STATUS)

    def _serve_probes(self) -> None:
        process = self

        class Handler(MetricsHandler):
            timeout = 10

            def do_GET(self) -> None:
                probes = {"/healthz": process.why_unhealthy(), "/readyz": process.why_not_ready()}
                path = self.path.partition("?")[0]
                if path == "/metrics":
                    super().do_GET()
                elif path in probes:
                    self.send_response(503 if probes[path] else 200)
                    self.send_header("Content-Type", "text/plain; charset=utf-8")
                    self.end_headers()
                    self.wfile.write(f"{probes[path] or 'ok'}\n".encode())
                else:
                    self.send_error(404)

        class Server(ThreadingHTTPServer):
            address_family = socket.AF_INET6 if ":" in self._address[0] else socket.AF_INET

            def handle_error(self, *_: object) -> None:
                log.debug("a probe's connection broke", exc_info=True)

        try:
            server = Server(self._address, Handler)
        except OSError as error:
            raise BadInput(
                "cannot serve metrics on {}:{}: {}".format(*self._address, error.strerror)
            ) from None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log.info("started", extra={"metrics_port": server.server_port})


def _by_stage(reasons: Mapping[str, str | None]) -> str | None:
    named = len(reasons) > 1
    return "\n".join(f"{stage}: {why}" if named else why for stage, why in reasons.items() if why) or None
