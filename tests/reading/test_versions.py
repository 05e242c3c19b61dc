"""What tells one version of a story from the next, and what holds it back."""

import gzip
import json
import tracemalloc
from datetime import UTC, datetime

import msgspec
import pytest

from tdtstream.core.story import UNTIL_RELEASED, Story
from tdtstream.reading import (
    Unreadable,
    event_from,
    fields_from_bytes,
    json_records,
    story_from,
    story_from_bytes,
)
from tdtstream.reading.limits import MIB

TIME, NOON = "2024-03-05T12:00:00Z", datetime(2024, 3, 5, 12, tzinfo=UTC)


def news_item(meta):
    return (
        f'<newsItem guid="a" version="3"><itemMeta>{meta}</itemMeta>'
        "<contentMeta><headline>Dam</headline></contentMeta></newsItem>"
    )


@pytest.mark.parametrize(
    ("content", "version"),
    [
        (json.dumps({"title": "Dam", "version": 3, "published": "2024-01-01", "updated_at": TIME}), 3),
        (json.dumps({"uri": "a", "headline": "Dam", "version": "3", "versioncreated": TIME}), 3),
        (json.dumps({"uri": "a", "headline": "Dam", "version": "3.1", "versionCreated": TIME}), None),
        (news_item(f"<versionCreated>{TIME}</versionCreated>"), 3),
        (f"id;title;Version;Last Modified\na;Dam;3.0;{TIME}\n", 3),
        (f"<feed><entry><title>Dam</title><updated>{TIME}</updated></entry></feed>", None),
    ],
)
def test_version_and_its_time(content, version, read):
    [story], problems = read(content)
    assert (story.version, story.updated, problems) == (version, NOON, [])


@pytest.mark.parametrize("tag", [f"<pubDate>{TIME}</pubDate>", "<updated>2999-01-01T00:00:00Z</updated>"])
def test_a_feeds_date_or_a_future_time_orders_no_versions(tag, read):
    [story], _ = read(f"<rss><channel><item><title>Dam</title>{tag}</item></channel></rss>")
    assert story.published
    assert story.updated is None


def test_every_field_survives_the_stories_topic():
    story = Story("a", "Dam", "", NOON, None, None, None, "usable", UNTIL_RELEASED, 0, NOON, "f1", True)
    assert story_from_bytes(msgspec.json.encode(story)) == story_from(story) == story


@pytest.mark.parametrize(
    "record",
    [
        news_item("<embargoed/>"),
        news_item("<embargoed>after the speech</embargoed>"),
        news_item('<pubStatus qcode="stat:embargoed"/>'),
        '<nitf><head><title>Dam</title><docdata management-status="embargoed"/></head></nitf>',
        '{"title": "Dam", "status": "Embargoed"}',
        '{"title": "Dam", "embargoed": true}',
        '{"title": "Dam", "embargoed": "05/03/2030"}',
    ],
)
def test_an_embargo_with_no_known_end_holds_the_story(record, caplog):
    assert story_from_bytes(record.encode()).embargoed == UNTIL_RELEASED
    assert "is held until a later version releases it" in caplog.text


@pytest.mark.parametrize("embargo", [None, False, "", "No", "FALSE", "None", 0])
def test_no_embargo(embargo, caplog):
    assert story_from({"title": "Dam", "status": "usable", "embargoed": embargo}).embargoed is None
    assert not caplog.text


def test_schema_registrys_framing():
    assert story_from_bytes(b'\0\0\0\0{{"id": "a", "title": "Dam"}') == Story("a", "Dam")
    with pytest.raises(Unreadable, match="Avro or Protobuf"):
        story_from_bytes(b"\0\0\0\0\x07\x02a\x06Dam")


def test_the_year_9999_is_never():
    assert event_from({"id": "e", "examples": ["a"], "expires": "9999-12-31T23:59:59Z"}).expires is None


def test_json_never_gives_half_a_surrogate_pair():
    assert json_records.decode(rb'{"\ud83d": ["\uDE00 \ud83d\ude00 \\ud83d"]}') == {"�": ["� 😀 \\ud83d"]}


@pytest.mark.parametrize("mebibytes", [15, 255])
def test_a_gzip_of_empty_lists_is_refused_in_little_memory(mebibytes, read):
    packed = gzip.compress(b"[") + gzip.compress(b"[]," * MIB) * (mebibytes // 3) + gzip.compress(b"[]]")
    tracemalloc.start()
    try:
        stories, [problem] = read(packed)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert not stories
    assert "past the limit" in problem
    assert peak < 64 * MIB


@pytest.mark.parametrize("frame", [b"", b"\xef\xbb\xbf", b"\0\0\0\0\x07"])
def test_the_fields_that_a_record_carries(frame):
    record = frame + b'{"title": "Dam", "meta": {"tenant": [7]}}'
    assert fields_from_bytes(record, ["meta.tenant", "absent"]) == {"meta.tenant": [7]}
    assert fields_from_bytes(news_item("").encode(), ["title"]) == {}
