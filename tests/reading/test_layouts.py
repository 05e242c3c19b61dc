"""Layouts in which stories, labels, watches and feeds are saved, and that could be misread with no warning."""

import json

import pytest

from tdtstream.core.errors import BadInput
from tdtstream.core.outlets import outlet_of
from tdtstream.feeds.lists import feeds_in
from tdtstream.reading import read_events, stories_from_bytes
from tdtstream.reading.labels import read_labels
from tdtstream.reading.times import time_from

TITLE = "Kestrel dam bursts and floods three villages"
PARAGRAPHS = [
    "The Kestrel dam burst on Tuesday and flooded three villages in the Orlen valley, officials said.",
    "Rescue teams lifted forty people from their roofs as the water kept rising through the night.",
    "Engineers had warned of cracks in the wall of the dam in a report that was published last spring.",
    "The governor has declared an emergency, and schools in the valley will stay closed for a week.",
]
TEXT = "\n".join(PARAGRAPHS)
DAM, PORT = (
    {"title": TITLE, "text": TEXT},
    {"title": "Port strike ends", "text": "Dockers went back to work."},
)


def read(content):
    return list(stories_from_bytes((content if isinstance(content, str) else json.dumps(content)).encode()))


def paragraphs(chosen, form="<p>{}</p>"):
    return "".join(map(form.format, chosen))


def page(body, heading=f"<h1>{TITLE}</h1>"):
    return f"<!DOCTYPE html><html><head><title>{TITLE} - Courier</title></head><body>{heading}{body}</body></html>"


def feed(element):
    namespace = 'xmlns:media="http://search.yahoo.com/mrss/"'
    item = f"<title>{TITLE}</title><description>{PARAGRAPHS[0]}</description>{element}"
    return f"<rss {namespace}><channel><item>{item}</item></channel></rss>"


@pytest.mark.parametrize(
    "layout",
    [
        {"title": "Morning clippings", "date": "2031-03-05", "articles": [DAM, PORT]},
        [{"title": "Courier", "items": [DAM]}, {"title": "Post", "items": [PORT]}],
        {"starred": [DAM | {"id": 1}], "unread": [PORT | {"id": 2}]},
        [{"title": [TITLE, PORT["title"]], "text": [TEXT, PORT["text"]]}],
    ],
)
def test_every_story_of_a_collection_is_read(layout):
    assert [{"title": each.title, "text": each.text} for each in read(layout)] == [DAM, PORT]


@pytest.mark.parametrize(
    "own",
    [
        {"date": "2031-03-05", "articles": [PORT]},
        {"date": "2031-03-05", "items": [{"title": "Photo 1"}]},
        {"authors": [{"id": 1, "url": "https://c.example/bob", "description": "Bob is a reporter"}]},
    ],
)
def test_a_story_in_an_array_is_not_replaced_by_its_own_lists(own):
    story = {"title": TITLE, "url": "https://c.example/dam", **own}
    assert [each.title for each in read([story, PORT])] == [TITLE, PORT["title"]]


@pytest.mark.parametrize(
    "content",
    [
        {"title": TITLE, "body": [{"text": each} for each in PARAGRAPHS]},
        {"title": TITLE, "body": [{"type": "text", "content": each} for each in PARAGRAPHS]},
        {"title": TITLE, "body": [{"type": "paragraph", "text": each} for each in PARAGRAPHS]},
        {"title": TITLE, "content": {"html": paragraphs(PARAGRAPHS), "plain": TEXT}},
        {"webTitle": TITLE, "fields": {"bodyText": TEXT}},
        {"title": TITLE, "description": TEXT, "content": "Click the box to show that you are not a robot."},
        f'Headline,Opening Text,Article Full Body\n{TITLE},The Kestrel dam,"{TEXT}"',
        feed(f"<media:text>{TEXT}</media:text>"),
        feed(f"<fullDescription>{TEXT}</fullDescription>"),
        page(
            f'<div class="a">{paragraphs(PARAGRAPHS[:2])}</div><aside>Ad</aside><div>{paragraphs(PARAGRAPHS[2:])}</div>'
        ),
        page(
            "<div>Ad</div>".join(
                f"<div>{paragraphs(half, '<p><span>{}</span></p>')}</div>"
                for half in (PARAGRAPHS[:2], PARAGRAPHS[2:])
            )
        ),
        page(
            f"<div><h2>{TITLE}</h2>{paragraphs(PARAGRAPHS)}</div>",
            "<h1>Your trusted source for local news since 1887</h1>",
        ),
    ],
    ids=lambda content: str(content)[-25:],
)
def test_the_whole_article_is_read(content):
    (story,) = read(content)
    assert (story.title, story.text) == (TITLE, TEXT)


