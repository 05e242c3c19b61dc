"""A watch on the desk's pages and in its API, on both back ends."""

import pytest


@pytest.fixture
def watch(desk, story):
    """A watch on a name of its own, with one story from before it and one from after."""
    name = f"Ørsted{story.name.replace('-', '')}"
    text = f"{'Turbines turned all day. ' * 200}Then {name} sold < 3 farms."
    desk.publish({"id": f"{story.name}-early", "title": f"{name} wins a wind auction"})
    desk.api("POST", "/events", 201, json={"id": story.name, "query": name.replace("Ø", "O")})
    desk.publish({"id": f"{story.name}-late", "title": "A calm day at sea", "text": text})
    desk.decisions(story.name, 1)
    return story.name, name


def test_the_pages_show_the_marked_mention(desk, watch):
    event, name = watch
    marked = f"Then <mark>{name}</mark> sold &lt; 3 farms"
    for path in (f"/events/{event}/matches", f"/events/{event}/why?story={event}-late", f"/stories?q={name}"):
        assert marked in desk.http.get(path).text
    for tab in ("", "/questions", "/near-misses", "/examples", "/settings", "/redecide", "/why"):
        assert desk.http.get(f"/events/{event}{tab}").status_code == 200
    for path in ("/", "/events", "/briefing", "/breaking", "/api/briefing"):
        assert desk.http.get(path).status_code == 200
    assert "character 5 " in desk.http.get("/stories?q=dam+(burst").text
    assert "character 5 " in desk.http.get("/api/stories?q=dam+(burst").text


def test_a_backfill_a_no_and_an_explanation(desk, watch):
    event, name = watch
    desk.api("POST", f"/events/{event}/backfill")
    assert len(desk.decisions(event, 2)) == 2
    judged = desk.api("POST", f"/events/{event}/feedback", json={"story_id": f"{event}-early", "yes": False})
    assert (judged["state"], "examples" in judged["event"]) == ("active", False)
    page = desk.http.get(f"/events/{event}/why?story={event}-early").text
    assert "This story is rejected" in page
    assert f"<mark>{name}</mark>" in page
