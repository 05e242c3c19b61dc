"""From decisions to a receiver on loopback, over both databases."""

import base64
import logging
import threading
import time
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from msgspec.structs import replace
from standardwebhooks import WebhookVerificationError

from tdtstream.alerts import dispatcher, transport
from tdtstream.alerts.dispatcher import CLAIM_SECONDS, Dispatcher, resend
from tdtstream.alerts.endpoints import Webhook
from tdtstream.alerts.routing import enqueue
from tdtstream.alerts.supervisor import delivering
from tdtstream.core.decision import iso
from tdtstream.core.errors import Unavailable
from tdtstream.core.story import Story
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.outbox import Outbox
from tdtstream.stores import losses
from tests.alerts.receivers import SECRET, decision, retraction, stories
from tests.servers import free_port, until

OTHER_SECRET = "whsec_" + base64.b64encode(b"another key of sufficient length").decode()


def at(seconds):
    return iso(datetime.fromtimestamp(seconds, UTC))


def test_a_webhook_gets_the_whole_decision_signed_under_its_id(webhook):
    route, sent = webhook(), decision(title="Überschwemmung 洪水")
    route.send(sent)
    route.receiver.verify()
    assert route.receiver.decisions == [sent]
    assert route.receiver.accepted[0][0]["webhook-id"] == sent["id"]
    assert (route.sizes, route.outcomes) == ((0, 0, 0), [("hook", "delivered", 1)])
    with pytest.raises(WebhookVerificationError):
        route.receiver.verify(OTHER_SECRET)


def test_either_of_two_secrets_verifies(webhook):
    route = webhook(secret=f"{SECRET} {OTHER_SECRET}")
    route.send(decision())
    route.receiver.verify(SECRET)
    route.receiver.verify(OTHER_SECRET)


def test_only_live_and_updated_matches_alert(webhook):
    route = webhook()
    route.send(
        *(decision(kind, kind=kind) for kind in ["live", "update", "backfill", "canary", "from-the-future"]),
        decision("no", decision="NO"),
        decision("copy", copy_of="live"),
    )
    assert sorted(route.receiver.story_ids) == ["live", "update"]


def test_an_event_or_a_tag_is_enough_and_copies_can_be_asked_for(webhook):
    route = webhook(events=frozenset({"flood"}), tags=frozenset({"sport"}), copies=True)
    route.send(
        decision("by-event", "flood", 1, copy_of="s0"),
        decision("by-tag", "final", 2, tags=["uk", "sport"]),
        decision("neither", "vote", 3, tags=["uk"]),
    )
    assert route.receiver.story_ids == ["by-event", "by-tag"]


def test_a_decision_read_again_or_overtaken_by_its_update_is_not_sent(webhook):
    route = webhook()
    route.send(decision(seq=2, kind="update"))
    route.send(decision(seq=2, kind="update"), decision(seq=1), decision(event="storm", seq=1))
    route.send(decision(event="storm", seq=2, kind="update"))
    assert [(each["event_id"], each["seq"]) for each in route.receiver.decisions] == [
        ("flood", 2),
        ("storm", 2),
    ]
    assert route.sizes.waiting == 0


def test_an_enormous_headline_is_cut(webhook):
    route = webhook()
    route.send(decision(title="flood " * 100_000, url="http://news.example/" + "a" * 100_000))
    assert len(route.receiver.accepted[0][1]) < 2000


def test_retries_back_off_and_keep_the_id(webhook):
    route, tries = webhook(), []
    route.receiver.answer = lambda _: tries.append(route.now) or (500 if len(tries) < 5 else 200)
    route.send(decision())
    route.wait(60, step=1)
    assert [round(b - a) for a, b in pairwise(tries)] == [1, 2, 4, 8]
    assert {headers["webhook-id"] for headers, _, _ in route.receiver.requests} == {decision()["id"]}
    assert route.receiver.story_ids == ["s1"]


def test_retry_after_pauses_the_whole_endpoint(webhook):
    route = webhook()
    route.receiver.answer = lambda _: (429, {"retry-after": "120"})
    route.send(*stories(3))
    route.receiver.answer = lambda _: 200
    route.wait(119)
    assert len(route.receiver.requests) == 1
    route.wait(2)
    assert sorted(route.receiver.story_ids) == ["s1", "s2", "s3"]


def test_a_redirect_is_a_failure_and_is_not_followed(webhook, receivers):
    route, elsewhere = webhook(), receivers()
    route.receiver.answer = lambda _: (307, {"location": elsewhere.url})
    route.send(decision())
    assert (elsewhere.requests, route.sizes.waiting) == ([], 1)


