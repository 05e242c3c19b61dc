"""People's own alerts, from a match to a mail server or a channel, on a clock that the test moves."""

import re
import threading
from datetime import UTC, datetime

import pytest
from sqlalchemy import event as sql_event
from sqlalchemy.engine import Engine

from tdtstream.alerts.channels import Channels
from tdtstream.alerts.dispatcher import Dispatcher, resend
from tdtstream.alerts.endpoints_file import Channel
from tdtstream.alerts.smtp import MailServer
from tdtstream.alerts.status import alert_problems
from tdtstream.alerts.subscriber import enqueue_for_subscribers
from tdtstream.alerts.subscriber_pool import SubscriberPool
from tdtstream.alerts.suppression import EventStatus
from tdtstream.database import subscriber_outboxes
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.outbox import Outbox
from tdtstream.database.people import People
from tdtstream.database.subscriptions import Hours, Subscription, Subscriptions
from tdtstream.stores import losses
from tests.alerts.receivers import news, retraction
from tests.servers import until

HOUR = 3600
NOON = datetime(2024, 3, 5, 12, tzinfo=UTC).timestamp()


class Team:
    def __init__(self, database, smtp):
        self.database, self.smtp, self.now, self.rejected = database, smtp, NOON, set()
        self.people, self.stored = People(database), Subscriptions(database)
        self.channels = Channels(database, desk_url="https://desk.example")
        port = int(smtp.address.split(":")[1])
        self.channels.set_mail_server(
            MailServer(host="127.0.0.1", port=port, security="none", sender="desk@example.org")
        )
        self.pool = SubscriberPool(
            database,
            self.channels,
            clock=lambda: self.now,
            event_status=lambda event_id: EventStatus(rejected=frozenset(self.rejected)),
        )

    def subscribe(self, name, send, event="flood", tag="", channel="mail"):
        person = self.people.find(f"{name}@example.org") or self.people.add(f"{name}@example.org", "viewer")
        self.stored.add(added := Subscription(person.id, event, tag, send, channel))
        return added

    def enqueue(self, *decisions):
        enqueue_for_subscribers(self.database, decisions, self.now)

    def send(self, *decisions):
        self.enqueue(*decisions)
        self.wait(0)

    def wait(self, seconds):
        """Then deliver what is due, which takes a second for each of a subscriber's messages."""
        self.now += seconds
        for _ in range(6):
            for name in self.pool.due():
                self.pool.turn(name)
            self.now += 1

    def subjects(self, name):
        return self.smtp.subjects(f"{name}@example.org")

    def text(self, name):
        return self.smtp.mails(f"{name}@example.org")[-1].get_body("plain").get_content()


@pytest.fixture
def team(database, mail_servers):
    return Team(database, mail_servers())


def story(number, **fields):
    return news(f"s{number}", **{"seq": number, "development": f"d{number}", "major": False} | fields)


def test_each_gets_what_they_chose_and_a_briefing_comes_at_their_own_hour(team):
    team.subscribe("ann", "major")
    team.subscribe("bob", "new", event="", tag="world")
    team.subscribe("other", "new", event="fire")
    team.subscribe("cy", "major")
    team.stored.set_hours(
        team.subscribe("cy", "briefing", event="").person, Hours("06:30", time_zone="Asia/Tokyo")
    )
    matches = story(1, major=True), story(2), story(3, new=False, development="d2")
    team.send(*({**each, "tags": ["world"]} for each in matches))
    assert team.subjects("ann") == team.subjects("cy") == ["Flood: Headline of s1"]
    assert (team.subjects("bob"), team.subjects("other")) == (
        ["Flood: Headline of s1", "Flood: Headline of s2"],
        [],
    )
    assert "5 Mar 2024, 17:30 JST" in team.text("cy")
    team.wait(9 * HOUR)
    assert len(team.subjects("cy")) == 1
    team.wait(HOUR / 2)
    assert team.subjects("cy")[1:] == ["Briefing: Flood"]
    assert re.findall(r"Headline of (\w+)", team.text("cy")) == ["s2"]


