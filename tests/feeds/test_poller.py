import gzip
import itertools
import queue
import threading

import msgspec
import pytest

from tdtstream.core.errors import BadInput, Incompatible, Unavailable
from tdtstream.core.feed import FeedSettings
from tdtstream.feeds import changes
from tdtstream.feeds.lists import named_feeds
from tdtstream.feeds.polling import Poll, PollSettings
from tdtstream.feeds.scheduler import FeedScheduler
from tdtstream.reading.limits import MAX_FEED_BYTES, MIB
from tdtstream.stores.documents import MemoryDocuments
from tdtstream.stores.feeds import FeedList
from tests.feeds.news_site import rss

DAM, PORT = "<title>Dam bursts</title>", "<title>Port strike</title>"
NOW = 1_709_640_000  # 5 March 2024, at noon


class State(dict):
    put = dict.__setitem__


class Wire:
    """What outlives a poller."""

    def __init__(self):
        self.stories, self.state, self.now = [], State(), NOW
        self.feeds = FeedList(MemoryDocuments())

    def poller(self, *urls, publish=None, **settings):
        self.feeds.adopt(dict.fromkeys(urls, FeedSettings()), drop_others=True)
        settings = PollSettings(named=urls, pace=0, **settings)
        return FeedScheduler(
            self.feeds, publish or self.stories.extend, self.state, settings, clock=lambda: self.now
        )

    @property
    def titles(self):
        return [story.title for story in self.stories]


def test_only_what_is_new_or_corrected_is_published_across_restarts(site, wire):
    for listed in ([DAM], [DAM, PORT], [PORT], [DAM, PORT]):
        wire.poller(site.serve("/feed", rss(*listed))).poll_once()
    assert wire.titles == ["Dam bursts", "Port strike"]


def test_a_feed_with_no_guid_polled_twenty_times_gives_one_story(site, wire):
    poller = wire.poller(site.serve("/feed"))
    for minute in range(20):
        site.serve("/feed", rss(f"{DAM}<pubDate>5 Mar 2024 12:{minute:02} GMT</pubDate>"))
        assert poller.poll_once()[0].outcome != "failed"
    assert wire.titles == ["Dam bursts"]


@pytest.mark.parametrize(
    "title", ["Dam bursts: {} dead", "Index falls {} points", "Budget gets {} votes, and passes"]
)
def test_a_correction_keeps_its_id_even_if_its_link_changes_too(title, site, wire):
    for number in 61, 51:
        guid = '<guid isPermaLink="false">https://c.example/?p=1042</guid>'
        parts = f"{guid}<title>{title.format(number)}</title><link>https://c.example/{number}</link>"
        wire.poller(site.serve("/feed", rss(parts))).poll_once()
    assert wire.titles == [title.format(61), title.format(51)]
    assert wire.stories[0].id == wire.stories[1].id


@pytest.mark.parametrize("guid", ["https://news247.example/", "https://c.example/2031/latest"])
def test_a_guid_with_no_serial_number_may_name_one_article_after_another(guid, site, wire):
    for name in "Quake", "Rates":
        parts = f"<guid>{guid}</guid><title>{name}</title><link>https://c.example/{name}</link>"
        wire.poller(site.serve("/feed", rss(parts))).poll_once()
    assert len({each.id for each in wire.stories}) == 2


def test_different_articles_under_one_guid_are_each_published_once(site, wire):
    for listed in ([DAM], [DAM, PORT], [PORT, DAM]):
        wire.poller(site.serve("/feed", rss(*(f"<guid>g</guid>{item}" for item in listed)))).poll_once()
    assert wire.titles == ["Dam bursts", "Port strike"]


def test_an_id_that_is_local_to_its_site_gets_the_host(site, wire):
    url = site.serve("/feed", rss(f"<guid>1042</guid><link>/dam</link>{DAM}"))
    wire.poller(url).poll_once()
    assert (wire.stories[0].id, wire.stories[0].url) == ("127.0.0.1/1042", url.replace("feed", "dam"))


def test_requests_are_conditional(site, wire):
    url = site.serve("/feed", rss(DAM), ETag='"v1"', Last_Modified="Tue, 05 Mar 2024 12:00:00 GMT")
    assert [wire.poller(url).poll_once()[0].outcome for _ in range(2)] == ["changed", "unchanged"]
    _, headers = site.requests[-1]
    assert (headers["If-None-Match"], headers["If-Modified-Since"]) == (
        '"v1"',
        "Tue, 05 Mar 2024 12:00:00 GMT",
    )


def test_redirects_and_gzip(site, wire):
    site.serve("/new", gzip.compress(rss(DAM)), Content_Encoding="gzip")
    wire.poller(site.serve("/old", site.drip(), 301, Location="/new")).poll_once()
    assert wire.titles == ["Dam bursts"]


