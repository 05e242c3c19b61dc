"""Developments, on a fictional dam burst. The stories are model-written."""

import random

import pytest

from tdtstream import Tracker
from tests.dam import ARREST, ARREST_AGAIN, BURST, RETOLD, TOLL, TOLL_AGAIN, TOLL_RISES, WIRE
from tests.kit import filler


@pytest.fixture
def tracker():
    tracker = Tracker()
    tracker.process([*filler(120), BURST])
    tracker.add_event({"id": "dam", "examples": [BURST["id"]], "sensitivity": 9})
    return tracker


def developed(tracker, *stories):
    return tracker.process(stories, developments=True)


def test_each_turn_is_new_once_and_so_is_a_toll_that_rises(tracker):
    found = {one["story_id"]: one for one in developed(tracker, *WIRE)}
    assert list(found) == [story["id"] for story in WIRE]
    assert [name for name, one in found.items() if one["new"]] == [TOLL["id"], TOLL_RISES["id"], ARREST["id"]]
    assert found[ARREST["id"]]["development"] == found[ARREST_AGAIN["id"]]["development"]
    assert found[ARREST["id"]]["development"] != found[RETOLD["id"]]["development"]
    assert "14" in found[TOLL_RISES["id"]]["sentence"]
    assert [found[story["id"]]["outlets"] for story in (RETOLD, TOLL)] == [2, 3]
    for story in WIRE:
        assert found[story["id"]]["sentence"] in f"{story['title']} {story['text']}"


def test_a_late_report_of_the_old_toll_is_not_news(tracker):
    assert [one["new"] for one in developed(tracker, TOLL, TOLL_RISES, TOLL_AGAIN)] == [True, True, False]


def test_the_next_match_stands_for_a_development_whose_first_story_is_withdrawn(tracker):
    first, _ = developed(tracker, ARREST, ARREST_AGAIN)
    retraction, successor = developed(tracker, {"id": ARREST["id"], "status": "canceled"})
    assert (retraction["kind"], successor["kind"], successor["new"]) == ("retraction", "successor", True)
    assert (successor["story_id"], successor["development"]) == (ARREST_AGAIN["id"], first["development"])


def test_a_development_whose_only_story_is_withdrawn_or_embargoed_is_still_untold(tracker):
    developed(
        tracker, ARREST, {"id": ARREST["id"], "status": "canceled"}, TOLL | {"embargoed": "2099-01-01T00:00Z"}
    )
    assert [one["new"] for one in developed(tracker, ARREST_AGAIN, TOLL_AGAIN)] == [True, True]


def test_plain_decisions_are_as_they_were_and_batches_change_nothing(tracker, tmp_path):
    tracker.save(tmp_path / "saved")
    plain, singly = Tracker.load(tmp_path / "saved"), Tracker.load(tmp_path / "saved")
    whole = developed(tracker, *WIRE)
    assert [one for story in WIRE for one in developed(singly, story)] == whole
    added = ("development", "new", "sentence", "outlets")
    assert plain.process(WIRE) == [
        {name: value for name, value in one.items() if name not in added} for one in whole
    ]


def test_an_old_events_state_stops_growing(tracker):
    def size_after(start, count):
        rng = random.Random(start)
        own = (" ".join(f"t{rng.randrange(10**6)}" for _ in range(12)) for _ in range(count))
        stories = [{"id": f"n{start + at}", "title": f"Orvale dam {words}"} for at, words in enumerate(own)]
        decisions = tracker.process(stories, all=True)
        tracker._pipeline.develop.process(one | {"decision": "YES"} for one in decisions)
        return sum(map(len, tracker._pipeline.develop.records().values()))

    early = size_after(0, 1_200)
    assert size_after(1_200, 1_200) < 1.1 * early


@pytest.mark.parametrize("stop", [0, 2, 4])
def test_a_tracker_that_is_saved_and_loaded_decides_as_if_it_had_never_stopped(tracker, tmp_path, stop):
    wire = [
        *WIRE,
        {"id": ARREST["id"], "status": "canceled"},
        TOLL,
        *filler(90, 500),
        TOLL | {"title": "Mended"},
    ]
    tracker.discover(wire[:stop], developments=True)
    tracker.save(tmp_path / "saved")
    loaded = Tracker.load(tmp_path / "saved")
    assert loaded.discover(wire[stop:], developments=True) == tracker.discover(wire[stop:], developments=True)
    assert (loaded.events(), loaded.duplicates) == (tracker.events(), 1)
