"""What each release stored opens whole, and goes on matching as it would have. `record.py` made the files.

They look only at what users see. Scores are compared under the release's own default profile.
"""

import gzip
import json
import signal
import sqlite3
import subprocess
import sys
import uuid
from base64 import b64decode
from contextlib import closing

import pytest
from kafka import TopicPartition
from kafka.structs import OffsetAndMetadata

from tdtstream import Tracker
from tdtstream.cli.demo import wire as demo
from tdtstream.cluster.records import Message
from tdtstream.core.profile import load_profile
from tdtstream.engine.events.schedule import Schedule
from tdtstream.stores.redis import migrating
from tdtstream.stores.sqlite.migrating import FORMAT
from tests.alerts.receivers import Receiver
from tests.cluster.wire import connect
from tests.commands import BIN
from tests.compatibility.record import (
    FEED_PORTS,
    FETCHING,
    HERE,
    NAMESPACE,
    commands_for,
    demo_wire,
    go_on,
    lines,
    serve_feed,
    state_of,
    write_endpoints,
)
from tests.feeds.news_site import Site
from tests.servers import until
from tests.web.running import Desk

pytestmark = pytest.mark.parametrize(
    "release", sorted((HERE / "stored").iterdir()), ids=lambda path: path.name
)

_KILLED_IN_A_MIGRATION = """
import os, signal, sqlite3, sys
from tdtstream.stores.sqlite import migrating, state_file
def connect(*given, connect=sqlite3.connect, **named):
    sql, last = connect(*given, **named), f"PRAGMA user_version = {migrating.FORMAT}"
    sql.set_trace_callback(lambda statement: statement == last and os.kill(os.getpid(), signal.SIGKILL))
    return sql
sqlite3.connect = connect
state_file.StateFile(sys.argv[1])
"""
_DECIDED = ("id", "story_id", "kind", "seq", "decision", "score", "threshold", "development", "new")
_DRIFT = 0.01
"""How far a new score may lie from the release's. Losing anything that an event had learned moves it much further."""


def unpacked(release, name, folder=None):
    content = gzip.decompress((release / f"{name}.gz").read_bytes())
    if folder is None:
        return json.loads(content)
    (folder / name).write_bytes(content)
    return folder / name


def assert_within(old, new, where="", rel=1e-6):
    """Every field that the release gave has its value still. Fields may have been added."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_within(value, new[name], f"{where}.{name}", rel)
    elif isinstance(old, list):
        assert len(old) == len(new), where
        for at, (value, other) in enumerate(zip(old, new, strict=True)):
            assert_within(value, other, f"{where}[{at}]", rel)
    else:
        assert new == (pytest.approx(old, rel=rel, abs=1e-6) if isinstance(old, float) else old), where


def since(before, after):
    """For each event, what was decided between two states."""
    earlier = {one["id"] for decisions in before["decisions"].values() for one in decisions}
    return {
        event: [
            {name: one[name] for name in _DECIDED if name in one}
            for one in decisions
            if one["id"] not in earlier
        ]
        for event, decisions in after["decisions"].items()
    }


def assert_goes_on(desk, recorded, stories):
    before, after = recorded["before"], recorded["after"]
    assert_within(before, state_of(desk))
    go_on(desk, stories)
    expected = since(before, after)

    def caught_up():
        now = state_of(desk)
        filed = all(len(found) >= len(expected[event]) for event, found in since(before, now).items())
        return filed and now["placed"] >= after.get("placed", 0) and now

    now = until(caught_up, what="the release's matches and storylines")
    assert_within(expected, since(before, now), rel=_DRIFT)
    assert_within({part: after[part] for part in ("stories", "placed") if part in after}, now)


def assert_a_feed_remembers_its_items(desk, recorded, port):
    for feed in recorded["before"].get("feeds", ()):
        with Site(port) as site:
            serve_feed(site, 3)
            desk.api("PATCH", path := f"/feeds/{feed['id']}", json={"paused": False})
            until(lambda path=path: desk.api("GET", path)["last_headline"] == "Tide table 2", what="a poll")
        assert desk.api("GET", path)["stories"] == 3
        assert site.requests[0][1]["If-None-Match"] == '"2"'


def assert_alerts_that_waited_arrive(receiver):
    until(
        lambda: {"demo-22", "demo-26", "demo-29", "demo-31"} <= set(receiver.story_ids),
        what="old and new alerts",
    )
    assert [one["kind"] for one in receiver.decisions if one["story_id"] == "demo-26"] == ["retraction"]


def format_of(state):
    with closing(sqlite3.connect(state)) as sql:
        return sql.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.slow
def test_a_state_file_opens_even_after_a_kill_in_its_migration(release, tmp_path):
    state, wire = unpacked(release, "state.db", tmp_path), unpacked(release, "wire.json")
    if (released := format_of(state)) < FORMAT:
        killed = subprocess.run([sys.executable, "-c", _KILLED_IN_A_MIGRATION, state], check=False)
        assert (killed.returncode, format_of(state)) == (-signal.SIGKILL, released)
    recorded, flags = unpacked(release, "alone.json"), ("--profile", release / "profile.toml", *FETCHING)
    with (
        closing(Receiver()) as receiver,
        Desk(
            tmp_path, None, "--state", state, "--alerts", write_endpoints(tmp_path, receiver.url), *flags
        ) as desk,
    ):
        assert_goes_on(desk, recorded, wire["probes"] + wire["later"])
        assert_alerts_that_waited_arrive(receiver)
        assert_a_feed_remembers_its_items(desk, recorded, FEED_PORTS["alone"])
    assert format_of(state) == FORMAT


def put_in_redis(release, client, namespace):
    for command in unpacked(release, "redis.json"):
        verb, key, *values = map(b64decode, command)
        client.execute_command(verb, key.replace(NAMESPACE.encode(), namespace.encode(), 1), *values)


def put_in_kafka(release, cluster):
    """The topics and the groups' offsets, under the test's own namespace and the new topics' ids."""
    recorded, settings = unpacked(release, "topics.json"), cluster.settings
    with cluster.topics() as topics:
        for name in recorded:
            topics.create(name, 1, 1)
        ids = {topic["id"].encode(): topics.identity(name).encode() for name, topic in recorded.items()}

    def message(name, key, value, headers):
        key, value = key and b64decode(key), value and b64decode(value)
        if name == "documents":
            key = key.replace(f"/{NAMESPACE}.".encode(), f"/{settings.namespace}.".encode())
            value = ids.get(value, value)
        return Message(settings.topic(name), key, value, [(one, b64decode(it)) for one, it in headers])

    cluster.send(message(name, *record) for name, topic in recorded.items() for record in topic["records"])
    with cluster.topics() as topics, closing(cluster.clients.admin()) as admin:
        for name, topic in recorded.items():
            for group, (offset, note) in topic["groups"].items():
                note = note.replace(topic["id"], ids[topic["id"].encode()].decode())
                commit = {TopicPartition(settings.topic(name), 0): OffsetAndMetadata(offset, note, -1)}
                topics.workers(group)  # it waits until a new broker has loaded the group
                assert not any(
                    one.errno for one in admin.alter_group_offsets(settings.group(group), commit).values()
                )


