"""TLS and passwords, on servers that require them."""

import pytest

from tests.cluster.wire import decisions, fire, fire_event, init, run_through
from tests.servers import Servers


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("secure"), "--secure") as started:
        yield started


def test_a_story_is_decided_with_each_mechanism_in_use_and_no_password_is_logged(service, cluster):
    assert (cluster.settings.kafka_security, cluster.settings.kafka_mechanism) == (
        "SASL_SSL",
        "SCRAM-SHA-512",
    )
    assert cluster.settings.redis.startswith("rediss://")
    init(cluster)
    workers = [
        service.worker("ingest", kafka_mechanism="PLAIN"),
        service.worker("score", kafka_mechanism="SCRAM-SHA-256"),
    ]
    cluster.registry.add(fire_event())
    run_through(cluster, [fire(1)])
    assert [one["story_id"] for one in decisions(cluster)] == ["fire-1"]
    for worker in workers:
        assert worker.stop() == 0
        assert cluster.settings.kafka_password not in worker.log.read_text()


@pytest.mark.parametrize(
    ("setting", "change", "cause"),
    [
        ("kafka_password", lambda _: "not-the-password", "authentication"),
        ("kafka_ca", lambda _: "", "certificate"),
        ("redis", lambda url: url.replace("://:", "://:not-the-password"), "password"),
        ("redis", lambda url: url.partition("?")[0], "certificate"),
    ],
    ids=["Kafka's password", "Kafka's certificate", "Redis's password", "Redis's certificate"],
)
def test_a_refusal_gets_one_line_with_its_cause(service, cli, setting, change, cause):
    wrong = {setting: change(service.env[f"TDTSTREAM_{setting.upper()}"])}
    message = cli("init", status=1, kafka_options='{"bootstrap_timeout_ms": 2000}', **wrong).err
    assert cause in message.lower()
    assert (message.count("\n"), "not-the-password" in message) == (1, False)
