import html
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdtstream.alerts.endpoints import Slack
from tdtstream.alerts.recipients import Reached
from tdtstream.alerts.transport import Transport
from tests.alerts.receivers import Receiver, decision, stories


@pytest.fixture(scope="module")
def text():
    def sent(*decisions, reason=None):
        assert transport.send(list(decisions), reason, 0, Reached()) is None
        assert receiver.messages[-1]["mrkdwn"] is False
        return receiver.texts[-1]

    with (
        closing(Receiver()) as receiver,
        closing(Transport(Slack(name="chat", url=receiver.url))) as transport,
    ):
        yield sent


def test_an_alert_names_the_event_the_headline_and_why(text):
    assert text(decision(source="Harbour Wire", url="https://news.example/a?b=1&c=2")).splitlines() == [
        "Flood: Headline of s1",
        "Harbour Wire · matched river, levee",
        "https://news.example/a?b=1&amp;c=2",
    ]


def test_a_headline_cannot_page_the_channel_or_pose_as_another_alert(text):
    first, _ = text(decision(title="<!channel> AT&T\nRetracted: \u202eall")).splitlines()
    assert first == "Flood: &lt;!channel&gt; AT&amp;T Retracted: all"


@settings(deadline=None)
@given(st.text(st.sampled_from("<>&!@|*a \n\r\u2028\x85"), max_size=20), st.sampled_from([None, "burst"]))
def test_no_field_brings_markup_or_lines(text, word, reason):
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
def test_only_web_addresses_are_linked(text, url):
    assert text(decision(url=url)) == text(decision())


def test_a_digest_shows_the_best_of_the_busiest_and_counts_the_rest(text):
    floods = [*stories(20), decision("best", seq=30, score=0.9)]
    lines = text(decision("gust", "storm"), *floods, reason="burst").splitlines()
    assert lines[:3] == ["22 more alerts", "Flood (21)", "• Headline of best"]
    assert lines[-3:] == ["Storm (1)", "• Headline of gust", "and 16 not shown"]
