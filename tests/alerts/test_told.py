"""What an endpoint hears as a story is copied, corrected or rejected, and after an upgrade. On both databases."""

import uuid

import msgspec
import pytest

from tdtstream.alerts.dispatcher import Dispatcher
from tdtstream.alerts.endpoints import BriefingTimes
from tdtstream.alerts.formatting import Formatter
from tdtstream.alerts.suppression import EventStatus
from tdtstream.core.errors import Unavailable
from tdtstream.core.story import Story
from tdtstream.database.deliveries import Delivery
from tdtstream.database.documents import DatabaseDocuments, DatabaseFeedMemory
from tdtstream.database.legacy.outbox import from_redis
from tdtstream.stores import losses
from tdtstream.stores.redis.old_outbox import OldKeys
from tdtstream.stores.redis.scripts import Scripts
from tests.alerts.receivers import decision, news, retraction, stories

DAY = 86_400
BRIEFING = {"briefing": BriefingTimes("07:00", "UTC")}


def heard(route):
    return [(each["story_id"], each["kind"]) for each in route.receiver.decisions]


@pytest.fixture
def say_no(closing_later):
    def reject(route, *story_ids):
        status = EventStatus(rejected=frozenset(story_ids))
        route.dispatcher = closing_later(
            Dispatcher(route.database, route.endpoint, None, lambda: route.now, lambda event_id: status)
        )

    return reject


def test_a_no_on_a_developments_first_story_puts_its_next_match_in_the_same_briefing(webhook, say_no):
    route = webhook(send="new", **BRIEFING)
    copy, other = news("copy", 2, new=False, copy_of="s1"), news("other", 6, development="d2")
    route.send(news("s1", 1), copy, *(news(f"s{seq}", seq, new=False) for seq in (3, 4, 5)), other)
    say_no(route, "s1", "s3")
    route.wait(DAY)
    route.send(news("s7", 7, new=False))
    route.wait(DAY)
    assert (len(route.receiver.messages), sorted(route.receiver.story_ids)) == (1, ["other", "s4"])
    assert all(each["new"] for each in route.receiver.decisions)


def test_the_next_match_is_sent_even_if_it_is_read_after_the_no(webhook, say_no):
    route = webhook(send="new")
    say_no(route, "s1")
    route.send(news("s1", 1))
    route.send(news("s2", 2, new=False), news("s3", 3, new=False))
    assert route.receiver.story_ids == ["s2"]


def test_the_next_match_is_sent_in_its_latest_version(webhook, say_no):
    route = webhook(send="new", **BRIEFING)
    route.send(news("s1", 1), news("s2", 2, new=False), news("s2", 3, new=False, kind="update"))
    say_no(route, "s1")
    route.wait(DAY)
    assert [each["seq"] for each in route.receiver.decisions] == [3]


def test_a_no_on_a_story_that_was_already_sent_sends_no_other(webhook, say_no):
    route = webhook(send="new")
    route.send(news("s1", 1), news("s2", 2, new=False))
    say_no(route, "s1")
    route.send(news("s1", 3, kind="update"), news("s4", 4, new=False))
    assert route.receiver.story_ids == ["s1"]


def twelve_dead(route):
    copy = decision("copy", seq=2, copy_of="s1", title="12 dead", score=0.9, outlets=9)
    route.send(decision(title="12 dead"), copy, decision("other", seq=3))


def test_a_briefing_has_a_corrected_story_in_place_of_its_copy(webhook):
    route = webhook(**BRIEFING)
    twelve_dead(route)
    route.send(decision(seq=4, kind="update", title="2 dead"))
    route.wait(2 * DAY, step=DAY)
    assert sorted(heard(route)) == [("other", "live"), ("s1", "update")]


def test_a_briefing_leaves_out_the_copy_of_a_story_that_no_longer_matches(webhook):
    route = webhook(**BRIEFING)
    twelve_dead(route)
    route.send(decision(seq=4, kind="correction", decision="NO", title="No flood"))
    route.wait(DAY)
    assert heard(route) == [("other", "live")]


@pytest.mark.parametrize("reason", ["briefing", "backlog"])
def test_a_copy_of_a_corrected_story_is_marked_and_comes_last(webhook, reason):
    route = webhook(copies=True, **BRIEFING)
    twelve_dead(route)
    route.send(decision("lone", "storm", 4, copy_of="s1", title="12 dead"))
    route.send(decision(seq=5, kind="update", title="2 dead"))
    route.wait(DAY)
    assert route.receiver.story_ids == ["other", "s1", "copy", "lone"]
    lines = Formatter().format(route.receiver.decisions[::-1], reason).lines
    marked = [("12 dead" in line, "since been corrected" in line) for line in lines if line.startswith("•")]
    assert marked == [(False, False)] * 2 + [(True, True)] * 2


