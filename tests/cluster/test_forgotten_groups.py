"""Kafka forgets a group that has been empty for a week. Deleting the group does the same at once."""

from contextlib import closing

from tdtstream.cluster.shards import Shard, Sharding
from tests.alerts.receivers import Receiver, endpoints_file
from tests.cluster.wire import dead_letters, decisions, fire, fire_event, init, records, run_through, send_raw
from tests.servers import until


def forget_groups(cluster):
    with closing(cluster.clients.admin()) as admin, cluster.topics() as topics:

        def are_gone():
            if groups := [cluster.settings.group(stage) for stage in topics.stages()]:
                admin.delete_groups(groups)
            return not groups

        until(are_gone, what="the groups to be deleted")


def test_no_stage_reads_a_record_again_or_skips_one_and_no_dead_letter_returns(
    service, cluster, cli, tmp_path
):
    def start(receiver):
        file = endpoints_file(tmp_path, hook={"url": receiver.url, "copies": True})
        return service.worker("run", "ingest,score,develop,notify", "--alerts", file, start="latest").ready()

    init(cluster)
    cluster.register(fire_event())
    with closing(Receiver()) as receiver:
        worker = start(receiver)
        send_raw(cluster, b"{broken")
        run_through(cluster, [fire(1)])
        until(lambda: receiver.accepted and records(cluster, "developments"))
        assert "dismissed: 1" in cli("dead-letters", "dismiss").err
        assert worker.stop() == 0
        forget_groups(cluster)

        assert dead_letters(cluster) == []
        status = cli("status", status=1).out
        assert "no notify worker is running: start `tdtstream-worker notify` (since" in status
        assert "needs develop" in cli("retire", "develop", status=1).err
        cli("retire", "notify")
        cli("retire", "develop")
        assert "develop" not in cli("status", status=1).out
        cli("retire", "score", status=1)

        cluster.publish([fire(2)])
        worker = start(receiver)
        until(lambda: len(receiver.story_ids) >= 2 and len(records(cluster, "developments")) >= 2)
    assert receiver.story_ids == [one["story_id"] for one in decisions(cluster)] == ["fire-1", "fire-2"]
    assert len(records(cluster, "developments")) == 2
    until(lambda: worker.metric("tdtstream_records_total", stage="notify"))
    assert worker.metric("tdtstream_records_total", stage="score") == 1
    assert worker.metric("tdtstream_records_total", stage="notify") <= 2
    assert "develop" in cli("status").out


def test_old_shards_are_remembered_but_not_on_a_topic_that_was_made_again(cluster):
    init(cluster)
    with cluster.topics() as topics:
        sharding = Sharding(cluster.documents, topics)
        sharding.announce(2)
        for number in range(2):
            topics.commit(Shard(number, 2).group, "vectors", {0: 7 + number})
        forget_groups(cluster)
        assert sharding.take_over(1).complete() == sharding.progress().complete() == {0: 7}

        with closing(cluster.clients.admin()) as admin:
            admin.delete_topics([cluster.settings.topic("vectors")])
        until(lambda: not topics.partitions("vectors"))
        topics.create("vectors", 1, None)
        assert sharding.progress().complete() == {}
