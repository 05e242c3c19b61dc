import subprocess
import sys
from datetime import UTC, datetime

import msgspec
import pytest

from tdtstream.core.errors import BadInput
from tdtstream.core.story import Story
from tdtstream.reading import Unreadable, parse_fields, story_from, story_from_bytes, story_from_text
from tdtstream.reading.limits import MAX_DEPTH, MAX_STORY_BYTES

URL = "https://courier.example/news/dam"
TITLE, TEXT = "Dam bursts", "Water covered the valley."
NOON = datetime(2024, 3, 5, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "item",
    [
        {
            "url": URL,
            "title": TITLE,
            "maintext": TEXT,
            "description": "Short",
            "date_publish": "2024-03-05 12:00",
        },
        {
            "url": URL,
            "title": TITLE,
            "text": TEXT,
            "summary": "",
            "publish_date": "2024-03-05T13:00:00+01:00",
        },
        {"id": None, "source": URL, "title": TITLE, "text": TEXT, "date": "2024-03-05T12:00:00"},
        {
            "url": URL,
            "title": TITLE,
            "description": TEXT,
            "content": None,
            "publishedAt": "2024-03-05T12:00:00Z",
        },
        {"link": URL, "title": {"rendered": TITLE}, "content": {"rendered": f"<p>{TEXT}</p>"}, "date": NOON},
        {"URL": URL, "Headline": TITLE, "Body": [TEXT], "Published At": NOON.timestamp()},
        {
            "uri": URL,
            "title": "SLUG",
            "headline": TITLE,
            "body_html": f"<p>{TEXT}</p>",
            "versioncreated": NOON,
        },
        {
            "uri": URL,
            "headlines": [{"role": "sub", "value": "Valley"}, {"role": "main", "value": TITLE}],
            "bodies": [{"contentType": "text/html", "value": "<p>Other</p>"}, {"value": TEXT}],
            "firstCreated": "2020-01-01T00:00:00Z",
            "versionCreated": "2024-03-05T12:00:00Z",
        },
    ],
    ids=["news-please", "newspaper", "trafilatura", "NewsAPI", "WordPress", "capitals", "ninjs 1", "ninjs 3"],
)
def test_usual_field_names(item):
    story = story_from(item)
    assert (story.id, story.title, story.text, story.published) == (URL, TITLE, TEXT, NOON)


def test_a_source_may_be_an_object():
    assert story_from({"title": TITLE, "source": {"id": None, "name": "Courier"}}).source == "Courier"


def test_a_mapping_leads_into_objects_and_lists_and_still_reads_what_publish_sends():
    fields = parse_fields(["title=head.lines.1", "ID = ref.no"])
    story = story_from({"ref.no": 7, "head": {"lines": ["Kicker", TITLE]}, "title": "Slug"}, fields)
    assert story == Story("7", TITLE)
    assert story_from_bytes(msgspec.json.encode(story), fields) == story


@pytest.mark.parametrize(
    ("setting", "cause"), [("title", "OURS=YOURS"), ("headline=x", "no field 'headline'")]
)
def test_a_wrong_mapping_is_refused(setting, cause):
    with pytest.raises(BadInput, match=cause):
        parse_fields([setting])


@pytest.mark.parametrize(("given", "expected"), [(7, "7"), (7.0, "7"), (0, "0"), (" 007 ", "007")])
def test_ids_become_text(given, expected):
    assert story_from({"id": given, "title": TITLE}).id == expected


def test_a_derived_id_follows_the_words_and_the_source_but_not_the_time():
    first = story_from({"title": TITLE, "published": "2024-03-05"}).id
    assert story_from({"title": TITLE, "published": "2024-03-06"}).id == first
    assert story_from({"title": TITLE, "text": TEXT}).id != first
    assert story_from({"title": TITLE, "source": "Courier"}).id != first


@pytest.mark.parametrize(
    "text",
    [
        "TRANSMET <TMS> TO BUY BARNES <B>, PHILLIPS <P> AND <BR>",
        "if a < b and c > d",
        "x<y and y>z",
        "AT&T and R&D; see ?a=1&copy=2&notify;",
        "Write to <desk@courier.example>",
        "Two\n\n  paragraphs",
    ],
)
def test_plain_text_is_left_alone(text):
    assert story_from({"text": text}).text == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>One</p><p>Two<br>three</p>", "One\nTwo\nthree"),
        ("<P>Un<B>broken</B>\n word</P>", "Unbroken word"),
        ("<style>p {}</style><p>Seen<script>hidden()</script><!-- no --></p>", "Seen"),
        ("<html><head><title>Tab</title></head><body><p>Page</p></body></html>", "Page"),
        ("<p>Transmet <TMS> says 1 < 2 &amp; more</p>", "Transmet <TMS> says 1 < 2 & more"),
        ("&lt;p&gt;Escaped &amp;amp; again&lt;/p&gt;", "Escaped & again"),
        ("<table><tr><td>a</td><td>b</td></tr></table>", "a\nb"),
        ('<?xml version="1.0" encoding="latin-1"?><p>Café</p>', "Café"),
        ("<div>" * 400 + "Deep</div>", "Deep"),
        ("<p>水 &eacute; <b>x</b>" * 9000, "\n".join(["水 é x"] * 9000)),
    ],
    ids=range(10),
)
def test_html_becomes_text(markup, text):
    assert story_from({"text": markup}).text == text


