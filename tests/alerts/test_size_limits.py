"""A message fits its service's size limit, or comes in parts."""

import json
import re

import pytest

from tdtstream.alerts.endpoints import BriefingTimes
from tests.alerts.receivers import DISCORD, TELEGRAM, news

SERVICES = pytest.mark.parametrize(
    ("url", "field", "limit"),
    [(DISCORD, "content", 2000), (f"{TELEGRAM}/42", "text", 4096)],
    ids=["Discord", "Telegram"],
)
MORNING = BriefingTimes("07:00", "UTC", length=30)


def long_stories(count, letters="river "):
    text = letters * 400
    return [
        news(
            f"s{n}",
            n,
            title=f"Story{n}x {text}",
            sentence=text,
            url=f"https://coast.example/{n}/end",
            development=f"d{n}",
        )
        for n in range(1, count + 1)
    ]


def enforce(chat, field, limit):
    """UTF-8 bytes are the strictest of the units in which services count."""
    chat.answer = lambda body: 400 if len(json.loads(body)[field].encode()) > limit else 200


def numbers(chat, field):
    return sorted(int(n) for message in chat.messages for n in re.findall(r"Story(\d+)x", message[field]))


@SERVICES
@pytest.mark.parametrize("letters", ["river ", "洪水", "🌊", "<&*_"])
def test_a_briefing_comes_in_parts_each_once_through_a_failure_and_a_restart(
    through_apprise, chat, url, field, limit, letters
):
    route = through_apprise(url, briefing=MORNING)
    route.send(*long_stories(10, letters))
    enforce(chat, field, limit)
    route.now = MORNING.after(route.now)
    route.wait(0)
    chat.answer = lambda _: 500
    route.wait(1)
    enforce(chat, field, limit)
    restarted = through_apprise(url, briefing=MORNING)
    restarted.now = route.now
    restarted.wait(15, step=1)
    assert (numbers(chat, field), restarted.sizes) == (list(range(1, 11)), (0, 0, 0))
    assert sum(message[field].count("/end") for message in chat.messages) == 10


def test_the_parts_of_a_briefing_show_thirty_stories_and_count_the_rest_once(through_apprise, chat):
    enforce(chat, "content", 2000)
    route = through_apprise(DISCORD, briefing=MORNING)
    route.send(*long_stories(45))
    route.now = MORNING.after(route.now)
    route.wait(30, step=1)
    assert (len(set(numbers(chat, "content"))), len(numbers(chat, "content")), route.sizes.waiting) == (
        30,
        30,
        0,
    )
    assert re.findall(r"(\d+) more developments not shown", str(chat.messages)) == ["15"]


@SERVICES
def test_a_digest_shows_as_many_headlines_as_fit_and_counts_the_rest(
    through_apprise, chat, url, field, limit
):
    enforce(chat, field, limit)
    route = through_apprise(url)
    route.enqueue(*long_stories(20, "洪水"))
    route.wait(1000)
    (message,) = chat.messages
    assert f"and {20 - len(numbers(chat, field))} not shown" in message[field]


@SERVICES
def test_an_alert_that_is_too_long_is_shortened_and_keeps_its_link(through_apprise, chat, url, field, limit):
    enforce(chat, field, limit)
    (story,) = long_stories(1, "🌊")
    link = "https://coast.example/" + "a" * 500
    through_apprise(url).send(story | {"url": link, "sentence": "🌧" * 400, "event_name": "洪" * 100})
    (message,) = chat.messages
    assert ("Story1x" in message[field], link in message[field]) == (True, True)


def test_an_alert_is_cut_to_the_size_of_a_text_message(through_apprise, chat):
    through_apprise("clicksend://me:word@15551234567").send(*long_stories(1))
    (text,) = [sms["body"] for message in chat.messages for sms in message["messages"]]
    assert (text.startswith("Flood: Story1x river"), len(text) <= 160) == (True, True)
