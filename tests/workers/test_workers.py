import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock

import msgspec
import pytest
from kafka.errors import KafkaError, NotCoordinatorError
from msgspec.structs import replace

from tdtstream.cluster import Cluster
from tdtstream.cluster.records import FORMAT_HEADER, Message, vector_in
from tdtstream.core.story import Story
from tdtstream.reading import parse_fields
from tdtstream.reading.limits import MAX_STORY_BYTES
from tdtstream_workers import develop, discover, metrics
from tdtstream_workers.ingest import IngestStage
from tdtstream_workers.progress import ProgressRecorder
from tdtstream_workers.session import Session
from tdtstream_workers.sources import Sources
from tests.alerts.receivers import Receiver, endpoints_file
from tests.cluster.wire import (
    connect,
    dead_letters,
    decisions,
    fire,
    fire_event,
    init,
    other,
    records,
    run_through,
    send_raw,
)
from tests.servers import until


def test_a_day_in_the_life(service, cluster, cli):
    ingest, score = (service.worker(stage) for stage in ("ingest", "score"))
    until(lambda: (answer := ingest.get("/readyz")) is not None and "tdtstream init" in answer.text)
    assert (ingest.get("/readyz").status_code, ingest.get("/healthz").status_code) == (503, 200)
    cli("init", "--partitions", 2)
    run_through(cluster, map(other, range(60)))

    cluster.registry.add(fire_event())
    run_through(cluster, [fire(1), fire(1), other(61)])
    (record,) = records(cluster, "decisions")
    decision, headers = json.loads(record.value), dict(record.headers)
    assert (record.key, decision["story_id"], decision["decision"]) == (b"fire", "fire-1", "YES")
    assert datetime.fromisoformat(decision["arrived_at"]) <= datetime.fromisoformat(decision["decided_at"])
    assert (headers["ce_id"].decode(), headers["ce_specversion"]) == (decision["id"], b"1.0")

    cluster.registry.update("fire", {"name": "Renamed"})
    run_through(cluster, [fire(2)])
    cluster.registry.remove("fire")
    run_through(cluster, [fire(3), Story("fire-1", status="canceled")])
    assert {(one["story_id"], one["kind"], one["event_name"]) for one in decisions(cluster)} == {
        ("fire-1", "live", "fire"),
        ("fire-2", "live", "Renamed"),
        ("fire-1", "retraction", None),
    }

    bad = [b"{not json", b'{"id": "empty"}', None, b'{"text": "%s"}' % (b"x" * MAX_STORY_BYTES), b"\xff\xfe"]
    cluster.wait(send_raw(cluster, *bad, b'{"id": "after", "title": "The stream goes on"}'))
    letters = dead_letters(cluster)
    assert [letter.value for letter in letters] == bad
    for letter, cause in zip(
        letters, ["JSON", "no title or text", "tombstone", "limit", "UTF-8|JSON"], strict=True
    ):
        assert re.search(cause, letter.reason)
    assert cluster.store.find("after")

    seq, before = cluster.store.seq(), cli("tail", "--from-beginning", "--until-idle", 0).records
    assert "2 of 2 canaries" in cli("check").out
    assert (cluster.store.seq(), cli("tail", "--from-beginning", "--until-idle", 0).records) == (seq, before)
    canaries = [one for one in decisions(cluster) if one["kind"] == "canary"]
    assert [(one["decision"], one["event_id"], one["score"] > 0) for one in canaries] == [
        ("NO", None, True)
    ] * 2

    assert ingest.metric("tdtstream_stories_total") == score.metric("tdtstream_stories_total") == seq == 66
    assert ingest.metric("tdtstream_duplicates_total") == 1
    assert ingest.metric("tdtstream_dead_letters_total") == 5
    assert ingest.metric("tdtstream_retention_seconds") == 7 * 86_400
    assert score.metric("tdtstream_decisions_total", decision="YES") == 2
    assert score.metric("tdtstream_decision_delay_seconds_count") == 66

    cluster.registry.add(fire_event("follower", follow=True))
    run_through(cluster, [Story("more", "Kestrel terminal burns", " ".join(reversed(fire(4).text.split())))])
    until(lambda: score.metric("tdtstream_learned_total") == 1)
    assert [example.story.id for example in cluster.registry.get("follower").learned] == ["more"]
    assert score.metric("tdtstream_events_loaded") == 1

    (status,) = cli("status", "--json", status=1).records
    assert [(stage["stage"], len(stage["workers"])) for stage in status["stages"]] == [
        ("ingest", 1),
        ("score", 1),
    ]
    assert status["dead_letters"] == 5
    cli("dead-letters", "dismiss")
    assert "Nothing is wrong" in cli("status").out

    assert [worker.stop() for worker in service.workers] == [0, 0]
    with cluster.topics() as topics:
        assert topics.workers("ingest") == topics.workers("score") == []
    lines = [json.loads(line) for line in ingest.log.read_text().splitlines()]
    assert [line["message"] for line in lines].count("dead letter") == 5
    assert lines[-1]["message"] == "stopped"
    cluster.publish([other(99)])
    assert "no ingest worker is running" in cli("status", status=1).out
    assert "ingest has no worker" in cli("check", "--timeout", 0.2, status=1).err


