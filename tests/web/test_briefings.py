"""News is in the briefing of the day on which it could first be told, and moves in the Atom feed then."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import feedparser
import msgspec
import pytest
from fastapi.testclient import TestClient
from msgspec.structs import replace

from tdtstream.backends.standalone import Standalone
from tdtstream.briefing.model import Briefing
from tdtstream.briefing.writing import as_html
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.desk.mentions import ExpectedRate, expected_rate
from tdtstream.reading import story_from
from tdtstream.web.app import create_app
from tests.kit import filler
from tests.web.test_record import EXAMPLE, report

MONDAY = datetime(2024, 12, 23, 12, tzinfo=UTC)
THURSDAY = MONDAY + timedelta(3)
CAPTAIN = Story(
    "captain",
    "Captain of the ferry Aurora arrested",
    "Prosecutors arrested Ivo Brandt, captain of the ferry Aurora, and charged him with manslaughter. Brandt "
    "ignored a gale warning before the ferry capsized off Kestrel Point, the coastguard and survivors told a court.",
)


class Wire:
    """A desk that follows the ferry, on a clock that the test moves."""

    def __init__(self, path):
        self.now, self.fillers = MONDAY, 0
        self.desk = Desk(Standalone(path, load_profile("default"), clock=lambda: self.now))
        self.http = TestClient(create_app(self.desk, None), "http://localhost")
        self.publish(MONDAY, EXAMPLE, others=120)
        self.desk.register(Event(id="ferry", name="Ferry", examples=("example",)))

    def publish(self, now, story, others=10, others_dated=None):
        """The story arrives after other stories, which are prompt unless they are given a date."""
        self.now, self.fillers = now, self.fillers + others
        rest = map(story_from, filler(others, 1_000 + 200 * self.fillers))
        self.desk.backend.publish([*(replace(each, published=others_dated or now) for each in rest), story])

    def headlines(self, day, **query):
        query = {"from": f"2024-12-{day}", "to": f"2024-12-{day}"} | query
        sections = self.http.get("/api/briefing", params=query).raise_for_status().json()["events"]
        return [item["headline"] for section in sections for item in section["items"]]

    def entries(self):
        return feedparser.parse(self.http.get(self.http.get("/api/atom").json()["url"]).content).entries


@pytest.fixture
def wire(tmp_path):
    wire = Wire(tmp_path / "desk.db")
    with closing(wire.desk.backend):
        yield wire


def toll(dead, **fields):
    return replace(report("wire", dead), **{"published": MONDAY} | fields)


def test_a_toll_that_is_updated_days_later_is_that_days_news(wire):
    wire.publish(MONDAY, toll(3))
    wire.publish(MONDAY + timedelta(1), replace(CAPTAIN, published=MONDAY + timedelta(1)))
    _, before = wire.entries()
    assert wire.headlines(23) == ["Ferry capsizes: 3 dead"]
    wire.publish(THURSDAY, toll(9))
    assert (wire.headlines(23), wire.headlines(26)) == ([], ["Ferry capsizes: 9 dead"])
    assert "9 dead** (updated)" in wire.http.get("/api/briefing?format=markdown").text
    after, _ = wire.entries()
    assert (after.id, after.title, after.updated) == (
        before.id,
        "Ferry capsizes: 9 dead (updated)",
        THURSDAY.isoformat(),
    )


def test_an_update_that_says_nothing_new_stays_where_it_was(wire):
    wire.publish(MONDAY, toll(3))
    wire.publish(THURSDAY, toll(3, text=toll(3).text.replace("promised", "pledged")))
    assert (wire.headlines(23), wire.headlines(26)) == (["Ferry capsizes: 3 dead"], [])


def test_an_embargoed_story_is_news_on_the_day_its_embargo_ends(wire):
    wire.publish(MONDAY, toll(3, embargoed=THURSDAY))
    assert (wire.headlines(23), wire.headlines(26)) == ([], ["Ferry capsizes: 3 dead"])
    assert [entry.updated for entry in wire.entries()] == [THURSDAY.isoformat()]


@pytest.mark.parametrize(("others_dated", "day"), [(None, 26), (MONDAY, 23)], ids=["live", "replayed"])
def test_a_late_story_is_news_when_it_arrives_unless_the_wire_is_a_replay(wire, others_dated, day):
    wire.publish(THURSDAY, toll(3), others_dated=others_dated)
    assert [each for each in (23, 26) if wire.headlines(each)] == [day]


def test_a_date_with_no_time_is_that_day_in_every_zone(wire):
    christmas = datetime(2024, 12, 25, tzinfo=UTC)
    dated = story_from({"id": "a", "published": "2024-12-25", "title": toll(3).title, "text": toll(3).text})
    wire.publish(christmas + timedelta(hours=3), dated)
    wire.publish(christmas + timedelta(hours=4), replace(CAPTAIN, published=christmas + timedelta(hours=4)))
    for zone, captains_day in ("America/Los_Angeles", 24), ("Pacific/Kiritimati", 25):
        found = {each: day for day in (24, 25, 26) for each in wire.headlines(day, time_zone=zone)}
        assert found == {"Ferry capsizes: 3 dead": 25, CAPTAIN.title: captains_day}
    wire.http.cookies["tdtstream-zone"] = "America/Los_Angeles"
    page = wire.http.get("/briefing?from=2024-12-23&to=2024-12-26").text
    assert "(America/Los_Angeles)" in page
    assert page.index("Captain of") < page.index("Wednesday 25 December") < page.index("3 dead")


def test_an_item_and_an_entry_link_to_the_development(wire):
    wire.publish(MONDAY, toll(3, url="https://wire.example/ferry"))
    (section,) = wire.http.get("/api/briefing").json()["events"]
    address = f"http://localhost/events/ferry/developments/{section['items'][0]['development']}"
    assert [link.href for link in wire.entries()[0].links] == ["https://wire.example/ferry", address]
    for form in "html", "markdown":
        assert address in wire.http.get("/api/briefing", params={"format": form}).text
    assert "3 dead" in wire.http.get(address).raise_for_status().text


@pytest.mark.parametrize("length", [0, 1_001])
def test_a_length_out_of_range_is_refused(wire, length):
    assert "from 1 to 1,000" in wire.http.get("/api/briefing", params={"length": length}).text


def test_a_long_period_is_told_by_key_moments_and_can_be_written_from_its_json(wire):
    wire.publish(MONDAY, toll(3))
    wire.publish(THURSDAY, replace(CAPTAIN, published=THURSDAY))
    path = "/api/briefing?from=2024-12-01&to=2024-12-31&length=1"
    briefing = msgspec.json.decode(wire.http.get(path).content, type=Briefing)
    (section,) = briefing.events
    assert [(item.key_moment, item.day) for item in section.items] == [(True, MONDAY.date())]
    assert section.left_out == 1
    assert as_html(briefing, "http://localhost") == wire.http.get(f"{path}&format=html").text


def test_catching_up_starts_on_the_day_that_the_unseen_news_happened(wire, monkeypatch):
    monkeypatch.setattr("tdtstream.web.pages.visits._PAUSE_SECONDS", -1)
    wire.publish(MONDAY, toll(3))
    wire.http.get("/events/ferry")
    arrest = replace(CAPTAIN, text=f"Police arrested the captain of the ferry on Wednesday. {CAPTAIN.text}")
    wire.publish(MONDAY + timedelta(3), replace(arrest, published=MONDAY + timedelta(3)))
    assert f"from={(MONDAY + timedelta(2)).date()}" in wire.http.get("/events/ferry").text


def test_the_settings_take_times_in_the_readers_zone(wire):
    wire.http.cookies["tdtstream-browser-zone"] = "Asia/Tokyo"
    seen = re.search(r'name="seen" value="([^"]*)"', wire.http.get("/events/ferry/settings").text)[1]
    form = {"seen": seen, "name": "Ferry", "sensitivity": "5", "expires": "2031-03-04T09:00", "save": "true"}
    wire.http.post("/events/ferry/settings", data=form).raise_for_status()
    assert wire.desk.registry.get("ferry").settings.expires.isoformat() == "2031-03-04T00:00:00+00:00"
    assert 'value="2031-03-04T09:00"' in wire.http.get("/events/ferry/settings").text


def test_an_expected_rate_counts_an_archive_that_was_added_later(wire):
    for days in range(1, 13):
        wire.publish(
            MONDAY, Story(f"old{days}", f"Zeppelin {days}", published=MONDAY - timedelta(days)), others=0
        )
    assert expected_rate(wire.desk, "Zeppelin") == ExpectedRate(12, 12)
