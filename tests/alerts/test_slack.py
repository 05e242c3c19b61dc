import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdtstream.alerts import slack
from tests.alerts.receivers import decision, stories


def text(*decisions, reason=None):
    message = json.loads(slack.request(list(decisions), reason)[0])
    assert message["mrkdwn"] is False
    return message["text"]


def test_an_alert_names_the_event_the_headline_and_why():
    assert text(decision(source="Harbour Wire", url="https://news.example/a?b=1&c=2")).splitlines() == [
        "Flood: Headline of s1",
        "Harbour Wire · matched river, levee",
        "https://news.example/a?b=1&amp;c=2",
    ]


def test_a_headline_cannot_page_the_channel_or_pose_as_another_alert():
    first, _ = text(decision(title="<!channel> AT&T\nRetracted: \u202eall")).splitlines()
    assert first == "Flood: &lt;!channel&gt; AT&amp;T Retracted: all"


@given(st.text(st.sampled_from("<>&!@|*a \n\r\u2028\x85"), max_size=20), st.sampled_from([None, "burst"]))
def test_no_field_brings_markup_or_lines(word, reason):
    fields = {
        "title": word,
        "event_name": word,
        "source": word,
        "terms": [word],
        "url": f"http://a.example/{word}",
    }
    message = text(decision(word, **fields), reason=reason)
    assert not set("<>") & set(message)
    assert html.escape(html.unescape(message), quote=False) == message
    assert len(message.splitlines()) <= 3


@pytest.mark.parametrize("url", ["javascript:alert(1)", "/relative", "http://", "http://[broken"])
def test_only_web_addresses_are_linked(url):
    assert text(decision(url=url)) == text(decision())


def test_a_digest_shows_the_best_of_the_busiest_and_counts_the_rest():
    floods = [*stories(20), decision("best", seq=30, score=0.9)]
    lines = text(decision("gust", "storm"), *floods, reason="burst").splitlines()
    assert lines[:3] == ["22 more alerts", "Flood (21)", "• Headline of best"]
    assert lines[-3:] == ["Storm (1)", "• Headline of gust", "and 16 not shown"]