def test_overlapping_subscriptions_give_a_story_once_with_its_changes(team):
    for send, event in [
        ("new", "flood"),
        ("major", "flood"),
        ("new", "watch"),
        ("briefing", ""),
        ("new", "third"),
    ]:
        team.subscribe("ann", send, event)
    team.send(*(story(1, event=event, major=True) for event in ("flood", "watch")))
    team.send(story(1, event="flood", major=True), story(2, event="third", copy_of="s1"))
    assert len(team.subjects("ann")) == 1
    team.send(*(story(1, seq=3, event=event, kind="update", new=False) for event in ("flood", "watch")))
    assert len(team.subjects("ann")) == 1
    team.send(*(story(1, seq=4, event=event, kind="update", title="Toll up") for event in ("flood", "watch")))
    team.send(
        *(story(1, seq=5, event=event, kind="correction", decision="NO") for event in ("flood", "watch"))
    )
    team.wait(24 * HOUR)
    remarks = [re.search(r"\(\w+", each)[0] for each in team.subjects("ann")[1:]]
    assert remarks == ["(updated", "(corrected"]


def test_a_channel_gets_a_story_once_however_many_subscribe(team, receivers):
    chat = receivers()
    team.channels.set_channel("world", Channel("slack", chat.url))
    team.subscribe("ann", "new", channel="world")
    team.subscribe("bob", "major", event="", channel="world")
    team.send(story(1, major=True))
    team.people.remove(team.people.find("ann@example.org"))
    team.send(story(2), story(3, major=True))
    assert [text.split("\n")[0] for text in chat.texts] == ["Flood: Headline of s1", "Flood: Headline of s3"]
    assert team.smtp.envelopes == []


def test_retractions_embargoes_and_verdicts_hold(team):
    team.subscribe("ann", "new")
    team.subscribe("bob", "briefing")
    team.rejected.add("s3")
    standby = story(4, development="d3", new=False)
    team.send(story(1), story(2, embargoed="2024-03-05T14:00:00Z"), story(3), standby)
    team.send(retraction("s1", 5), retraction("unknown", 6))
    assert team.subjects("ann") == [
        "Flood: Headline of s1",
        "Flood: Headline of s4",
        "Retracted: Headline of s1",
    ]
    team.wait(2 * HOUR)
    assert team.subjects("ann")[3:] == ["Flood: Headline of s2"]
    team.wait(17 * HOUR)
    assert (len(team.subjects("bob")), sorted(re.findall(r"Headline of (\w+)", team.text("bob")))) == (
        1,
        ["s2", "s4"],
    )


def test_a_mute_drops_alerts_and_quiet_hours_keep_them(team):
    team.stored.mute([team.subscribe("ann", "new"), team.subscribe("cy", "briefing")], NOON + HOUR)
    team.stored.mute([team.subscribe("di", "briefing")], NOON + 24 * HOUR)
    quiet = Hours(quiet_from="22:00", quiet_until="07:30", time_zone="America/New_York")
    team.stored.set_hours(team.subscribe("bob", "new").person, quiet)
    team.send(story(1), story(2))
    assert team.smtp.envelopes == []
    team.wait(HOUR / 2)
    assert team.subjects("bob") == ["2 delayed alerts"]
    team.wait(HOUR)
    team.send(story(3))
    assert team.subjects("ann") == team.subjects("bob")[1:] == ["Flood: Headline of s3"]
    team.wait(18 * HOUR)
    assert (team.text("cy").count("Headline of"), team.subjects("di")) == (3, [])


def test_a_digest_never_merely_counts_a_correction(team):
    person = team.subscribe("ann", "new", event="").person
    for number in range(12):
        team.send(story(number, event=f"e{number}"))
    team.stored.set_hours(person, Hours(quiet_from="12:00", quiet_until="14:00", time_zone="UTC"))
    team.send(*(story(number, event="busy") for number in range(20, 40)))
    corrected = {"kind": "correction", "decision": "NO", "score": None}
    team.send(*(story(n, seq=50 + n, event=f"e{n}", title=f"Fixed {n}", **corrected) for n in range(12)))
    team.wait(2 * HOUR)
    digests = "".join(
        each.get_body("plain").get_content() for each in team.smtp.mails("ann@example.org")[12:]
    )
    assert sorted(map(int, re.findall(r"Fixed (\d+)", digests))) == list(range(12))
    assert "Headline of s20" in digests


