"""Shards, and other people's topics and servers."""

import json
import uuid
from collections import Counter
from contextlib import closing, suppress

import msgspec
import pytest
from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import CoordinatorLoadInProgressError, UnknownTopicOrPartitionError

from tdtstream.cluster import topics as topic_settings
from tdtstream.cluster.recovery import initialise
from tdtstream.core.errors import Unavailable
from tdtstream.core.story import Story
from tests.cluster.wire import (
    FIRE,
    all_in_sync,
    connect,
    dead_letters,
    decisions,
    empty_redis,
    fire,
    fire_event,
    init,
    other,
    records,
    run_through,
    send_raw,
)
from tests.feeds.news_site import Site
from tests.servers import Servers, Service, until
from tests.web.running import Desk


def test_the_number_of_shards_changes_with_no_decision_lost_or_repeated(service, cluster, cli):
    init(cluster, partitions=2)
    for number in range(6):
        cluster.register(fire_event(f"e{number}"))
    service.worker("ingest")
    ahead = service.worker("score", "--shards", 2, "--shard", 0).ready()
    first = cluster.publish([*map(fire, range(10)), Story("fire-0", status="canceled")])
    until(lambda: ahead.metric("tdtstream_stories_total") == 11)
    assert 0 < ahead.metric("tdtstream_events_loaded") < 6
    assert not cluster.wait(first, patience=1)
    assert "score --shards 2 --shard 1" in cli("status", status=1).out

    for number in range(3):
        service.worker("score", "--shards", 3, "--shard", number)
    assert ahead.stop() == 0
    run_through(cluster, map(fire, range(10, 15)))
    assert "6 of 6 canaries" in cli("check").out
    decided = decisions(cluster)
    assert len({one["id"] for one in decided}) == len(decided)
    assert Counter(one["kind"] for one in decided) == {"live": 6 * 15, "retraction": 1, "canary": 6}
    assert len(records(cluster, "stories")) == 16


def test_fields_headers_and_the_origin_come_through_from_schema_registrys_framing(service, cluster):
    init(cluster)
    event = {"id": "fire", "examples": [{"title": "Kestrel terminal burns", "text": FIRE}]}
    assert [cluster.register(event), cluster.register(event)] == [1, 1]
    service.worker("run", "ingest,score", "--carry", "meta.tenant", "--carry-header", "traceparent")
    story = json.dumps({"id": "a", "text": FIRE, "meta": {"tenant": "coast", "secret": "kept back"}})
    cluster.wait(send_raw(cluster, b"\0\0\0\0\7" + story.encode(), headers=[("traceparent", b"00-ab-cd-01")]))
    (record,) = records(cluster, "decisions")
    decision = json.loads(record.value)
    assert decision["carried"] == {
        "fields": {"meta.tenant": "coast"},
        "headers": {"traceparent": "00-ab-cd-01"},
    }
    assert decision["origin"] == {"topic": cluster.settings.topic("stories"), "partition": 0, "offset": 0}
    assert ("traceparent", b"00-ab-cd-01") in record.headers


def test_a_redis_user_with_no_dangerous_command_and_only_its_own_keys_runs_the_store(service, cluster):
    name, namespace = uuid.uuid4().hex, cluster.settings.namespace
    cluster.store.scripts.client.execute_command(
        "ACL", "SETUSER", name, "on", ">secret", f"~{{{namespace}}}:*", "+@all", "-@dangerous"
    )
    url = cluster.settings.redis.replace("://", f"://{name}:secret@")
    with connect(service, redis=url) as limited:
        init(limited)
        limited.register(fire_event())
        service.worker("run", redis=url).ready()
        run_through(limited, [fire(1)])
    assert [one["story_id"] for one in decisions(cluster)] == ["fire-1"]
    assert "Nothing is wrong" in service.run("status", redis=url).stdout


def test_init_does_without_a_setting_that_the_broker_refuses(cluster, monkeypatch):
    monkeypatch.setitem(topic_settings.TOPICS["vectors"], "retention.ms", -5)
    said = []
    initialise(cluster, 1, None, False, said.append)
    assert ["retention.ms" in line for line in said if line.startswith("warning")] == [True]


def test_init_waits_for_a_broker_that_has_not_yet_heard_of_a_new_topic(cluster, monkeypatch):
    real, asked = topic_settings._settled, Counter()

    def lagging(request, *arguments):
        answer = real(request, *arguments)
        if request.__name__ == "describe_topics" and answer[0]["partitions"]:
            asked[answer[0]["name"]] += 1
            if asked[answer[0]["name"]] == 1:
                return [answer[0] | {"error_code": UnknownTopicOrPartitionError.errno, "partitions": []}]
        return answer

    monkeypatch.setattr(topic_settings, "_settled", lagging)
    initialise(cluster, 1, None, False, lambda message: None)
    assert asked[cluster.settings.topic("documents")] > 1


def test_setting_offsets_waits_for_a_broker_that_is_still_loading_its_groups(cluster, monkeypatch):
    init(cluster)
    real, answers = KafkaAdminClient.alter_group_offsets, [CoordinatorLoadInProgressError]

    def loading(admin, group, places):
        return dict.fromkeys(places, answers.pop()) if answers else real(admin, group, places)

    monkeypatch.setattr(KafkaAdminClient, "alter_group_offsets", loading)
    with cluster.topics() as topics:
        topics.commit("score", "vectors", {0: 7})
        assert topics.committed("score", "vectors")[0] == 7


