"""Editors turn the automatic briefing into a mail, by API and in two browsers at once."""

import base64
import json
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest
import tomli_w
from msgspec.structs import replace
from playwright.sync_api import expect

from tdtstream.alerts.channels import Channels
from tdtstream.alerts.mailings import Mailer
from tdtstream.alerts.suppression import EventStatus
from tdtstream.backends import backup
from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.desk.drafts import Drafting
from tdtstream.web.access import LOCAL_USER
from tests.alerts.receivers import MailServer
from tests.alerts.test_mailings import ANN, BOB, settings_of
from tests.servers import until
from tests.web.running import page_of
from tests.web.test_briefings import CAPTAIN, MONDAY, Wire, toll

LOGO = base64.b64decode("R0lGODlhAQABAIAAAA9raAAAACwAAAAAAQABAAACAkQBADs=")
CHESS = Story("chess", "Chess final drawn", "The last round ended level after five hours.", MONDAY)


@pytest.fixture
def smtp():
    with closing(MailServer()) as server:
        yield server


class Editor(Wire):
    """Has a draft with the toll and the captain's arrest, and a list with two addresses."""

    def __init__(self, path, smtp):
        super().__init__(path)
        self.desk.channels.set_mail_server(settings_of(smtp))
        for story in toll(3), replace(CAPTAIN, published=MONDAY), CHESS:
            self.publish(MONDAY, story, others=0)
        self.list = self.api("POST", "/mailing-lists", 201, name="Clients", addresses=[ANN, BOB])["id"]
        self.draft = self.api("POST", "/drafts", 201, event="ferry")["draft"]
        self.path = f"/drafts/{self.draft['id']}"
        ids = {item["report"]["story_id"]: item["id"] for item in self.draft["items"]}
        self.toll, self.captain = ids["wire"], ids["captain"]

    def api(self, method, path, status=200, headers=None, **body):
        response = self.http.request(method, f"/api{path}", json=body or None, headers=headers)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    def deliver(self, later=0):
        backend, now = self.desk.backend, datetime.now(UTC).timestamp() + later
        status = lambda event_id: EventStatus.of(backend.store.event(event_id))  # noqa: E731
        mailer = Mailer(backend.database, Channels(backend.database), status, clock=lambda: now)
        while mailer.turn():
            pass

    def schedule(self):
        at = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        self.api("POST", f"{self.path}/sending", 202, list_id=self.list, at=at)


@pytest.fixture
def editor(tmp_path, smtp):
    editor = Editor(tmp_path / "desk.db", smtp)
    with closing(editor.desk.backend):
        yield editor


def text_of(mail):
    return mail.get_body("plain").get_content()


def test_a_draft_is_edited_sent_and_kept_as_sent_also_in_a_backup(editor, smtp, tmp_path):
    api, path = editor.api, editor.path
    api("PUT", "/letterhead", 400, logo=base64.b64encode(b"<svg/>").decode())
    api("PUT", "/letterhead", name="Kestrel & Co", logo=base64.b64encode(LOGO).decode())
    chess = api("POST", f"{path}/items", story_id="chess")["draft"]["items"][-1]["id"]
    items = [{"id": chess}, {"id": editor.captain, "headline": "Held <b>", "comment": "One\r\n<i>Two"}]
    edits = {"title": "Monday\nBcc: x@y.example", "introduction": "Good morning", "items": items}
    api("PUT", path, 412, {"if-match": '"1"'}, **edits)
    api("PUT", path, 400, **edits | {"introduction": "x" * 10_001})
    report = api("PUT", path, 200, {"if-match": '"2"'}, **edits)
    described = editor.http.get("/openapi.json").json()
    jsonschema.validate(report, {"$ref": "#/components/schemas/DraftReport", **described})
    preview = api("GET", f"{path}/mail")
    api("POST", f"{path}/sending", 400, list_id=editor.list, at=MONDAY.isoformat())
    api("POST", f"{path}/sending", 202, list_id=editor.list)
    editor.deliver()
    api("POST", f"{path}/sending", 409, list_id=editor.list)
    api("DELETE", path, 409)

    (mail,) = smtp.mails(ANN)
    link, html = mail["list-unsubscribe"].strip("<>"), mail.get_body("html").get_content()
    assert (mail["subject"], mail["to"], mail["bcc"]) == ("Monday Bcc: x@y.example", ANN, None)
    assert html.split() == preview["html"].replace("about:unsubscribe", link).split()
    assert re.search(
        "Kestrel &amp; Co.*Good morning.*Chess.*Held &lt;b&gt;.*One<br>&lt;i&gt;Two", html, re.DOTALL
    )
    assert "3 dead" not in html + text_of(mail)
    assert [part.get_content() for part in mail.walk() if part["content-id"]] == [LOGO]
    editor.http.get(link).raise_for_status()
    assert api("GET", f"/mailing-lists/{editor.list}")["unsubscribed"] == []
    editor.http.post(link, data={"List-Unsubscribe": "One-Click"}).raise_for_status()

    api("PUT", "/letterhead", name="Another")
    editor.publish(MONDAY, Story("captain", status="canceled"), others=0)
    backup.back_up(editor.desk.backend, tmp_path / "backup")
    with closing(Standalone(tmp_path / "restored.db", load_profile("default"))) as restored:
        backup.restore(restored, tmp_path / "backup")
        drafting = Drafting(Desk(restored), LOCAL_USER)
        (edition,) = drafting.editions(drafting.drafts.get(editor.draft["id"]))
        assert edition.html == preview["html"]
        assert base64.b64encode(LOGO).decode() in edition.as_page(restored.documents)
        assert drafting.mails.counts(editor.draft["id"]) == {"sent": 2}
        assert [(each.addresses, each.unsubscribed) for each in drafting.lists.all()] == [([BOB], [ANN])]


