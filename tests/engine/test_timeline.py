"""Key moments, on a fictional ferry disaster. The stories are model-written."""

import json
import random
from datetime import date
from itertools import permutations

import pytest
from typer.testing import CliRunner

from tdtstream import TdtError, Tracker
from tdtstream.cli.app import app
from tdtstream.core.analysis import AnalyserSettings
from tdtstream.reading import story_from
from tdtstream.text.analyser import Analyser
from tdtstream.text.synopsis import Synopsis, synopsis_of
from tests.dam import ARREST, BURST, WIRE
from tests.kit import filler

SANK = "The ferry Halcyon sank off Port Averil on Monday with 90 passengers aboard."
CHARGED = "Prosecutors charged the captain of the Halcyon with negligence on Thursday."


def story(name, day, text, **more):
    return {"id": name, "published": f"2031-{day}", "text": text, "source": f"{name} news", **more}


FERRY = [
    story("sank", "03-04", f"PORT AVERIL (Coastwire) - {SANK} It had left harbour at dawn."),
    story("fund", "03-08", "Islanders opened a relief fund for families of the ferry passengers."),
    story("charge", "03-13", f"{CHARGED} Divers have searched the wreck since the ferry sank on March 3."),
    story("bail", "03-20", "A judge refused the ferry captain bail. He was charged on March 13."),
    story("hull", "04-11", "Salvage crews surveyed the hull of the ferry, which went down on 3 March."),
]


def told(stories, *length, **options):
    return [(each["date"], each["sentence"]) for each in Tracker().timeline(stories, *length, **options)]


def test_the_days_that_later_stories_look_back_to_are_chosen_and_dated_by_when_they_happened():
    assert told(FERRY, 2) == [("2031-03-03", SANK), ("2031-03-13", CHARGED)]
    assert told(random.Random(1).sample(FERRY, len(FERRY)), 2) == told(FERRY, 2)


@pytest.mark.parametrize(
    "texts", list(permutations([SANK, "Lifeboats brought 70 survivors ashore on Monday."]))
)
def test_the_sentences_of_a_day_come_as_they_were_reported(texts):
    stories = [story(f"s{-hour}", f"03-03T1{hour}:00:00Z", text) for hour, text in enumerate(texts)]
    moments = Tracker().timeline(stories, 1, 2)
    assert tuple(each["sentence"] for each in moments) == texts
    assert {each["rank"] for each in moments} == {1, 2}


def test_a_range_limits_the_days_and_not_the_stories_that_weigh_them():
    assert told(FERRY, 1, first="2031-03-05", last=date(2031, 3, 14)) == [("2031-03-13", CHARGED)]


def test_no_sentence_is_told_twice_and_no_day_lies_after_the_latest_story():
    trial = story("trial", "04-12", "The trial of the ferry captain will open on May 20, the court said.")
    moments = told([*FERRY, trial], 50, 3)
    assert len({sentence for _, sentence in moments}) == len(moments)
    assert max(day for day, _ in moments) <= "2031-04-12"


def test_a_famous_date_without_its_year_is_not_taken_for_its_anniversary():
    verbs = ("mourned", "recalled", "marked")
    dated = [
        story(verb, "05-01", f"Islanders {verb} the ferry that sank on March 3, 2029.") for verb in verbs
    ]
    bare = story("bare", "06-01", "A report blamed the ferry's owners for the sinking on March 3.")
    assert [day for day, _ in told([*dated, bare], 9)] == ["2029-03-03"]
    assert [day for day, _ in told([bare], 9)] == ["2031-03-03"]


def test_a_day_is_not_chosen_for_a_forecast_or_for_retelling_another():
    again = story(
        "again", "03-05", "The ferry Halcyon sank off Port Averil with 90 passengers aboard, police said."
    )
    forecast = story("soon", "03-04", "The inquiry into the sinking will open on March 5.")
    assert [day for day, _ in told([FERRY[0], again, forecast], 9)] == ["2031-03-03", "2031-03-04"]


