import gzip
import json
import shutil
import uuid

import msgspec
import pytest

from tdtstream.cluster.events_topic import read_events_topic
from tdtstream.cluster.records import Message
from tdtstream.core.errors import BadInput, Unavailable
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score
from tdtstream.stores.redis.store import RedisStore
from tests.cluster.wire import (
    connect,
    decisions,
    empty_redis,
    fire,
    fire_event,
    init,
    other,
    records,
    run_through,
)
from tests.servers import until


def recorded(cluster):
    with cluster.topics() as topics:
        return {definition.id: definition for definition in read_events_topic(topics).definitions}


def decide(cluster, stories):
    weighed = Ingest(cluster.store, cluster.profile.analyser).process(stories)
    return Score(cluster.store, cluster.profile).process(weighed, everything=True)


def test_an_emptied_redis_stops_the_workers_and_loses_no_event_or_unread_story(service, cluster, cli):
    init(cluster, partitions=2)
    workers = [service.worker(stage) for stage in ("ingest", "score")]
    run_through(cluster, map(other, range(120)))
    for name in ("fire", "removed"):
        cluster.registry.add(fire_event(name))
    cluster.registry.feedback("fire", "other-3", yes=False)
    cluster.registry.remove("removed")
    run_through(cluster, [fire(1)])
    events, background = cluster.registry.all(), cluster.store.background(100)

    empty_redis(cluster)
    unread = cluster.publish([fire(2), fire(1)])
    for worker in workers:
        until(lambda: worker.metric("tdtstream_store_emptied") and worker.metric("tdtstream_ready") == 0)  # noqa: B023
        assert "init --recover" in worker.get("/readyz").text
        assert "init --recover" in worker.log.read_text()
    assert "has been emptied" in cli("init", status=1).err
    assert "init --recover" in cli("events", "list", status=1).err
    assert "init --recover" in cli("status", status=1).out
    assert len(records(cluster, "vectors")) == 121

    assert "brought back 1 events" in cli("init", "--recover").err
    cluster.wait(unread)
    assert cluster.registry.all() == events
    assert cluster.store.background(100) == background
    assert sorted((one["story_id"], one["seq"]) for one in decisions(cluster)) == [
        ("fire-1", 121),
        ("fire-2", 122),
    ]


def test_an_event_is_live_after_recovery_even_if_no_story_can_be_counted_again(cluster):
    init(cluster)
    decide(cluster, list(map(other, range(70))))
    cluster.registry.add(fire_event())
    empty_redis(cluster)
    init(cluster, recover=True)
    assert [(one["event_id"], one["seq"]) for one in decide(cluster, [fire(1)])] == [("fire", 71)]


def test_a_change_that_kafka_missed_is_not_acknowledged_and_repeating_it_saves_it(cluster, monkeypatch):
    def fail(messages):
        raise Unavailable("Kafka is away")

    init(cluster)
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "send", fail)
        with pytest.raises(Unavailable, match="not yet safe"):
            cluster.registry.add(fire_event())
    assert recorded(cluster) == {}
    assert cluster.registry.add(fire_event()) == recorded(cluster)["fire"]


def test_a_slow_writer_does_not_leave_an_old_version_last(service, cluster, monkeypatch):
    init(cluster)
    send, overtaken = cluster.send, []

    def late(messages):
        if not overtaken:
            with connect(service) as quick:
                overtaken.append(quick.registry.update("fire", {"name": "Newer"}))
        send(messages)

    monkeypatch.setattr(cluster, "send", late)
    cluster.registry.add(fire_event())
    assert msgspec.msgpack.decode(records(cluster, "events")[-1].value)["version"] == 2


def test_writes_that_redis_lost_are_noticed_and_brought_back(cluster, cli):
    init(cluster)
    cluster.registry.add(fire_event("removed"))
    client = cluster.store.scripts.client
    pattern = f"{{{cluster.settings.namespace}}}:*"
    snapshot = {key: client.dump(key) for key in client.keys(pattern)}
    cluster.registry.add(fire_event("added"))
    cluster.registry.remove("removed")
    empty_redis(cluster)
    for key, value in snapshot.items():
        client.restore(key, 0, value)
    assert "lost changes to 2 events" in cli("status", status=1).out
    cli("init", status=1)
    cli("init", "--recover")
    assert [event.id for event in cluster.registry.all()] == ["added"]


def test_init_saves_events_that_only_redis_has(cluster):
    init(cluster)
    RedisStore(cluster.settings.redis, cluster.settings.namespace).put_event(
        cluster.registry.draft(fire_event())
    )
    init(cluster)
    assert list(recorded(cluster)) == ["fire"]


def test_an_event_too_large_for_its_topic_is_refused_before_it_is_in_force(cluster):
    init(cluster)
    examples = tuple(Story(f"s{number}", text="harbour " + "." * 3 * 2**20) for number in range(3))
    with pytest.raises(BadInput, match="limit of 8 MiB"):
        cluster.registry.add(Event(id="huge", examples=examples))
    assert cluster.registry.all() == []


