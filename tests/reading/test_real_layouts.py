"""Layouts that real sites and tools produce, and that are easily misread with no warning."""
# ruff: noqa: E501

import json
from xml.sax.saxutils import escape

import pandas as pd
import pytest

from tdtstream import Tracker
from tdtstream.core.feed import FeedSettings
from tdtstream.feeds.lists import feeds_in
from tdtstream.feeds.lists import opml as to_opml
from tdtstream.reading import read_stories, stories_from_bytes, story_from
from tests.shared import shared

HEADLINE = "Ferry crews walk out at Kestrel Line over night rosters"
PARAGRAPHS = [
    "Crews on the Kestrel Line ferry walked out on Monday over new night rosters, and all six sailings to the islands were cancelled until further notice.",
    "The union said that deckhands were being asked to work five nights in a row, and that the company had refused to discuss the matter since March.",
    "Hauliers queued for two miles outside the terminal, where the police handed out water and asked drivers of fresh fish to come to the front.",
    "The company offered talks on Wednesday and chartered a freight ship, which will carry medicine and post but no passengers or private cars.",
]  # fmt: skip
LEAD, ARTICLE = PARAGRAPHS[0], "\n".join(PARAGRAPHS)
P = [f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS]
LINK = "https://courier.example/news/ferry"
AD = '<div class="ad">Advertisement</div>'


def fault(name):
    return shared("formats", "faults", name)


def read(content):
    return list(stories_from_bytes((content if isinstance(content, str) else json.dumps(content)).encode()))


def page(body, title=f"{HEADLINE} | Coast Courier", head=""):
    return f"<!doctype html><html><head><title>{title}</title>{head}</head><body>{body}</body></html>"


def feed(title, *items):
    return f"<rss><channel><title>{escape(title)}</title><item>{'</item><item>'.join(items)}</item></channel></rss>"


def last_placement(stories):
    """The counts of independent sources and of outlets, once all the stories have arrived."""
    placement = Tracker().discover(stories)[-1]
    return placement["sources"], placement["outlets"]


def test_the_sample_pages_give_their_headline_and_all_five_paragraphs():
    for name in "page-split.html", "page-logo.html":
        [story] = read_stories(fault(name))
        assert (story.title[:15], story.text.count("\n")) == ("Grain silo fire", 4)


@pytest.mark.parametrize(
    "body",
    [
        f'<h1>{HEADLINE}</h1><div class="entry-content">{P[0]}{P[1]}</div>{AD}<div class="entry-content">{P[2]}{P[3]}</div>',
        f'<article><h1>{HEADLINE}</h1><div class="article-body">{P[0]}{P[1]}{P[2]}</div>{AD}<section class="more">{P[3]}</section>'
        '<aside><p>Sign up for our morning letter, with all the news from the coast, sent to you before seven on every day.</p></aside></article>',
        f'<main><h1>{HEADLINE}</h1><div class="row"><div class="story-body a">{P[0]}{P[1]}</div></div>'
        f'<div class="row"><div class="story-body b">{P[2]}{P[3]}</div></div></main>'
        '<div class="comments"><div class="text"><p>I have taken this boat for twenty years and have never seen anything like it.</p></div></div>',
    ],
    ids=["same class", "other class", "nested"],
)  # fmt: skip
def test_a_body_that_is_split_into_blocks_is_read_whole(body):
    assert read(page(body))[0].text == ARTICLE


@pytest.mark.parametrize(
    "html",
    [
        page(f'<h1>Coast Courier</h1><div class="post"><h2>{HEADLINE}</h2>{"".join(P)}</div>', "Coast Courier"),
        page(f"<article><h1>{HEADLINE}</h1>{''.join(P)}</article>", head='<meta property="og:title" content="Coast Courier">'),
        page(f'<h1 class="section">Local news</h1><div>{"".join(P)}</div>', f"Coast Courier - {HEADLINE}"),
        page(f'<a href="/"><h1>The Kestrel Islands Ferry and Night Courier</h1></a><article><h3>{HEADLINE}</h3>{"".join(P)}</article>'),
    ],
    ids=["plain masthead", "og:title", "section", "long masthead"],
)  # fmt: skip
def test_the_name_of_a_site_or_a_section_is_not_the_headline(html):
    assert read(html)[0].title == HEADLINE


