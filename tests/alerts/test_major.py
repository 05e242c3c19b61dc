"""`send = "major"`: people are interrupted only for what matters, and hear what becomes of it."""

from contextlib import closing

import pytest

from tdtstream.alerts.dispatcher import Dispatcher
from tdtstream.alerts.endpoints import Apprise, BriefingTimes
from tdtstream.alerts.suppression import EventStatus
from tests.alerts.receivers import DISCORD, decision, news, retraction

DAY = 86_400


@pytest.fixture
def route(webhook):
    return webhook(send="major")


def heard(route):
    return [(each["story_id"], each["kind"]) for each in route.receiver.decisions]


def test_it_is_the_default_for_people():
    assert Apprise(name="people", url=DISCORD).only_major


def test_a_development_that_gains_weight_is_sent_then_and_once(route):
    route.send(news("s1", 1, major=False), news("s2", 2, new=False, major=False))
    assert heard(route) == []
    for _ in range(2):
        route.send(news("s3", 3, new=False, major=True), news("s4", 4, new=False, major=False))
    assert heard(route) == [("s3", "live")]


def test_a_briefing_covers_what_is_minor_and_does_not_repeat_it_when_it_gains_weight(webhook):
    route = webhook(send="major", briefing=BriefingTimes("07:00", "UTC"))
    route.send(news("s1", 1, major=False), news("s2", 2, new=False, major=True))
    route.wait(DAY)
    assert heard(route) == [("s1", "live")]


def test_what_an_earlier_release_developed_is_sent_if_it_is_new(route):
    route.send(news("s1", 1), news("s2", 2, new=False))
    assert heard(route) == [("s1", "live")]


def test_only_those_who_were_told_hear_of_a_correction_or_a_successor(route):
    route.send(news("big", 1, major=True), news("small", 2, major=False, development="d2"))
    route.send(
        *(
            decision(name, seq=seq, kind="correction", decision="NO")
            for seq, name in [(5, "big"), (6, "small")]
        ),
        news("big2", 3, kind="successor", major=True),
        news("small2", 4, kind="successor", major=False, development="d2"),
    )
    assert sorted(heard(route)) == [("big", "correction"), ("big", "live"), ("big2", "successor")]


def test_a_minor_match_stands_in_for_a_rejected_one_and_is_followed_up(route):
    status = EventStatus(rejected=frozenset(["s2"]))
    with closing(
        Dispatcher(route.database, route.endpoint, None, lambda: route.now, lambda _: status)
    ) as own:
        route.dispatcher, before = own, route.dispatcher
        route.send(news("s1", 1, major=False), news("s2", 2, new=False, major=True))
        route.send(news("s1", 4, kind="update", major=False, title="9 dead"))
        route.send(retraction("s1", 5), news("s3", 3, kind="successor", major=False))
        route.dispatcher = before
    assert heard(route) == [("s1", "live"), ("s1", "update"), ("s1", "retraction"), ("s3", "successor")]


def test_a_major_story_that_waits_for_its_embargo_goes_in_its_latest_version(route):
    held = {"embargoed": "2999-01-01T00:00:00Z"}
    route.send(news("s1", 1, major=True, **held))
    assert heard(route) == []
    route.send(news("s1", 2, kind="update", new=False, major=False))
    assert heard(route) == [("s1", "update")]
