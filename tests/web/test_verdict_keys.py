"""Verdicts by keyboard, typed faster than the desk answers, on each tab that lists matches."""

import pytest
from playwright.sync_api import expect

from tests.dam import ARREST, BURST, TOLL, TOLL_RISES
from tests.servers import until
from tests.web.running import on_one_backend

pytestmark = on_one_backend


@pytest.fixture(scope="module")
def dam(desk):
    desk.publish(BURST)
    desk.register("dam", BURST["id"], sensitivity=8)
    desk.publish(TOLL, TOLL_RISES, ARREST)
    desk.decisions("dam", 3)


@pytest.fixture
def type_keys(page):
    """Types all the keys before the desk gets the first verdict, and waits for the answer to the last."""
    held = []
    # One route for the whole test: a request can slip past a route that is set on a page already open.
    page.route("**/verdict", lambda route: held.append(route))

    def type_and_release(keys, notice):
        page.keyboard.type(keys)
        for _ in keys.replace("j", ""):
            until(lambda: page.title() and held, what="a verdict").pop().continue_()
        expect(page.locator("#notice")).to_contain_text(notice)

    return type_and_release


@pytest.mark.parametrize("tab", ["matches", "timeline"])
def test_keys_act_on_verdicts_that_are_still_on_their_way(desk, page, dam, type_keys, tab):
    def verdicts():
        decisions = desk.api("GET", "/events/dam/decisions")["decisions"]
        return {
            each["story_id"]: now for each in decisions if (now := each["current"]["verdict"]) is not None
        }

    page.goto(f"/events/dam/{tab}")
    expect(page.locator("[data-item]")).to_have_count(3)
    type_keys("jnu", "taken back")
    assert verdicts() == {}

    page.reload()
    type_keys("jyn", "Rejected")
    assert verdicts() == {ARREST["id"]: False}

    type_keys("jnu", "taken back")
    assert verdicts() == {ARREST["id"]: False}

    page.reload()  # and at a speed at which each answer arrives before the next key
    page.keyboard.type("jj")
    for key, notice in ("y", "Confirmed"), ("n", "Rejected"), ("u", "taken back"):
        type_keys(key, notice)
    assert verdicts() == {ARREST["id"]: False}
    desk.api("DELETE", "/events/dam/feedback", params={"story_id": ARREST["id"]})


def test_an_event_whose_only_match_is_retracted_says_so(desk, page, story, event):
    desk.publish(story(1))
    desk.decisions(event, 1)
    desk.publish({"id": story(1)["id"], "status": "canceled"})
    for path in (f"/events/{event}{tail}" for tail in ("", "/timeline", "/matches")):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("No current match")
    page.goto(f"/events?q={event}")
    expect(page.locator(".event")).to_contain_text("withdrawn")
