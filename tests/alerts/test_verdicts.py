"""An alert that waits is cancelled by a No, and by the removal of its event."""

import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tdtstream.alerts.endpoints import BriefingTimes, Webhook
from tdtstream.alerts.routing import enqueue
from tdtstream.backends.standalone import Standalone
from tdtstream.core.decision import iso
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.database.outbox import Outbox
from tests.alerts.conftest import Route
from tests.alerts.receivers import SECRET, decision, stories
from tests.servers import until

DAY = 86_400


@pytest.fixture
def backend(tmp_path):
    with closing(Standalone(tmp_path / "state.sqlite", load_profile("default"))) as backend:
        backend.registry.add(Event(id="flood", examples=(Story("example", "River bursts its levee"),)))
        yield backend


@pytest.fixture
def waiting(backend, receivers, closing_later):
    """Queue alerts as of two days ago, so that they are due once the back end starts to deliver."""

    def queue(decisions, answer=200, **settings):
        receiver = receivers()
        backend.endpoints = [Webhook(name="hook", url=receiver.url, secret=SECRET, **settings)]
        route = closing_later(Route(backend.database, receiver, backend.endpoints[0]))
        route.now, receiver.answer = time.time() - 2 * DAY, lambda _: answer
        route.send(*decisions)
        receiver.answer = lambda _: 200
        return receiver

    return queue


def deliver(backend):
    with backend.delivering():
        until(lambda: not Outbox(backend.database, "hook").sizes().waiting)


def judge(backend, story_id, yes=False):
    backend.registry.feedback("flood", Story(story_id, f"Headline of {story_id}"), yes=yes)


@pytest.mark.parametrize(
    ("settings", "fields"),
    [
        ({"briefing": BriefingTimes("07:00", "UTC")}, {}),
        ({"burst": 1}, {}),
        ({"answer": 503}, {}),
        ({}, {"embargoed": iso(datetime.fromtimestamp(time.time() - DAY, UTC))}),
    ],
    ids=["briefing", "digest", "retry", "embargo"],
)
@pytest.mark.parametrize("act", ["No", "removal"])
def test_a_waiting_alert_is_left_out(backend, waiting, settings, fields, act):
    receiver = waiting(stories(4, **fields), **settings)
    sent = receiver.story_ids
    if act == "No":
        judge(backend, "s3")
    else:
        backend.registry.remove("flood")
    deliver(backend)
    assert sorted(receiver.story_ids) == (["s1", "s2", "s4"] if act == "No" else sent)


@pytest.mark.parametrize("rejected", ["s1", "copy"])
def test_a_no_holds_for_the_original_and_its_copies_but_not_over_a_yes(backend, waiting, rejected):
    copies = [
        decision(name, seq=seq, copy_of="s1") for seq, name in enumerate(["copy", "other", "confirmed"], 2)
    ]
    receiver = waiting([decision(), *copies], answer=503, copies=True)
    judge(backend, rejected)
    judge(backend, "confirmed", yes=True)
    deliver(backend)
    assert receiver.story_ids == ["confirmed"]


def test_a_no_during_one_request_stops_the_next(backend, waiting):
    receiver = waiting([])
    receiver.answer = lambda _: judge(backend, "s2") or 200
    enqueue(backend.database, backend.endpoints, stories(3), time.time())
    deliver(backend)
    assert receiver.story_ids == ["s1", "s3"]
