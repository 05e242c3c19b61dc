"""The pages in real Chromium, on both back ends."""

from playwright.sync_api import expect

from tdtstream.cli.demo import wire as demo
from tests.servers import until
from tests.web.running import on_one_backend

DRILL = {
    "id": "drill",
    "title": "Norrow terminal hosts Port Selwick open day",
    "text": "Families toured the Norrow grain terminal in Port Selwick on an open day, with rides, face painting, "
    "balloons and a picnic beside the harbour silo.",
}
SECOND_DRILL = {
    "id": "second-drill",
    "title": "Second open day planned at Norrow terminal in Port Selwick",
    "text": "After families enjoyed the picnic, balloons, rides and face painting, the Port Selwick grain terminal "
    "run by Norrow will hold another open day at its harbour silo.",
}


def test_register_from_a_search_see_a_match_and_reject_a_false_alarm(desk, page):
    wire = {
        story.id[-2:]: {"id": story.id, "title": story.title, "text": story.text} for story in demo.stories()
    }
    desk.publish(*(story for number, story in wire.items() if number <= "18"))
    page.goto("/")
    page.get_by_role("link", name="New event").first.click()
    page.get_by_role("searchbox").fill("selwick silo")
    expect(page.locator("#results li")).to_have_count(3)
    page.locator("#results").get_by_text("Fire breaks out").click()
    expect(page.locator(".chosen li")).to_contain_text(["Fire breaks out"])
    page.locator("#results").get_by_text("forces harbour evacuation").click()
    expect(page.locator("#outlook")).to_contain_text("It matches 1 of")
    expect(page.locator("#ends")).to_contain_text("Second silo collapses")
    page.get_by_label("Name").fill("Selwick fire")
    page.get_by_role("button", name="Start tracking").click()

    page.get_by_role("link", name="Matches", exact=True).click()
    matches = page.locator("[data-item]")
    expect(matches).to_contain_text(["Backfill"])
    expect(page.locator(".live")).to_have_text("Live")
    desk.publish(wire["20"], wire["21"], wire["26"])
    expect(matches).to_contain_text(["Wheat prices jump", "1 copy"])
    expect(matches.first.locator("mark").first).to_be_visible()

    desk.publish(DRILL)
    expect(matches.first).to_contain_text("open day")
    page.keyboard.press("j")
    page.keyboard.press("n")
    expect(matches.first).to_contain_text("Rejected")
    desk.publish(SECOND_DRILL, wire["31"])
    expect(matches.first).to_contain_text("Inspectors had warned")
    expect(page.locator("main")).not_to_contain_text("Second open day")

    page.get_by_role("link", name="Near misses").click()
    page.get_by_role("link", name="Second open day").click()
    expect(page.locator("main")).to_contain_text("closer to a rejected story")
    desk.api("DELETE", "/events/selwick-fire/feedback", params={"story_id": "drill"})
    why = desk.api("GET", "/events/selwick-fire/explanation", params={"story_id": "second-drill"})
    assert why["decision"] == "YES"  # so it was the verdict that kept it away


@on_one_backend
def test_words_that_are_typed_before_the_script_arrives_are_searched(desk, page, story):
    desk.publish(story(1))
    held = []
    page.route("**/forms.js", lambda route: held.append(route))
    page.goto("/new", wait_until="commit")
    page.get_by_role("searchbox").fill(story.name)
    until(lambda: page.title() and held)[0].continue_()
    expect(page.locator("#results li")).to_have_count(1)


@on_one_backend
def test_markup_in_a_story_stays_text_and_pages_fit_a_phone(desk, page, story, event):
    title = "Why x<y && \"q\" isn't '<' or &lt;img onerror=alert(1) " + "w" * 200
    desk.publish(story(1, title=title, url="javascript:alert(1)", source="<img src=x onerror=alert(1)>"))
    (decision,) = desk.decisions(event, 1)
    page.set_viewport_size({"width": 360, "height": 700})
    home = f"/events/{event}"
    for path in (
        "/",
        "/new",
        "/stories",
        "/api",
        f"{home}/why?story={story(1)['id']}",
        f"{home}/settings",
        f"{home}/matches",
        f"/briefing?event={event}",
        "/breaking",
        "/feeds",
        home,
    ):
        assert page.goto(path).ok
        assert page.locator("main img, a[href^=javascript]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    expect(page.locator(".latest h3")).to_contain_text(decision["title"][:50])


def test_two_people_edit_one_event(desk, page, event):
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(f"/events/{event}/settings")
    for tab, name in ((other, "Theirs"), (page, "Mine")):
        tab.get_by_label("Name", exact=True).fill(name)
        tab.get_by_role("button", name="Save").click()
        tab.wait_for_load_state()
        until(lambda: desk.api("GET", f"/events/{event}")["version"] == 2)
    expect(page.locator("#problem")).to_contain_text("changed name to “Theirs”")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Mine")
    assert desk.api("GET", f"/events/{event}")["event"]["name"] == "Theirs"
