import gzip
import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tdtstream.core.errors import BadInput
from tdtstream.core.story import Story
from tdtstream.reading import read_example, read_stories, stories_from_bytes
from tdtstream.reading.limits import MAX_DOCUMENT_BYTES, MIB

ITEMS = [
    {"id": "1", "title": "Dam bursts", "text": 'Water, "mud"; rubble.\nCafé shut.'},
    {"id": "2", "title": "Port strike", "text": "Cranes idle."},
]
STORIES = [Story(**item) for item in ITEMS]
ONE, TWO = map(json.dumps, ITEMS)
CSV = 'id,title,text\n1,Dam bursts,"Water, ""mud""; rubble.\nCafé shut."\n2,Port strike,Cranes idle.\n'
SEMICOLONS = 'ID;Title;Text\n1;Dam bursts;"Water, ""mud""; rubble.\nCafé shut."\n2;Port strike;Cranes idle.\n'
FORMS = {
    "JSON Lines": f"{ONE}\n{TWO}",
    "JSON Lines from Windows": f"\ufeff{ONE}\r\n\r\n{TWO}\r\n",
    "joined files": f"\ufeff{ONE}\n\ufeff{TWO}\n",
    "array": json.dumps(ITEMS),
    "indented array": json.dumps(ITEMS, indent=2),
    "array with an item a line": f"[\n{ONE},\n{TWO}\n]",
    "jq": "\n".join(json.dumps(item, indent=2) for item in ITEMS),
    "answer of an API": json.dumps({"status": "ok", "articles": ITEMS}, indent=1),
    "nested answer": json.dumps({"response": {"docs": ITEMS}}),
    "gzip": gzip.compress(f"{ONE}\n".encode()) + gzip.compress(TWO.encode()),
    "CSV": CSV,
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "title row": "Stories of the week;;\n;;\n\n" + SEMICOLONS + ";;\n\n",
    "tabs": 'id\ttitle\ttext\n1\tDam bursts\t"Water, ""mud""; rubble.\nCafé shut."\n2\tPort strike\tCranes idle.',
    "header again": CSV.replace("2,Port", "id,title,text\n2,Port"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_stories(form, read, saved):
    assert read(FORMS[form]) == (STORIES, [])
    assert list(stories_from_bytes(saved(FORMS[form]).read_bytes())) == STORIES


def test_bad_lines_are_named_and_the_rest_is_read(read):
    stories, problems = read(f'oops\n{{"id": "x", "ti\n{ONE}\n\n{{"id": "y"}}\n7\n{TWO}\n', "wire.jsonl")
    assert stories == STORIES
    assert [problem.split(": ")[:2] for problem in problems] == [
        ["wire.jsonl, line 1", "not JSON"],
        ["wire.jsonl, line 2", "not JSON"],
        ["wire.jsonl, line 5", "no title or text among the fields ['id']"],
        ["wire.jsonl, line 6", "a story is an object with a title or a text, not 7"],
    ]


def test_a_problem_raises_unless_it_is_handled(saved):
    with pytest.raises(BadInput, match="line 2: not JSON"):
        list(read_stories(saved(f"{ONE}\noops\n")))


def test_bad_rows_are_named_by_their_line_in_the_file(read):
    stories, problems = read(b"Export\n\n" + CSV.encode() + b'3,a,b,c\n4,caf\xe9,\n5,,\n6,"open\n7,a,b\n')
    assert stories == STORIES
    causes = ["7: more cells", "8: not UTF-8", "9: no title", "10: the quotation marks from here to line 11"]
    assert len(problems) == len(causes)
    assert all(f"line {cause}" in problem for cause, problem in zip(causes, problems, strict=True))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n", "no header row names a title or a text"),
        ("id,title,Title\n1,a,b\n", "two columns are named 'title'"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (ONE.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04\0\0", "workbook"),
        ('[\n{"title": "a"},\n{"title": }\n]', "line 3: not JSON"),
        ("<catalog/>", "not NewsML-G2, NITF, RSS or Atom"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(content, cause, read):
    stories, [problem] = read(content)
    assert not stories
    assert cause in problem


def test_an_empty_file_gets_a_warning(read, caplog):
    assert read("") == ([], [])
    assert "input is empty" in caplog.text


def test_a_mapping_names_columns_too(read):
    assert read("Nr;Kopf\n1;Dam\n", fields={"id": "nr", "title": "Kopf"}) == ([Story("1", "Dam")], [])


def test_a_story_with_a_list_of_its_own_is_one_story(read):
    assert read(json.dumps(ITEMS[1] | {"items": [{"title": "Related"}]})) == (STORIES[1:], [])


def test_a_cell_may_be_as_long_as_a_story(read):
    assert read("id,text\n1," + "a" * 700_000) == ([Story("1", text="a" * 700_000)], [])


def test_what_came_before_damage_in_gzip_is_kept(read):
    stories, [problem] = read(gzip.compress(f"{ONE}\n{TWO}\n".encode())[:-4])
    assert stories == STORIES
    assert "cut short" in problem


def test_a_gzip_bomb_is_refused(read):
    stories, [problem] = read(gzip.compress(b" " * (16 * MIB)) * 100)
    assert not stories
    assert "expands past the limit" in problem


def test_an_endless_line_is_skipped_and_a_huge_document_refused(read):
    filler = "a" * (MAX_DOCUMENT_BYTES + MIB)
    assert read(f'{ONE}\n{{"text": "{filler}"}}\n{TWO}') == (
        STORIES,
        ["input, line 2: the line is larger than the limit of 64 MiB"],
    )
    assert read(f"<nitf>{filler}</nitf>") == ([], ["input: the document is larger than the limit of 64 MiB"])


def test_a_folder_is_read_in_order_of_name(saved, tmp_path, caplog):
    saved(gzip.compress(TWO.encode()), "day10.jsonl.gz")
    saved(ONE, "day2/a.JSON")
    saved("Ferry sinks", "later.txt")
    saved(ONE, ".hidden/a.json")
    saved("Notes", "README.md")
    assert [story.title or story.text for story in read_stories(tmp_path)] == [
        "Dam bursts",
        "Port strike",
        "Ferry sinks",
    ]
    assert "README.md" in caplog.text


def test_a_missing_file_or_an_empty_folder_is_an_error_not_a_skip(tmp_path):
    with pytest.raises(BadInput, match="No such file"):
        list(read_stories(tmp_path / "absent", on_problem=print))
    with pytest.raises(BadInput, match="holds no file"):
        list(read_stories(tmp_path, on_problem=print))


@pytest.mark.timeout(30)
@pytest.mark.parametrize(("header", "line"), [("", '{"id": "ID", "title": "Dam"}'), ("id,title\n", "ID,Dam")])
def test_standard_input_is_read_as_it_arrives(header, line):
    program = "from tdtstream.reading import read_stories\nfor story in read_stories('-'): print(story.id)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", program], text=True, **pipes) as reader:
        reader.stdin.write(header)
        for story_id in "ab":
            print(line.replace("ID", story_id), file=reader.stdin, flush=True)
            assert reader.stdout.readline() == f"{story_id}\n"


@pytest.mark.parametrize("first", ["Dam bursts", "[Update] Dam bursts", "<TMS> dam bursts", "Story"])
def test_an_example_may_be_plain_text(first, saved):
    [story] = read_example(saved(f"{first}\n\nWater, mud, rubble.\n"))
    assert (story.title, story.text) == (first, "Water, mud, rubble.")


def test_an_example_may_be_any_file_of_stories(saved):
    assert read_example(saved(CSV)) == read_example(saved(FORMS["jq"], "a.txt")) == STORIES
    with pytest.raises(BadInput, match="holds no story"):
        read_example(saved("[]", "a.json"))


def test_a_saved_web_page_gives_its_article_alone(saved, tmp_path):
    paragraphs = [
        f"Water from the burst dam at Orlé reached the {place} on Tuesday, and crews worked through the night "
        "to bring those who lived there to higher ground, the council said."
        for place in ("old town", "railway yards", "lower farms")
    ]
    page = f"""<!DOCTYPE html><html><head><meta charset="utf-8"><title>Dam bursts | Courier</title>
        <link rel="canonical" href="https://courier.example/dam">
        <meta property="article:published_time" content="2024-03-05T12:00:00Z"></head>
        <body><nav><a href="/">Home</a> <a href="/sport">Sport</a></nav>
        <article><h1>Dam bursts</h1><p>{"</p><p>".join(paragraphs)}</p></article>
        <footer>Subscribe today</footer></body></html>"""
    saved(page.replace("dam", "advert"), "page_files/frame.html")
    [story] = read_example(saved(page, "page.html"))
    assert (story.id, story.title) == ("https://courier.example/dam", "Dam bursts")
    assert story.text.splitlines() == paragraphs
    assert story.published == datetime(2024, 3, 5, 12, tzinfo=UTC)
    assert read_example(tmp_path) == [story]