@pytest.mark.parametrize("tag", ["article", "div"])
def test_a_short_headline_is_not_replaced_by_its_standfirst(tag):
    html = page(
        f"<{tag}><h1>All at sea</h1><h2>{HEADLINE}</h2>{''.join(P)}</{tag}>", "All at sea | Coast Courier"
    )
    assert read(html)[0].title == "All at sea"


def test_the_sample_reader_export_gives_its_item():
    [story] = read_stories(fault("reader-export.json"))
    assert (story.text[:6], story.source, story.url) == (
        "A fire",
        "Ambry Gazette",
        "https://example.org/news/silo",
    )


@pytest.mark.parametrize(
    "export",
    [
        {"title": "Read later", "description": "Saved by me", "link": "https://reader.example/", "items": [
            {"title": HEADLINE, "content": {"content": P[0]}, "alternate": [{"href": LINK}],
             "origin": {"title": "Courier"}, "published": 1746518400000}]},
        {"total": 1, "entries": [{"id": 7, "status": "read", "title": HEADLINE, "url": LINK, "content": P[0],
             "published_at": "2025-05-06T08:00:00Z", "feed": {"id": 2, "title": "Courier"}}]},
        {"title": "Saved", "saved_stories": [{"story_title": HEADLINE, "story_content": P[0], "story_permalink": LINK,
             "story_date": "2025-05-06 08:00:00", "feed_title": "Courier"}]},
        {"page": 1, "_embedded": {"items": [{"title": HEADLINE, "content": P[0], "url": LINK, "domain_name": "Courier",
             "created_at": "2025-05-06T08:00:00+0000"}]}},
    ],
    ids=["Feedly", "Miniflux", "NewsBlur", "wallabag"],
)  # fmt: skip
def test_a_feed_readers_export_gives_its_items(export):
    [story] = read(export)
    assert (story.title, story.text, story.url, story.source, story.published.hour) == (
        HEADLINE,
        LEAD,
        LINK,
        "Courier",
        8,
    )


@pytest.mark.parametrize(
    "item",
    [
        {"title": HEADLINE, "text": LEAD, "items": [{"title": "Earlier", "url": LINK}]},
        {"title": HEADLINE, "images": [{"title": "A boat", "description": "At the quay", "url": LINK}]},
        {"title": HEADLINE, "sections": [{"id": 1, "title": "Local", "url": LINK}]},
        {"id": "a", "title": HEADLINE.split(" ", 1), "text": PARAGRAPHS[:2]},
        {"title": [HEADLINE], "text": PARAGRAPHS},
        {"title": {"rendered": HEADLINE}, "content": {"rendered": LEAD}},
    ],
)
def test_a_story_with_lists_or_objects_of_its_own_stays_one_story(item):
    assert [story.title for story in read(item)] == [HEADLINE]


@pytest.mark.parametrize("orient", ["list", "dict", "index", "split", "tight", "records"])
@pytest.mark.parametrize("index", [None, ["a", "b"]])
def test_a_data_frame_in_any_orientation(orient, index):
    frame = pd.DataFrame(
        {"title": [HEADLINE, "Talks"], "text": PARAGRAPHS[:2], "source": [None, "Courier"]}, index
    )
    stories = read(frame.to_dict(orient))
    assert [(story.title, story.text, story.source) for story in stories] == [
        (HEADLINE, LEAD, None),
        ("Talks", PARAGRAPHS[1], "Courier"),
    ]


def test_columns_as_lists_share_a_single_value_and_must_be_equally_long():
    assert [story.id for story in read_stories(fault("pandas-orient-list.json"))] == ["1", "2"]
    stories = read({"source": "Courier", "data": {"id": [1, 2], "text": PARAGRAPHS[:2], "lang": "en"}})
    assert [(story.id, story.lang) for story in stories] == [("1", "en"), ("2", "en")]
    with pytest.raises(ValueError, match="different lengths"):
        read({"id": [1, 2, 3], "text": PARAGRAPHS[:2]})
    with pytest.raises(ValueError, match="one JSON object for each story"):
        story_from({"id": ["1", "2"], "text": PARAGRAPHS[:2]})


