import json
from datetime import UTC, datetime

import msgspec
import pytest

from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.reading import Labelled, event_from, read_events, read_labels, story_from

ITEMS = [{"id": "dam", "name": "Dam bursts", "examples": ["1", "2"]}, {"id": 7, "examples": [3]}]
EVENTS = [Event(id="dam", name="Dam bursts", examples=("1", "2")), Event(id="7", examples=("3",))]
LABELS = "story_id,event_id,level\n1,dam,YES\n2,dam,BRIEF\n2,port,NO\n"


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, ITEMS)),
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, ITEMS)),
        json.dumps(ITEMS, indent=2),
        json.dumps({"events": ITEMS}),
        '{"ID": "dam", "Name": "Dam bursts", "Examples": [1, 2]}\n{"id": 7, "name": null, "examples": 3}',
        "id,name,examples\ndam,Dam bursts,1 2\n7,,3\n",
        '\ufeffMy events;;\r\n\r\nID;Name;Examples\r\ndam;Dam bursts;"1; 2"\r\n;;\r\n7;;3\r\n',
        "id,name,examples\ndam,Dam bursts,\"['1', '2']\"\n7,,[3]\n",
        "id,title,description,examples\ndam,Dam bursts,The flood,1 2\n7,,A strike,3\n",
        "Event ID,Name,Example 1,Example 2\ndam,Dam bursts,1,2\n7,,3,\n",
        "event_id,name,story_id\ndam,Dam bursts,1\n7,,3\ndam,,2\n",
    ],
    ids=range(11),
)
def test_every_form_gives_the_same_events(content, saved):
    assert read_events(saved(content)) == EVENTS


def test_settings_and_stories_in_a_spreadsheet(saved, caplog):
    [event] = read_events(
        saved(
            "id;title;text;exclude;sensitivity;follow;paused;expires;owner\n"
            "dam;Dam bursts;Mud.;film review, anniversary;6,5;TRUE;no;2030-01-02;me\n"
            "dam;;Water.;;;;;;\n"
        )
    )
    assert event == Event(
        id="dam",
        examples=(story_from({"title": "Dam bursts", "text": "Mud."}), story_from({"text": "Water."})),
        exclude=("film review", "anniversary"),
        sensitivity=6.5,
        follow=True,
        expires=datetime(2030, 1, 2, tzinfo=UTC),
    )
    assert "'owner'" in caplog.text


@pytest.mark.parametrize("column", ["story_id", "id"])
def test_a_row_may_be_a_whole_story_with_its_id(column, saved):
    events = read_events(saved(f"event_id,{column},text\ndam,1,Mud.\n"))
    assert events == [Event(id="dam", examples=(Story("1", text="Mud."),))]


def test_an_example_is_read_as_it_would_be_on_the_wire():
    item = {"uri": "a", "headline": "Dam &amp; port", "body_html": "<p>Mud.</p>"}
    event = event_from({"id": "dam", "examples": [item], "counter_examples": [Story("b", "<b>Film</b>")]})
    assert event.examples == (story_from(item),)
    assert event.counter_examples == (Story("b", "Film"),)
    assert event_from(event) == event_from(json.loads(msgspec.json.encode(event))) == event


