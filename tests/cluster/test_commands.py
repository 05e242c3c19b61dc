import json
import socket

import msgspec
import pytest

from tdtstream.cluster import Cluster, ClusterSettings, clients
from tdtstream.cluster.settings import TOPICS
from tdtstream.core.errors import BadInput
from tdtstream.reading import read_labels
from tests.cluster.wire import FIRE, fire, other, records


def lines(stories):
    return msgspec.json.Encoder().encode_lines(stories).decode()


def test_events_are_added_changed_taught_exported_and_removed(cli, cluster, tmp_path):
    assert "tdtstream init" in cli("events", "list", status=1).err
    assert cli("init").err.count("made the topic") == len(TOPICS)
    assert "made" not in cli("init", "--partitions", 9).err
    warmed = cli(
        "warm", "-", input=lines(map(other, range(60))) + "{broken\n" + lines([fire(1), fire(2)]), status=3
    )
    assert "line 61" in warmed.err
    assert (cluster.store.seq(), cluster.store.cuts(), records(cluster, "vectors")) == (62, [50], [])

    (added,) = cli(
        "events", "add", "--name", "Port fire", "--text", "-", input=f"Kestrel burns\n\n{FIRE}."
    ).records
    assert (added["id"], added["version"], added["state"]) == ("Port fire", 1, "warming")
    assert "warning" in cli("events", "add", "--id", "thin", "--text", "-", input="Silo explodes").err
    cli("events", "remove", "thin")
    cli("events", "add", "--id", "wire", "--story", "fire-1")

    cli("events", "set", "wire", "sensitivity=7", "tags=a", "tags=b, c", "follow=yes", "expires=2099-01-02")
    assert cli("events", "pause", "wire").records[0]["state"] == "paused"
    cli("events", "resume", "wire")
    cli("events", "set", "wire", "follow=")
    for story, answer in [("fire-2", "yes"), ("other-1", "NO"), ("other-2", "no")]:
        cli("events", "feedback", "wire", story, answer)
    cli("events", "undo", "wire")
    (shown,) = cli("events", "show", "wire").records
    assert (shown["sensitivity"], shown["tags"], shown["follow"], shown["version"]) == (
        7,
        ["a", "b, c"],
        False,
        9,
    )
    assert shown["expires"].startswith("2099-01-02")

    (tmp_path / "labels.csv").write_text(cli("events", "labels").out)
    assert [(one.story_id, one.event_id, one.level) for one in read_labels(tmp_path / "labels.csv")] == [
        ("fire-1", "wire", "YES"),
        ("fire-2", "wire", "YES"),
        ("other-1", "wire", "NO"),
    ]
    exported = cli("events", "export").out
    for name in ("wire", "Port fire"):
        cli("events", "remove", name)
    assert cli("events", "list").records == []
    cli("events", "add", "-", input=exported)
    assert cli("events", "export").out == exported

    one_bad = json.dumps([{"id": "good", "examples": ["fire-1"]}, {"id": "bad", "examples": ["absent"]}])
    for arguments, given, cause in [
        (["add", "-"], one_bad, "no recent story has the id 'absent'"),
        (["add", "--name", "alone"], None, "--text FILE"),
        (["show", "good"], None, "no event 'good'"),
        (["remove", "absent"], None, "no event 'absent'"),
        (["set", "wire", "colour=red"], None, "one of the names"),
        (["set", "wire", "sensitivity=70"], None, "sensitivity"),
        (["set", "wire", "expires=soon"], None, "expires=soon"),
    ]:
        (line,) = cli("events", *arguments, input=given, status=1).err.splitlines()
        assert cause in line


def test_an_unreachable_server_gets_one_line_with_no_password(cli, monkeypatch):
    monkeypatch.setattr(clients, "_CONNECT_MS", 300)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        (kafka,) = cli("init", "--kafka", address, status=1).err.splitlines()
        (redis,) = cli("init", "--redis", f"redis://:hunter2@{address}", status=1).err.splitlines()
    assert kafka.startswith(f"error: cannot connect to Kafka at {address}")
    assert redis.startswith(f"error: Redis at {address}")
    assert "hunter2" not in redis
    assert "replication factor" in cli("init", "--replication", 3, status=1).err.lower()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"NAMESPACE": "my wire"}, "TDTSTREAM_NAMESPACE"),
        ({"KAFKA": "http://broker:9092"}, "HOST:PORT"),
        ({"KAFKA": "broker:99999"}, "HOST:PORT"),
        ({"KAFKA_SECURITY": "TLS"}, "not one of PLAINTEXT, SSL"),
        ({"KAFKA_SECURITY": "SASL_SSL"}, "TDTSTREAM_KAFKA_USERNAME"),
        ({"KAFKA_USERNAME": "u", "KAFKA_PASSWORD": "hunter2"}, "SASL_SSL"),
        ({"KAFKA_SECURITY": "SSL", "KAFKA_CA": "absent.pem"}, "cannot read absent.pem"),
        ({"KAFKA_OPTIONS": "linger_ms=5"}, "not a JSON object"),
        ({"KAFKA_OPTIONS": '{"linger.ms": 5}'}, "no setting 'linger.ms'"),
        ({"KAFKA_OPTIONS": '{"isolation_level": "read_uncommitted"}'}, "cannot be changed"),
        ({"BATCH_SIZE": "many"}, "TDTSTREAM_BATCH_SIZE"),
        ({"STORIES_TOPIC": "news", "DECISIONS_TOPIC": "news"}, "used for nothing else"),
        ({"REDIS": "cache:6379"}, "TDTSTREAM_REDIS"),
        ({"REDIS": "redis://:hunter2/x@cache:6379"}, "percent-encode"),
    ],
)
def test_a_wrong_setting_is_named_before_any_connection(variables, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        _ = Cluster(
            ClusterSettings.load({f"TDTSTREAM_{name}": value for name, value in variables.items()})
        ).store
    assert "hunter2" not in str(refusal.value)
