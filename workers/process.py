"""What every worker process has: a name, logs, /metrics, /healthz, /readyz, a watchdog and a clean stop."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from prometheus_client import MetricsHandler, disable_created_metrics

from tdtstream.core.errors import BadInput, TdtError

from . import metrics
from .logs import log_as

UNHEALTHY_AFTER = 120
GIVE_UP_AFTER = 300
"""Seconds without a heartbeat. The process then ends, for its supervisor to start another."""
HUNG = 70

log = logging.getLogger(__name__)


class Process:
    def __init__(self, stage: str, worker_id: str | None, host: str, port: int) -> None:
        self.stage = stage
        self.id = worker_id or f"{socket.gethostname()}-{os.getpid()}"
        self.stopping = threading.Event()
        self.trouble: str | None = "starting"
        self.silence = 0
        self._address = (host, port)

    def beat(self) -> None:
        """Show the watchdog that the work is not hung. Waiting out an outage counts as work."""
        self.silence = 0

    def report(self, trouble: str | None) -> None:
        """Say why the worker is not ready, or None if it is. Each change is logged once."""
        if trouble != self.trouble:
            log.log(logging.WARNING if trouble else logging.INFO, trouble or "ready")
        self.trouble = trouble
        metrics.READY.labels(self.stage).set(trouble is None)

    @contextmanager
    def running(self) -> Iterator["Process"]:
        """Call from the main thread. SIGTERM and SIGINT set `stopping`; a TdtError is logged, and ends it."""
        log_as(self.stage, self.id)
        disable_created_metrics()  # type: ignore[no-untyped-call]
        metrics.READY.labels(self.stage).set(0)
        for stop in (signal.SIGTERM, signal.SIGINT):  # in a thread: the handler may interrupt `stopping.wait`
            signal.signal(stop, lambda *_: threading.Thread(target=self.stopping.set).start())
        try:
            self._serve()
            threading.Thread(target=self._watch, daemon=True).start()
            yield self
        except TdtError as error:
            log.error(str(error))
            sys.exit(1)
        log.info("stopped")

    def _watch(self) -> None:
        """It counts its own ticks, so that time spent suspended is not taken for a hang."""
        while self.silence < GIVE_UP_AFTER:
            time.sleep(1)
            self.silence += 1
        log.critical(f"no progress for {GIVE_UP_AFTER} seconds")
        os._exit(HUNG)

    def _serve(self) -> None:
        process = self

        class Handler(MetricsHandler):
            timeout = 10

            def do_GET(self) -> None:
                hung = "no progress" if process.silence >= UNHEALTHY_AFTER else None
                probes = {"/healthz": hung, "/readyz": hung or process.trouble}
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