def test_an_hour_that_is_saved_while_alerts_are_planned_applies_to_them(team, monkeypatch):
    person, turn = team.subscribe("ann", "briefing").person, Dispatcher.turn

    def overtaken_turn(dispatcher):
        team.stored.set_hours(person, Hours("13:00", time_zone="UTC"))
        return turn(dispatcher)

    monkeypatch.setattr(Dispatcher, "turn", overtaken_turn)
    team.send(story(1))
    team.wait(HOUR)
    assert team.subjects("ann") == ["Briefing: Flood"]


def test_unsubscribing_and_removal_stop_waiting_mail(team):
    ann, bob, _ = (team.subscribe(name, "briefing") for name in ("ann", "bob", "cy"))
    team.send(story(1))
    team.stored.remove([ann])
    team.people.remove(team.people.get(bob.person))
    team.subscribe("bob", "briefing")  # a new person, at the same address
    team.wait(19 * HOUR)
    assert [each.rcpt_tos for each in team.smtp.envelopes] == [["cy@example.org"]]
    team.pool.expire(team.now)
    assert {ann.outbox, bob.outbox} & set(subscriber_outboxes.every_name(team.database)) == {ann.outbox}


def test_a_failure_is_retried_shown_and_counted_and_delays_nobody_else(team):
    outbox = Outbox(team.database, team.subscribe("ann", "new").outbox)
    team.subscribe("bob", "new")
    team.smtp.refusals["ann@example.org"] = "452 Full"
    team.send(story(1))
    error = "SMTP 452 for the recipient's address"
    assert [(each.state, each.error) for each in outbox.outcomes(9)] == [("waiting", error)]
    assert len(team.subjects("bob")) == 1
    assert [(each.kind, error in each.message) for each in alert_problems(team.database)] == [
        ("endpoint_failing", True)
    ]
    team.wait(24 * HOUR)
    (loss,) = losses.undismissed(DatabaseDocuments(team.database))
    assert (loss.where, loss.count, outbox.outcomes(9)[0].state) == ("mail to subscribers", 1, "dead")
    team.smtp.refusals.clear()
    resend(outbox, team.now)
    team.wait(0)
    assert (len(team.subjects("ann")), outbox.outcomes(9)[0].state) == (1, "sent")


def test_a_link_ends_the_subscriptions_that_caused_its_mail(team):
    causes = {team.subscribe("ann", "new"), team.subscribe("ann", "new", event="")}
    team.subscribe("ann", "new", event="fire")
    team.send(story(1))
    (mail,) = team.smtp.mails("ann@example.org")
    link = mail["list-unsubscribe"].strip("<>")
    assert all(link in part.get_content() for part in mail.iter_parts())
    _, ended = team.stored.link(link.removeprefix("https://desk.example/unsubscribe/"))
    assert {each.id for each in ended} == {each.id for each in causes}


def test_other_peoples_subscriptions_cost_no_statement_and_no_thread(team):
    def statements(seq):
        seen = []
        sql_event.listen(
            Engine, "before_cursor_execute", note := lambda *arguments: seen.append(arguments[2])
        )
        team.enqueue(story(seq), retraction("unknown", seq))
        sql_event.remove(Engine, "before_cursor_execute", note)
        return len(seen)

    team.subscribe("ann", "new")
    alone = statements(1)
    for number in range(12):
        team.subscribe(f"p{number}", "new", event="fire")
    assert statements(2) == alone > 0
    team.enqueue(story(3, event="fire"))
    stop = threading.Event()
    (thread := threading.Thread(target=team.pool.run, args=[stop])).start()
    try:
        until(lambda: len(team.smtp.envelopes) == 13, what="everyone's mail")
        assert sum(each.name.startswith("subscribers_") for each in threading.enumerate()) <= 4
    finally:
        stop.set()
        thread.join()
