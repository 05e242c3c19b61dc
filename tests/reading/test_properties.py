"""No input crashes a reader, and reading is idempotent."""

import gzip
import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdtstream.core.errors import BadInput
from tdtstream.reading import (
    event_from,
    read_events,
    read_example,
    read_labels,
    stories_from_bytes,
    story_from,
    story_from_bytes,
)

PIECES = [
    *"<>&;/\"',[]{}:\n\r\t \0\x0c\x85\u2029\ufeff\ud83d\ude00é水",
    *["<p>", "</p>", "<br/>", "<TMS>", "<script>", "</b>", "<!--", "<a href='x'>", "<title>", "<![CDATA["],
    *["&amp;", "amp;" * 6, "&lt;", "&gt;", "&#13;", "&#xd800;", "&#0;", "[+12 chars]", "[+1 chars]" * 6],
    *[
        "word",
        "None",
        "canceled",
        "2024-03-05",
        "T12:00",
        "+99:00",
        "1e999",
        "Mar",
        "EST",
        "https://a.example/b",
    ],
]
NAMES = (  # noqa: SIM905
    "id uri title headlines text bodies body_html value role name published date embargoed source url lang status"
    " items version examples counter_examples file tags expires sensitivity follow"
).split()
DOCUMENTS = [
    b'{"id": 1, "title": "Dam", "published": "2024-03-05"}\n{"id": "e", "examples": ["1", {"text": "Mud"}]}\n',
    b'{"version": "https://jsonfeed.org/version/1", "title": "T", "items": [\n{"id": 1, "title": "Dam"}\n]}',
    b'Title\nid;title;text;date\n1;Dam;"Mud\n""here""";5.3.2024\n',
    b'id,name,examples,tags,expires\ne,Dam,"[""1""]",a|b,2030-01-01\n',
    b"story_id,event_id,level\n1,e,YES\n2,e,no\n",
    b'<?xml version="1.0" encoding="utf-8"?><rss><channel><title>T</title><item><guid>1</guid><title>Dam &#233;'
    b"</title><link>/a</link><source>S</source><pubDate>5 Mar 2024 12:00 EST</pubDate></item></channel></rss>",
    b'<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>1</id><content type="html">Mud</content></entry></feed>',
    b'<newsItem guid="1"><contentSet><inlineXML><nitf><body><body.content><p>Mud &amp; water</p></body.content>'
    b"</body></nitf></inlineXML></contentSet></newsItem>",
    b"<html><head><title>Dam</title></head><body><article><p>Mud and water.</p></article></body></html>",
    gzip.compress(b'{"title": "Dam"}\n', mtime=0),
]

texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | st.text(max_size=10)
names = st.sampled_from(NAMES)
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=4,
)
items = st.dictionaries(names, texts | values, max_size=5)


@st.composite
def damaged(draw):
    data = draw(st.sampled_from(DOCUMENTS))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        patch = draw(st.binary(max_size=3) | texts.map(lambda text: text.encode(errors="surrogatepass")))
        data = data[:start] + patch + data[start + draw(st.sampled_from([0, 1, 5, 1000])) :]
    return data


def assert_settled(story):
    assert story_from(story) == story
    assert story_from_bytes(msgspec.json.encode(story)) == story


@settings(max_examples=250)
@given(items, texts, texts)
def test_a_story_read_again_is_the_same(item, title, text):
    item = {"title": title, "text": text} | item
    try:
        story = story_from(item)
    except BadInput:
        return
    assert_settled(story)
    assert story_from_bytes(json.dumps(item).encode()) == story


@settings(max_examples=200)
@given(items)
def test_an_event_read_again_is_the_same(item):
    try:
        event = event_from({"id": "e", "examples": ["1"]} | item)
    except BadInput:
        return
    assert event_from(json.loads(msgspec.json.encode(event))) == event


@settings(max_examples=350)
@given(damaged())
def test_damaged_documents_give_stories_or_one_line_problems(data):
    problems = []
    for story in stories_from_bytes(data, on_problem=problems.append):
        assert_settled(story)
    assert not any("\n" in problem for problem in problems)
    with suppress(BadInput):
        story_from_bytes(data)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "file"


@settings(max_examples=200)
@given(damaged())
def test_damaged_files_raise_only_bad_input(scratch, data):
    scratch.write_bytes(data)
    for reader in (read_events, read_labels, read_example):
        with suppress(BadInput):
            reader(scratch)
