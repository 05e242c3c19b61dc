"""An event's key moments and its developments' addresses, on the pages and in the API."""

import json
import re
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from tdtstream import Tracker
from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import load_profile
from tdtstream.desk.desk import Desk
from tdtstream.engine.develop.importance import Attention
from tdtstream.reading import event_from, story_from
from tdtstream.web.app import create_app
from tdtstream.web.pages import visits
from tests.dam import ARREST, ARREST_AGAIN, BURST, RETOLD, TOLL, TOLL_RISES, WIRE
from tests.kit import filler


@pytest.fixture
def client(tmp_path):
    """Of a desk that follows the dam, and has no match yet."""
    with closing(Standalone(tmp_path / "desk.db", load_profile("default"))) as backend:
        desk = Desk(backend)
        backend.publish([*map(story_from, [*filler(120), BURST])])
        desk.register(event_from({"id": "dam", "examples": [BURST["id"]], "sensitivity": 8}))
        client = TestClient(create_app(desk, None), "http://localhost")
        client.publish = lambda *stories: backend.publish([*map(story_from, stories)])
        yield client


def days_on(page):
    return re.findall(r'<h2 class="label"><time datetime="(.*?)"', page.raise_for_status().text)


def test_the_api_gives_the_moments_that_the_tracker_does(client):
    client.publish(*WIRE)
    moments = client.get("/api/events/dam/timeline?sentences=2").json()["moments"]
    developments = [moment.pop("development") for moment in moments]
    assert moments == Tracker().timeline([BURST, *WIRE], sentences=2)
    for development in filter(None, developments):
        assert client.get(f"/events/dam/developments/{development}").is_success
    later = client.get("/api/events/dam/timeline?from=2024-03-06").json()["moments"]
    assert [moment["date"] for moment in later] == ["2024-03-07"]
    for wrong in "days=0", "from=March", "time_zone=Mars", "from=2024-03-07&to=2024-03-05":
        assert client.get(f"/api/events/dam/timeline?{wrong}").status_code in (400, 422)
    assert "TimelineMoment" in json.dumps(client.get("/openapi.json").json())


def test_the_page_keeps_to_a_length_and_catches_the_reader_up(client, monkeypatch):
    client.publish(RETOLD, TOLL, TOLL_RISES)
    assert "since your last visit" not in client.get("/events/dam").text
    monkeypatch.setattr(visits, "_PAUSE_SECONDS", -1)
    client.publish(ARREST, ARREST_AGAIN)
    page = client.get("/events/dam")
    assert days_on(page) == ["2024-03-05", "2024-03-07"]
    assert page.text.count("<circle") == page.text.count('<h3 class="untitled"')
    assert re.search(r"1 development</b> since your last visit.*?from=2024-03-07", page.text, re.DOTALL)
    assert days_on(client.get("/events/dam?from=2024-03-07")) == ["2024-03-07"]
    assert "<b>1 key moment</b>" in client.get("/events/dam?length=1").text


def test_a_days_moments_are_in_the_order_in_which_they_were_reported(client):
    client.publish(TOLL, TOLL_RISES)
    moments = re.findall(r'<h3 class="untitled".*', client.get("/events/dam").text)
    assert len(moments) > 1
    assert ("burst on Tuesday" in moments[0], "14" in moments[-1]) == (True, True)


def test_the_home_page_puts_major_news_before_later_news(client, monkeypatch):
    client.get("/events")
    client.publish(TOLL)
    monkeypatch.setattr(Attention, "admits", lambda *_: False)
    client.publish(ARREST)
    page = client.get("/events").text
    assert page.index(TOLL["title"]) < page.index(ARREST["title"])
    assert page.count(">Major<") == 1


def test_a_development_keeps_its_address_when_its_first_story_is_retracted(client):
    client.publish(*WIRE)
    decisions = client.get("/api/events/dam/decisions").json()["decisions"]
    (development,) = {each["development"] for each in decisions if "arrest" in each["story_id"]}
    address = f"/events/dam/developments/{development}"
    assert ("Engineer arrested" in client.get(address).text, ">Major<" in client.get(address).text) == (
        True,
        True,
    )
    client.publish({"id": ARREST["id"], "status": "canceled"})
    assert "engineer detained" in client.get(address).text
    client.publish({"id": ARREST_AGAIN["id"], "status": "canceled"})
    assert "stands any more" in client.get(address).text
    assert client.get("/events/dam/developments/unknown").status_code == 404


@pytest.mark.parametrize(
    ("zone", "day_of_the_toll"), [("America/Los_Angeles", "2024-03-04"), ("Pacific/Kiritimati", "2024-03-05")]
)
def test_a_time_falls_on_the_readers_day_and_a_date_on_its_own(client, zone, day_of_the_toll):
    client.publish(TOLL | {"published": "2024-03-05T07:00:00Z"}, ARREST | {"published": "2024-03-07"})
    client.post("/time-zone", data={"name": zone, "back": "/"}).raise_for_status()
    page = client.get("/events/dam/timeline")
    assert days_on(page) == ["2024-03-07", day_of_the_toll]
    assert zone.partition("/")[2].replace("_", " ") in page.text.replace("_", " ")
    assert days_on(client.get("/events/dam"))[-1] == "2024-03-07"
    for day, count in ("2024-03-06", 0), ("2024-03-07", 1), ("2024-03-08", 0), (day_of_the_toll, 1):
        assert client.get(f"/events/dam/timeline?day={day}").text.count("data-item") == count
