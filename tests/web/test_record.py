"""After "12 dead" has matched, with two copies from other outlets, every view tells the same truth."""

import csv
import io
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from msgspec.structs import replace

from tdtstream.backends.standalone import Standalone
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.reading import story_from
from tdtstream.web.app import create_app
from tests.kit import filler

BODY = (
    "The ferry Aurora capsized off Kestrel Point in a gale on Monday, the coastguard said. Rescue boats and divers "
    "searched the wreck of the ferry through the night, and survivors were taken to the harbour at Kestrel. "
    "The owners of the Aurora said that the ferry had passed an inspection in spring, and promised an inquiry. "
)
EXAMPLE = Story(
    "example",
    "Ferry Aurora capsizes off Kestrel Point",
    "Coastguard boats and divers raced to the "
    "wreck after the ferry Aurora capsized in a gale off Kestrel Point. Survivors reached the harbour.",
)
OFF_TOPIC = Story("wire", "Chess final drawn", "The last round ended level after five hours.", source="Wire")


def report(story_id, dead):
    title, text = f"Ferry capsizes: {dead} dead", f"{BODY}Police said {dead} people were dead."
    return Story(story_id, title, text, datetime.now(UTC), story_id.title())


def open_desk(path):
    backend = Standalone(path, load_profile("default"))
    desk = Desk(backend)
    backend.publish([*map(story_from, filler(120)), EXAMPLE])
    desk.register(Event(id="ferry", name="Ferry", examples=("example",)))
    backend.publish([report("wire", 12), report("herald", 12), report("courier", 12)])
    return desk


@pytest.fixture
def ferry(tmp_path):
    desk = open_desk(tmp_path / "desk.db")
    http = TestClient(create_app(desk, None), "http://localhost")

    def get(path):
        return http.get(path).raise_for_status()

    def rows():
        export = get("/api/events/ferry/decisions.csv").content.decode("utf-8-sig")
        return {row["story_id"]: row for row in csv.DictReader(io.StringIO(export))}

    def current():
        decisions = get("/api/events/ferry/decisions").json()["decisions"]
        return {each["story_id"]: each["current"] for each in decisions}  # of each story's first decision

    def exported():
        return (
            get("/api/briefing?format=markdown").text + get(get("/api/atom?event=ferry").json()["url"]).text
        )

    with closing(desk.backend):
        assert [row["copy_of"] for row in rows().values()] == ["wire", "wire", ""]
        assert "12 dead" in exported()
        publish = desk.backend.publish
        yield SimpleNamespace(
            desk=desk, publish=publish, get=get, rows=rows, current=current, exported=exported
        )


def test_the_copies_of_a_corrected_story_are_marked_everywhere(ferry):
    ferry.publish([report("wire", 2), report("late", 12), report("prompt", 2)])
    assert {story: (row["corrected"], row["standing"]) for story, row in ferry.rows().items()} == {
        "wire": ("yes", "yes"),
        "prompt": ("", "yes"),
        **dict.fromkeys(("herald", "courier", "late"), ("original", "no")),
    }
    for page in "/events/ferry", "/events/ferry/matches":
        assert ferry.get(page).text.count("Before the correction") == 3
    assert ferry.get("/stories?q=ferry").text.count("Before the correction") == 3
    assert "Before the correction" in ferry.get("/story?id=herald").text
    assert ferry.get("/api/stories?q=herald").json()["stories"][0]["original_corrected"]
    assert "original has been corrected" in ferry.get("/events/ferry/why?story=herald").text
    assert "12 dead" not in ferry.exported() + ferry.get("/events").text
    assert ": 2 dead" in ferry.exported()
    assert ferry.current()["herald"]["original_corrected"]
    assert ferry.current()["wire"].items() >= {"overtaken": True, "title": "Ferry capsizes: 2 dead"}.items()


def test_a_copy_that_takes_up_the_correction_stands_again(ferry):
    ferry.publish([report("wire", 2), report("herald", 2)])
    assert [ferry.rows()[story]["standing"] for story in ("herald", "courier")] == ["yes", "no"]


def test_no_copy_leads_once_the_corrected_story_no_longer_matches(ferry):
    ferry.publish([OFF_TOPIC])
    assert "12 dead" not in ferry.exported() + ferry.get("/events/ferry").text
    assert "No current match" in ferry.get("/events/ferry").text
    page = ferry.get("/events/ferry/matches").text
    assert page.index("no longer a match") < page.index("Before the correction")


def test_a_story_corrected_during_a_pause_shows_its_new_version(ferry):
    ferry.desk.registry.update("ferry", {"paused": True})
    ferry.publish([report("wire", 2)])
    ferry.desk.registry.update("ferry", {"paused": False})
    assert "no longer a match" not in ferry.get("/events/ferry/matches").text
    assert ": 2 dead" in ferry.exported()
    assert "12 dead" not in ferry.exported()


def test_the_api_shows_a_retraction(ferry):
    ferry.publish([Story("wire", status="canceled")])
    now = ferry.current()
    assert (now["wire"]["withdrawn"], now["herald"]["original_withdrawn"]) == (True, True)
    assert not any(each["standing"] for each in now.values())


def test_the_api_shows_a_no_until_it_is_undone(ferry):
    ferry.desk.judge("ferry", "wire", False)
    assert {(each["verdict"], each["standing"]) for each in ferry.current().values()} == {(False, False)}
    assert "12 dead" not in ferry.exported()
    ferry.desk.registry.change("ferry", lambda event: replace(event, verdicts=()))
    assert {(each["verdict"], each["standing"]) for each in ferry.current().values()} == {(None, True)}


def test_a_match_outlasts_the_streams_store(ferry):
    with ferry.desk.backend.db.writing() as sql:
        sql.execute("DELETE FROM entries")
    assert ferry.desk.store.find("wire") is None
    for page in "/story?id=wire", "/events/ferry/why?story=wire":
        assert "promised an inquiry" in ferry.get(page).text
    assert "promised an inquiry" in ferry.desk.judge("ferry", "wire", True).verdicts[0].example.story.text
    other = ferry.desk.register(Event(id="other", examples=("herald",)))
    assert "promised an inquiry" in other.examples[0].story.text


def test_a_briefing_says_what_it_had_no_room_for(ferry):
    ferry.publish(
        [Story("toll", "Ferry toll rises to 40 dead", f"Police said 40 people were dead. {EXAMPLE.text}")]
    )
    (section,) = ferry.get("/api/briefing?length=1").json()["events"]
    assert ([item["story_id"] for item in section["items"]], section["left_out"]) == (["toll"], 1)
    assert "1 more development not shown" in ferry.get("/briefing?length=1").text
