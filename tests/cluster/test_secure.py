"""TLS and passwords, on servers that require them."""

import base64
import json
import os
import time

import pytest

from tests.cluster.wire import decisions, fire, fire_event, init, run_through
from tests.feeds.news_site import Site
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


def unsigned_token():
    """The local broker takes these."""
    claims = {"sub": "tdtstream", "iat": int(time.time()), "exp": int(time.time()) + 3_600}
    parts = (
        base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in ({"alg": "none"}, claims)
    )
    return b".".join([*parts, b""]).decode()


def test_an_oauth_token_comes_from_a_url_or_a_file(cli, saved):
    with Site() as issuer:
        url = issuer.serve(
            "/token", json.dumps({"access_token": unsigned_token(), "expires_in": "3600"}).encode()
        )
        oauth = {"kafka_mechanism": "OAUTHBEARER", "kafka_options": '{"bootstrap_timeout_ms": 2000}'}
        cli("init", "--partitions", 1, kafka_token_url=url, **oauth)
        ((_, headers),) = issuer.requests
        assert base64.b64decode(headers["authorization"].split()[1]).startswith(b"tdtstream:")
        assert "HTTP 404" in cli("init", status=1, kafka_token_url=f"{url}s", **oauth).err
    cli("init", kafka_token_file=saved(f"{unsigned_token()}\n"), **oauth)
    assert "cannot connect" in cli("init", status=1, kafka_token_file=saved("no.token."), **oauth).err


def test_aws_credentials_are_taken_as_far_as_a_broker_that_is_not_amazons(cli, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    given = {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": "made-up", "EC2_METADATA_DISABLED": "true"}
    for name, value in (given | {"CONFIG_FILE": os.devnull}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    iam = {"kafka_mechanism": "AWS_MSK_IAM", "kafka_options": '{"bootstrap_timeout_ms": 2000}'}
    assert "AWS_DEFAULT_REGION" in cli("init", status=1, **iam).err
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    assert "mechanism" in cli("init", status=1, **iam).err.lower()
