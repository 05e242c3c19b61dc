"""What belongs to a person, who changed what, and removed events."""

import re
import time
from contextlib import closing

import pytest
from lxml import html
from msgspec.structs import replace

from tdtstream.backends.backup import back_up, restore
from tdtstream.backends.standalone import Standalone
from tdtstream.core.event import Event
from tdtstream.core.feed import FeedSettings
from tdtstream.core.profile import load_profile
from tdtstream.desk.desk import Desk
from tdtstream.reading import story_from
from tdtstream.stores import losses
from tdtstream.web.app import create_app
from tdtstream.web.roles import RouteRoles
from tests.web.team import STORY, add, client_of

DAY = 86_400
FIRST, SECOND = STORY(1)["id"], STORY(2)["id"]


def history(client):
    entries = client.get("/api/events/e/history").raise_for_status().json()["history"]
    return [(each["name"], each["action"], each["subject"]) for each in reversed(entries)]


def text(client, path):
    return " ".join(html.fromstring(client.get(path).raise_for_status().text).text_content().split())


def test_verdicts_notes_and_changes_show_who_made_them(app):
    day, night = client_of(app, add(app, "editor", "Day")), client_of(app, add(app, "editor", "Night"))
    day.post("/api/events/e/feedback", json={"story_id": FIRST, "yes": True})
    day.post("/api/events/e/feedback", json={"story_id": SECOND, "yes": True})
    night.post("/events/e/verdict", data={"story": SECOND, "answer": "no", "back": "/"})
    night.patch(
        "/api/events/e", json={"note": "<b>Ask first</b>", "sensitivity": 7}, headers={"if-match": "*"}
    )
    page = text(client_of(app, add(app, "viewer")), "/events/e/matches")
    assert all(words in page for words in ("Confirmed by Day", "Rejected by Night", "<b>Ask first</b>Night"))
    night.delete("/api/events/e/feedback", params={"story_id": FIRST})
    day.post("/api/events/e/examples", json={"examples": [SECOND], "counter": True})
    day.delete("/api/events/e/examples", params={"story_id": SECOND})
    app.state.desk.people.remove(app.state.desk.people.require("night@example.org"))
    assert history(day) == [
        ("Command line", "registered", ""),
        ("Command line", "set", "note"),
        ("Day", "yes", FIRST),
        ("Day", "yes", SECOND),
        ("Night", "no", SECOND),
        ("Night", "set", "sensitivity"),
        ("Night", "set", "note"),
        ("Night", "undo", FIRST),
        ("Day", "counter-example", SECOND),
        ("Day", "example-removed", SECOND),
    ]
    assert "Night set the sensitivity to 7 (was 5)" in text(day, "/events/e/history")


def test_a_removed_event_comes_back_with_its_matches_as_they_now_stand(app):
    desk, editor = app.state.desk, client_of(app, add(app, "editor", "Day"))
    editor.post("/api/events/e/feedback", json={"story_id": FIRST, "yes": False})
    before, numbers = editor.get("/api/events/e/decisions").json(), desk.archive.latest()
    assert len(before["decisions"]) == 2
    editor.delete("/api/events/e")
    assert editor.get("/api/events/e").status_code == 404
    desk.register(Event(id="e", examples=(FIRST,)))
    assert (len(history(editor)), editor.get("/api/events/e/decisions").json()["decisions"]) == (1, [])
    assert editor.post("/api/events/e/restore").status_code == 409
    desk.remove("e")
    _, first = editor.get("/api/removed-events").json()["removed"]
    assert first["by"] == "Day"
    editor.post("/api/events/e/restore", params={"removal_id": first["id"]}).raise_for_status()
    assert (editor.get("/api/events/e/decisions").json(), desk.archive.latest()) == (before, numbers)
    assert [action for _, action, _ in history(editor)][-3:] == ["no", "removed", "restored"]
    editor.delete("/api/events/e/feedback", params={"story_id": FIRST})
    desk.backend.publish([story_from(STORY(3))])
    assert desk.matches.totals("e").standing == 3

    desk.remove("e")
    desk.backend.publish([replace(story_from(STORY(2)), status="canceled")])
    desk.backend.retention.change(days=1, latest=0)
    desk.backend.retention.apply(time.time() + 29 * DAY)
    editor.post("/api/events/e/restore").raise_for_status()
    assert desk.matches.of_stories("e", [SECOND])[SECOND].withdrawn
    assert desk.archive.story(FIRST).story.text == STORY(1)["text"]

    desk.remove("e")
    desk.backend.retention.apply(time.time() + 31 * DAY)
    assert (editor.post("/api/events/e/restore").status_code, desk.archive.story(FIRST)) == (404, None)


