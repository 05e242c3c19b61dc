"""People's own alerts: by API on a desk in this process, and in browsers on a running desk."""

import re
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from tdtstream.alerts.channels import Channels
from tdtstream.alerts.subscriber_pool import SubscriberPool
from tdtstream.database import dumps
from tdtstream.database.columns import metadata
from tdtstream.database.subscriptions import Hours, Subscriptions
from tdtstream.desk.selection import Selection
from tdtstream.desk.subscriptions import OwnAlerts
from tdtstream.reading import story_from
from tdtstream.web.app import create_app
from tests.alerts.receivers import MailServer
from tests.kit import FIRE
from tests.servers import until
from tests.web.running import page_of
from tests.web.team import add, client_of, open_desk


@pytest.fixture
def smtp():
    with closing(MailServer()) as server:
        server.port = int(server.address.split(":")[1])
        yield server


def test_by_api_each_manages_only_their_own_and_no_secret_comes_back(tmp_path, smtp, database):
    desk = open_desk(tmp_path / "desk.db")
    with closing(desk.backend):
        app = create_app(desk, None)
        assert client_of(app).get("/api/subscriptions").status_code == 409
        assert "need an account" in client_of(app).get("/alerts").text
        people = [add(app, "admin"), add(app, "viewer", "ann"), add(app, "viewer", "bob")]
        admin, ann, bob = (client_of(app, person) for person in people)

        def subscribe(**body):
            return ann.post("/api/subscriptions", json={"send": "new"} | body)

        assert subscribe(event="e").status_code == 409
        server = {"host": "127.0.0.1", "port": smtp.port, "security": "none", "sender": "desk@example.org"}
        answers = [
            admin.put("/api/mail-server", json=server | {"user": "desk", "password": "sesame"}),
            admin.put("/api/channels/world", json={"type": "slack", "url": "http://127.0.0.1/sesame"}),
            *map(admin.get, ["/api/mail-server", "/api/channels", "/channels", "/alerts"]),
        ]
        assert not any("sesame" in each.raise_for_status().text for each in answers)
        wrong = [{"event": "none"}, {"tag": "none"}, {"channel": "x@example.org"}, {"to": "x@example.org"}]
        assert [subscribe(**body).status_code for body in wrong] == [404, 404, 404, 400]
        admin.post("/api/events", json={"id": "w", "query": "Selwick", "tags": ["t"]}).raise_for_status()
        path = f"/api/subscriptions/{subscribe(event='w').json()['id']}"
        subscribe(event="w"), subscribe(tag="t"), subscribe(send="briefing", channel="world")
        assert [len(each.get("/api/subscriptions").json()["subscriptions"]) for each in (ann, bob)] == [3, 0]
        assert [each.delete(path).status_code for each in (bob, admin)] == [404, 404]
        mutes = [ann.patch(path, json={"mute_seconds": seconds}).json()["muted_until"] for seconds in (60, 0)]
        assert [bool(each) for each in mutes] == [True, False]
        for hours in {"briefing_at": "25:00"}, {"quiet_from": "22:00"}, {"time_zone": "Mars"}:
            assert ann.put("/api/alerts/hours", json=hours).status_code == 400
        admin.delete("/api/channels/world").raise_for_status()

        # Ending quiet hours releases what they held.
        start, end = (f"{datetime.now(UTC) + timedelta(hours=hours):%H:%M}" for hours in (-2, 2))
        ann.put("/api/alerts/hours", json={"quiet_from": start, "quiet_until": end}).raise_for_status()
        desk.backend.publish([story_from(FIRE)])
        pool = SubscriberPool(desk.backend.database, desk.channels)
        assert ([pool.turn(name) for name in pool.due()], smtp.envelopes) == ([True], [])
        ann.put("/api/alerts/hours", json={"time_zone": "Asia/Tokyo"}).raise_for_status()
        assert [pool.turn(name) for name in pool.due()] == [True]
        sent = [each.get("/api/alerts/sent").json()["alerts"] for each in (ann, bob)]
        assert [[(each["story_id"], each["state"]) for each in own] for own in sent] == [
            [(FIRE["id"], "sent")],
            [],
        ]

        # A backup has the subscriptions, the settings and the links.
        link = smtp.mails("ann@example.org")[0]["list-unsubscribe"].strip("<>")
        with desk.backend.database.snapshot():
            exported = list(dumps.export(desk.backend.database))
        for rows in (each for each in exported if not metadata.tables[each.table].info.get("by_dialect")):
            dumps.load(database, rows, replace=True)
        _, ended = Subscriptions(database).link(link.rpartition("/")[2])
        assert [each.hours.time_zone for each in ended] == ["Asia/Tokyo"] * 2
        assert Channels(database).mail_server().password == "sesame"

        stranger = client_of(app)
        assert [stranger.get(each).status_code for each in (link, f"{link}x")] == [200, 404]
        assert len(ann.get("/api/subscriptions").json()["subscriptions"]) == 2
        assert stranger.post(link, files={"List-Unsubscribe": (None, "One-Click")}).status_code == 200
        assert ann.get("/api/subscriptions").json()["subscriptions"] == []


