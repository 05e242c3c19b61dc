from datetime import UTC, datetime

import pytest

from tdtstream.core.story import Story
from tdtstream.reading import Unreadable, story_from_bytes

NOON = datetime(2024, 3, 5, 12, tzinfo=UTC)
NITF = """<nitf{namespace}><head><docdata management-status="{status}"><doc-id id-string="n1"/>
    <date.issue norm="20240305T070000-0500"/><date.release norm="20240305T120000Z"/></docdata></head>
    <body><body.head><hedline><hl1>Dam bursts</hl1></hedline><byline>By the desk</byline></body.head>
    <body.content><block><p>Water reached <location>Orlé</location>.</p><p>Crews came.</p></block></body.content>
    </body></nitf>"""


def news_item(guid="g1", kind="text", meta="", content=""):
    return f"""<newsItem xmlns="http://iptc.org/std/nar/2006-10-01/" guid="{guid}">
        <itemMeta><itemClass qcode="ninat:{kind}"/>{meta}</itemMeta>
        <contentMeta><headline>Dam bursts</headline></contentMeta><contentSet>{content}</contentSet></newsItem>"""


def rss(*items):
    return (
        f"<rss><channel><title>Courier</title>{''.join(f'<item>{i}</item>' for i in items)}</channel></rss>"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
@pytest.mark.parametrize("namespace", ["", ' xmlns="http://iptc.org/std/NITF/2006-10-18/"'])
def test_nitf(namespace, encoding, read):
    declaration = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\n'
    data = (declaration + NITF.format(namespace=namespace, status="usable")).encode(encoding)
    expected = Story("n1", "Dam bursts", "Water reached Orlé.\nCrews came.", NOON)
    assert story_from_bytes(data) == expected
    assert read(data) == ([expected], [])


def test_status_and_embargo_in_nitf():
    assert story_from_bytes(NITF.format(namespace="", status="canceled").encode()).status == "canceled"
    embargoed = story_from_bytes(NITF.format(namespace="", status="embargoed").encode())
    assert (embargoed.status, embargoed.embargoed) == ("usable", NOON)


@pytest.mark.parametrize(
    "status", ['qcode="stat:withheld"', 'uri="http://cv.iptc.org/newscodes/pubstatusg2/withheld"']
)
def test_status_in_newsml(status):
    assert story_from_bytes(news_item(meta=f"<pubStatus {status}/>").encode()).status == "withheld"


@pytest.mark.parametrize(
    "content",
    [
        '<inlineXML><html xmlns="http://www.w3.org/1999/xhtml"><head><title>Tab</title></head>'
        "<body><p>One</p><p>Two</p></body></html></inlineXML>",
        "<inlineData>One\nTwo</inlineData>",
    ],
)
def test_bodies_in_newsml(content):
    assert story_from_bytes(news_item(content=content).encode()).text == "One\nTwo"


def test_a_message_is_one_record_only_if_it_has_one_text(read):
    message = "<newsMessage><itemSet>{}{}</itemSet></newsMessage>".format
    assert story_from_bytes(message(news_item("p", "picture"), news_item("t")).encode()).id == "t"
    with pytest.raises(Unreadable, match="one story, not 2"):
        story_from_bytes(message(news_item("a"), news_item("b")).encode())
    assert [story.id for story in read(message(news_item("a"), news_item("b")))[0]] == ["a", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("body", ["<nitf><head><title>&e;</title></head></nitf>", rss("<title>&e;</title>")])
@pytest.mark.parametrize("entity", ['e SYSTEM "{uri}"', 'a "aaaa"><!ENTITY e "&a;&a;"', f'e "{"a" * 999}"'])
def test_risky_entities_are_refused(entity, body, encoding, read, saved):
    declaration = entity.format(uri=saved("private", "private.txt").as_uri())
    stories, [problem] = read(f"<!DOCTYPE x [<!ENTITY {declaration}>]>\n{body}".encode(encoding))
    assert not stories
    assert "declares an entity" in problem


@pytest.mark.parametrize(
    "body", ["<nitf><head><title>A &e;</title></head></nitf>", rss("<title>A &e;</title>")]
)
def test_an_external_dtd_is_not_loaded(body, read, saved):
    dtd = saved('<!ENTITY e "private">', "private.dtd").as_uri()
    [story], _ = read(f'<!DOCTYPE x SYSTEM "{dtd}">\n{body}')
    assert story.title.startswith("A")
    assert "private" not in story.title


def test_a_feed_is_read_oldest_first(read):
    items = [f"<title>Day {day}</title><pubDate>{day} Mar 2024 12:00 GMT</pubDate>" for day in (6, 5)]
    for order in (items, items[::-1]):
        assert [story.title for story in read(rss(*order))[0]] == ["Day 5", "Day 6"]


def test_a_feed_need_not_be_well_formed(read):
    [story], problems = read(rss("<title>Mud & water&nbsp;at &lt;TMS&gt;</title><guid>7</guid>"))
    assert (story, problems) == (Story("7", "Mud & water\xa0at <TMS>", source="Courier"), [])


def test_a_feed_that_is_cut_short_gives_its_whole_items_and_says_so(read):
    feed = rss(
        "<title>Dam bursts</title>", "<title>Port strike</title><description>Cranes idle</description>"
    )
    stories, problems = read(feed[: feed.index("idle")])
    assert [story.title for story in stories] == ["Dam bursts"]
    assert problems == ["input: the feed is cut short at item 2"]