def test_it_attaches_to_a_users_topics_and_replays_what_it_could_not_read(service, cli):
    service.env |= {
        f"TDTSTREAM_{name}_TOPIC": f"{name}-{time.time_ns()}" for name in ("STORIES", "DECISIONS")
    }
    with connect(service) as cluster:
        theirs = {cluster.settings.topic(name): {"num_partitions": 1} for name in ("stories", "decisions")}
        with cluster.clients.admin() as admin:
            admin.create_topics(theirs, wait_for_metadata=True)
        cli("init", "--partitions", 3)
        with cluster.topics() as topics:
            assert [len(topics.partitions(name)) for name in ("stories", "vectors", "decisions")] == [1, 3, 1]
        cluster.registry.add(fire_event())

        def their_story(story):
            return json.dumps({"id": story.id, "copy": {"words": story.text}}).encode()

        send_raw(cluster, their_story(fire(1)))
        time.sleep(0.05)
        start = datetime.now(UTC).isoformat()
        sent = send_raw(cluster, their_story(fire(2)))
        service.worker("score", decisions="all")
        wrong = service.worker("ingest", "--start", start)
        cluster.wait(sent)
        assert wrong.stop() == 0
        (letter,) = cli("dead-letters", "list").records
        assert (letter["offset"], json.loads(letter["value"])["id"]) == (1, "fire-2")

        assert "replayed: 1" in cli("dead-letters", "replay").err
        service.worker("ingest", "--start", "latest", "--field", "text=copy.words")
        wide = their_story(Story("x" * 100, text=fire(3).text))[:-1] + b', "title": "%s"}' % (
            b"wide " * 300_000
        )
        with cluster.clients.producer(compression_type="zstd") as producer:
            producer.send(cluster.settings.topic("stories"), wide).get(30)
        run_through(cluster, [fire(4)])
        assert {one["story_id"] for one in decisions(cluster)} - {"x" * 100} == {"fire-2", "fire-4"}
        too_wide = [letter.reason for letter in dead_letters(cluster)]
        assert len(too_wide) + len(decisions(cluster)) == 3, "a decision either fits or is a dead letter"
        assert len(cli("dead-letters", "list", "--all").records) == 1 + len(too_wide)
        big = json.dumps({"id": "big", "text": "long " * 300_000})
        assert "takes up to" in cli("publish", "-", input=big, status=3).err


def test_a_newer_format_stops_the_worker_and_is_not_a_dead_letter(service, cluster):
    init(cluster)
    send_raw(cluster, b"{}", headers=[(FORMAT_HEADER, b"2")])
    cluster.send([Message(cluster.settings.topic("vectors"), b"k", msgspec.msgpack.encode({"format": 2}))])
    for worker in [service.worker(stage) for stage in ("ingest", "score")]:
        assert worker.process.wait(120) == 1
        assert "has format 2" in json.loads(worker.log.read_text().splitlines()[-1])["message"]
    assert dead_letters(cluster) == []


