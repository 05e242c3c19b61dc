"""Fixtures on the real Kafka, Redis and PostgreSQL that deploy/local starts. They fail if it cannot."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.commands import finished, start_command

LOCAL = Path(__file__).resolve().parents[1] / "deploy" / "local"
HTTP = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
"""For polling. `httpx.get` would load the trusted certificates again for each request."""


def until(condition, seconds=60, what="the condition", pause=0.05):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what} after {seconds} s"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Servers:
    """Kafka, Redis and PostgreSQL. A test may edit the settings of each, `folder/NAME.conf`, before a restart."""

    def __init__(self, folder, *options):
        self.folder, self.options, self.env = Path(folder), options, {}

    def _local(self, *arguments):
        command = [sys.executable, LOCAL, *arguments, "--state", self.folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def up(self):
        """Start whichever is not running, on its old port and data."""
        lines = self._local("up", *self.options).splitlines()
        self.env = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        return self

    def kill(self, server):
        self._local("kill", server)

    def pid(self, server):
        return int((self.folder / f"{server}.pid").read_text())

    @contextmanager
    def stalled(self, server):
        """Stop a server and its child processes, which keep their connections open."""
        parent = self.pid(server)
        os.kill(parent, signal.SIGSTOP)
        listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).split()
        children = [int(pid) for pid, of in zip(listed[::2], listed[1::2], strict=True) if int(of) == parent]

        def send(how):
            for pid in [*children, parent]:
                with suppress(ProcessLookupError):
                    os.kill(pid, how)

        try:
            send(signal.SIGSTOP)
            yield
        finally:
            send(signal.SIGCONT)

    @contextmanager
    def read_only_database(self):
        with psycopg.connect(self.env["TDTSTREAM_DATABASE"], autocommit=True) as sql:
            sql.execute("SET default_transaction_read_only = off")
            try:
                sql.execute("ALTER SYSTEM SET default_transaction_read_only = on")
                sql.execute("SELECT pg_reload_conf()")
                yield
            finally:
                sql.execute("ALTER SYSTEM RESET default_transaction_read_only")
                sql.execute("SELECT pg_reload_conf()")

    def down(self):
        self._local("down")

    def __enter__(self):
        try:
            return self.up()
        except BaseException:
            self.down()
            raise

    def __exit__(self, *_):
        self.down()


class Worker:
    """A running `tdtstream-worker`."""

    def __init__(self, arguments, env, log, installed=False):
        self.port, self.log = free_port(), log
        arguments = ["tdtstream-worker", *arguments, "--metrics-port", self.port]
        self.process = start_command(arguments, env, log, installed=installed)

    def get(self, path):
        """The response, or None while nothing listens."""
        try:
            return HTTP.get(f"http://127.0.0.1:{self.port}{path}")
        except httpx.TransportError:
            return None

    def ready(self, seconds=120):
        def answers():
            assert self.process.poll() is None, self.log.read_text()
            return (response := self.get("/readyz")) is not None and response.is_success

        until(answers, seconds, f"readiness (see {self.log})")
        return self

    def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def stop(self, how=signal.SIGTERM):
        """Send a signal, and return the exit status."""
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        return self.stop(signal.SIGKILL)


class Service:
    """A namespace of its own on the servers, with commands and workers run as a user runs them."""

    def __init__(self, servers, folder):
        self.servers, self.folder, self.workers = servers, Path(folder), []
        self.env = servers.env | {
            "TDTSTREAM_NAMESPACE": f"test-{uuid.uuid4().hex[:8]}",
            "TDTSTREAM_SESSION_TIMEOUT": "4",
        }

    def environment(self, **settings):
        """`decisions="all"` becomes TDTSTREAM_DECISIONS=all."""
        ambient = {name: value for name, value in os.environ.items() if not name.startswith("TDTSTREAM_")}
        extra = {f"TDTSTREAM_{name.upper()}": str(value) for name, value in settings.items()}
        return ambient | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | self.env | extra

    def run(self, *arguments, status=0, **settings):
        """Run `tdtstream`, and require this exit status unless it is None."""
        done = finished(["tdtstream", *arguments], self.environment(**settings))
        assert status in (None, done.returncode), f"exit status {done.returncode}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def records(self, *arguments, **settings):
        """What a command prints, one JSON record a line."""
        return [json.loads(line) for line in self.run(*arguments, **settings).stdout.splitlines()]

    def worker(self, stage, *arguments, installed=False, **settings):
        """Start a worker. Call `ready()` on it to wait until it works."""
        log = self.folder / f"{stage}-{len(self.workers)}.log"
        self.workers.append(Worker([stage, *arguments], self.environment(**settings), log, installed))
        return self.workers[-1]

    def close(self):
        for worker in self.workers:
            worker.kill()
            print(f"--- {worker.log}\n{worker.log.read_text()[-3000:]}")


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Shared by all tests: one that kills a server brings it `up()` again.

    TDT_TEST_SERVERS names the --state folder of servers to use, and to leave running.
    """
    if kept := os.environ.get("TDT_TEST_SERVERS"):
        yield Servers(kept).up()
        return
    with Servers(tmp_path_factory.mktemp("servers")) as started:
        yield started


@pytest.fixture
def service(servers, tmp_path):
    started = Service(servers, tmp_path)
    yield started
    started.close()


def pytest_itemcollected(item):
    if "servers" in getattr(item, "fixturenames", ()):
        item.add_marker("servers")