def test_independent_sources_outweigh_more_copies():
    text = "The harbour master of Port Averil resigned on Friday over the sinking."
    copies = [story(f"copy{n}", "03-21", text) for n in range(5)]
    verbs = ("raised", "lifted", "refloated")
    own = [story(verb, "03-25", f"Salvage crews {verb} the wreck of the ferry on Tuesday.") for verb in verbs]
    assert [day for day, _ in told(copies + own, 1)] == ["2031-03-25"]


def test_only_the_latest_version_counts_and_nothing_withdrawn_or_embargoed():
    later = [
        FERRY[0] | {"text": SANK.replace("90", "70"), "version": 2},
        FERRY[0] | {"version": 1},
        {"id": "charge", "status": "canceled"},
        FERRY[1] | {"embargoed": "2099-01-01T00:00Z"},
    ]
    moments = Tracker().timeline([*FERRY, *later], 50, 3)
    assert not {"charge", "fund"} & {each["story_id"] for each in moments}
    assert [each["sentence"] for each in moments if each["story_id"] == "sank"] == [SANK.replace("90", "70")]


@pytest.mark.parametrize(
    ("published", "zone", "day"),
    [
        ("03-04T23:30Z", "UTC", "03-03"),
        ("03-04T23:30Z", "Asia/Tokyo", "03-04"),
        ("03-04", "America/Los_Angeles", "03-03"),
    ],
)
def test_yesterday_depends_on_the_time_zone_unless_the_story_has_only_a_date(published, zone, day):
    stories = [story("sank", published, SANK.replace("on Monday", "yesterday"))]
    assert told(stories, 1, time_zone=zone)[0][0] == f"2031-{day}"


def test_undated_stories_and_any_language_get_a_ranking():
    undated = told([{"id": each["id"], "text": each["text"]} for each in FERRY], 3, 2)
    assert [day for day, _ in undated] == [None, None]
    swahili = story("sw", "03-04", "Kivuko cha Halcyon kimezama karibu na bandari ya Averil.", lang="sw")
    assert told([swahili]) == [("2031-03-04", swahili["text"])]


def test_a_tracked_event_has_a_timeline_without_its_withdrawn_matches():
    tracker = Tracker()
    tracker.process([*filler(120), BURST])
    tracker.add_event({"id": "dam", "examples": [BURST["id"]], "sensitivity": 9})
    tracker.process(WIRE)
    on_event = {each["id"] for each in (BURST, *WIRE)}
    assert {BURST["id"]} < {each["story_id"] for each in tracker.timeline("dam", 9, 9)} <= on_event
    tracker.process([{"id": ARREST["id"], "status": "canceled"}])
    assert ARREST["id"] not in {each["story_id"] for each in tracker.timeline("dam", 9, 9)}


@pytest.mark.parametrize(
    "options",
    [{"days": 0}, {"first": "March"}, {"first": "2031-04-01", "last": "2031-03-01"}, {"time_zone": "Mars"}],
)
def test_a_bad_request_is_refused(options):
    with pytest.raises(TdtError):
        Tracker().timeline(FERRY, **options)


def test_a_synopsis_survives_storage_and_stays_small_for_any_text():
    text = " ".join(f"Divers found crate {n} near the ferry on March {n % 28 + 1}." for n in range(20_000))
    synopsis = synopsis_of(story_from(story("long", "04-01", text)), Analyser.of(AnalyserSettings()))
    assert Synopsis.unpack(synopsis.pack()) == synopsis
    assert len(synopsis.pack()) < 4_000


def test_the_command_prints_json_lines_or_text(tmp_path):
    path = tmp_path / "ferry.jsonl"
    path.write_text("\n".join(map(json.dumps, FERRY)))
    lines = CliRunner().invoke(app, ["timeline", str(path), "--days", "2", "--format", "json"]).stdout
    assert list(map(json.loads, lines.splitlines())) == Tracker().timeline(FERRY, 2)
    text = CliRunner().invoke(app, ["timeline", str(path), "--days", "1"]).stdout
    assert text == f"3 March 2031\n  - {SANK} (sank news)\n"
