"""What each release stored opens whole, and goes on matching as it would have. `record.py` made the files."""

import base64
import gzip
import json
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing

import pytest

from tdtstream import Tracker
from tdtstream.cli.demo import wire as demo
from tdtstream.cluster.records import Message
from tdtstream.engine.events.schedule import Schedule
from tdtstream.stores.redis import migrating
from tdtstream.stores.sqlite.database import Database
from tdtstream.stores.sqlite.migrating import FORMAT
from tests.alerts.receivers import Receiver
from tests.cluster.wire import connect
from tests.compatibility.record import HERE, NAMESPACE, TOPICS, go_on, lines, state_of, wire, write_endpoints
from tests.servers import BIN, until
from tests.web.running import Desk

pytestmark = pytest.mark.parametrize(
    "release", sorted((HERE / "stored").iterdir()), ids=lambda path: path.name
)

_KILLED_IN_A_MIGRATION = """
import os, signal, sys
from tdtstream.stores.sqlite import database, migrating
migrating.life_from_format_1 = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
database.Database(sys.argv[1])
"""


def unpacked(release, name, folder=None):
    content = gzip.decompress((release / f"{name}.gz").read_bytes())
    if folder is None:
        return json.loads(content)
    (folder / name).write_bytes(content)
    return folder / name


def assert_within(old, new, where=""):
    """Every field that the release gave has its value still. Fields may have been added."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_within(value, new[name], f"{where}.{name}")
    elif isinstance(old, list):
        assert len(old) == len(new), where
        for at, (value, other) in enumerate(zip(old, new, strict=True)):
            assert_within(value, other, f"{where}[{at}]")
    else:
        assert old == new, where


def matches(state):
    return {
        event: [
            (one["id"], one["story_id"], one["kind"], one["seq"])
            for one in decisions
            if one["decision"] == "YES"
        ]
        for event, decisions in state["decisions"].items()
    }


def assert_goes_on(desk, recorded):
    assert_within(recorded["before"], state_of(desk))
    go_on(desk)
    until(lambda: matches(state_of(desk)) == matches(recorded["after"]), 20, "the release's matches")
    assert_within(recorded["after"]["stories"], state_of(desk)["stories"])


def assert_alerts_that_waited_arrive(receiver):
    until(
        lambda: {"demo-22", "demo-26", "demo-29", "demo-31"} <= set(receiver.story_ids),
        what="old and new alerts",
    )
    assert [one["kind"] for one in receiver.decisions if one["story_id"] == "demo-26"] == ["retraction"]


@pytest.mark.slow
def test_a_state_file_opens_even_after_a_kill_in_its_migration(release, tmp_path):
    state = unpacked(release, "state.db", tmp_path)
    killed = subprocess.run([sys.executable, "-c", _KILLED_IN_A_MIGRATION, state], check=False)
    assert killed.returncode == -signal.SIGKILL
    with closing(sqlite3.connect(state)) as sql:
        assert sql.execute("PRAGMA user_version").fetchone()[0] < FORMAT
    with (
        closing(Receiver()) as receiver,
        Desk(tmp_path, None, "--state", state, "--alerts", write_endpoints(tmp_path, receiver.url)) as desk,
    ):
        assert_goes_on(desk, unpacked(release, "alone.json"))
        assert_alerts_that_waited_arrive(receiver)
    assert Database(state).value("PRAGMA user_version") == FORMAT


def put_in_redis(release, client, namespace):
    for command in unpacked(release, "redis.json"):
        verb, key, *values = map(base64.b64decode, command)
        client.execute_command(verb, key.replace(NAMESPACE.encode(), namespace.encode(), 1), *values)


def test_a_cluster_goes_on_with_no_command_run(release, service, tmp_path):
    with connect(service) as cluster, cluster.topics() as topics:
        put_in_redis(release, cluster.store.scripts.client, cluster.settings.namespace)
        for name in ("dead-letters", *TOPICS):
            topics.create(name, 1, 1)
        for name, records in unpacked(release, "topics.json").items():
            cluster.send(
                Message(
                    cluster.settings.topic(name),
                    key and base64.b64decode(key),
                    value and base64.b64decode(value),
                    [(header, base64.b64decode(content)) for header, content in headers],
                )
                for key, value, headers in records
            )
        for stage, name in {
            "ingest": "stories",
            "score": "vectors",
            "archive": "decisions",
            "notify": "decisions",
        }.items():
            topics.commit(stage, name, topics.ends(name))
    with closing(Receiver()) as receiver:
        alerts = write_endpoints(tmp_path, receiver.url)
        service.worker("run", "ingest,score,develop,discover,archive,notify", "--alerts", alerts).ready()
        with Desk(tmp_path, service.environment()) as desk:
            assert_goes_on(desk, unpacked(release, "cluster.json"))
        assert_alerts_that_waited_arrive(receiver)
    assert "Nothing is wrong" in service.run("status").stdout


def test_a_migration_of_redis_that_stops_at_any_step_ends_as_one_that_did_not(release, cluster, monkeypatch):
    client, commit = cluster.store.scripts.client, migrating._commit

    def migrated(steps):
        """The store's contents, and whether a first try was stopped after so many transactions."""
        namespace, left, stopped = uuid.uuid4().hex, iter(range(steps)), False
        put_in_redis(release, client, namespace)
        with monkeypatch.context() as patch:
            patch.setattr(migrating, "_commit", lambda *given: (next(left), commit(*given))[1])
            try:
                migrating.migrate(client, namespace)
            except StopIteration:
                stopped = True
        migrating.migrate(client, namespace)
        read = {b"hash": client.hgetall, b"string": client.get, b"set": client.smembers}
        contents = {
            key.replace(namespace.encode(), b""): read.get(
                client.type(key), lambda key: client.zrange(key, 0, -1)
            )(key)
            for key in client.keys(f"*{namespace}*")
        }
        return contents, stopped

    whole, steps = migrated(1_000)[0], 0
    while (outcome := migrated(steps))[1]:
        assert outcome[0] == whole
        steps += 1
    assert steps > 3
    assert whole[b"{}:meta"][b"format"] == b"%d" % migrating.FORMAT


@pytest.mark.slow
def test_a_backup_is_restored_and_goes_on_matching(release, tmp_path):
    command = [BIN / "tdtstream", "restore", unpacked(release, "backup", tmp_path), "--state", "tdtstream.db"]
    restored = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "warning" not in restored.stderr
    recorded = unpacked(release, "cluster.json")
    with Desk(tmp_path, None) as desk:
        assert_within(recorded["before"]["events"], state_of(desk)["events"])
        desk.publish(*wire()[1][:-3])
        found = matches(state_of(desk))
    assert found == {
        event: [one for one in after if one not in matches(recorded["before"])[event] and one[2] == "live"]
        for event, after in matches(recorded["after"]).items()
    }


def test_a_profile_decides_as_it_did(release):
    tracker, decided = Tracker(release / "profile.toml"), []
    for batch, due in Schedule(demo.events()).steps(demo.stories(), 100):
        decided += tracker.process(batch, all=True)
        for event in due:
            tracker.add_event(event)
    assert_within(unpacked(release, "track.json"), decided)


def test_an_export_is_read(release):
    tracker, exported = Tracker(), lines(release / "export.jsonl")
    for event in exported:
        tracker.add_event(event)
    assert_within(exported, tracker.events())
