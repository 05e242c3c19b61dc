"""Compose's own commands and health checks, run without Docker, and watched by a real Prometheus."""

import itertools
import json
import math
import re
import subprocess
import uuid
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tdtstream.cluster import Cluster
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tests.alerts.receivers import Receiver, endpoints_file
from tests.commands import BIN
from tests.servers import HTTP, Service, free_port, until

DEPLOY = Path(__file__).parents[2] / "deploy"
STAGES = ["ingest", "score", "develop", "discover", "notify", "archive", "feeds"]
FLOOD = "The river Ash broke its levee at Marlow Bend and flooded the town overnight."


def get(url, **arguments):
    with suppress(httpx.TransportError):
        return HTTP.get(url, **arguments)


class Stack:
    """Addresses and ports are the only things changed from what Compose would run."""

    def __init__(self, compose, service, cleanup):
        self.compose, self.service, self.cleanup = compose, service, cleanup
        self.env = service.environment() | {"TDTSTREAM_TOKEN": ""}
        self.env["PATH"] = f"{BIN}:{self.env['PATH']}"
        self.receiver = cleanup.enter_context(closing(Receiver()))
        alerts = endpoints_file(service.folder, hook={"url": self.receiver.url, "copies": True})
        service.run(*compose["init"]["command"][1:])
        self.workers = {name: service.worker(*compose[name]["command"][1:], alerts=alerts) for name in STAGES}
        self.desk_port, self.prometheus = free_port(), f"127.0.0.1:{free_port()}"
        self.start("desk", self.local(compose["desk"]["command"], self.desk_port))
        self.start_prometheus()
        self.cluster = cleanup.enter_context(Cluster(ClusterSettings.load(service.env)))
        self.cluster.registry.add(Event(id="flood", examples=(Story("example", text=FLOOD),)))
        for worker in self.workers.values():
            worker.ready()

    def local(self, command, port):
        moved = (re.sub(r"\b(8000|9100)\b", str(port), word) for word in command)
        return [word.replace("0.0.0.0", "127.0.0.1").replace("$$", "$") for word in moved]

    def start(self, name, command):
        log = self.cleanup.enter_context((self.service.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(command, cwd=self.service.folder, env=self.env, stdout=log, stderr=log)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)

    def start_prometheus(self):
        config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [
            {"targets": [f"127.0.0.1:{worker.port}" for worker in self.workers.values()]}
        ]
        (self.service.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
        self.start("prometheus", ["prometheus", *flags, f"--web.listen-address={self.prometheus}"])

    def healthy(self, name, port):
        check = self.local(self.compose[name]["healthcheck"]["test"][1:], port)
        return subprocess.run(check, env=self.env, capture_output=True, check=False).returncode == 0

    def answers(self, query):
        """Whether the query gives a number now."""
        reply = get(f"http://{self.prometheus}/api/v1/query", params={"query": query})
        if reply is None or reply.status_code == 503:
            return False
        assert reply.is_success, f"{query}: {reply.text}"
        return any(not math.isnan(float(series["value"][1])) for series in reply.json()["data"]["result"])

    def require_answers(self, queries):
        """Stories keep coming meanwhile, because a rate needs two scrapes that differ."""
        silent, turns = set(queries), itertools.count()

        def all_answered():
            if next(turns) % 10 == 0:
                self.cluster.publish([Story(uuid.uuid4().hex, text=FLOOD)])
                silent.difference_update([query for query in silent if self.answers(query)])
            return not silent

        until(all_answered, what=silent)


@pytest.fixture(scope="module")
def stack(compose, servers, tmp_path_factory):
    with ExitStack() as cleanup:
        service = cleanup.enter_context(closing(Service(servers, tmp_path_factory.mktemp("stack"))))
        yield Stack(compose, service, cleanup)


def test_every_dashboard_and_autoscaler_query_gives_a_number(stack):
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    queries = [
        target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]
    ]
    scalers = yaml.safe_load_all((DEPLOY / "kubernetes" / "autoscaling" / "scalers.yaml").read_text())
    queries += [scaler["spec"]["triggers"][0]["metadata"]["query"] for scaler in scalers]
    stack.require_answers([query.removesuffix(" or vector(0)") for query in queries])
    until(lambda: stack.receiver.accepted)
    assert stack.receiver.decisions[0]["event_id"] == "flood"
    stack.receiver.verify()


def test_every_series_that_a_rule_reads_exists_and_a_healthy_system_raises_no_alert(stack):
    rules = (DEPLOY / "prometheus" / "rules.yml").read_text()
    stack.require_answers(re.findall(r"tdtstream_\w+(?:\{.*?\})?", rules))

    def states():
        (group,) = get(f"http://{stack.prometheus}/api/v1/rules").json()["data"]["groups"]
        return {(rule["health"], rule["state"]) for rule in group["rules"]}

    until(lambda: states() == {("ok", "inactive")})


def test_the_health_checks_pass_and_can_fail(stack):
    assert [name for name, worker in stack.workers.items() if not stack.healthy(name, worker.port)] == []
    until(lambda: stack.healthy("desk", stack.desk_port))
    assert not stack.healthy("score", free_port())


def test_the_desk_makes_a_private_token_and_requires_it(stack):
    url, token = f"http://127.0.0.1:{stack.desk_port}/api/events", stack.service.folder / "token"
    assert until(lambda: get(url)).status_code == 401
    assert token.stat().st_mode & 0o077 == 0
    assert "flood" in get(url, headers={"authorization": f"Bearer {token.read_text().strip()}"}).text