def test_back_off_doubles_to_an_hour_and_ends_with_a_success(site, wire):
    poller = wire.poller(site.serve("/feed", status=500), interval=600)
    assert [poller.poll_once()[0].wait for _ in range(5)] == [600, 1200, 2400, 3600, 3600]
    site.serve("/feed", rss(DAM))
    assert poller.poll_once() == [Poll("changed", 1, 600)]
    site.serve("/feed", status=500)
    assert poller.poll_once() == [Poll("failed", 0, 600)]


@pytest.mark.parametrize(
    ("header", "wait"), [("7200", 7200), ("Fri, 01 Jan 2100 14:00:00 GMT", 86_400), ("9" * 30, 86_400)]
)
def test_retry_after_is_obeyed_even_by_a_restarted_poller(header, wait, site, wire):
    url = site.serve("/feed", status=429, Retry_After=header)
    assert wire.poller(url).poll_once() == [Poll("failed", 0, wait)]
    site.serve("/feed", rss(DAM))
    wire.now += wait - 1
    assert wire.poller(url).poll_once()[0].wait == 1
    assert len(site.requests) == 1
    wire.now += 1
    wire.poller(url).poll_once()
    assert wire.titles == ["Dam bursts"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: {"body": itertools.repeat(b" " * MIB)}, "larger than the limit of 16 MiB"),
        (lambda: {"body": gzip.compress(b" " * (MAX_FEED_BYTES + 1))}, "larger than the limit of 16 MiB"),
        (lambda: {"body": b"<!doctype html><html><body><p>Please sign in.</p></body></html>"}, "a web page"),
        (lambda: {"body": b"Down for repairs"}, "not JSON or XML"),
        (lambda: {"body": b""}, "empty"),
        (lambda: {"status": 302, "Location": "/feed?key=secret"}, "more than 5 redirects"),
        (lambda: {"status": 503, "Retry_After": "soon"}, "answered 503"),
    ],
)
def test_a_bad_answer_is_logged_without_the_key(answer, cause, site, wire, caplog):
    assert wire.poller(site.serve("/feed?key=secret", **answer())).poll_once() == [Poll("failed", 0, 300)]
    assert cause in caplog.text
    assert "secret" not in caplog.text
    assert not wire.stories


def test_the_time_out_covers_a_body_that_never_ends(site, wire, caplog):
    assert wire.poller(site.serve("/slow", site.drip()), timeout=0.2).poll_once()[0].outcome == "failed"
    assert "no complete response within 0.2 s" in caplog.text


@pytest.mark.timeout(60)
def test_slow_and_dead_feeds_delay_no_other_nor_the_stop(site, wire):
    slow = [site.serve(f"/slow{number}", site.drip()) for number in range(20)]
    urls = [*slow, site.serve("/dead", status=500), site.serve("/feed", rss(DAM))]
    batches = queue.Queue()
    with wire.poller(*urls, publish=batches.put, interval=0.05, timeout=3600).running():
        assert [story.title for story in batches.get(timeout=30)] == ["Dam bursts"]
        site.serve("/feed", rss(DAM, PORT))
        assert [story.title for story in batches.get(timeout=30)] == ["Port strike"]


def test_stories_that_could_not_be_published_are_not_forgotten(site, wire):
    def refuse(stories):
        raise Unavailable("the topic is away")

    url = site.serve("/feed", rss(DAM), ETag='"v1"')
    poller = wire.poller(url, publish=refuse)
    assert poller.poll_once() == poller.poll_once() == [Poll("failed", 0, 300)]
    wire.poller(url).poll_once()
    assert wire.titles == ["Dam bursts"]


def test_memory_is_bounded_but_holds_all_that_the_feed_still_lists(site, wire, monkeypatch):
    monkeypatch.setattr(changes, "MAX_OLD_DIGESTS", 2)
    monkeypatch.setattr(changes, "MAX_OLD_ITEMS", 2)
    poller, sizes = wire.poller(site.serve("/feed")), []
    for start in range(8):
        site.serve("/feed", rss(DAM, *(f"<title>Story {start + n}</title>" for n in range(4))))
        poller.poll_once()
        sizes += map(len, wire.state.values())
    assert len(wire.titles) == len(set(wire.titles)) == 12
    assert sizes[-1] == sizes[2]


def test_a_newer_state_stops_the_poller(site, wire):
    poller = wire.poller(site.serve("/feed", rss(DAM)))
    poller.poll_once()
    wire.state.update(dict.fromkeys(wire.state, msgspec.msgpack.encode({"format": changes.FORMAT + 1})))
    with pytest.raises(Incompatible, match="upgrade"):
        poller.run(threading.Event())


def test_a_list_of_feeds(saved):
    one, two = "https://courier.example/rss", "http://herald.example/atom"
    assert [*named_feeds([one, str(saved(f"\ufeff# Local\r\n\r\n{two}  # weekly\r\n{one}"))])] == [one, two]
    with pytest.raises(BadInput, match="line 2: an address begins with http"):
        named_feeds([str(saved(f"{one}\nftp://herald.example/atom"))])
    with pytest.raises(BadInput, match="neither a file of feeds nor"):
        named_feeds(["courier.example/rss"])
