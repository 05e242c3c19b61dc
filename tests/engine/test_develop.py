"""Developments, on a fictional dam burst. The stories are model-written."""

import random
from datetime import UTC, datetime, timedelta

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
    added = ("development", "new", "major", "sentence", "outlets")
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


class Flood:
    """An event that gets a dozen unrelated developments a day, fed straight to the stage."""

    def __init__(self, tracker, days=12):
        self.tracker, self.count, self.rng = tracker, 0, random.Random(1)
        self.past = [self.match(self.words()) for _ in range(12 * days)]

    def words(self, count=60):
        return " ".join(f"t{self.rng.randrange(10**6)}" for _ in range(count))

    def match(self, words, **more):
        """A story on the turn that the words stand for. It has words of its own too, so it is no copy."""
        self.count += 1
        story = {
            "id": f"f{self.count}",
            "title": words[:60],
            "text": f"{words} {self.words(25)}",
            "source": f"outlet{self.count}",
            "published": (datetime(2031, 6, 1, tzinfo=UTC) + timedelta(hours=2 * self.count)).isoformat(),
        }
        return self.send(story | more)

    def send(self, story):
        (decision,) = self.tracker.process([story], all=True)
        yes = {} if story.get("status") else {"decision": "YES"}
        self.latest = story
        return self.tracker._pipeline.develop.process([decision | yes])[-1]

    def until_major(self, words, **more):
        found = [self.match(words)]
        while not found[-1]["major"] and len(found) < 12:
            found.append(self.match(words, **more))
        return found


def test_all_of_a_quiet_events_news_is_major(tracker):
    found = developed(tracker, *WIRE)
    assert [one["major"] for one in found] == [one["new"] for one in found]


def test_few_matches_of_a_flood_are_major_until_it_is_quiet_again(tracker):
    flood = Flood(tracker)
    assert all(one["new"] for one in flood.past)
    assert 0 < sum(one["major"] for one in flood.past[24:]) < 0.2 * len(flood.past)
    assert flood.match(flood.words(), published="2031-10-01")["major"]


def test_a_development_becomes_major_once_by_the_source_that_tips_it_and_not_by_copies(tracker):
    flood = Flood(tracker)
    flood.until_major(flood.words())  # an alert has just gone out, so the bar is high
    first, original = flood.match(words := flood.words()), flood.latest
    copies = [flood.send(original | {"id": f"copy{n}", "source": f"paper{n}"}) for n in range(8)]
    others = [flood.match(words) for _ in range(8)]
    assert {one["development"] for one in copies + others} == {first["development"]}
    assert not any(one["major"] for one in (first, *copies))
    assert [one["new"] for one in others if one["major"]] == [False]


def test_a_major_match_that_is_withdrawn_has_a_major_successor(tracker):
    flood = Flood(tracker)
    flood.until_major(flood.words())
    first, *_, tipping = flood.until_major(words := flood.words())
    successor = flood.send({"id": tipping["story_id"], "status": "canceled"})
    assert (successor["kind"], successor["story_id"]) == ("successor", first["story_id"])
    assert (successor["major"], successor["new"]) == (True, False)
    assert not flood.match(words)["major"]


def test_a_free_match_is_major_while_the_major_one_is_under_embargo(tracker):
    flood, embargo = Flood(tracker), "2099-01-01T00:00Z"
    assert flood.until_major(words := flood.words(), embargoed=embargo)[-1]["major"]
    held = flood.match(words := flood.words(), title="Flood kills 900", embargoed=embargo)
    assert [one["major"] for one in (held, flood.match(words), flood.match(words))] == [True, True, False]


def test_on_a_flood_a_toll_is_major_if_it_jumps_or_corrects_an_alert(tracker):
    flood = Flood(tracker)
    words = flood.words()
    found = [flood.match(words, title=f"Dam burst kills {toll}") for toll in (40, 41, 90)]
    found.append(flood.send(flood.latest | {"title": "Dam burst kills 60"}))
    assert [(one["new"], one["major"]) for one in found] == [
        (True, True),
        (True, False),
        (True, True),
        (True, True),
    ]


def test_an_old_disasters_toll_is_no_update(tracker):
    background = f"{RETOLD['text']} A dam burst in the same valley killed 300 people in 1987."
    _, later = developed(tracker, TOLL, RETOLD | {"text": background})
    assert not later["new"]