@pytest.mark.parametrize("stories", [130, 2_100])
def test_restored_events_score_the_same_on_a_new_system(service, cluster, cli, tmp_path, stories):
    init(cluster)
    decide(cluster, [*map(other, range(stories)), fire(0)])
    cluster.registry.add(Event(id="wire", examples=("fire-0",), tags=("port",)))
    cluster.registry.feedback("wire", "other-7", yes=False)
    cli("backup", tmp_path / "backup")
    namespace = uuid.uuid4().hex
    cli("init", "--partitions", 1, namespace=namespace)
    assert "warning" not in cli("restore", tmp_path / "backup", namespace=namespace).err
    later = [*map(other, range(5_000, 5_100)), fire(1)]
    with connect(service, namespace=namespace) as restored:
        assert recorded(restored) == recorded(cluster)
        found, expected = decide(restored, later), decide(cluster, later)
    assert len(expected) == len(later)
    assert expected[-1]["copy_of"] == "fire-0"
    assert found == expected

    cluster.registry.undo("wire")
    assert "warning" not in cli("restore", tmp_path / "backup").err
    assert (cluster.registry.get("wire").version, len(cluster.registry.get("wire").verdicts)) == (4, 1)


def test_a_restore_onto_other_backgrounds_says_so_and_tracks_at_once(service, cluster, cli, tmp_path):
    init(cluster)
    decide(cluster, list(map(other, range(120))))
    cluster.registry.add(fire_event())
    cli("backup", tmp_path / "backup")
    namespace = uuid.uuid4().hex
    with connect(service, namespace=namespace) as used:
        init(used)
        decide(used, list(map(other, range(500, 630))))
        assert "scores will differ" in cli("restore", tmp_path / "backup", namespace=namespace).err
        assert len(decide(used, [fire(1)])) == 1


def test_a_file_that_is_no_backup_or_a_newer_one_is_refused(cluster, cli, tmp_path):
    init(cluster)
    newer = gzip.compress(msgspec.msgpack.encode({"format": 99}))
    for content, cause in [
        (b"{}", "not a whole file"),
        (newer[:-9], "not a whole file"),
        (newer, "format 99"),
    ]:
        (tmp_path / "file").write_bytes(content)
        assert cause in cli("restore", tmp_path / "file", status=1).err
    headers = [("tdtstream-revision", b"1")]
    cluster.send(
        [Message(cluster.settings.topic("events"), b"e", msgspec.msgpack.encode({"format": 99}), headers)]
    )
    assert "format 99" in cli("init", "--recover", status=1).err


def test_the_analyser_is_changed_with_stories_in_flight(service, cluster, cli, tmp_path):
    profile = tmp_path / "pairs.toml"
    analyser = msgspec.structs.replace(cluster.profile.analyser, pairs=not cluster.profile.analyser.pairs)
    profile.write_text(msgspec.structs.replace(cluster.profile, analyser=analyser).to_toml())
    init(cluster, partitions=2)
    cluster.registry.add(fire_event())
    ingest, early = service.worker("ingest"), service.worker("score", profile=profile)
    weighed = cluster.publish([*map(other, range(60)), fire(1)])
    until(lambda: len(records(cluster, "vectors")) == 61)
    cluster.registry.feedback("fire", "other-3", yes=False)
    assert early.process.wait(120) == 1
    assert "tdtstream reanalyse" in json.loads(early.log.read_text().splitlines()[-1])["message"]

    assert "stop the ingest workers" in cli("reanalyse", profile=profile, status=1).err
    ingest.stop()
    waiting = cluster.publish([fire(2), fire(1)])
    assert "not yet scored" in cli("reanalyse", profile=profile, status=1).err
    score = service.worker("score")
    cluster.wait(weighed)
    cli("reanalyse", profile=profile)
    assert score.process.wait(60) == 1
    for stage in ("ingest", "score"):
        service.worker(stage, profile=profile)
    cluster.wait(waiting)

    assert sorted(one["story_id"] for one in decisions(cluster)) == ["fire-1", "fire-2"]
    event = recorded(cluster)["fire"]
    assert (event.analyser, len(event.verdicts)) == (analyser.name, 1)
    empty_redis(cluster)
    assert "give the system's --profile" in cli("init", "--recover", status=1).err


def test_a_redis_that_comes_back_with_older_data_loses_counts_but_no_event_and_no_seq(service, cluster):
    init(cluster)
    for stage in ("ingest", "score"):
        service.worker(stage)
    run_through(cluster, map(other, range(60)))
    cluster.registry.add(fire_event("removed"))
    files = service.servers.folder / "redis"
    service.servers.kill("redis")
    shutil.copytree(files, service.folder / "older")
    service.servers.up()
    run_through(cluster, map(other, range(60, 70)))
    cluster.registry.add(fire_event())
    cluster.registry.remove("removed")

    service.servers.kill("redis")
    shutil.rmtree(files)
    shutil.copytree(service.folder / "older", files)
    service.servers.up()
    run_through(cluster, [fire(1)])
    assert [(one["event_id"], one["seq"]) for one in decisions(cluster)] == [("fire", 71)]
    assert cluster.store.state().counted == 61