def test_one_refused_decision_blocks_no_other_dies_and_can_be_sent_again(webhook):
    route = webhook(retry_seconds=100)
    route.receiver.answer = lambda body: 400 if b'"s1"' in body else 200
    route.send(*stories(3))
    route.wait(1)
    assert route.receiver.story_ids == ["s2", "s3"]
    route.wait(200, step=20)
    assert [each.error for each in route.outbox.dead()] == ["HTTP 400 Bad Request"]
    assert ("hook", "dead", 1) in route.outcomes
    route.receiver.answer = lambda _: 200
    assert resend(route.outbox, route.now, ["no such id"]) == 0
    assert resend(route.outbox, route.now) == 1
    route.wait(0)
    assert (route.receiver.story_ids, route.sizes) == (["s2", "s3", "s1"], (0, 0, 0))


def test_410_disables_the_endpoint_until_a_resend(webhook):
    route = webhook()
    route.receiver.answer = lambda _: 410
    route.send(*stories(3))
    route.wait(60, step=10)
    assert (len(route.receiver.requests), route.sizes) == (1, (0, 3, 0))
    route.receiver.answer = lambda _: 200
    resend(route.outbox, route.now)
    route.wait(0)
    assert route.receiver.story_ids == ["s1", "s2", "s3"]


def test_a_new_url_is_not_disabled(webhook):
    old, new = webhook(), webhook()
    old.receiver.answer = lambda _: 410
    old.send(decision("s1"))
    new.wait(2)
    new.send(decision("s2", seq=2))
    assert new.receiver.story_ids == ["s2"]


def test_an_embargo_is_honoured_and_is_not_a_backlog(webhook):
    route = webhook()
    route.send(*stories(2, embargoed=at(route.now + 7200), arrived_at=at(route.now)))
    route.wait(7199)
    assert route.receiver.requests == []
    route.wait(2)
    assert [message["type"] for message in route.receiver.messages] == ["tdtstream.decision"] * 2


def test_a_later_version_stops_an_embargoed_alert_before_its_own_decision_is_read(webhook):
    route = webhook()
    route.send(decision(embargoed=at(route.now + 100)))
    route.file(Story("s1", "Held for longer"), seq=2)
    route.wait(499)
    assert route.receiver.requests == []
    route.send(decision(seq=2, kind="update", embargoed=at(route.now + 1)))
    route.wait(2)
    assert [each["seq"] for each in route.receiver.decisions] == [2]


def test_a_story_withdrawn_under_embargo_never_shows(webhook):
    route = webhook()
    route.send(decision(embargoed=at(route.now + 100)))
    route.send(retraction(url="http://news.example/Headline"))
    route.wait(200)
    assert [each["kind"] for each in route.receiver.decisions] == ["retraction"]
    assert b"Headline" not in route.receiver.requests[0][1]


def test_slack_hears_of_a_retraction_only_if_it_heard_of_the_story(slack):
    slack.send(decision("s1"))
    slack.send(retraction("s1", title=""), retraction("unseen", 3))
    slack.wait(5, step=1)
    assert slack.receiver.texts[1:] == ["Retracted: Headline of s1"]


def test_a_retraction_that_overtakes_stops_the_alert_but_not_a_reinstatement(slack):
    slack.send(retraction(seq=2))
    slack.send(decision(seq=1))
    slack.wait(5, step=1)
    assert slack.receiver.requests == []
    slack.send(decision(seq=3, kind="update"))
    slack.send(retraction(seq=2))
    slack.wait(5, step=1)
    assert [text.splitlines()[0] for text in slack.receiver.texts] == ["Flood (updated): Headline of s1"]


def test_an_alert_that_was_not_acknowledged_is_still_retracted(slack):
    slack.receiver.answer = lambda _: 504
    slack.send(decision())
    slack.receiver.answer = lambda _: 200
    slack.send(retraction())
    slack.wait(5, step=1)
    assert slack.receiver.texts == ["Retracted: Headline of s1"]


def test_slack_gets_one_message_a_second(slack):
    slack.send(*stories(3))
    assert len(slack.receiver.texts) == 1
    slack.wait(1)
    assert len(slack.receiver.texts) == 2


def test_a_burst_becomes_a_digest_and_holds_no_other_event(webhook):
    route = webhook(burst=2)
    for each in stories(6):
        route.send(each)
    route.send(decision("other", "storm", 7))
    assert route.receiver.story_ids == ["s1", "s2", "other"]
    route.wait(60)
    digest = route.receiver.messages[3]
    assert (digest["type"], digest["data"]) == (
        "tdtstream.digest",
        {"reason": "burst", "decisions": stories(4, first=3)},
    )
    route.receiver.verify()


def test_a_flood_gives_one_message_a_window_and_calm_ends_it(webhook):
    route = webhook(burst=2)
    for minute in range(4):
        route.send(*stories(10, first=1 + 10 * minute))
        route.wait(60)
    assert (len(route.receiver.messages), len(set(route.receiver.story_ids))) == (2 + 4, 40)
    route.wait(60)
    route.send(decision("calm", seq=99))
    assert route.receiver.story_ids[-1] == "calm"


