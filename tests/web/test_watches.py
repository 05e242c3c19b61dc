"""A watch on the desk's pages and in its API, on both back ends."""

import pytest
from playwright.sync_api import expect

from tests.servers import until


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
    for tab in ("", "/timeline", "/examples", "/settings", "/redecide", "/why"):
        assert desk.http.get(f"/events/{event}{tab}").status_code == 200
    for path in ("/", "/events", "/briefing", "/breaking", "/api/briefing"):
        assert desk.http.get(path).status_code == 200
    assert "character 5:" in desk.http.get("/stories?q=dam+(burst").text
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


def test_a_search_is_watched_narrowed_and_followed_by_keyboard(desk, page, story):
    name = f"Norrow{story.name}"
    news = [story(number, title=f"{name} is fined {number}", source=f"Wire {number}") for number in range(3)]
    recipe = {"id": f"{name}-cake", "title": f"{name} marzipan cake", "text": "Marzipan, and more marzipan."}
    desk.publish(*news, recipe)
    until(lambda: desk.api("GET", "/stories", params={"q": name})["total"] == 4)
    page.goto(f"/stories?q={name}")
    expect(page.locator(".offer")).to_contain_text(" match")
    with page.expect_navigation():
        page.keyboard.press("w")
    rows = page.locator(".happening")
    expect(rows.first).to_contain_text("3 mentions in 3 sources")
    expect(rows).to_have_count(2)
    expect(rows.last.locator("h3 mark")).to_have_text(name)
    home = page.url

    for key in "jjn":
        page.keyboard.press(key)
    expect(rows).to_have_count(1)
    with page.expect_navigation():
        page.keyboard.press("l")
    page.locator("[data-item]", has_text="no other match").first.press("Enter")
    expect(page.locator(".asked code")).to_have_text(f'{name} -"{name} marzipan"')

    with page.expect_navigation():
        page.get_by_role("link", name="Edit the query", exact=True).click()
    query = page.get_by_label("Query")
    query.fill(f"{name} (fined")
    expect(page.locator("#mistake mark")).to_have_text("(")
    page.get_by_label("Note for the next shift").fill("Kept")
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Note for the next shift")).to_have_value("Kept")
    expect(query).to_have_js_property("selectionStart", len(name) + 1)
    page.keyboard.press("Delete")
    expect(page.locator("#outlook")).to_contain_text("finds 3 kept stories")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".asked code")).to_have_text(f"{name} fined")

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(home)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for key in "jf":
        page.keyboard.press(key)
    expect(page.locator("h1")).to_contain_text(f"{name} is fined")
    page.goto(home)
    expect(page.get_by_role("link", name="Following")).to_be_visible()
    page.get_by_role("link", name="Compare").click()
    expect(page.locator(".figures").first).to_contain_text("100%")
