"""Kinds of input that have broken other news tools. Feeds polled again are in test_feeds.py."""

from datetime import UTC, datetime
from xml.sax.saxutils import escape

import pytest

from tdtstream.reading import stories_from_bytes, story_from


def feed(*items):
    body = "".join(f"<item>{item}</item>" for item in items)
    return list(stories_from_bytes(f'<rss version="2.0"><channel>{body}</channel></rss>'.encode()))


@pytest.mark.parametrize(
    ("date", "time"),
    [
        ("2016/6/29 15:07:41", datetime(2016, 6, 29, 15, 7, 41, tzinfo=UTC)),
        ("Thu, 03 Sep 15 00:01:01 +0200", datetime(2015, 9, 2, 22, 1, 1, tzinfo=UTC)),
        ("Mon, 05 Mar 2125 12:00:00 GMT", datetime(2125, 3, 5, 12, tzinfo=UTC)),
    ],
)
def test_odd_dates(date, time):
    assert feed(f"<title>Dam bursts</title><pubDate>{date}</pubDate>")[0].published == time


def test_an_unreadable_date_costs_only_a_warning(caplog):
    [story] = feed("<guid>a</guid><title>Dam bursts</title><pubDate>after lunch</pubDate>")
    assert (story.title, story.published) == ("Dam bursts", None)
    assert "story 'a' is kept without published 'after lunch'" in caplog.text


def test_different_articles_under_one_guid_are_each_read():
    stories = feed("<guid>a</guid><title>Dam bursts</title>", "<guid>a</guid><title>Port strike</title>")
    assert [story.title for story in stories] == ["Dam bursts", "Port strike"]


@pytest.mark.parametrize("title", ["Mayor&apos;s dam bursts", "<b>Mayor&#39;s</b> dam<br/>bursts"])
def test_entities_and_tags_in_a_title(title):
    stories = feed(f"<title>{escape(title)}</title>", f"<title><![CDATA[{title}]]></title>")
    assert {story.title for story in [*stories, story_from({"title": title})]} == {"Mayor's dam bursts"}


@pytest.mark.parametrize("content", ["Water rose… [+2219 chars]", "<ul><li>Water rose… [+31 chars]"])
def test_the_marker_of_a_cut_body_is_dropped(content):
    assert story_from({"content": content}).text == "Water rose…"
