"""The formats' public samples. No words of theirs stand here: titles and texts are found in the files."""

import html
import json
import re

import msgspec
import pytest

from tdtstream.reading import read_stories, story_from_bytes
from tests.shared import shared

# For each sample, oldest story first: the end of its id, its time, and the words in its title and its text.
SAMPLES = {
    "feeds/atom_example_2.xml": [
        ("tory204131", "2019-07-30 05:41", 16, 41),
        ("tory204156", "2019-07-31 11:54", 20, 43),
    ],
    "feeds/atom_mediarss_newscred_1.xml": [("fd6b726791", "2019-04-05 21:04", 4, 2)],
    "feeds/jsonfeed_example_1.json": [
        ("-for-win95", "2020-01-21 01:07", 4, 5),
        ("s-iphone-x", "2020-01-24 23:46", 7, 33),
    ],
    "feeds/rss_0.91_encoding_1.xml": [("200406.php", None, 5, 5)],
    "feeds/rss_0.91_missing_id.xml": [(None, None, 12, 15)],
    "feeds/rss_1.0_iso8859.xml": [("71451.html", "2023-01-25 18:03", 5, 21)],
    "feeds/rss_2.0_bbc.xml": [("t:m000sjxt", "2021-02-25 10:15", 2, 11)],
    "feeds/rss_2.0_example_3.xml": [("0008d5eaad", "2019-08-02 15:35", 11, 34)],
    "feeds/rss_2.0_ilgiornale.xml": [("85649.html", "2022-11-15 20:15", 13, 26)],
    "feeds/rss_2.0_spiegel.xml": [("c6011b9fa2", "2021-02-06 23:01", 11, 11)],
    "newsml-g2/LISTING_1_A_NewsML-G2_News_Item.xml": [("INANCE-FED", "2018-10-21 21:25", 7, 0)],
    "newsml-g2/LISTING_2_NewsML-G2_Text_Document.xml": [("INANCE-FED", "2018-11-21 21:25", 7, 133)],
    "newsml-g2/LISTING_3_Photo_in_NewsML-G2.xml": [("0062134533", "2018-10-12 06:42", 9, 115)],
    "ninjs/v1.4_businesswire_zh.json": [("5006126/zh", "2013-06-05 21:00", 1, 4)],
    "ninjs/v1.6_complex_text.json": [("0709med123", "2013-07-09 10:37", 9, 158)],
    "ninjs/v1.6_simple_text.json": [("709simp123", "2013-07-09 10:37", 9, 158)],
    "ninjs/v2.1_dpa_text.json": [("-99-167362", "2019-05-10 14:02", 6, 437)],
    "ninjs/v2.1_tt_text_image.json": [("g-a0f2d045", "2021-05-26 11:40", 5, 154)],
    "ninjs/v2.2_simple_text.json": [("709simp123", "2013-07-09 10:37", 9, 158)],
    "ninjs/v3.0_ap_video.json": [("=0a3aza9c0", "2019-11-14 18:50", 7, 37)],
    "ninjs/v3.0_dpa_text.json": [("-99-167362", "2019-05-10 14:02", 6, 437)],
    "ninjs/v3.0_ntb_text.json": [("07599f2872", "2019-08-09 09:46", 6, 22)],
    "ninjs/v3.1_complex_text.json": [("0709med123", "2013-07-09 10:37", 9, 158)],
    "ninjs/v3.1_event.json": [("conference", None, 5, 0)],
    "ninjs/v3.1_photo_only.json": [("9simpPh123", "2013-07-08 08:12", 4, 63)],
    "nitf/LISTING_22_Sports_story_in_NewsML-G2NITF.xml": [("56-preview", "2018-10-19 15:45", 10, 205)],
    "nitf/LISTING_25_An_NITF_marked-up_article_conveyed_in_inlineXML.xml": [(None, None, 8, 47)],
}
EMPTY = {
    "newsml-g2/ap_metadata_example.xml": "no title or text",
    "newsml-g2/LISTING_24_News_Message_conveying_a_complete_News_Package.xml": "no title or text",
    "newsml-g2/LISTING_6_Simple_NewsML-G2_Package.xml": "package refers to stories but holds none",
}


def words_in(path):
    """The file's words in order, run together, without tags."""
    data = path.read_bytes()
    text = data.decode("latin-1" if b"ISO-8859-1" in data[:60] else "utf-8")
    if path.suffix == ".json":
        text = json.dumps(json.loads(text), ensure_ascii=False).replace("\\n", "").replace('\\"', '"')
    text = html.unescape(html.unescape(text.replace("<![CDATA[", "")))
    return "".join(re.sub("<[^<>]*>", "", text).split())


def test_every_sample_is_listed():
    folder = shared("formats")
    found = {str(path.relative_to(folder)) for path in folder.glob("*/*") if path.suffix in (".json", ".xml")}
    assert {name for name in found if not name.startswith("faults/")} == {*SAMPLES, *EMPTY}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gives_its_stories(name):
    path = shared("formats", name)
    for story, (id_end, time, title, text) in zip(read_stories(path), SAMPLES[name], strict=True):
        assert story.id.endswith(id_end) if id_end else re.fullmatch("[0-9a-f]{32}", story.id)
        assert (story.published and f"{story.published:%F %R}") == time
        assert (len(story.title.split()), len(story.text.split())) == (title, text)
        assert "".join(story.title.split()) in words_in(path)
        assert "".join(story.text.split()) in words_in(path)
        assert story_from_bytes(msgspec.json.encode(story)) == story
        assert name.startswith("feeds/") or story_from_bytes(path.read_bytes()) == story


@pytest.mark.parametrize("name", EMPTY)
def test_a_sample_with_no_story_says_why(name):
    problems = []
    assert not list(read_stories(shared("formats", name), on_problem=problems.append))
    assert problems
    assert all(EMPTY[name] in problem for problem in problems)
