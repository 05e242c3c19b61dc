"""The notify worker, and the subscribers that the manual shows, on real Kafka and Redis."""

import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from msgspec.structs import replace

from tdtstream.alerts.endpoints import Webhook
from tdtstream.alerts.endpoints_file import read_endpoints
from tdtstream.alerts.test_alert import send_test_alert
from tdtstream.cluster import Cluster
from tdtstream.cluster.records import Message, decision_message
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest
from tests.alerts.receivers import SECRET, decision, endpoints_file, retraction, stories
from tests.commands import BIN
from tests.servers import free_port, until

MANUAL = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text()
RECEIVER, SUBSCRIBER = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)


def publish(cluster, decisions):
    """Publish to both topics, as the scorer and the develop worker would."""
    cluster.publish_decisions(decisions)
    cluster.send(decision_message(cluster.settings, each, "developments") for each in decisions)


@pytest.fixture
def cluster(service):
    service.run("init", "--partitions", 2)
    with Cluster(ClusterSettings.load(service.env)) as cluster:
        yield cluster


@pytest.fixture
def start(tmp_path):
    """Run a program until the test ends, and give a function that returns what it has printed."""
    processes = []

    def start(command, env):
        output = tmp_path / f"output-{len(processes)}"
        with output.open("w") as file:
            processes.append(subprocess.Popen(command, env=env, cwd=tmp_path, stdout=file))
        return output.read_text

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_decisions_reach_their_endpoints_past_poison_a_dead_endpoint_and_a_kill(
    service, cluster, receivers, tmp_path, start
):
    hook, chat, gone, late = (receivers() for _ in range(4))
    gone.answer, late.answer = lambda _: 410, lambda _: 503
    file = endpoints_file(
        tmp_path,
        hook={"url": hook.url},
        chat={"type": "slack", "url": chat.url, "tags": ["world"]},
        gone={"url": gone.url, "events": ["storm"]},
        late={"url": late.url, "events": ["flood"]},
    )
    first = service.worker("notify", alerts=file, worker_id="only")
    subscribed = start([sys.executable, "-c", SUBSCRIBER], service.environment())
    cluster.send([Message(cluster.settings.topic("developments"), None, b'{"format": 1, "kind": "canary"}')])
    quiet = [decision("old", kind="backfill"), decision("no", decision="NO"), decision("new", kind="later")]
    publish(cluster, [*quiet, *stories(5), decision("gale", "storm", 6, tags=["world"])])

    def waiting(endpoint):
        return first.metric("tdtstream_outbox_deliveries", endpoint=endpoint, state="waiting")

    first.ready()
    until(lambda: len(hook.accepted) == 6 and chat.accepted and waiting("late") == 5)
    assert sorted(hook.story_ids) == ["gale", "s1", "s2", "s3", "s4", "s5"]
    until(lambda: first.metric("tdtstream_deliveries_total", outcome="delivered") == 6 + 1)
    until(lambda: subscribed().count("\n") == 6)
    assert "storm Headline of gale\n" in subscribed()

    first.kill()
    late.answer = gone.answer = lambda _: 200
    second = service.worker("notify", alerts=file, worker_id="only")
    cluster.send([Message(cluster.settings.topic("developments"), None, b"not JSON")])
    publish(cluster, [decision("bad", embargoed="soon"), decision("bad", id="two\nlines")])
    (dead,) = service.records("alerts", "dead", alerts=file)
    assert (dead["endpoint"], dead["error"]) == ("gone", "HTTP 410 Gone")
    service.run("alerts", "resend", "gone", alerts=file)
    until(lambda: len(late.accepted) == 5 and gone.accepted)
    publish(cluster, [retraction("gale", 7)])
    until(lambda: len(chat.accepted) == 2 and len(hook.accepted) == 7)
    until(lambda: second.metric("tdtstream_dead_letters_total") == 3)

    assert chat.texts[1] == "Retracted: Headline of gale"
    assert (gone.story_ids[0], sorted(late.story_ids[:5])) == ("gale", ["s1", "s2", "s3", "s4", "s5"])
    for receiver in (hook, gone, late):
        receiver.verify()
    assert second.stop() == 0
    logs = first.log.read_text() + second.log.read_text()
    assert "HTTP 503" in logs
    assert not any(secret in logs for secret in ["private-path", SECRET[6:]])


def test_a_match_that_comes_late_is_not_sent_if_only_the_store_knows_its_story_is_withdrawn(
    service, cluster, receivers, tmp_path
):
    """Ingest is ahead of the database."""
    hook, killed, back = receivers(), Story("killed", "Six dead"), Story("back", "Nine dead")
    withdrawals = [replace(killed, status="canceled"), replace(back, status="withheld")]
    Ingest(cluster.store, cluster.profile.analyser).process([killed, back, *withdrawals, back])
    publish(cluster, [decision("killed"), decision("back", seq=5, kind="update")])
    worker = service.worker("notify", alerts=endpoints_file(tmp_path, hook={"url": hook.url})).ready()
    until(lambda: worker.metric("tdtstream_records_total") == 2)
    publish(cluster, [decision("last", seq=6)])
    until(lambda: "last" in hook.story_ids)
    assert hook.story_ids == ["back", "last"]


def test_a_story_that_is_rejected_while_its_alert_waits_is_not_sent(service, cluster, receivers, tmp_path):
    hook = receivers()
    hook.answer = lambda _: 503
    cluster.registry.add(Event(id="flood", examples=(Story("example", "River bursts its levee"),)))
    publish(cluster, stories(2))
    worker = service.worker("notify", alerts=endpoints_file(tmp_path, hook={"url": hook.url})).ready()
    until(lambda: hook.requests)
    cluster.registry.feedback("flood", Story("s1", "Headline of s1"), yes=False)
    hook.answer = lambda _: 200
    until(lambda: hook.accepted and not worker.metric("tdtstream_outbox_deliveries", state="waiting"))
    assert hook.story_ids == ["s2"]


def test_the_manuals_receiver_takes_signed_alerts_only(tmp_path, start):
    (tmp_path / "receiver.py").write_text(RECEIVER)
    port = free_port()
    command = [BIN / "uvicorn", "receiver:app", "--port", str(port), "--log-level", "critical"]
    printed = start(command, {"WEBHOOK_SECRET": SECRET})
    endpoint = Webhook(name="mine", url=f"http://127.0.0.1:{port}/", secret=SECRET)
    until(lambda: send_test_alert(endpoint, time.time()) is None)
    assert httpx.post(endpoint.url, json={"data": decision()}).is_error
    assert printed() == "live tdtstream-test This is a test of the endpoint mine, not a story\n"


def test_the_manuals_endpoints_can_be_read(tmp_path, monkeypatch):
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("SLACK_URL", "https://chat.example/hook")
    (tmp_path / "alerts.toml").write_text(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert [each.name for each in read_endpoints(tmp_path / "alerts.toml")] == [
        "newsroom",
        "world-desk",
        "morning",
    ]
