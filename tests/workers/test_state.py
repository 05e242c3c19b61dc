"""The loop with stages made for the test, run in threads."""

import json
import threading
import time
from contextlib import closing, contextmanager

import pytest

from tdtstream.cluster.records import Message
from tdtstream.core.errors import Unavailable
from tdtstream.stores import losses
from tdtstream_workers.loop import Loop
from tdtstream_workers.process import Process
from tdtstream_workers.stage import Stage
from tdtstream_workers.state import StatefulStage
from tests.cluster.wire import connect, empty_redis, init, records
from tests.servers import until


class Count:
    def restore(self, records):
        self.count = int(records.get("count", b"0"))

    def take_changes(self):
        return {"count": b"%d" % self.count}


class Numbering(StatefulStage):
    """Numbers each partition's records. It fails once, after changing its state, at each record marked so."""

    name, source, targets = "develop", "decisions", ("developments",)

    def __init__(self, cluster):
        super().__init__(cluster)
        self.failed, self.restored = set(), 0

    def new_state(self):
        self.restored += 1
        return Count()

    def handle(self, batch):
        for record in batch.records:
            state = self.state_for(record)
            state.count += 1
            if record.value == b"fail" and record[:4] not in self.failed:
                self.failed.add(record[:4])
                raise Unavailable("as when Redis goes away")
            value = json.dumps([record.partition, state.count]).encode()
            batch.send(record, Message(self.cluster.settings.topic(self.targets[0]), b"k", value))


class NumberingAll(Numbering):
    name, source, targets, single = "discover", "vectors", ("storylines",), True


class Listening(Stage):
    name, source, also_reads = "notify", "decisions", ("developments",)

    def __init__(self, cluster):
        super().__init__(cluster)
        self.heard = []

    def handle(self, batch):
        for name in ("decisions", "developments"):
            found = [(name, value) for _, value in batch.read(lambda record: record.value, name)]
            batch.after_commit.append(lambda found=found: self.heard.extend(found))


@contextmanager
def running(stage, worker_id="one"):
    process = Process(stage.name, worker_id, "127.0.0.1", 0)
    thread = threading.Thread(target=Loop(process, stage).run, daemon=True)
    thread.start()
    try:
        until(lambda: process.unready_reason is None, what="readiness")
        yield stage
    finally:
        process.stopping.set()
        thread.join(60)


def put(cluster, name, *values, partitions=(0, 1)):
    topic = cluster.settings.topic(name)
    cluster.send(Message(topic, b"k", value, partition=at) for value in values for at in partitions)


def written(cluster, name, count):
    until(lambda: len(records(cluster, name)) >= count, what=f"{count} records")
    return sorted(tuple(json.loads(record.value)) for record in records(cluster, name))


def test_a_partitions_state_moves_with_it_and_forgets_what_was_not_committed(cluster):
    init(cluster, partitions=2)
    with running(Numbering(cluster)) as first:
        put(cluster, "decisions", b"a", b"fail", b"b")
        written(cluster, "developments", 6)
        with running(Numbering(cluster), "two") as second:
            until(lambda: len(first.states) == len(second.states) == 1)
            put(cluster, "decisions", b"c", b"fail")
            written(cluster, "developments", 10)
        put(cluster, "decisions", b"d")
        assert written(cluster, "developments", 12) == [(at, n) for at in (0, 1) for n in range(1, 7)]


def test_a_single_stage_keeps_its_partitions_until_a_standby_must_take_over(cluster):
    init(cluster, partitions=2)
    active = running(first := NumberingAll(cluster))
    active.__enter__()
    put(cluster, "vectors", b"a", b"b")
    written(cluster, "storylines", 4)
    with running(NumberingAll(cluster), "zzz") as standby:
        put(cluster, "vectors", b"c")
        written(cluster, "storylines", 6)
        assert (first.restored, standby.restored) == (1, 0)
        active.__exit__(None, None, None)
        put(cluster, "vectors", b"d")
        assert sorted(number for _, number in written(cluster, "storylines", 8)) == list(range(1, 9))


