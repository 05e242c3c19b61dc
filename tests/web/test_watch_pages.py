"""A watch's counts, happenings and forms, on a desk in this process."""

import re
from contextlib import closing

import pytest

from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import load_profile
from tdtstream.desk.desk import Desk
from tdtstream.reading import story_from
from tdtstream.web.app import create_app
from tests.kit import filler
from tests.web.running import Subject
from tests.web.team import add, client_of

FINE, STRIKE = Subject(), Subject()
TO = "to=2024-03-07"


def mention(subject, number, published, source, **fields):
    return (
        subject(number, title=f"Norrow {subject.name} {number}", published=published, source=source) | fields
    )


@pytest.fixture
def app(tmp_path):
    stories = [
        mention(FINE, 0, "2024-03-05T23:30:00Z", "Courier - Business"),
        mention(FINE, 1, "2024-03-06", "COURIER"),
        mention(FINE, 2, "2024-03-06T09:00:00Z", "Courier"),
        mention(FINE, 3, "2024-03-06T10:00:00Z", "<b>Gazette"),
        mention(STRIKE, 0, "2024-03-07T08:00:00Z", None, embargoed="2999-01-01T00:00:00Z"),
    ]
    with closing(Standalone(tmp_path / "desk.db", load_profile("default"))) as backend:
        background = [each | {"published": "2024-03-03T12:00:00Z"} for each in filler(120)]
        backend.publish([*map(story_from, [*background, *stories])])
        app = create_app(Desk(backend), None)
        client_of(app).post("/new/watch", data={"query": '"Norrow"', "save": True})
        yield app


def test_the_counts_and_the_happenings_follow_zones_sources_and_verdicts(app):
    client = client_of(app)

    def counts(options=""):
        (found,) = client.get(f"/api/mentions?event=norrow&days=3&{TO}&{options}").json()["events"]
        return [day["mentions"] for day in found["by_day"]], [tuple(it.values()) for it in found["by_source"]]

    def happenings(options=""):
        return client.get(f"/api/events/norrow/happenings?{TO}&{options}").json()["happenings"]

    assert counts() == ([1, 3, 1], [("Courier", 3), ("", 1), ("<b>Gazette", 1)])
    assert counts("time_zone=Asia/Tokyo")[0] == [0, 4, 1]
    fine, strike = happenings()
    assert sorted(fine["story_ids"]) == [FINE(number)["id"] for number in range(4)]
    assert (strike["examples"], strike["embargoed"]) == ([], "2999-01-01T00:00:00Z")
    assert [len(each["story_ids"]) for each in happenings("source=courier")] == [3]
    assert "1 happening on 5 Mar 2024" in client.get("/events/norrow?day=2024-03-05").text
    for path in "/events/norrow", "/compare?watch=norrow":
        assert "&lt;b&gt;Gazette" in client.get(path).text

    first, again = (client.post("/events/norrow/follow", data={"example": fine["examples"]}) for _ in "12")
    (follower,) = happenings()[0]["followed_by"]
    assert first.headers["location"].split("?")[0] == again.headers["location"] == f"/events/{follower['id']}"

    client.post("/api/events/norrow/feedback", json={"story_id": FINE(3)["id"], "yes": False})
    assert counts() == ([1, 2, 1], [("Courier", 3), ("", 1)])
    assert len(happenings()[0]["story_ids"]) == 3
    assert client.get("/api/events/norrow/exclusions").json()["exclusions"][0]["others"] == 0
    six = "&".join(f"event={number}" for number in range(6))
    for wrong in six, "event=norrow&days=0", "event=norrow&days=367", "event=norrow&to=0001-01-01":
        assert client.get(f"/api/mentions?{wrong}").status_code == 400


def test_a_search_becomes_one_watch_and_a_refused_form_keeps_what_was_typed(app):
    client = client_of(app)
    assert "About 1 match a day" in client.get("/stories?q=Norrow").text
    assert "Open its watch" in client.get('/stories?q="Norrow"').text
    assert "Watch this search" not in client.get("/stories?q=(Norrow").text
    form = {"query": "Norrow", "source": "Courier", "save": True}
    places = [client.post("/new/watch", data=form).headers["location"] for _ in "12"]
    assert places == ["/events/norrow-2?done=watching&found=2", "/events/norrow-2"]
    refused = client.post("/new/watch", data={"query": "a<b\r\nOR (c", "name": "Mine", "save": True})
    assert refused.status_code == 400
    for kept in "a&lt;b\nOR (c</textarea>", 'value="Mine"', "line 2, character 4", "OR <mark>(</mark>c":
        assert kept in refused.text


def test_a_viewer_is_offered_only_what_a_viewer_may_do(app):
    desk, story_id = app.state.desk, FINE(0)["id"]
    desk.judge("norrow", FINE(3)["id"], False)
    followed = client_of(app).post("/events/norrow/follow", data={"example": story_id})
    homes = "/events/norrow", followed.headers["location"].split("?")[0]
    development = desk.matches.of_stories("norrow", [story_id])[story_id].development
    paths = [home + tab for home in homes for tab in ("", "/timeline", "/matches", "/examples")]
    paths += [f"/events/norrow/developments/{development}", "/stories?q=Norrow", "/events", "/compare"]
    viewer, editor = (client_of(app, add(app, role)) for role in ("viewer", "editor"))
    for_editors = re.compile(
        r'(?:action|href)="[^"]*/(?:verdict|follow|exclude|backfill|settings|new)\b|id="pause"'
    )
    for path in paths:
        assert not for_editors.search(viewer.get(path).raise_for_status().text), path
        assert for_editors.search(editor.get(path).text), path