def test_only_an_events_file_may_refer_to_a_file(saved):
    article = saved("Dam bursts\n\nMud.", "examples/dam.txt")
    [event] = read_events(saved('{"id": "dam", "examples": [{"file": "examples/dam.txt"}]}'))
    assert event.examples == (story_from({"title": "Dam bursts", "text": "Mud."}),)
    assert read_events(saved("id,file\ndam,examples/dam.txt")) == [event]
    with pytest.raises(BadInput, match="only an events file"):
        event_from({"id": "dam", "examples": [{"file": str(article)}]})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no event"),
        ('{"id": "a", "examples": ["1"]}\n{"id": "b"}', "line 2: event 'b': it needs examples"),
        ('{"id": "a", "examples": ["1"]}\n{"id": "a", "examples": ["2"]}', "line 2: an earlier event"),
        ('{"id": "a", "examples": ["1"]}\n{"id": ', "line 2: not JSON"),
        ('{"examples": ["1"]}', "needs an id"),
        ('{"id": "a", "examples": ["1", {"id": "2"}]}', "example 2: no title or text"),
        ('{"id": "a", "examples": [{"file": "absent.txt"}]}', "example 1: cannot read .*absent.txt"),
        ('{"id": "a", "examples": ["1"], "exlude": ["x"]}', "unknown field `exlude`"),
        ('{"id": "a", "examples": ["1"], "sensitivity": 11}', "<= 9.* `sensitivity`"),
        ('{"id": "a", "examples": ["1"], "expires": "01/02/2030"}', "either number could be the month"),
        (json.dumps({"id": "a", "examples": list(range(101))}), "<= 100.* `examples`"),
        ("id,name,examples\na,One,1\na,Two,2\n", "line 3: name is 'Two' here and 'One'"),
        ("dam,1\nport,2\n", "no header row names id and examples"),
    ],
    ids=range(13),
)
def test_a_bad_events_file_names_the_cause(content, cause, saved):
    with pytest.raises(BadInput, match=cause):
        read_events(saved(content))


@pytest.mark.parametrize(
    "content",
    [
        LABELS,
        "\ufeff" + LABELS.replace("\n", "\r\n"),
        LABELS.replace(",", ";"),
        LABELS.replace("1,", "1.0,"),
        LABELS.replace(",", "\t"),
        LABELS.replace(",", " , "),
        "Labels, March\n,,\n" + LABELS + ",,\n\n",
        "Level,Event ID,Story ID,Notes\n,dam,1,\nbrief,dam,2,x\nNo,port,2,\nyes,dam,1,\n,,9,no event\n",
    ],
    ids=range(8),
)
def test_every_form_gives_the_same_labels(content, saved):
    labels = [(label.story_id, label.event_id, label.level) for label in read_labels(saved(content))]
    assert labels == [("1", "dam", "YES"), ("2", "dam", "BRIEF"), ("2", "port", "NO")]


def test_the_level_is_optional_and_the_line_is_kept(saved):
    assert read_labels(saved("Title\n\nstory_id,event_id\n\n007,dam\n")) == [Labelled("007", "dam", "YES", 5)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("story_id,event_id\n1,\n", "holds no label"),
        ("1,dam\n", "no header row names story_id and event_id"),
        (LABELS + "3,dam,maybe\n", "line 5: the level 'maybe'"),
        (LABELS + ",dam,YES\n", "line 5: the story_id is empty"),
        (LABELS + "1,dam,NO\n", "line 5: .* NO here and YES on line 2"),
        ((LABELS + "3,café,YES").encode("cp1252"), "line 5: not UTF-8"),
        (LABELS.encode("utf-16"), "not UTF-8"),
    ],
    ids=range(7),
)
def test_a_bad_labels_file_names_the_cause(content, cause, saved):
    with pytest.raises(BadInput, match=cause):
        read_labels(saved(content))


@pytest.mark.parametrize(
    "content",
    [
        '{"id": "dam", "examples": [1], "confirmed": [2, "3"], "note": "Ask the city desk, first"}',
        'id,examples,Confirmed,Notes\ndam,1,2 3,"Ask the city desk, first"\n',
        'id,examples,confirmed,note\ndam,1,2,"Ask the city desk, first"\ndam,,3,\n',
    ],
)
def test_confirmed_stories_and_a_note(content, saved):
    expected = Event(id="dam", examples=("1",), confirmed=("2", "3"), note="Ask the city desk, first")
    assert read_events(saved(content)) == [expected]


def test_a_confirmed_story_is_read_like_an_example():
    event = event_from({"id": "dam", "examples": [1], "confirmed": [{"headline": "Dam bursts"}]})
    assert event.confirmed == (story_from({"title": "Dam bursts"}),)
    with pytest.raises(BadInput, match="confirmed story 1"):
        event_from({"id": "dam", "examples": [1], "confirmed": [[]]})