def test_an_old_backlog_becomes_digests_with_nothing_lost(webhook):
    route = webhook()
    old = [decision(f"s{n}", f"event{n % 7}", n, arrived_at=at(route.now - 3600)) for n in range(250)]
    route.send(*old, decision("fresh", seq=300, arrived_at=at(route.now), published="1999-01-01T00:00:00Z"))
    assert [len(each["data"].get("decisions", [1])) for each in route.receiver.messages] == [100, 100, 50, 1]
    assert route.receiver.decisions[:250] == old


def test_what_waited_out_an_outage_comes_as_one_digest(slack):
    slack.receiver.answer = lambda _: 503
    slack.send(*(decision(f"s{n}", f"event{n}", n) for n in range(30)))
    slack.wait(1200, step=200)
    slack.receiver.answer = lambda _: 200
    slack.wait(400)
    assert [text.splitlines()[0] for text in slack.receiver.texts] == ["30 delayed alerts"]


def test_the_work_of_a_killed_courier_is_taken_over(webhook):
    route = webhook()
    route.outbox.claim("killed", route.now, route.now + CLAIM_SECONDS)
    route.send(decision())
    assert route.receiver.requests == []
    route.wait(CLAIM_SECONDS)
    assert route.receiver.story_ids == ["s1"]


def test_a_delivery_whose_receipt_cannot_be_stored_is_sent_again(webhook, monkeypatch):
    route = webhook()
    move = Outbox.move

    def fail_to_settle(outbox, deliveries, state, *arguments, **options):
        if state == "sent":
            raise Unavailable("down")
        return move(outbox, deliveries, state, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Outbox, "move", fail_to_settle)
        with pytest.raises(Unavailable):
            route.send(decision())
    route.wait(1)
    assert route.receiver.story_ids == ["s1", "s1"]


def test_a_dispatcher_outlasts_an_outbox_that_is_down(webhook, monkeypatch, caplog):
    route, stop = webhook(), threading.Event()
    route.enqueue(decision())
    due, errors = Outbox.due, [Unavailable("the outbox is down")]

    def fail_once(*arguments):
        if errors:
            raise errors.pop()
        return due(*arguments)

    monkeypatch.setattr(Outbox, "due", fail_once)
    route.receiver.answer = lambda _: stop.set() or 200
    route.dispatcher.run(stop)
    assert (route.receiver.story_ids, "the outbox is down" in caplog.text) == (["s1"], True)


def test_several_workers_send_each_once_and_a_hung_endpoint_delays_no_other(
    open_database, receivers, monkeypatch
):
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 120)  # the hung request outlasts the slowest machine
    good, hung = receivers(), receivers()
    hung.open.clear()
    endpoints = [
        Webhook(name=name, url=each.url, secret=SECRET) for name, each in [("hung", hung), ("good", good)]
    ]
    with delivering(open_database(), endpoints), delivering(open_database(), endpoints):
        database = open_database()
        for each in stories(40):
            enqueue(database, endpoints, [each], time.time())
        until(lambda: hung.requests and len(good.accepted) >= 40)
        assert (len(hung.requests), hung.accepted) == (1, [])
        hung.open.set()
        until(lambda: Outbox(database, "hung").sizes().waiting == 0)
    assert good.story_ids == hung.story_ids == [f"s{n}" for n in range(1, 41)]


def test_a_flood_reaches_a_working_endpoint_whole_in_digests(webhook, monkeypatch):
    monkeypatch.setattr(dispatcher, "PAGE", 100)
    monkeypatch.setattr(dispatcher, "CROWDED", 150)
    route = webhook(burst=10**6)
    route.send(*stories(305))
    assert [len(each["data"].get("decisions", [1])) for each in route.receiver.messages][:3] == [100, 100, 1]
    assert [each["seq"] for each in route.receiver.decisions] == list(range(1, 306))


def test_alerts_that_never_get_a_turn_at_a_failing_endpoint_die_in_time_as_a_loss(webhook):
    route = webhook(retry_seconds=100)
    route.receiver.answer = lambda _: 503
    route.send(*stories(50))
    route.wait(90, step=10)
    route.send(decision("late", seq=51))
    assert route.sizes == (51, 0, 0)
    route.wait(40, step=10)
    assert route.sizes == (1, 50, 0)
    (loss,) = losses.undismissed(DatabaseDocuments(route.database))
    assert (loss.where, loss.count, "HTTP 503" in loss.why) == ("endpoint hook", 50, True)


def test_no_secret_reaches_a_log_or_the_outbox(webhook, caplog, closing_later):
    caplog.set_level(logging.DEBUG)
    route = webhook(retry_seconds=1)
    route.receiver.answer = lambda _: (500, {"x-echo": route.receiver.url})
    route.send(decision())
    refused = replace(route.endpoint, url=f"http://me:private-word@127.0.0.1:{free_port()}/private-path")
    closing_later(Dispatcher(route.database, refused, clock=lambda: route.now + 5)).turn()
    assert "HTTP 500" in caplog.text
    assert "Connection refused" in caplog.text
    written = caplog.text + repr(route.outbox.dead()) + repr(refused)
    assert "private" not in written
    assert SECRET[6:] not in written
