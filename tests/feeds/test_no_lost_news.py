"""Servers that move, break off or report errors in ways that look like success."""

import gzip
import json

import pytest

from tests.feeds.news_site import Site, rss

DAM, PORT = "<title>Dam bursts</title>", "<title>Port strike</title>"
BOTH = ["Dam bursts", "Port strike"]


def outcomes(scheduler, polls=1):
    return [scheduler.poll_once()[0].outcome for _ in range(polls)]


@pytest.mark.parametrize("by", ["301", "308", "link"])
def test_a_password_follows_a_move_within_its_origin(by, site, wire):
    new = site.serve("/new", rss(DAM))
    if by == "link":
        old = site.serve("/old", f'<html><link type="application/rss+xml" href="{new}"></html>'.encode())
    else:
        old = site.serve("/old", status=int(by), Location=new)
    outcomes(wire.poller(old.replace("//", "//desk:p%40ss@")), 2)
    assert [path for path, _ in site.requests] == ["/old", "/new", "/new"]
    assert {headers["Authorization"] for _, headers in site.requests} == {"Basic ZGVzazpwQHNz"}


def test_a_password_does_not_follow_a_move_to_another_origin(site, wire):
    with Site() as other:
        old = site.serve("/old", status=301, Location=other.serve("/new", rss(DAM)))
        outcomes(wire.poller(old.replace("//", "//desk:pass@")), 2)
        assert [headers["Authorization"] for _, headers in other.requests] == [None, None]


@pytest.mark.parametrize("polls", [1, 3])
@pytest.mark.parametrize(
    "target",
    [
        {"status": 304},
        {"status": 410},
        {"body": rss()},
        {"body": b"[]", "ETag": '"v1"'},
        {"body": rss("<title>Back soon</title>")},
    ],
    ids=["304", "410", "empty feed", "same ETag", "notice"],
)
def test_a_passing_301_is_not_kept(target, polls, site, wire):
    scheduler = wire.poller(site.serve("/feed", rss(DAM), ETag='"v1"'))
    outcomes(scheduler)
    site.serve("/feed", status=301, Location=site.serve("/away", **target))
    outcomes(scheduler, polls)
    site.serve("/feed", rss(DAM, PORT), ETag='"v2"')
    assert (outcomes(scheduler), wire.titles[-1]) == (["changed"], "Port strike")
    assert wire.feeds.reports()[0].url.endswith("/feed")


@pytest.mark.parametrize(
    "mirror", [{"status": 410}, {"body": rss()}, {"body": rss(DAM)}], ids=["gone", "empty", "stale"]
)
def test_a_move_that_was_believed_can_be_undone(mirror, site, wire):
    scheduler = wire.poller(site.serve("/feed", status=301, Location=site.serve("/mirror", rss(DAM))))
    outcomes(scheduler)
    site.serve("/feed", rss(DAM, PORT))
    site.serve("/mirror", **mirror)
    wire.now += 3600 if mirror.get("body") == rss(DAM) else 300
    outcomes(scheduler)
    assert wire.titles == BOTH


@pytest.mark.parametrize("address", ["/feed", "/féed?a=b c", ""])
def test_a_feed_whose_own_address_answers_410_is_gone(address, site, wire):
    site.pages = dict.fromkeys(["/", "/feed", "/f%C3%A9ed?a=b%20c"], (410, {}, b""))
    outcomes(wire.poller(f"http://desk:pass@127.0.0.1:{site.server_port}{address}"))
    assert wire.feeds.health(*wire.feeds.all()).gone


def test_a_move_outlives_the_old_address(site, wire):
    scheduler = wire.poller(site.serve("/old", status=301, Location=site.serve("/new", rss(DAM))))
    outcomes(scheduler)
    site.serve("/old", status=410)
    site.serve("/new", rss(DAM, PORT))
    wire.now += 86_400
    assert outcomes(scheduler, 2) == ["changed", "unchanged"]


LINES = b'{"id": "1", "title": "Dam bursts", "text": "Flood"}\n{"id": "2", "title": "Port strike"}\n'


@pytest.mark.parametrize(
    ("broken", "whole"),
    [
        (rss(DAM, PORT)[:-30], rss(DAM, PORT)),
        (rss(), rss(DAM, PORT)),
        (b"\xef\xbb\xbf", rss(DAM, PORT)),
        (b'{"items": []}', LINES),
        (LINES[:-9], LINES),
        (gzip.compress(LINES, 0)[:67], LINES),
    ],
    ids=["cut", "no items", "byte-order mark", "empty list", "cut line", "cut gzip"],
)
def test_the_etag_of_an_incomplete_response_is_not_kept(broken, whole, site, wire):
    scheduler = wire.poller(site.serve("/feed", broken, ETag='"v2"'))
    outcomes(scheduler, 2)
    site.serve("/feed", whole, ETag='"v2"')
    outcomes(scheduler, 2)
    assert (wire.titles, wire.feeds.reports()[0].warning) == (BOTH, None)
    assert site.requests[-1][1]["If-None-Match"] == '"v2"'


@pytest.mark.parametrize(
    "error",
    [
        {"title": "Unauthorized"},
        {"id": "r-1", "title": "Too Many Requests", "description": "Slow down", "status": 429},
        {"status": "error", "message": "Key expired", "articles": []},
        {"errors": [{"id": "1", "title": "Forbidden"}], "data": []},
        {"success": False, "data": [{"title": "Quota used up"}]},
        [{"code": 401, "description": "Bad token"}],
        [{"title": "Unauthorized", "detail": "bad key"}],
        {"messages": [{"type": "error", "text": "API key expired"}]},
        {"message": "Rate limit exceeded", "data": []},
    ],
)
def test_a_json_error_under_200_is_a_failure(error, site, wire):
    assert outcomes(wire.poller(site.serve("/feed", json.dumps(error).encode()))) == ["failed"]
    assert (wire.stories, "not a feed" in wire.feeds.health(*wire.feeds.all()).error) == ([], True)


@pytest.mark.parametrize(
    "body", [{"status": "ok", "articles": [{"title": "Dam bursts"}]}, [{"title": "Dam bursts"}]]
)
def test_a_json_list_of_one_story_is_no_error(body, site, wire):
    assert outcomes(wire.poller(site.serve("/feed", json.dumps(body).encode()))) == ["changed"]
