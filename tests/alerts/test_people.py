"""Alerts for people: what is new, briefings, storylines, e-mail and chat."""

import json
import os
from datetime import datetime

import pytest

from tdtstream import Tracker
from tdtstream.alerts.endpoints import BriefingTimes, StorylineWatch
from tdtstream.alerts.endpoints_file import WatchedEndpoints
from tdtstream.alerts.formatting import Formatter
from tdtstream.alerts.storylines import enqueue_storylines
from tests.alerts.conftest import Route
from tests.alerts.receivers import DISCORD, TELEGRAM, decision, endpoints_file, news, retraction, stories
from tests.dam import BURST, RETOLD, TOLL, TOLL_AGAIN
from tests.kit import FIRE, filler

HOSTILE = (
    "@everyone <b>Dam</b> *bursts* [here](https://other.example) =?utf-8?q?x?=\r\nBcc: other@other.example"
)


def at(time):
    return datetime.fromisoformat(time).timestamp()


def test_mail_waits_for_its_server_and_a_headline_stays_text(through_apprise, mail_servers):
    server = mail_servers()
    route = through_apprise(f"mailto://{server.address}?from=desk@desk.example&to=editor@desk.example")
    server.answer = lambda _: "451 Try again later"
    route.send(news(title=HOSTILE), news("s2", 2, new=False))
    server.answer = lambda _: "250 OK"
    route.wait(60, step=10)
    (envelope,), (mail,) = server.envelopes, server.mails("editor@desk.example")
    assert (envelope.rcpt_tos, mail["bcc"]) == (["editor@desk.example"], None)
    assert mail["subject"].replace("\u200b", "") == f"Flood: {' '.join(HOSTILE.split())}"
    plain = mail.get_body(("plain",)).get_content()
    for part in (
        "The levee broke at dawn.",
        "Coast Courier · 5 Mar 2024, 08:30 UTC · 3 outlets",
        "/events/flood",
    ):
        assert part in plain
    assert "<b>Dam" not in "".join(
        part.get_content() for part in mail.walk() if part.get_content_subtype() == "html"
    )


@pytest.mark.parametrize(
    ("url", "forbidden"),
    [
        (DISCORD, ["@everyone", " *bursts*", "[here]("]),
        (f"{TELEGRAM}/42", ["@everyone", "<b>Dam"]),
        (
            "workflows://teams.example:443/workflow1/signature",
            ["@everyone", "<b>Dam", "[here](", " *bursts*"],
        ),
    ],
    ids=["Discord", "Telegram", "Teams"],
)
def test_a_headline_stays_text_in_chat(through_apprise, chat, url, forbidden):
    route = through_apprise(url)
    route.send(news(title=HOSTILE, sentence=HOSTILE))
    (message,) = chat.messages
    sent = json.dumps(message, ensure_ascii=False)
    assert (route.sizes.waiting, "bursts" in sent, "desk.example" in sent) == (0, True, True)
    assert [markup for markup in forbidden if markup in sent] == []


def test_an_endpoint_for_news_gets_each_turn_once_and_the_successor_of_one_that_is_withdrawn(webhook):
    route = webhook(send="new", headers={"x-tenant": "coast"})
    route.send(decision("s1"), news(), news("s2", 2, new=False))
    route.send(retraction("s1", 3), news("s2", 2, kind="successor"))
    told = [(one["story_id"], one["kind"]) for one in route.receiver.decisions]
    assert told == [("s1", "live"), ("s1", "retraction"), ("s2", "successor")]
    assert {headers["x-tenant"] for headers, *_ in route.receiver.accepted} == {"coast"}


def test_a_counter_a_mended_typo_and_a_backlog_alert_nobody(webhook):
    route = webhook()
    for seq in (3, 4, 5):
        route.send(
            decision("s1", seq=seq, kind="live" if seq == 3 else "update", title=f"Flood ({seq} comments)")
        )
    for seq, word in ((6, "traped"), (7, "trapped")):
        route.send(decision(f"s{seq}", seq=seq, title=f"Miners {word} by flood", source="Coast Courier"))
    route.send(decision("old", seq=8, backlog=True))
    assert route.receiver.story_ids == ["s1", "s6"]


