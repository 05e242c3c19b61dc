"""From an empty desk to a followed storyline, its timeline, its briefing and its feed, on both back ends."""

import json

import feedparser
import pytest
from playwright.sync_api import expect

from tests.dam import ARREST, ARREST_AGAIN, BURST, RETOLD, TOLL, TOLL_AGAIN, TOLL_RISES
from tests.kit import filler
from tests.servers import until
from tests.web.running import desk_on, on_one_backend

TOKEN = "sesame"


@pytest.fixture(scope="module")
def desk(backend, request, tmp_path_factory):
    """Empty, and behind a token."""
    with desk_on(backend, request, tmp_path_factory.mktemp("desk"), "--token", TOKEN) as started:
        started.http.headers["authorization"] = f"Bearer {TOKEN}"
        yield started


def sign_in(page, address="/"):
    page.goto(address)
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()


def test_a_day_on_a_new_desk(desk, page):
    sign_in(page)
    expect(page.locator("main")).to_contain_text("No stories yet")
    dated = [story | {"published": "2024-03-05T05:00:00Z"} for story in filler(120)]
    desk.publish(*dated, BURST, RETOLD, TOLL, TOLL_AGAIN)
    expect(page.locator("main")).to_contain_text("See what is breaking in 124 stories")
    page.goto("/")
    expect(page.locator("h1")).to_have_text("Breaking now")
    top = page.locator(".storyline").first
    for words in ("Orvale", "4 independent sources", "First report by Fictional Wire"):
        expect(top).to_contain_text(words)
    assert json.loads(desk.run("breaking").splitlines()[0])["sources"] == 4

    top.get_by_role("button", name="Follow").click()
    expect(page.locator("#notice")).to_contain_text("Now tracking")
    (event,) = (one["id"] for one in desk.api("GET", "/events")["events"])
    desk.api(
        "PATCH", f"/events/{event}", json={"sensitivity": 8, "tags": ["valley"]}, headers={"if-match": "*"}
    )
    page.goto("/breaking")
    expect(top).to_contain_text("Following")
    page.goto("/")

    desk.publish(TOLL_RISES, ARREST | {"title": f"{ARREST['title']} x<y & *more*"}, ARREST_AGAIN)
    expect(page.locator(".news li")).to_contain_text(["Engineer arrested", "rises to 14"])
    page.get_by_role("button", name="Mark as read").click()
    expect(page.locator(".news")).to_have_count(0)
    until(lambda: len(desk.news.story_ids) == 2)
    assert sorted(desk.news.story_ids) == [ARREST["id"], TOLL_RISES["id"]]

    page.goto(f"/events/{event}")
    expect(page.locator(".moments h2")).to_contain_text(["5 Mar", "7 Mar"])
    page.locator(".moments h3 a").last.click()
    expect(page.locator("main")).to_contain_text("One development")
    lasting = page.url
    page.goto("about:blank")  # an open page would go to sign in by itself, and abort the next navigation
    page.context.clear_cookies()
    sign_in(page, lasting)
    expect(page.locator("[data-item]")).to_contain_text(["Engineer arrested"])
    assert page.url == lasting
    page.get_by_role("link", name="Timeline", exact=True).click()
    expect(page.locator(".day h2")).to_contain_text(["7 Mar", "5 Mar"])
    for words in ("Engineer arrested", "Ambry Gazette", "2 outlets", "1 more story"):
        expect(page.locator("[data-item]").first).to_contain_text(words)

    briefing = desk.run("briefing", "--tag", "valley", "--from", "2024-03-07", "--to", "2024-03-07")
    assert r"x\<y \& \*more\*" in briefing
    assert ("Ambry Gazette; also Coast Courier" in briefing, "rises to 14" in briefing) == (True, False)
    exported = desk.http.get("/api/briefing", params={"event": event, "format": "html"}).text
    assert ("rises to 14" in exported, "x<y" in exported) == (True, False)

    desk.publish({"id": ARREST["id"], "status": "canceled"})
    expect(page.locator("[data-item]").first).to_contain_text("engineer detained")
    until(
        lambda: (
            ("successor", ARREST_AGAIN["id"])
            in [(one["kind"], one["story_id"]) for one in desk.news.decisions]
        )
    )

    address = desk.api("GET", "/atom", params={"tag": "valley"})["url"]
    stranger = {"authorization": ""}
    feed = feedparser.parse(desk.http.get(address, headers=stranger).content)
    assert (feed.bozo, feed.version) == (False, "atom10")
    assert [entry.title for entry in feed.entries][:2] == [ARREST_AGAIN["title"], TOLL_RISES["title"]]
    assert desk.http.get(
        "/api/events", headers={"authorization": f"Bearer {address.rpartition('/')[2]}"}
    ).is_error
    replaced = desk.api("POST", "/atom", params={"tag": "valley"})["url"]
    assert [desk.http.get(url, headers=stranger).status_code for url in (address, replaced)] == [404, 200]


@pytest.mark.parametrize("cache", [False, True], ids=["without the cache", "with the cache"])
def test_after_signing_out_neither_back_nor_the_old_cookie_shows_a_page(desk, chromium, cache):
    with chromium(cache) as browser:
        page = browser.new_page(base_url=desk.url)
        sign_in(page)
        page.goto("/stories")
        cookies = "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies())
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Sign in")
        page.evaluate("history.back()")
        page.wait_for_url("**/sign-in?*")
        expect(page.locator("h1")).to_have_text("Sign in")
    for path in ("/stories", "/api/events"):
        assert not desk.http.get(path, headers={"cookie": cookies, "authorization": ""}).is_success


@on_one_backend
def test_a_page_whose_session_has_ended_leads_to_the_sign_in_page(desk, page):
    sign_in(page)
    page.goto("/stories")
    page.context.clear_cookies()  # as a changed token does
    expect(page.locator("h1")).to_have_text("Sign in")
