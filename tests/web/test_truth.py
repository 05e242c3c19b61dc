"""An event can be mended, and pages say what is so. In real Chromium, on both back ends."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import Error, expect

from tests.servers import until
from tests.web.running import on_one_backend, page_of

ANY = {"if-match": "*"}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def caching_browser(chromium):
    return chromium(cache=True)


@pytest.fixture(params=["browser", "caching_browser"])
def either_page(request, chromium, desk):
    """With and without the back/forward cache."""
    with page_of(request.getfixturevalue(request.param), desk) as opened:
        yield opened


def settings_of(desk, event):
    return desk.api("GET", f"/events/{event}")["event"]


def save(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()


def back(page):
    """Return once the page before is shown, and is not one that the cache kept."""

    def is_shown():
        with suppress(Error):  # the page may be on its way out
            return page.evaluate("!window.left && !window.kept && document.readyState == 'complete'")

    page.evaluate("window.left = true; history.back()")
    until(is_shown)


@on_one_backend
def test_a_rule_that_is_cleared_after_back_is_gone_and_commas_part_words(desk, either_page, event):
    page = either_page
    page.goto(f"/events/{event}/settings")
    page.evaluate("window.kept = true")
    page.get_by_label("Words that it must have").fill("harbour")
    page.get_by_label("Words that rule it out").fill("drill, exercise")
    save(page)
    assert settings_of(desk, event)["exclude"] == ["drill", "exercise"]
    back(page)
    page.get_by_label("Words that it must have").fill("")
    save(page)
    assert "require" not in settings_of(desk, event)


@on_one_backend
def test_going_back_and_saving_keeps_what_another_has_changed(desk, either_page, event):
    page = either_page
    page.goto(f"/events/{event}/settings")
    page.evaluate("window.kept = true")
    page.get_by_label("Name", exact=True).fill("Mine")
    save(page)
    desk.api("PATCH", f"/events/{event}", json={"name": "Theirs"}, headers=ANY)
    back(page)
    page.get_by_label("Note for the next shift").fill("Ring the port")
    save(page)
    assert (settings_of(desk, event)["name"], settings_of(desk, event)["note"]) == ("Theirs", "Ring the port")
    page.goto(f"/events/{event}")
    expect(page.locator(".note")).to_contain_text("Ring the port")


@on_one_backend
def test_a_draft_outlasts_back_and_a_reload(desk, either_page, story):
    page = either_page
    desk.publish(*map(story, range(5)))
    page.goto("/new")
    page.evaluate("window.kept = true")
    page.get_by_role("searchbox").fill(story.name)
    expect(page.locator("#results li")).to_have_count(5)
    for count, number in enumerate((1, 3), 1):
        page.locator(f"#results [value='{story(number)['id']}']").check()
        expect(page.locator(".chosen li:has(button)")).to_have_count(count)
    page.get_by_label("Name").fill(story.name)
    page.get_by_role("link", name="Stories", exact=True).click()
    page.wait_for_url("**/stories")
    desk.publish(story(5), story(6))
    back(page)
    page.reload()
    page.get_by_role("button", name="Start tracking").click()
    expect(page.locator("#notice")).to_contain_text("Now tracking")
    assert {one["id"] for one in settings_of(desk, story.name)["examples"]} == {
        story(1)["id"],
        story(3)["id"],
    }


def test_what_another_does_to_the_event_shows_and_their_verdict_is_not_replaced(desk, page, story, event):
    desk.publish(story(1), story(2))
    desk.decisions(event, 2)
    page.goto(f"/events/{event}/matches")
    stale = {"story": story(1)["id"], "seen": "none", "answer": "yes", "back": "/"}
    desk.api("POST", f"/events/{event}/feedback", json={"story_id": story(1)["id"], "yes": False})
    expect(page.locator("[data-item]").last).to_contain_text("Rejected")
    assert desk.http.post(f"/events/{event}/verdict", data=stale).status_code == 409
    desk.api("PATCH", f"/events/{event}", json={"paused": True}, headers=ANY)
    expect(page.locator("#state")).to_contain_text("Paused")
    expect(page.locator(".live")).not_to_have_text("Live")
    desk.api("DELETE", f"/events/{event}", 204)
    expect(page.locator("main")).to_contain_text("no event")


@on_one_backend
def test_on_a_phone_the_next_step_is_a_tap_away_and_nothing_is_covered(desk, browser, story):
    desk.publish(*map(story, range(30)))
    with page_of(browser, desk, **PHONE) as page:
        page.goto(f"/new?q={story.name}")
        for count in (1, 2):
            page.locator("#results [name=example]").nth(count).tap()
            expect(page.locator("#onward")).to_contain_text(f"Go on with {count}")
        page.get_by_role("link", name="Go on with 2 examples").tap()
        expect(page.locator(".chosen")).to_be_in_viewport()
        page.get_by_label("Name").tap()
        page.get_by_role("button", name="Older").tap()
        expect(page.locator("#results .pager")).to_contain_text("Page 2")
        expect(page.locator("#results li").first).to_be_in_viewport()
        page.get_by_role("button", name="Start tracking").tap()
        expect(page.locator("#notice")).to_contain_text("Now tracking")


def test_a_burst_does_not_move_the_focus_to_another_story(desk, page, story, event):
    desk.publish(story(1))
    desk.decisions(event, 1)
    page.goto(f"/events/{event}/matches")
    page.keyboard.press("j")
    desk.publish(*map(story, range(2, 70)))
    expect(page.locator(".chart figcaption")).to_contain_text("69 matches")
    page.keyboard.press("y")
    (verdict,) = until(lambda: desk.api("GET", f"/events/{event}")["verdicts"])
    assert story(1)["id"] in json.dumps(verdict)


def test_looking_back_a_week_previews_and_files_that_week(desk, page, story):
    days = {
        number: (datetime.now(UTC) - timedelta(age)).isoformat()
        for number, age in enumerate((0, 1, 2, 9, 10))
    }
    desk.publish(*(story(number, published=day) for number, day in days.items()))
    page.goto(f"/new?example={story(0)['id']}")
    expect(page.locator("#outlook")).to_contain_text("It matches 4 of")
    page.get_by_label("Find what I missed in").select_option("week")
    expect(page.locator("#outlook")).to_contain_text("It matches 2 of")
    page.get_by_role("button", name="Start tracking").click()
    expect(page.locator("#notice")).to_contain_text("Found 2 earlier matches")


def test_an_upload_says_what_became_of_it(desk, page, story, saved):
    lines = saved("\n".join(json.dumps(story(number)) for number in range(50)), "stories.jsonl")
    for file, outcome in [
        (lines, "Took in 50 stories"),
        (lines, "No new story; 50 repeats"),
        (saved(b"PAR1\0\0\0", "stories.parquet"), "That file could not be added"),
    ]:
        page.goto("/stories")
        page.get_by_text("Add a file of stories").click()
        page.get_by_label("A file of stories").set_input_files(file)
        page.get_by_role("button", name="Add stories").click()
        expect(page.locator("body")).to_contain_text(outcome)


def test_examples_are_added_and_removed_on_a_page_and_by_command(desk, page, story, event):
    page.goto(f"/events/{event}/examples")
    page.get_by_text("Add an example").click()
    page.get_by_label("The example").fill(f"Pasted later\nThe {story(1)['text']}")
    page.get_by_role("button", name="Add as an example").click()
    page.locator("[data-item]", has_text=story(0)["title"]).get_by_role("button", name="Remove").click()
    expect(page.locator("[data-item] h3")).to_have_text(["Pasted later"])
    desk.run("events", "add-example", event, "--story", story(0)["id"])
    desk.run("events", "remove-example", event, settings_of(desk, event)["examples"][0]["id"])
    assert [one["id"] for one in settings_of(desk, event)["examples"]] == [story(0)["id"]]


def test_a_yes_on_a_near_miss_is_a_match_and_a_no_takes_the_copies_too(desk, page, story, event):
    desk.publish(story(1), story(1) | {"id": f"{event}-copy"})
    desk.api("PATCH", f"/events/{event}", json={"exclude": ["rumour"]}, headers=ANY)
    desk.publish(story(2, title="A rumour"))
    desk.decisions(event, 2)
    page.goto(f"/events/{event}/near-misses")
    page.locator("[data-item]", has_text="A rumour").get_by_role("button", name="Yes").click()
    expect(page.locator("#notice")).to_contain_text("Confirmed")
    page.goto(f"/events/{event}/matches")
    expect(page.locator(".chart b")).to_have_text("3 matches")
    expect(page.locator("main")).not_to_contain_text("rocchio")
    assert "A rumour" in desk.http.get(f"/api/events/{event}/decisions.csv").text
    page.locator("[data-item]", has_text="1 copy").get_by_role("button", name="No").click()
    expect(page.locator(".chart b")).to_have_text("1 match")


def test_the_past_is_explained_and_decided_again_and_nobody_is_alerted(desk, page, story, event):
    desk.publish(story(1, title="Hackers blamed"), story(2, title="Hackers named"))
    desk.decisions(event, 2)
    desk.api("POST", f"/events/{event}/feedback", json={"story_id": story(2)["id"], "yes": True})
    desk.api("PATCH", f"/events/{event}", json={"paused": True}, headers=ANY)
    desk.publish(story(3))
    desk.api("PATCH", f"/events/{event}", json={"paused": False, "exclude": ["hackers"]}, headers=ANY)
    page.goto(f"/events/{event}/why?story={story(3)['id']}")
    expect(page.locator(".why")).to_contain_text("paused")
    expect(page.locator(".why h2")).not_to_have_text("This story matches")
    page.get_by_role("link", name="Decide the past again").click()
    expect(page.locator("#coming h3")).to_have_text([story(3)["title"]])
    expect(page.locator("#going h3")).to_have_text(["Hackers blamed"])
    page.get_by_role("button", name="Decide again").click()
    expect(page.locator("#notice")).to_contain_text("1 match came and 1 went")
    desk.publish(story(4))
    until(lambda: story(4)["id"] in desk.every.story_ids)
    assert story(3)["id"] not in desk.every.story_ids
    page.goto(f"/events/{event}/matches")
    expect(page.locator(".chart b")).to_have_text("3 matches")


def test_matches_that_an_event_learns_from_do_not_make_its_etag_stale(desk, story, event):
    desk.api("PATCH", f"/events/{event}", json={"follow": True}, headers=ANY)
    etag = desk.http.get(f"/api/events/{event}").headers["etag"]
    desk.publish(story(1))
    desk.decisions(event, 1)
    desk.api("PATCH", f"/events/{event}", json={"name": "Renamed"}, headers={"if-match": etag})


@on_one_backend
def test_a_lost_connection_is_told_and_then_forgotten(desk, page, story, event):
    desk.publish(story(1))
    desk.decisions(event, 1)
    page.goto(f"/events/{event}/matches")
    page.context.set_offline(True)
    page.get_by_role("button", name="Yes").click()
    expect(page.locator("#notice")).to_contain_text("cannot be reached")
    expect(page.locator(".live")).to_have_text("Reconnecting")
    page.context.set_offline(False)
    expect(page.locator(".live")).to_have_text("Live")
    expect(page.locator("#notice")).to_be_empty()


@on_one_backend
def test_a_long_story_can_be_read_to_its_end_and_marks_keep_chinese_words_whole(desk, page, story):
    desk.publish(story(1, text=f"{'Nothing much happened. ' * 2_000}The end."))
    page.goto(f"/story?id={story(1)['id']}")
    page.get_by_role("link", name="Read the whole story").click()
    expect(page.locator("article")).to_contain_text("The end.")
    desk.publish({"id": story.name, "title": "警方调查动物园老虎伤人事件"})
    page.goto("/stories?q=查动")
    expect(page.locator("h3 mark").first).to_contain_text("调查动物")