def test_a_recreated_topic_is_read_from_its_start_and_shown_as_a_loss_until_dismissed(service, cluster, cli):
    init(cluster)
    service.worker("run", "ingest,score").ready()
    run_through(cluster, map(other, range(40)))
    with closing(cluster.clients.admin()) as admin:
        admin.delete_topics([cluster.settings.topic("stories")])
    until(lambda: "made the topic" in cli("init", "--partitions", 1).err)
    with connect(service) as publisher:
        publisher.publish(map(other, range(40, 140)))
    until(lambda: cluster.store.seq() == 140, what="every story to be counted")
    assert "deleted and made again" in cli("status", status=1).out
    cli("losses", "dismiss")
    cli("status")


def test_a_redis_that_has_become_a_replica_is_reported_but_fails_no_liveness_probe(service, cluster, cli):
    init(cluster)
    worker, redis = service.worker("ingest").ready(), cluster.store.scripts.client

    def problems(kind):
        (status,) = cli("status", "--json", status=1).records
        return [problem for problem in status["problem_details"] if problem["kind"] == kind]

    with Site() as nobody:
        redis.replicaof("127.0.0.1", nobody.server_port)
        try:
            assert "read only replica" in cli("status", status=1).out
            cluster.publish([fire(1)])
            until(lambda: problems("redis_failing")[0]["since"])
            assert problems("stage_failing") == []
            assert (worker.get("/readyz").status_code, worker.get("/healthz").status_code) == (503, 200)
            until(lambda: worker.metric("tdtstream_problems", kind="redis_failing") == 1)
        finally:
            redis.replicaof("NO", "ONE")
    until(lambda: worker.get("/readyz").is_success and cluster.store.seq() == 1)
    assert problems("redis_failing") == problems("stage_failing") == []


def test_records_that_unpack_to_far_more_than_they_seem_are_taken_a_few_at_a_time(service, cluster):
    init(cluster)
    padded = b'{"id": "%d", "text": "harbour fire"}' + b" " * 4 * 2**20
    options = {"compression_type": "zstd", "max_request_size": 2**23}
    with closing(KafkaProducer(bootstrap_servers=cluster.settings.kafka, **options)) as producer:
        for number in range(100):
            producer.send(cluster.settings.topic("stories"), padded % number)
    worker = service.worker("ingest").ready()
    until(lambda: worker.metric("tdtstream_records_total") == 100, 120)
    assert worker.metric("tdtstream_batch_seconds_count") >= 100 / 16
    assert cluster.store.seq() + len(dead_letters(cluster)) == 100


def test_recovery_keeps_a_return_to_an_earlier_text(service, cluster):
    init(cluster)
    service.worker("run", "ingest,score")
    run_through(cluster, [Story("toll", title) for title in ("Six dead", "Nine dead", "Six dead")])
    empty_redis(cluster)
    init(cluster, recover=True)
    assert cluster.store.find("toll").arrival.story.title == "Six dead"


def test_a_desk_moves_to_a_cluster_with_its_events_verdicts_feeds_and_matches(service, cli, tmp_path):
    with Desk(tmp_path, None) as desk:
        desk.publish(*msgspec.to_builtins([*map(other, range(60)), fire(0)]))
        desk.register("fire", "fire-0")
        desk.publish(*msgspec.to_builtins([fire(1), Story("later", text=f"{FIRE[:90]} and the fire spread")]))
        desk.api("POST", "/events/fire/feedback", json={"story_id": "other-7", "yes": False})
        desk.api("POST", "/feeds.opml", content="http://127.0.0.1:1/feed")
        paths = ("/events/fire", "/events/fire/decisions", "/events/fire/developments")
        before = [desk.api("GET", path) for path in paths]
        cli("backup", tmp_path / "backup", "--state", tmp_path / "tdtstream.db")
    cli("init", "--partitions", 1)
    cli("restore", tmp_path / "backup")
    with Desk(tmp_path, service.environment()) as desk:
        assert [desk.api("GET", path) for path in paths] == before
        assert [feed["url"] for feed in desk.api("GET", "/feeds")["feeds"]] == ["http://127.0.0.1:1/feed"]
    assert len(before[1]["decisions"]) == 2


@pytest.mark.servers
def test_two_brokers_survive_a_rolling_restart(tmp_path):
    def decide(number):
        def published():
            with suppress(Unavailable):
                return cluster.wait(cluster.publish([fire(number)]))

        until(published, 120)

    with (
        Servers(tmp_path / "servers", "--brokers", "2") as servers,
        closing(Service(servers, tmp_path)) as service,
        connect(service) as cluster,
    ):
        init(cluster, partitions=2)
        cluster.register(fire_event())
        service.worker("run", "ingest,score").ready()
        for number, broker in enumerate(["kafka", "kafka-2"]):
            until(lambda: all_in_sync(cluster, replicas=2))
            servers.kill(broker)
            decide(number)
            servers.up()
        assert sorted(one["story_id"] for one in decisions(cluster)) == ["fire-0", "fire-1"]
