"""Several people at one desk, each in a browser of their own."""

from contextlib import ExitStack

import httpx
from playwright.sync_api import expect

from tests.web.running import page_of

PASSWORD = "a long enough password"


def test_a_team_forms_works_and_loses_a_member(desk, browser, story, event):
    desk.publish(story(1), story(2))
    desk.decisions(event, 2)
    with ExitStack() as stack:
        admin, editor, viewer = (stack.enter_context(page_of(browser, desk)) for _ in range(3))

        def choose_password(page, name):
            page.get_by_label("Your name").fill(name)
            page.keyboard.press("Tab")
            page.keyboard.type(PASSWORD)
            page.keyboard.press("Enter")
            expect(page.get_by_role("link", name=f"Your account: {name}")).to_be_visible()

        admin.goto("/people")
        admin.get_by_label("Your e-mail address").fill("admin@example.org")
        choose_password(admin, "Chief")
        desk.api("GET", "/events", 401)
        for page, role, name in (editor, "editor", "Night desk"), (viewer, "viewer", "Reader"):
            admin.get_by_label("E-mail address").fill(f"{role}@example.org")
            admin.get_by_role("combobox", name="Role", exact=True).select_option(role)
            admin.get_by_role("button", name="Invite", exact=True).click()
            page.goto(admin.get_by_label(f"The invitation for {role}@").input_value())
            choose_password(page, name)
            page.goto(f"/events/{event}/matches")

        expect(viewer.locator("main").get_by_role("button")).to_have_count(0)
        editor.get_by_role("button", name="No", exact=True).first.click()
        expect(viewer.locator("main")).to_contain_text("Rejected by Night desk")

        editor.goto(f"/events/{event}/settings")
        editor.get_by_text("Remove this event").click()
        editor.get_by_role("button", name="Remove").click()
        expect(viewer.locator("main")).to_contain_text("Not found")
        admin.goto("/removed")
        expect(admin.locator("main")).to_contain_text("by Night desk")
        admin.get_by_role("button", name="Bring back").click()
        admin.get_by_role("link", name="History").click()
        expect(admin.locator(".history li").first).to_contain_text("Chief brought the event back")
        viewer.goto(f"/events/{event}/matches")
        expect(viewer.locator("[data-item]")).to_have_count(2)
        desk.http.headers["authorization"] = (
            f"Bearer {desk.run('users', 'token', 'admin@example.org').strip()}"
        )
        desk.publish(story(3, text=story(0)["text"] + " More followed."))
        expect(viewer.locator("[data-item]")).to_have_count(3)

        editor.goto("/account")
        editor.get_by_label("What a new token is for").fill("A script")
        editor.keyboard.press("Enter")
        token = {"authorization": f"Bearer {editor.get_by_label('Your new token').input_value()}"}
        editor.reload()
        expect(editor.get_by_role("button", name="Revoke")).to_have_count(1)
        expect(editor.get_by_label("Your new token")).to_have_count(0)
        editor.goto(f"/events/{event}/matches")
        admin.goto("/people")
        for role, outcome in ("editor", "Saved"), ("admin", "would leave no admin"):
            admin.get_by_role("combobox", name=f"The role of {role}@").select_option("viewer")
            admin.get_by_role("button", name=f"Save the role of {role}@").click()
            expect(admin.locator("#notice")).to_contain_text(outcome)
        editor.get_by_role("button", name="Yes", exact=True).first.click()
        expect(editor.locator("#notice")).to_contain_text("Only an editor may do this")

        with httpx.stream(
            "GET", f"{desk.url}/api/stream", headers=token, trust_env=False, timeout=60
        ) as stream:
            assert stream.status_code == 200
            admin.get_by_label("Invite or remove editor@").click()
            admin.get_by_role("button", name="Remove this person").click()
            expect(admin.locator("#notice")).to_contain_text("The account is removed")
            desk.publish(story(4))
            assert b"data:" not in stream.read()
        expect(editor.locator("h1")).to_have_text("Sign in")

        viewer.get_by_role("button", name="Sign out").click()
        expect(viewer.get_by_label("E-mail address")).to_be_focused()
        viewer.keyboard.type("viewer@example.org")
        viewer.keyboard.press("Tab")
        viewer.keyboard.type(f"{PASSWORD}\n")
        expect(viewer.get_by_role("link", name="Your account: Reader")).to_be_visible()