def test_a_state_that_takes_longer_to_restore_than_the_group_waits_is_restored_once(service, cluster):
    class Slow(NumberingAll):
        def new_state(self):
            with self.cluster.topics() as topics:
                until(lambda: not topics.workers("discover"), what="an eviction")
            time.sleep(2)  # the client forgets its membership only once the broker has answered its leaving
            return super().new_state()

    init(cluster, partitions=2)
    put(cluster, "vectors", b"a")
    hasty = json.dumps({"max_poll_interval_ms": 4_000})
    with (
        closing(connect(service, session_timeout=3, kafka_options=hasty)) as own,
        running(Slow(own)) as stage,
    ):
        assert sorted(number for _, number in written(cluster, "storylines", 2)) == [1, 2]
    assert stage.restored == 1


def test_a_stage_reads_several_topics_and_notes_what_expired_or_was_deleted(cluster):
    from kafka import TopicPartition

    init(cluster)
    stage, topic = Listening(cluster), cluster.settings.topic("decisions")
    with running(stage):
        put(cluster, "decisions", b"plain", partitions=[0])
        put(cluster, "developments", b"developed", partitions=[0])
        until(lambda: len(stage.heard) == 2)
    assert sorted(stage.heard) == [("decisions", b"plain"), ("developments", b"developed")]

    put(cluster, "decisions", b"1", b"2", b"3", b"kept", partitions=[0])
    with closing(cluster.clients.admin()) as admin:
        admin.delete_records({TopicPartition(topic, 0): 4})
        with running(stage):
            until(lambda: ("decisions", b"kept") in stage.heard)
            (loss,) = losses.undismissed(cluster.documents)
            assert (loss.where, loss.count, "expired" in loss.why) == ("notify", 3, True)
            assert losses.dismiss(cluster.documents) == 1

            stage.heard.clear()
            admin.delete_topics([topic])
            with cluster.topics() as topics:
                until(lambda: not topics.partitions("decisions"))
                topics.create("decisions", 1, 1)
            cluster.close()
            put(cluster, "decisions", *(values := [b"%d" % n for n in range(20)]), partitions=[0])
            until(lambda: len(stage.heard) >= 20)
    assert [value for _, value in stage.heard] == values
    (loss,) = losses.undismissed(cluster.documents)
    assert (loss.count, "deleted and made again" in loss.why) == (None, True)


def test_a_worker_waits_for_init_to_make_a_missing_topic_like_the_others(cluster):
    with cluster.topics() as topics:
        for name, partitions in {
            "stories": 3,
            "vectors": 3,
            "decisions": 2,
            "dead-letters": 1,
            "events": 1,
        }.items():
            topics.create(name, partitions, 1)
    cluster.store.create()
    put(cluster, "decisions", b"a")
    process = Process("develop", "one", "127.0.0.1", 0)
    thread = threading.Thread(target=Loop(process, Numbering(cluster)).run, daemon=True)
    thread.start()
    try:
        until(lambda: "run `tdtstream init`" in (process.unready_reason or ""), what="the message")
        init(cluster, partitions=4)
        assert written(cluster, "developments", 2) == [(0, 1), (1, 1)]
    finally:
        process.stopping.set()
        thread.join(60)
    with cluster.topics() as topics:
        counts = [len(topics.partitions(name)) for name in ("canaries", "develop-retractions", "documents")]
    assert counts == [3, 2, 1]


def test_documents_are_shared_at_once_and_outlast_redis(service, cluster):
    with pytest.raises(Unavailable, match="tdtstream init"):
        cluster.documents.all("feeds")
    init(cluster)
    with connect(service) as other:
        assert other.documents.all("feeds") == {}
        for name, value in [("a", b"1"), ("b/é", b""), ("a", b"2"), ("c", b"3"), ("c", None)]:
            cluster.documents.put("feeds", name, value)
            assert other.documents.get("feeds", name) == value
    empty_redis(cluster)
    with connect(service) as later:
        assert later.documents.all("feeds") == {"a": b"2", "b/é": b""}