def test_a_media_monitors_columns_are_read():
    story = next(read_stories(fault("monitor-columns.csv")))
    assert (story.id, story.source) == ("9001", "Ambry Gazette")
    [story] = read(
        f"Date\tTime\tHeadline\tOpening Text\tOutlet\tArticle URL\n2025-05-06\t8:30 PM\tFerry\t{LEAD}\tCourier\t{LINK}"
    )
    assert (story.text, story.source, story.url, story.published.hour) == (LEAD, "Courier", LINK, 20)


@pytest.mark.parametrize(
    "content",
    [
        f"Ref;Headline;Medium\n7;{HEADLINE};Courier",
        [{"clip_id": 7, "headline": HEADLINE, "mediaTitle": "Courier"}],
    ],
)
def test_unused_columns_are_named_if_a_field_is_missing(content, caplog):
    read(content)
    assert "unused: 'Ref', 'Medium'" in caplog.text or "unused: 'clip_id', 'mediaTitle'" in caplog.text


def test_extra_columns_beside_all_the_fields_get_no_warning(caplog):
    read(f"id,title,text,date,source,url,reach\n7,Ferry,Strike,2025-05-06,Courier,{LINK},900")
    read({"id": 7, "title": HEADLINE, "topic": "ports"})
    assert not caplog.text


def test_the_sample_cookie_notice_displaces_no_description():
    assert [story.text[:12] for story in read_stories(fault("newsapi-consent-text.json"))] == [
        "The Kestrel ",
        "The central ",
        "Rovers beat ",
    ]


@pytest.mark.parametrize(
    "notice",
    [
        "We use cookies and data to deliver and maintain our services. If you choose to accept all, we will also use cookies to measure ads. " * 4,
        f"Subscribe to unlock this article: {HEADLINE}. Then 69 a month for complete digital access, once you subscribe. Cancel at any time.",
        "Wir und unsere Partner verarbeiten personenbezogene Daten, um Inhalte und Anzeigen auszuspielen und deren Erfolg zu messen. Mehr dazu hier.",
    ],
    ids=["cookies", "paywall", "unknown words"],
)  # fmt: skip
def test_a_notice_does_not_displace_the_description(notice):
    assert story_from({"title": HEADLINE, "description": LEAD, "content": notice}).text == LEAD


def test_an_article_is_not_taken_for_a_notice():
    text = f"{LEAD} Subscribe to read on."
    assert story_from({"title": HEADLINE, "description": "News from the coast", "content": text}).text == text
    text = "The regulator fined the shop for setting cookies without consent. It must ask before any cookie is set."
    assert (
        story_from({"title": "Fine over cookies", "description": "A record sum", "content": text}).text
        == text
    )


@pytest.mark.parametrize(
    "element",
    [
        f"<turbo:content><![CDATA[<article>{''.join(P)}</article>]]></turbo:content>",
        f"<fulltext>{''.join(P)}</fulltext>",
        f'<news:articleBody type="html">{escape("".join(P))}</news:articleBody>',
        f"<content:encoded>{LEAD}</content:encoded><full_text>{ARTICLE}</full_text>",
    ],
    ids=range(4),
)
def test_a_feeds_own_element_for_the_full_text_is_read(element):
    item = f"<title>{HEADLINE}</title><description>More on our site.</description>{element}"
    assert read(feed("Courier", item))[0].text == ARTICLE
    assert next(read_stories(fault("full-text.xml"))).text.startswith("Во вторник")


def test_the_samples_of_one_story_from_several_places_count_one_source():
    assert last_placement(read_stories(fault("outlet-suffix.xml"))) == (1, 3)
    assert last_placement(read_stories(fault("same-link.jsonl")))[0] == 1
    assert last_placement(read_stories(fault("section-feeds"))) == (1, 1)


@pytest.mark.parametrize(
    ("title", "text"),
    [("{0} | {1}", "{0} | {1}"), ("{0}", "{0} {1}"), ("{1}: {0}", "{1}"), ("{0} - {1}", "")],
)
def test_an_aggregators_headline_under_several_outlets_is_one_story(title, text):
    outlets = ["Courier", "Thorle Evening Post and Marlby District Weekly Herald Online"][
        : 1 if title[1] == "1" else 2
    ]
    headline = "Kestrel ferry crews strike"
    stories = [
        {
            "id": outlet,
            "source": outlet,
            "title": title.format(headline, outlet),
            "text": text.format(headline, outlet),
        }
        for outlet in [*outlets, "Gazette"]
    ]
    assert last_placement(stories) == (1, len(stories))