def test_half_an_emoji_is_replaced():
    assert story_from_bytes(rb'{"id": "a\ud83d", "text": "Flood \ud83d"}') == Story("a�", text="Flood �")


def test_a_withdrawn_story_needs_an_id_but_no_text():
    assert story_from({"uri": "a", "pubstatus": "cancelled"}) == Story("a", status="canceled")
    assert story_from({"id": "a", "title": TITLE, "status": "published"}).status == "usable"
    with pytest.raises(Unreadable, match="no title or text"):
        story_from({"pubStatus": "withheld"})


def test_an_embargo_is_kept():
    assert story_from({"title": TITLE, "embargoedUntil": "2024-03-05T07:00:00-05:00"}).embargoed == NOON


@pytest.mark.parametrize(
    "time",
    [
        "20240305T120000Z",
        "20240305T070000-0500",
        "20240305120000",
        "Tue, 5 Mar 2024 07:00:00 EST",
        "Di, 05 Mar 2024 13:00:00 +0100",
        "Tue Mar 05 2024 14:00:00 GMT+0200 (Eastern European Standard Time)",
        "Tue Mar 05 13:00:00 +0100 2024",
        "5 Mar 2024 19:00 WIB",
        "05.03.2024 12:00",
        "March 5, 2024 at 12:00 PM",
        "2024年3月5日 12:00",
        1709640000,
        "1709640000000",
    ],
)
def test_spellings_of_a_time(time):
    assert story_from({"title": TITLE, "published": time}).published == NOON


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("03/05/2024", "either number could be the month"),
        ("12:00", "lacks a year"),
        ("5 Mar 2024 12:00 IST", "time zone IST"),
        ("0001-01-01T00:00:00+02:00", "out of range"),
    ],
)
def test_a_time_is_never_guessed(time, cause, caplog):
    assert story_from({"title": TITLE, "published": time}).published is None
    assert cause in caplog.text


def test_a_missing_time_is_no_fault(caplog):
    assert story_from({"title": TITLE, "date_publish": "None"}).published is None
    assert not caplog.text


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "tombstone"),
        (b"", "not_json"),
        (b"Dam bursts", "not_json"),
        (b'{"title": "a"} {"title": "b"}', "not_json"),
        (b'{"title": "caf\xe9"}', "not_json"),
        (b'{"id": "a", "title": " ", "text": "<p></p>"}', "no_text"),
        (b"[1]", "malformed"),
        (b'{"text": 12}', "malformed"),
        (b"<newsItem><open></newsItem>", "malformed"),
        (b"<rss></rss>", "malformed"),
        (b'{"text": "' + b"a" * MAX_STORY_BYTES + b'"}', "too_big"),
        (b'{"text": "a", "id": "' + b"a" * 3000 + b'"}', "too_big"),
        (b'{"text": "a", "x": ' + b"[" * MAX_DEPTH + b"]" * MAX_DEPTH + b"}", "too_deep"),
        (b'{"text": "' + b"<b>" * 400_000 + b"</i>" * 400_000 + b'"}', "too_deep"),
        (b"[" * 200_000, "too_deep"),
        (b"<nitf>" * 150 + b"</nitf>" * 150, "too_deep"),
        (b"<nitf>" * 200_000, "too_deep"),
    ],
    ids=range(17),
)
def test_a_bad_record_has_a_reason_and_one_line(value, reason):
    with pytest.raises(Unreadable) as refused:
        story_from_bytes(value)
    assert refused.value.reason == reason
    assert "\n" not in str(refused.value)


def test_a_story_that_is_read_always_fits_in_a_record():
    longest = story_from({"text": "水" * 700_000})
    assert story_from_bytes(msgspec.json.encode(longest)) == longest
    with pytest.raises(Unreadable, match="limit of 4 MiB"):
        story_from({"text": "水" * (MAX_STORY_BYTES // 3)})


@pytest.mark.parametrize(
    ("pasted", "title", "text"),
    [
        (f"\ufeff{TITLE}\r\n\r\n{TEXT}\r\n", TITLE, TEXT),
        (f"{TEXT}\nHomes were lost.", "", f"{TEXT}\nHomes were lost."),
        ("Water covered the\nvalley.", "", "Water covered the\nvalley."),
    ],
)
def test_a_pasted_article(pasted, title, text):
    assert story_from_text(pasted) == story_from({"title": title, "text": text})


def test_clean_stories_load_no_parser():
    program = (
        "import sys; from tdtstream.reading import story_from;"
        "story_from({'title': 'A <TMS> b', 'published': '2024-03-05T12:00:00Z'});"
        "print(sorted({'lxml', 'feedparser', 'trafilatura', 'dateparser', 'httpx'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