@pytest.mark.parametrize("how", ["retracted", "said No", "embargo"])
def test_a_story_that_must_not_leave_is_taken_out(editor, smtp, how):
    editor.schedule()
    if how == "said No":
        editor.desk.judge("ferry", "wire", False)
    else:
        embargoed = toll(4, embargoed=datetime.now(UTC) + timedelta(1))
        editor.publish(MONDAY, embargoed if how == "embargo" else Story("wire", status="canceled"), others=0)
    assert how in editor.api("GET", editor.path)["flags"][editor.toll]["taken_out"]
    editor.deliver(later=3_601)
    (text,) = map(text_of, smtp.mails(ANN))
    assert (CAPTAIN.title in text, "dead" in text) == (True, False)
    assert how in editor.http.get(f"/briefing{editor.path}").text


def test_an_outlet_whose_report_is_retracted_is_no_longer_named(editor, smtp):
    editor.publish(MONDAY, replace(CAPTAIN, id="copy", source="Evening Post", published=MONDAY), others=0)
    editor.path = f"/drafts/{editor.api('POST', '/drafts', 201)['draft']['id']}"
    assert "Evening Post" in editor.api("GET", f"{editor.path}/mail")["text"]
    editor.schedule()
    editor.publish(MONDAY, Story("copy", status="canceled"), others=0)
    editor.deliver(later=3_601)
    (text,) = map(text_of, smtp.mails(ANN))
    assert (CAPTAIN.title in text, "Evening Post" in text) == (True, False)


def test_a_button_on_an_outdated_page_is_applied_or_said_not_to_be(editor):
    def save(action, **fields):
        """Submit the form as it was before any change."""
        base = {
            "title": editor.draft["title"],
            "items": [{"id": each["id"], "top": each["top"]} for each in editor.draft["items"]],
        }
        form = {
            "version": editor.draft["version"],
            "base": json.dumps(base),
            "title": base["title"],
            "introduction": "",
        }
        form["order"] = " ".join(each["id"] for each in base["items"])
        form |= {f"top-{each['id']}": "on" for each in base["items"] if each["top"]}
        return editor.http.post(f"/briefing{editor.path}", data=form | {"action": action} | fields).text

    save("save", introduction="Good morning")
    assert "merged with yours" in save(f"drop {editor.toll}")
    draft = editor.api("GET", editor.path)["draft"]
    assert (draft["introduction"], [each["id"] for each in draft["items"]]) == (
        "Good morning",
        [editor.captain],
    )
    page = save(f"drop {editor.captain}", **{f"comment-{editor.toll}": "Keep this"})
    assert ("One of you dropped this item" in page, "has not been applied" in page) == (True, True)


def test_a_draft_that_is_started_between_two_pages_repeats_no_row(editor):
    later = editor.api("POST", "/drafts", 201)["draft"]
    first = editor.api("GET", "/drafts?limit=1")
    editor.api("POST", "/drafts", 201)
    second = editor.api("GET", f"/drafts?limit=1&cursor={first['next']}")
    listed = [each["draft"]["id"] for each in first["drafts"] + second["drafts"]]
    assert listed == [later["id"], editor.draft["id"]]
    assert second["next"] is None