@pytest.mark.parametrize(
    ("other", "is_copy"),
    [
        ({"source": "Board", "title": "No ferry today", "url": f"{LINK}/?utm_source=board#comments"}, True),
        ({"source": "Letter", "title": HEADLINE, "url": LINK.replace("https://", "http://www.")}, True),
        ({"source": "Courier", "title": HEADLINE, "text": "In short.", "url": LINK}, True),
        ({"source": "Courier", "title": "Ferry talks begin", "url": LINK}, False),
        ({"source": "Board", "title": "No ferry today", "url": f"{LINK}?id=2"}, False),
    ],
)
def test_a_second_link_to_one_article_is_a_copy(other, is_copy):
    first = {"id": "a", "source": "Courier", "title": HEADLINE, "text": ARTICLE, "url": LINK}
    assert Tracker().discover([first, {"id": "b", **other}])[-1]["copy_of"] == ("a" if is_copy else None)


@pytest.mark.parametrize(
    ("titles", "outlets"),
    [
        (["Harbour | Coast Courier", "World news | Coast Courier"], 1),
        (["Courier", "Courier Business", "Harbour – Courier", "Courier News > Islands"], 1),
        (["Coast Post: Islands", "Local news - Coast Post", "Coast Post Sport"], 1),
        (["Top stories", "Local News"], 1),
        (["Coast Post - Local", "Thorle Herald - Local"], 2),
    ],
)
def test_section_feeds_are_one_outlet(titles, outlets):
    item = f"<title>{HEADLINE}</title><link>{LINK}</link><description>{ARTICLE}</description>"
    stories = [read(feed(title, f"<guid>{title}</guid>{item}"))[0] for title in titles]
    assert last_placement(stories) == (1, outlets)


def opml(outlines):
    return feeds_in(f'<?xml version="1.0"?><opml><body>{outlines}</body></opml>'.encode(), "the list")


def test_html_entities_in_opml_become_their_letters():
    first, _ = feeds_in(fault("opml-entities.opml").read_bytes(), "").values()
    assert first.title == "Le Courrier de l’Écluse\xa0— Région"
    feeds = opml(
        '<outline text="K&uuml;ste &amp; Meer"><outline title="&quot;Q&A;&quot; &#150; R&D &euro;"'
        ' xmlUrl="https://a.example/?a=1&copy=2&amp;b=3"/></outline>'
    )
    assert {url: (each.title, each.tags) for url, each in feeds.items()} == {
        "https://a.example/?a=1&copy=2&b=3": ('"Q&A;" – R&D €', ("Küste & Meer",))
    }


def test_an_exported_list_is_read_back_with_its_settings():
    settings = FeedSettings(
        title='"Q&A" à <b', tags=("Ports", "Rail"), paused=True, articles="never", language="fr"
    )
    assert feeds_in(to_opml({f"{LINK}?a=1&copy=2": settings}), "") == {f"{LINK}?a=1&copy=2": settings}


def test_feeds_that_a_list_switches_off_are_not_polled():
    assert [*feeds_in(fault("opml-comment.opml").read_bytes(), "")] == ["https://example.org/a.xml"]
    feeds = opml(
        '<outline text="Old" isComment="TRUE"><outline xmlUrl="https://a.example/rss"/></outline>'
        '<outline xmlUrl="https://b.example/rss" isComment="false"/>'
        '<outline xmlUrl="https://c.example/rss" miniflux:disabled="true"/>'
        '<outline type="include" url="https://d.example/feeds.opml"/>'
    )
    assert {url: each.paused for url, each in feeds.items()} == {
        "https://b.example/rss": False,
        "https://c.example/rss": True,
    }
    typed = b";https://a.example/rss\n// https://b.example/rss\nCourier https://c.example/rss # https://d.example/"
    assert [*feeds_in(typed, "")] == ["https://c.example/rss"]