def test_alerts_under_a_long_embargo_crowd_out_no_live_one(webhook):
    route = webhook()
    route.send(*stories(50, embargoed="2099-01-01T00:00:00Z"))
    route.send(*stories(3, first=100))
    assert sum(count for _, outcome, count in route.outcomes if outcome == "delivered") == 3


@pytest.mark.parametrize(
    ("time", "after", "expected"),
    [
        ("07:00", "2024-03-30T07:00:00Z", "2024-03-31T06:00:00Z"),
        ("01:30", "2024-03-30T12:00:00Z", "2024-03-31T01:30:00Z"),
        ("01:30", "2024-10-26T12:00:00Z", "2024-10-27T00:30:00Z"),
        ("01:30", "2024-10-27T00:30:00Z", "2024-10-28T01:30:00Z"),
    ],
    ids=[
        "summer time begins",
        "a time that is skipped",
        "a time that comes twice",
        "and not the second time",
    ],
)
def test_a_briefing_keeps_its_time_when_the_clocks_change(time, after, expected):
    assert BriefingTimes(time, "Europe/London").after(at(after)) == at(expected)


def test_a_briefing_comes_once_across_a_restart_without_what_was_withdrawn_and_not_when_empty(
    webhook, open_database, closing_later
):
    route = webhook(send="new", briefing=BriefingTimes("07:00", "Europe/London"))
    route.now = at("2024-06-01T12:00:00Z")
    route.send(news(), news("s2", 2, development="d2"), news("s3", 3, development="d3"), retraction("s3", 4))
    route.wait(17 * 3_600, step=3_600)
    assert route.receiver.story_ids == ["s3"]  # a program hears of each retraction at once
    restarted = closing_later(Route(open_database(), route.receiver, route.endpoint))
    restarted.now = route.now
    restarted.wait(3 * 86_400, step=3_600)
    _, briefing = route.receiver.messages
    assert [one["story_id"] for one in briefing["data"]["decisions"]] == ["s1", "s2"]


@pytest.mark.parametrize(
    ("watch", "told"),
    [
        (StorylineWatch(3, 6 * 3_600), [TOLL["id"]]),
        (StorylineWatch(3, 3_600), []),
        (StorylineWatch(2, words=("TESSIN",)), [RETOLD["id"]]),
        (StorylineWatch(2, words=("Tess",)), []),
    ],
)
def test_a_storyline_is_told_once_when_enough_sources_have_it(webhook, watch, told):
    route = webhook(send="none", storylines=watch)
    for placement in Tracker().discover([*filler(60), BURST, FIRE, RETOLD, TOLL, TOLL_AGAIN])[60:]:
        if placement["published"] != TOLL_AGAIN["published"] or told:
            enqueue_storylines(route.database, [route.endpoint], [placement, placement], route.now)
            route.wait(1)
    assert route.receiver.story_ids == told


def test_a_changed_file_takes_effect_and_a_broken_one_does_not(tmp_path):
    def names(watched):
        os.utime(path, (0, path.stat().st_size))
        return [endpoint.name for endpoint in watched]

    path = endpoints_file(tmp_path, first={"url": "http://127.0.0.1:1/"})
    watched = WatchedEndpoints(path)
    endpoints_file(tmp_path, second={"url": "http://127.0.0.1:1/"})
    assert names(watched) == ["second"]
    path.write_text("[endpoints.")
    assert names(watched) == ["second"]


def test_a_story_with_no_title_goes_by_its_telling_sentence_and_not_by_a_cut_off_opening():
    cut_off = news(title="HOUSTON, Thursday 1:03 pm (Wire) - Residents who…")
    heading, byline, _ = Formatter().format([cut_off], None).lines
    assert (heading, byline.startswith("Coast Courier")) == ("Flood: The levee broke at dawn.", True)