def test_a_correction_is_flagged_until_reviewed_and_the_old_toll_never_leaves(editor, smtp):
    api, path = editor.api, editor.path
    editor.publish(MONDAY, toll(9), others=0)
    current = api("GET", path)["flags"][editor.toll]["current"]
    assert current["headline"] == "Ferry capsizes: 9 dead"
    assert "1 corrected story to review" in editor.http.get("/briefing/drafts").text
    assert "Ferry capsizes: 9 dead" in editor.http.get(f"/briefing{path}").text
    api("POST", f"{path}/sending", 409, list_id=editor.list)
    item = {"id": editor.toll, "headline": "Nine die", "comment": "Nine is many", "reviewed": current["seq"]}
    assert api("PUT", path, title="Today", items=[item])["flags"] == {}
    editor.schedule()
    editor.publish(MONDAY, toll(12), others=0)
    editor.deliver(later=3_601)
    (text,) = map(text_of, smtp.mails(ANN))
    assert ("12 dead (updated)" in text, "Nine" in text, "9 " in text.partition("•")[2]) == (
        True,
        False,
        False,
    )


def test_two_editors_at_once_send_one_briefing(desk, browser, smtp, story, event):
    desk.publish(story(1), story(2))
    desk.decisions(event, 2)
    mail_server = {name: getattr(settings_of(smtp), name) for name in ("host", "port", "security", "sender")}
    with (desk.log.parent / "alerts.toml").open("a") as alerts:
        alerts.write(tomli_w.dumps({"mail": mail_server}))
    smtp.refusals = {BOB: "550 no such user"}
    admin = desk.api(
        "POST", "/people", 201, json={"address": "a@example.org", "role": "admin", "name": "First"}
    )
    narrow = {"viewport": {"width": 390, "height": 800}}
    with page_of(browser, desk) as first, page_of(browser, desk, **narrow) as second:

        def join(page, invited):
            page.set_default_timeout(120_000)
            page.goto(invited["invitation"])
            page.locator("[name=password]").fill("a long password")
            page.locator("[name=password]").press("Enter")
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()

        def press(page, name):
            with page.expect_navigation():
                page.get_by_role("button", name=name).first.press("Enter")

        join(first, admin)
        colleague = {"address": "b@example.org", "role": "editor", "name": "Second"}
        join(second, first.request.post("/api/people", data=colleague).json())
        second.goto("/briefing/lists")
        second.get_by_label("Name").fill("Clients")
        second.get_by_label("Addresses").fill(f"Ann <{ANN}>, {BOB}")
        press(second, "Make the list")

        first.goto(f"/briefing?event={event}")
        press(first, "Edit and send")
        for number in 1, 2:
            first.get_by_label("Search all stories").fill(story(number)["id"])
            with first.expect_navigation():
                first.get_by_label("Search all stories").press("Enter")
            if first.get_by_role("button", name="Add “").count():
                press(first, "Add “")
        headlines = first.get_by_label("Headline", exact=True)
        before = [headlines.nth(at).input_value() for at in (0, 1)]
        second.goto(first.url)
        second.get_by_label("Introduction").fill("The second introduction")
        second.get_by_label(f"Comment on “{before[0]}”").fill("Worth watching")
        first.get_by_label("Introduction").fill("The first introduction")
        headlines.nth(1).fill("Our own headline")
        press(first, f"Move “{before[1]}” up")
        expect(first.get_by_role("button", name="Move “Our own headline” up")).to_be_focused()

        expect(second.locator("#colleague")).to_contain_text("First has changed this draft", timeout=120_000)
        press(second, "Save")
        expect(second.get_by_role("alert")).to_contain_text("First changed this draft")
        expect(second.locator(".theirs")).to_contain_text("The first introduction")
        expect(second.get_by_label("Introduction")).to_have_value("The second introduction")
        assert second.evaluate("document.documentElement.scrollWidth") <= 390
        until(lambda: "No mail server" not in first.request.get(f"{second.url}/sending").text())
        press(second, "Preview and send")
        expect(second.frame_locator("iframe").locator(".comment")).to_have_css("border-radius", "6px")
        press(second, "Send now")
        expect(second.locator("#progress")).to_contain_text("Failed: SMTP 550", timeout=120_000)
        (mail,) = until(lambda: smtp.mails(ANN))
        in_order = f"second introduction.*Our own headline.*{before[0]}.*Comment: Worth watching"
        assert re.search(in_order, text_of(mail), re.DOTALL)

        first.get_by_label("Introduction").fill("Too late")
        press(first, "Save")
        expect(first.locator("#notice")).to_contain_text("saved as this new draft")
        expect(first.get_by_label("Introduction")).to_have_value("Too late")

        press(second, "Sign out")
        second.goto(mail["list-unsubscribe"].strip("<>"))
        press(second, "Unsubscribe")
        expect(second.get_by_role("heading")).to_have_text("You are unsubscribed")
        assert first.request.get("/api/mailing-lists").json()["lists"][0]["unsubscribed"] == [ANN]
    assert len(smtp.envelopes) == 1