def test_subscribing_from_another_time_zone_does_not_move_the_hours(tmp_path):
    desk = open_desk(tmp_path / "desk.db")
    with closing(desk.backend):
        app = create_app(desk, None)
        channel = {"type": "slack", "url": "http://127.0.0.1/world"}
        client_of(app, add(app, "admin")).put("/api/channels/world", json=channel).raise_for_status()
        ann, bob = (OwnAlerts(desk, add(app, "viewer", name)) for name in ("ann", "bob"))
        ann.set_hours(Hours("06:30"), browser_zone="Europe/Oslo")
        for own in ann, bob:
            own.subscribe(Selection("e"), "new", "world", "http://localhost", browser_zone="Asia/Tokyo")
        assert ann.hours() == Hours("06:30", time_zone="Europe/Oslo")
        assert bob.hours() == Hours(time_zone="Asia/Tokyo")


def test_several_people_subscribe_in_their_browsers(browser, desk, story, smtp):
    desk.api("POST", "/events", 201, json={"id": story.name, "query": story.name, "tags": ["world"]})
    home = f"/events/{story.name}"
    with ExitStack() as stack:
        admin = stack.enter_context(page_of(browser, desk))
        admin.goto("/people")
        admin.get_by_label("Your e-mail address").fill("admin@example.org")
        admin.get_by_label("Password").fill("a long password")
        admin.get_by_role("button", name="Make my account").click()
        admin.get_by_role("link", name="Channels").click()
        for label, value in {
            "Host": "127.0.0.1",
            "Another port": smtp.port,
            "Sender": "d@example.org",
        }.items():
            admin.get_by_label(label).fill(str(value))
        admin.get_by_role("button", name="Save the mail server").click()
        admin.get_by_role("button", name="Send me a test").click()
        until(
            lambda: "does not offer the STARTTLS" in admin.request.get("/channels").text(), what="the failure"
        )
        expect(admin.locator("#notice")).to_contain_text(re.compile("The test (failed|has not left yet)"))
        admin.goto("/channels")
        admin.get_by_label("Encryption").select_option("none")
        with admin.expect_navigation():
            admin.get_by_role("button", name="Save the mail server").click()

        def colleague(name, **options):
            invited = admin.request.post(
                "/api/people", data={"address": f"{name}@example.org", "role": "viewer"}
            )
            page = stack.enter_context(page_of(browser, desk, **options))
            page.request.post(invited.json()["invitation"], form={"password": "a long password"})
            return page

        ann, bob = colleague("ann"), colleague("bob", viewport={"width": 375, "height": 700})
        for page, path in [(ann, home), (ann, "/events?tag=world"), (bob, home)]:
            page.goto(path)
            page.get_by_role("button", name="All that is new").press("Enter")
            expect(page.get_by_role("button", name="All that is new", pressed=True)).to_be_focused()

        def publish(*stories):
            assert admin.request.post("/api/stories?wait=true", data=list(stories)).ok

        smtp.refusals["bob@example.org"] = "452 Full"
        publish(story(1))
        (mail,) = until(lambda: smtp.mails("ann@example.org"), what="Ann's mail")
        until(lambda: bob.request.get("/api/alerts/sent").json()["alerts"], what="Bob's failure")
        bob.goto("/alerts")
        expect(bob.locator("#sent")).to_contain_text(re.compile(r"Retrying.*SMTP 452", re.DOTALL))
        assert bob.evaluate("document.documentElement.scrollWidth") <= 375
        assert admin.request.delete("/api/people/bob@example.org").ok

        publish({"id": story(1)["id"], "status": "canceled"})
        until(lambda: smtp.subjects("ann@example.org")[1:], what="the retraction")
        assert [each.split(": ") for each in smtp.subjects("ann@example.org")] == [
            [story.name, story(1)["title"]],
            ["Retracted", story(1)["title"]],
        ]
        link = mail["list-unsubscribe"].strip("<>")
        assert httpx.get(link, trust_env=False).status_code == 200
        ann.goto("/alerts")
        expect(ann.get_by_role("button", name="Unsubscribe")).to_have_count(2)
        ann.goto(link)
        ann.get_by_role("button", name="Unsubscribe").click()
        ann.get_by_role("link", name="Change your alerts").click()
        expect(ann.get_by_text("You have none")).to_be_visible()
