"""Small inputs, each of a kind that is easily misread, with their right values."""

import time

import pytest

from tdtstream import Tracker
from tdtstream.core.feed import FeedSettings
from tdtstream.feeds.polling import PollSettings
from tdtstream.feeds.scheduler import FeedScheduler
from tdtstream.reading import read_events, read_stories
from tdtstream.reading.times import time_from
from tdtstream.stores.documents import MemoryDocuments
from tdtstream.stores.feeds import FeedList
from tests.feeds.news_site import Site
from tests.feeds.test_poller import State
from tests.shared import shared

DAM = "The Kestrel dam burst on Tuesday and flooded three villages in the Orlen valley, officials said."
BANK = "The central bank left its main rate unchanged on Thursday, citing slower inflation."


def fault(name):
    return shared("formats", "faults", name)


def polled(*rounds, **headers):
    """The stories and the health of feeds that answer with these files, a list of them for each round of polls."""
    stories, memory, feeds = [], State(), FeedList(MemoryDocuments())
    with Site() as site:
        for names in rounds:
            urls = [
                site.serve(f"/{at}/feed", fault(name).read_bytes(), **headers)
                for at, name in enumerate(names)
            ]
            feeds.adopt(dict.fromkeys(urls, FeedSettings(articles="never")), drop_others=True)
            FeedScheduler(
                feeds, stories.extend, memory, PollSettings(named=urls), clock=time.time
            ).poll_once()
    return stories, feeds.reports()


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("media-description.xml", [DAM]),
        ("content-shorter.xml", [DAM]),
        ("newsdata-free-plan.json", [DAM, BANK, "Rovers beat United."]),
        ("newsml1.xml", [DAM]),
        ("r-na.csv", [DAM, BANK]),
        ("tsv-leading-quote.tsv", [DAM, BANK]),
        ("pandas-default.json", [DAM, BANK]),
        ("same-guid.xml", [DAM, BANK]),
        (
            "telegram-messages.jsonl",
            ["The Kestrel dam burst in the Orlen valley and flooded three villages."],
        ),
    ],
)
def test_each_story_has_its_text_and_an_id_of_its_own(name, texts):
    stories = list(read_stories(fault(name)))
    assert [story.text for story in stories] == texts
    assert len({story.id for story in stories}) == len(texts)


def test_a_workbook_a_broken_tag_a_removed_article_and_a_date_in_an_address():
    assert [(one.id, one.published.day) for one in read_stories(fault("stories.xlsx"))] == [
        ("1042", 5),
        ("1057", 6),
        ("1063", 14),
    ]
    assert next(read_stories(fault("iframe-curly-quotes.txt"))).text.endswith("flooded three villages.")
    removed = [one for one in read_stories(fault("newsapi-removed.json")) if one.withdrawn]
    assert [(one.title, one.published) for one in removed] == [("", None)] * 2
    assert f"{next(read_stories(fault('page-date-in-url.html'))).published:%H:%M}" == "20:03"


@pytest.mark.parametrize(
    ("name", "way_out"),
    [
        ("stories.parquet", "read_parquet"),
        ("nexis-two-documents.txt", "spreadsheet"),
        ("feeds.opml", "feeds import"),
    ],
)
def test_what_is_not_read_as_stories_is_named_with_the_way_out(name, way_out):
    problems = []
    assert list(read_stories(fault(name), None, problems.append)) == []
    assert [way_out in problem for problem in problems] == [True]


@pytest.mark.parametrize(
    ("written", "utc"),
    [
        ("mar., 02 avril 2024 10:00:00 +0200", "2024-04-02 08:00"),
        ("Mi, 30 Okt 2013 11:34:37 +0100", "2013-10-30 10:34"),
        ("Fri, 05 Jul 2024 08:30:00 Europe/Dublin", "2024-07-05 07:30"),
        ("Tue, 05 Mar 2024 08:30:00 ET", "2024-03-05 13:30"),
        ("Tue, 05 Mar 2024 24:10:00 GMT", "2024-03-06 00:10"),
    ],
)
def test_local_months_and_zones(written, utc):
    assert f"{time_from(written):%Y-%m-%d %H:%M}" == utc


def test_a_feed_is_read_in_the_charset_that_its_server_names_or_else_with_a_warning():
    (story,), _ = polled(["cp1251-header-only.xml"], Content_Type="text/xml; charset=windows-1251")
    stories, (report,) = polled(["one-bad-byte-ru.xml"])
    assert story.title == "Плотина прорвана, затоплены три деревни"
    assert (story.title in [one.title for one in stories], "UTF-8" in report.warning) == (True, True)


def test_feeds_keep_their_stories_apart_and_their_links_whole_and_a_counter_is_no_news():
    assert len({story.id for story in polled(["slug-site-a.xml", "slug-site-b.xml"])[0]}) == 2
    assert polled(["relative-link.xml"])[0][0].url.startswith("http")
    assert len(polled(["comments-poll1.xml"], ["comments-poll2.xml"])[0]) == 1


@pytest.mark.parametrize("wire", ["lang-feed.xml", "lang-missing.jsonl"])
def test_a_spanish_page_finds_its_story_on_a_spanish_wire(wire):
    tracker = Tracker()
    tracker.add_event(*read_events(fault("lang-events.jsonl")))
    assert [one["story_id"] for one in tracker.process(read_stories(fault(wire)))] == ["b", "c"]