def test_an_endpoint_that_had_only_a_copy_gets_the_originals_correction(webhook):
    route = webhook()
    route.send(decision("copy", seq=2, copy_of="s1", title="12 dead"))
    route.send(decision(seq=3, kind="update", title="2 dead"))
    assert heard(route) == [("copy", "live"), ("s1", "update")]


@pytest.mark.parametrize("gone", ["s1", "original"])
def test_a_retraction_that_only_the_archive_has_read_stops_an_alert(webhook, gone):
    route = webhook()
    route.file(Story(gone, status="canceled"), seq=2)
    route.send(decision(copy_of="original"))
    assert heard(route) == []


def test_a_copy_stands_as_its_original_does_though_the_archive_has_read_neither(webhook):
    route = webhook(copies=True)
    route.send(decision(title="12 dead"))
    route.send(decision(seq=2, kind="update", title="2 dead"))
    route.send(decision("slow", seq=3, copy_of="s1", title="12 dead"))
    route.send(decision("quick", seq=4, copy_of="s1", title="2 dead"))
    route.send(retraction(seq=5))
    route.send(decision("slowest", seq=6, copy_of="s1", title="2 dead"))
    copies = [each for each in route.receiver.decisions if each["copy_of"]]
    assert [(each["story_id"], "original_corrected" in each) for each in copies] == [
        ("slow", True),
        ("quick", False),
    ]


@pytest.mark.parametrize("read_by", ["archive", "notify"])
def test_a_retraction_during_one_request_stops_the_next(webhook, read_by):
    def retract(_):
        if read_by == "archive":
            route.file(Story("s2", status="canceled"), seq=4)
        else:
            route.enqueue(retraction("s2", 4))
        return 204

    route = webhook()
    route.receiver.answer = retract
    route.send(*stories(3))
    assert [name for name, kind in heard(route) if kind == "live"] == ["s1", "s3"]


def test_whoever_was_told_hears_of_a_correction_and_a_retraction_years_later(slack):
    slack.send(decision())
    slack.outbox.expire(slack.now + 1_000 * DAY)
    slack.wait(1_000 * DAY)
    slack.file(Story("s1", "A version whose decision never comes"), seq=3)
    slack.send(decision(seq=2, kind="correction", decision="NO", title="No flood"))
    slack.wait(1)
    slack.send(retraction(seq=4))
    assert [text.splitlines()[0] for text in slack.receiver.texts[1:]] == [
        "Flood (corrected, no longer a match): No flood",
        "Retracted: No flood",
    ]


OLD_NOTES = {  # as the release 0f90c6e wrote them
    "0ccb21010fb8c98850f8c110": "1 Headline of s1",  # s1 was tried,
    "72d4dae126a3ab7116854b77": "1 67451b10425ee7c8acd1251c2c2a67eb",  # and delivered,
    "64836feca30a8db8f0649dc0": "1 YES Headline of s1",  # with this title
    "609d377b98428ccb791af4b0": "9 ",  # the story "gone" was retracted
    "8036bb9de7f41b8e9da27123": "8 2099-01-01T00:00:00Z",  # a later version of "held" is embargoed
}


def test_an_outbox_comes_over_from_redis_whole_even_if_the_first_import_is_killed(
    slack, servers, monkeypatch
):
    scripts = Scripts(servers.env["TDTSTREAM_REDIS"], uuid.uuid4().hex, analyser="")
    redis, prefix = scripts.client, f"{{{scripts.namespace}}}:"
    for part, name in [("due", "waiting"), ("due", "gone"), ("due", "held"), ("dead", "dead")]:
        delivery = Delivery(decision=decision(name, seq=2), since=slack.now, due=slack.now)
        redis.zadd(f"{prefix}alerts:chat:{part}", {delivery.key: slack.now})
        redis.hset(f"{prefix}alerts:chat:deliveries", delivery.key, msgspec.json.encode(delivery))
    redis.hset(f"{prefix}alerts:chat:notes", mapping=OLD_NOTES)
    redis.hset(f"{prefix}alerts:chat:state", "dropped", 3)
    redis.set(f"{prefix}feed:one", b"seen")

    def fail(*_):
        raise Unavailable("killed")

    with monkeypatch.context() as patch:
        patch.setattr(OldKeys, "delete", fail)
        with pytest.raises(Unavailable):
            from_redis(slack.database, scripts)
    slack.wait(5, step=1)
    from_redis(slack.database, scripts)
    slack.send(decision())
    slack.send(decision(seq=10, kind="correction", decision="NO", title="No flood"))
    slack.wait(5, step=1)

    assert [text.splitlines()[0] for text in slack.receiver.texts] == [
        "Flood: Headline of waiting",
        "Flood (corrected, no longer a match): No flood",
    ]
    assert (slack.sizes, redis.keys(f"{prefix}*")) == ((1, 1, 3), [])
    assert [loss.count for loss in losses.undismissed(DatabaseDocuments(slack.database))] == [4]
    assert DatabaseFeedMemory(slack.database).get("feed:one") == b"seen"
