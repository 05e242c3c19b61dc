"""A cluster whose database is down, full or not yet named loses nothing, goes on scoring, and says what is wrong."""

from contextlib import closing, contextmanager

import pytest

from tdtstream.cluster.records import decision_message
from tdtstream.core.feed import FeedSettings
from tdtstream.core.story import Story
from tdtstream.stores import losses
from tdtstream.stores.feeds import FeedList
from tests.alerts.receivers import Receiver, decision, endpoints_file, retraction
from tests.backends.test_health import assert_clears, kinds, metric
from tests.cluster.wire import connect, decisions, empty_redis, init
from tests.servers import until
from tests.web.running import Subject, desk_on


@contextmanager
def killed(servers):
    servers.kill("postgres")
    try:
        yield
    finally:
        servers.up()


@pytest.mark.slow
def test_matches_and_alerts_wait_out_a_database_that_is_down_or_full(servers, request, tmp_path):
    story = Subject()
    with desk_on("cluster", request, tmp_path) as desk, connect(desk.service) as cluster:
        desk.register("e", story(0))
        outages = [
            (killed(servers), "the database is unavailable"),
            (servers.read_only_database(), "read-only"),
        ]
        for number, (outage, cause) in enumerate(outages, 1):
            with outage:
                cluster.wait(cluster.publish([Story(**story(number))]))
                assert len(decisions(cluster)) == number
                until(lambda: metric(desk, "database_failing"), what="the metric")
                until(lambda cause=cause: cause in desk.http.get("/events").text, what="the home page")
                assert "database_failing" in kinds(desk)
                assert cause in desk.run("status", status=1)
                assert desk.http.get("/healthz").is_success
                assert len(desk.every.story_ids) == number - 1
            until(
                lambda number=number: len(desk.every.story_ids) == len(desk.decisions("e", number)) == number
            )
            until(lambda: not desk.service.workers[0].get("/readyz").is_error)
        assert_clears(desk)


def test_with_no_database_named_the_old_feeds_wait_and_losses_still_show(cluster, cli):
    init(cluster)
    FeedList(cluster.documents).add(
        "https://news.example/feed", FeedSettings()
    )  # as the last release kept it
    losses.note(cluster.documents, "stories", "ingest", 7, "they expired")
    losses.note(cluster.documents, "alerts", "endpoint hook", 2, "they could not be delivered")

    assert "TDTSTREAM_DATABASE" in cli("init", database="").err
    assert "TDTSTREAM_DATABASE" in cli("feeds", "list", status=1, database="").err
    shown = cli("status", status=1, database="").out
    assert ("TDTSTREAM_DATABASE" in shown, "ingest: 7" in shown) == (True, True)
    assert len(cli("losses", "list", database="").records) == 2

    cli("init")
    assert cluster.documents.all("feeds") == {}
    assert [loss.where for loss in losses.undismissed(cluster.documents)] == ["ingest"]
    empty_redis(cluster)
    cli("init", "--recover")
    assert [feed["url"] for feed in cli("feeds", "list").records] == ["https://news.example/feed"]
    assert sorted(loss["count"] for loss in cli("losses", "list").records) == [2, 7]
    assert "dismissed: 2" in cli("losses", "dismiss").err
    assert cli("losses", "list").records == []


def test_an_emptied_redis_neither_loses_a_waiting_alert_nor_lets_an_overtaken_one_out(
    service, cluster, tmp_path
):
    """A slow shard's match comes after its story's retraction and return, so only the outbox knows that it is old."""

    def publish(*decided):
        cluster.send(decision_message(cluster.settings, each, "developments") for each in decided)

    init(cluster)
    with closing(Receiver()) as hook:
        hook.answer = lambda body: 503 if b'"waiting"' in body else 204
        service.worker("notify", alerts=endpoints_file(tmp_path, hook={"url": hook.url}))
        publish(retraction("back", 2), decision("back", seq=3, kind="update"), decision("waiting", seq=4))
        until(lambda: len(hook.accepted) == 2 and len(hook.requests) > 2)
        empty_redis(cluster)
        init(cluster, recover=True)
        hook.answer = lambda body: 204
        publish(decision("back", "storm", seq=1), decision("last", seq=5))
        until(lambda: {"waiting", "last"} <= set(hook.story_ids))
    assert sorted(each["seq"] for each in hook.decisions) == [2, 3, 4, 5]