@pytest.mark.parametrize(
    ("columns", "cells", "field"),
    [
        ("Embargo Date", "2031-01-05T14:00Z", "embargoed"),
        ("embargo_until", "2031-01-05 09:00 (ET)", "embargoed"),
        ("Embargo Date,Embargo Time,Time Zone", "2031-01-05,15:00,Europe/Paris", "embargoed"),
        ("Date,Time (GMT)", "2031-01-05,14:00", "published"),
        ("Date,Time,Time Zone", "2031-01-05,9:00 AM,America/New_York", "published"),
        ("date", "2031-01-05 22:00 (GMT+8)", "published"),
        ("date,timezone", "2031-01-05 09:00,US/Eastern", "published"),
        ("date,timezone", "2031-01-05 14:00,Somewhere", "published"),
        ("Date,Time (GMT),timezone", "2031-01-05,14:00,Asia/Tokyo", "published"),
        ("date", "5 Jan 2031 09:00:00 -0500 (EST)", "published"),
    ],
)
def test_a_time_keeps_its_hour_and_its_zone(columns, cells, field):
    (story,) = read(f"title,{columns}\nDam bursts,{cells}")
    assert getattr(story, field).isoformat() == "2031-01-05T14:00:00+00:00"


@pytest.mark.parametrize("placeholder", ["-", "0000-00-00 00:00:00"])
def test_a_placeholder_is_no_embargo(placeholder):
    assert read(f"title,Embargo Date\nDam bursts,{placeholder}")[0].embargoed is None


def test_a_caption_does_not_replace_the_description():
    assert (
        read(feed("<media:text>The dam in 2029, seen from the valley road below it.</media:text>"))[0].text
        == PARAGRAPHS[0]
    )


@pytest.mark.parametrize(("typed", "cause"), [("24-03-05", "either end"), ("5 Mar 2024 IST", "ambiguous")])
def test_an_ambiguous_time_is_not_guessed(typed, cause):
    with pytest.raises(ValueError, match=cause):
        time_from(typed)


def test_an_id_that_a_spreadsheet_has_rounded_is_refused():
    with pytest.raises(BadInput, match="rounded the id"):
        read("id,title\n1.76512E+18,Dam bursts")


def test_a_no_in_a_column_of_another_name_is_never_read_as_a_yes(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("story_id,event_id,verdict\na,dam,YES\nb,dam,NO\n")
    assert [each.level for each in read_labels(path)] == ["YES", "NO"]
    path.write_text("story_id,event_id,keep\na,dam,YES\nb,dam,NO\n")
    with pytest.raises(BadInput, match="'keep' has only YES and NO"):
        read_labels(path)
    path.write_text("story_id,event_id,lang\na,dam,en\nb,dam,no\n")
    assert len(read_labels(path)) == 2


def test_a_description_beside_a_query_is_the_note_of_a_watch(tmp_path):
    path = tmp_path / "watches.csv"
    path.write_text("id,description,query\nopec,Daily monitoring for a client,OPEC\n")
    (watch,) = read_events(path)
    assert (watch.examples, watch.note) == ((), "Daily monitoring for a client")


def test_a_list_of_feeds_may_have_comments_and_titles():
    lines = [
        "-- https://a.example/rss",
        "<!-- https://b.example/rss",
        "https://c.example/rss -->",
        "https://d.example/rss,World desk",
        "Courier;https://e.example/rss?ids=1,2",
    ]
    assert [*feeds_in("\n".join(lines).encode(), "feeds")] == [
        "https://d.example/rss",
        "https://e.example/rss?ids=1,2",
    ]


def test_a_section_before_the_name_is_no_outlet():
    assert outlet_of("Environment - Valley Courier", None) == "Valley Courier"