def test_a_batch_that_reached_redis_but_not_kafka_is_sent_again_and_counted_once(service, cluster):
    from tdtstream_workers.ingest import IngestStage
    from tdtstream_workers.stage import Batch

    init(cluster)
    cluster.publish([fire(1), fire(1), fire(2)])
    stage, limits = IngestStage(cluster, {}), {cluster.settings.topic("vectors"): 2**20}
    lost, again = (Batch(stage, records(cluster, "stories"), limits) for _ in "ab")
    stage.handle(lost)
    stage.handle(again)
    assert again.messages == lost.messages
    assert [vector_in(message).seq for message in again.messages] == [1, 2]
    assert cluster.store.state().counted == 2


@pytest.fixture
def session(cluster):
    def join(name, own=cluster):
        return Session(Sources(IngestStage(own, parse_fields(None)), topics), name)

    with cluster.topics() as topics:
        yield join


@pytest.mark.timeout(120, method="thread")
def test_a_worker_that_lost_its_partitions_cannot_commit(cluster, session):
    init(cluster)
    cluster.publish([fire(1)])
    zombie = session("zombie")
    try:
        polled = until(lambda: (polled := zombie.poll(10)) and polled.records and polled)
        zombie.consumer.unsubscribe()
        assert zombie.consumer.group_metadata().generation_id == -1
        with pytest.raises(KafkaError):
            zombie.commit(polled, [Message(cluster.settings.topic("vectors"), b"k", b"late")])
    finally:
        zombie.close()
    assert records(cluster, "vectors") == []
    with cluster.topics() as topics:
        assert topics.committed("ingest", "stories") == {}


@pytest.mark.timeout(120, method="thread")
def test_new_partitions_are_taken_up_though_the_rebalance_outlasts_a_poll(cluster, session):
    def of_stories(member):
        return {place for place in member.consumer.assignment() if place.topic.endswith("stories")}

    def settle(each, *sessions):
        held = dict.fromkeys(sessions)

        def all_hold_their_share(session):
            held[session] = session.poll(1) and len(of_stories(session))
            return set(held.values()) == {each}

        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda session: until(lambda: all_hold_their_share(session), 30), sessions))

    init(cluster, partitions=2)
    watchful = Cluster(replace(cluster.settings, kafka_options='{"metadata_max_age_ms": 200}'))
    with closing(session("leader", watchful)) as leader:
        settle(2, leader)
        with closing(session("busy")) as busy:
            settle(1, leader, busy)
            with closing(cluster.clients.admin()) as admin:
                admin.create_partitions({cluster.settings.topic("stories"): 4})
            until(lambda: leader.poll(1) is None)
            settle(2, busy)  # which ends the rebalance while the leader is between polls
            settle(2, leader, busy)
            assert len(of_stories(leader) | of_stories(busy)) == 4


def test_the_manual_lists_every_metric():
    manual = (Path(__file__).parents[2] / "docs" / "service.md").read_text()
    declared = [
        metric.describe()[0]
        for module in (metrics, develop, discover)
        for metric in vars(module).values()
        if hasattr(metric, "_labelnames")
    ]
    assert len(declared) > 10
    for metric in declared:
        assert f"`{metric.name}{'_total' * (metric.type == 'counter')}`" in manual
        assert metric.documentation in manual


def test_the_installed_worker_exits_cleanly_from_every_stage(service, cluster, tmp_path):
    init(cluster)
    cluster.register(fire_event())
    with closing(Receiver()) as receiver:
        alerts = endpoints_file(tmp_path, hook={"url": receiver.url})
        worker = service.worker("run", "--alerts", alerts, installed=True).ready()
        run_through(cluster, [fire(1)])
        until(lambda: receiver.accepted)
        assert worker.stop() == 0
    assert json.loads(worker.log.read_text().splitlines()[-1])["message"] == "stopped"


def test_offsets_are_saved_again_after_the_groups_coordinator_has_moved(cluster, caplog):
    init(cluster)
    stale, progress = (
        Mock(**{"save_offsets.side_effect": NotCoordinatorError}),
        ProgressRecorder(cluster, "ingest"),
    )
    progress.has_unsaved_commits = True
    for _ in range(2):
        progress.save_offsets(stale, leaving=True)
    assert (progress.has_unsaved_commits, caplog.text.count("could not be recorded")) == (False, 1)