@pytest.mark.slow
@pytest.mark.parametrize("in_use", [False, True])
def test_a_backup_has_accounts_history_and_removed_events(app, tmp_path, in_use):
    editor = client_of(app, add(app, "editor", "Day"))
    editor.delete("/api/events/e")
    back_up(app.state.desk.backend, tmp_path / "backup")
    with closing(Standalone(tmp_path / "other.db", load_profile("default"))) as other:
        if in_use:
            other.publish([story_from({"id": "own", "text": "A story of its own"})])
        restore(other, tmp_path / "backup")
        restored = client_of(create_app(Desk(other), None))
        assert restored.get("/api/events").status_code == 401
        restored.headers["authorization"] = editor.headers["authorization"]
        restored.post("/api/events/e/restore").raise_for_status()
        assert history(restored)[-2:] == [("Day", "removed", ""), ("Day", "restored", "")]
        assert len(restored.get("/api/events/e/decisions").json()["decisions"]) == 2


def test_the_last_visit_and_the_time_zone_follow_the_person(app):
    one, other = add(app, "viewer", "One"), add(app, "viewer", "Other")
    laptop, phone, colleague = (client_of(app, person, "session") for person in (one, one, other))
    for client in laptop, colleague:
        client.get("/events")
    app.state.desk.backend.publish(
        [story_from(STORY(3, text=f"{STORY(3)['text']}. Police said 14 people died."))]
    )
    assert "since your last visit" in text(phone, "/events")
    phone.post("/seen", data={"shown": app.state.desk.archive.last()})
    phone.post("/time-zone", data={"name": "Asia/Tokyo"})
    for client, is_theirs in (laptop, True), (colleague, False):
        page = text(client, "/events")
        assert ("since your last visit" not in page, "Asia/Tokyo" in page) == (is_theirs, is_theirs)


@pytest.mark.slow
@pytest.mark.parametrize("role", ["viewer", "editor"])
def test_no_page_offers_a_link_or_a_form_that_the_role_cannot_use(app, role):
    desk, roles, person = app.state.desk, RouteRoles(app), add(app, role)
    desk.judge("e", FIRST, True)
    desk.register(Event(id="unmatched", examples=(STORY(0)["id"], SECOND)))
    desk.feeds.add("https://wire.example/rss", FeedSettings())
    losses.note(desk.backend.documents, "stories", "search", 1, "a loss")
    client, seen, due = (
        client_of(app, person),
        set(),
        ["/events", "/events?q=none", "/events/e?changed=1&ask=1"],
    )
    while due:
        page = html.fromstring(
            client.get(address := due.pop(), follow_redirects=True).raise_for_status().text
        )
        offered = [("GET", link) for link in page.xpath("//a/@href")]
        offered += [("POST", action) for action in page.xpath("//form[@method='post'][.//button]/@action")]
        for method, link in offered:
            path = re.split("[?#]", link)[0]
            if path.startswith("/"):
                needed = roles.needed(method, path)
                assert needed == "public" or person.has_role(needed), (address, link)
                if method == "GET" and path not in seen and not path.startswith("/api/"):
                    seen.add(path)
                    due.append(link)
    assert len(seen) > 20