def test_a_cluster_goes_on(release, service, tmp_path):
    """The release's `learn` worker stored no recent matches, so only each event's next threshold is compared."""
    service.env["TDTSTREAM_PROFILE"] = str(release / "profile.toml")
    with connect(service) as cluster:
        put_in_redis(release, cluster.store.scripts.client, cluster.settings.namespace)
        put_in_kafka(release, cluster)
    service.run("init")
    recorded = unpacked(release, "cluster.json")
    with closing(Receiver()) as receiver:
        workers = service.worker("run", "--alerts", write_endpoints(tmp_path, receiver.url), *FETCHING)
        with Desk(tmp_path, service.environment()) as desk:
            workers.ready()
            assert_goes_on(desk, recorded, unpacked(release, "wire.json")["probes"])
            assert_alerts_that_waited_arrive(receiver)
            assert_a_feed_remembers_its_items(desk, recorded, FEED_PORTS["cluster"])
            assert len(desk.api("GET", "/losses")) == len(recorded["before"].get("losses", ()))
    service.run("losses", "dismiss")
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
        contents = {
            key.replace(namespace.encode(), b""): (
                client.hgetall(key)
                if client.type(key) == b"hash"
                else [one[2:] for one in commands_for(client, key)]
            )
            for key in client.keys(f"*{namespace}*")
        }
        return contents, stopped

    whole, steps = migrated(1_000)[0], 0
    while (outcome := migrated(steps))[1]:
        assert outcome[0] == whole
        steps += 1
    released = next(
        command for command in unpacked(release, "redis.json") if b64decode(command[1]).endswith(b"}:meta")
    )
    released = dict(zip(map(b64decode, released[2::2]), map(b64decode, released[3::2]), strict=True))[
        b"format"
    ]
    assert steps >= migrating.FORMAT - int(released)
    assert whole[b"{}:meta"][b"format"] == b"%d" % migrating.FORMAT


@pytest.mark.slow
def test_a_backup_is_restored_and_goes_on_matching(release, tmp_path):
    """A backup holds no developments, and none of the versions of the stories that the demo corrects."""
    profile = ("--profile", release / "profile.toml")
    command = [BIN / "tdtstream", "restore", unpacked(release, "backup", tmp_path), "--state", "tdtstream.db"]
    restored = subprocess.run([*command, *profile], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "warning" not in restored.stderr
    recorded = unpacked(release, "cluster.json")
    with Desk(tmp_path, None, *profile) as desk:
        before = state_of(desk)
        desk.publish(*unpacked(release, "wire.json")["probes"], *demo_wire()[1][:-3])
        found = since(before, state_of(desk))
    kept = ("events", "feeds", "decisions") if "feeds" in recorded["before"] else ("events",)
    assert_within({part: recorded["before"][part] for part in kept}, before)
    expected = {
        event: [{name: one[name] for name in _DECIDED[:-2]} for one in decided if one["kind"] == "live"]
        for event, decided in since(recorded["before"], recorded["after"]).items()
    }
    assert_within(expected, found, rel=_DRIFT)


def test_a_saved_tracker_goes_on_deciding_and_learning(release, tmp_path):
    if not (release / "tracker.gz").exists():
        pytest.skip("this release could not save a tracker")
    tracker, wire = Tracker.load(unpacked(release, "tracker", tmp_path)), unpacked(release, "wire.json")
    expected = unpacked(release, "tracker.json")
    for placed in expected:
        placed["decisions"] = [{name: one[name] for name in _DECIDED} for one in placed["decisions"]]
    assert_within(expected, tracker.discover(wire["probes"] + wire["later"], developments=True), rel=_DRIFT)


def test_the_default_profile_takes_the_vectors_of_the_release(release):
    assert load_profile("default").analyser.name == load_profile(release / "profile.toml").analyser.name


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
