"""An event that fills much of the wire, live and in hindsight."""

from itertools import islice

import pytest
from msgspec.structs import replace

from tdtstream import Tracker
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.engine.pipeline import Pipeline
from tdtstream.reading import story_from
from tdtstream.scoring.prominence import MatchedSeqs, is_supported
from tdtstream.stores.memory import MemoryStore
from tests.engine.siege import nearby, on_event, wire
from tests.kit import filler


def tracking(**settings):
    tracker = Tracker()
    tracker.process([*filler(300), *(on_event(number, 16) for number in range(4))])
    tracker.add_event({"id": "siege", "examples": [f"siege-{number}" for number in range(4)], **settings})
    return tracker


def test_the_threshold_falls_while_the_event_fills_the_wire_and_comes_back_after():
    tracker = tracking()
    thresholds = [one["threshold"] for one in tracker.process(wire(4, 60))]
    assert thresholds[:12] == [1] * 12
    assert 0.15 < thresholds[-1] < 0.75
    later = tracker.process([*filler(2_100, 5_000), on_event(500, 16), on_event(501, 16)])
    assert later[-1]["threshold"] == 1


def test_the_threshold_rises_for_an_event_whose_few_matches_lie_far_above_it():
    others = iter(filler(1_000, 1_000))
    stories = [one for number in range(4, 24) for one in (on_event(number, 16), *islice(others, 50))]
    assert [one["threshold"] for one in tracking().process(stories)] == [1] * 12 + [1.428571] * 8


def beside_another_happening():
    """The other happening begins before the event's threshold has fallen, and goes on after."""
    stories = wire(4, 60)
    for number in range(30):
        stories.insert(7 * number, nearby(number))
    return stories


def test_a_lowered_threshold_lets_in_faint_stories_but_not_another_happening():
    tracker = tracking()
    matches = {one["story_id"]: one for one in tracker.process(beside_another_happening())}
    assert not [story_id for story_id in matches if story_id.startswith("inquiry")]
    faint, other = matches["siege-59"], tracker.explain("siege", "inquiry-29")
    assert faint["threshold"] < faint["score"] < 1
    assert faint["threshold"] < other["score"] < 1
    assert (other["decision"], other["threshold"]) == ("NO", 1)
    assert tracker.explain("siege", "siege-59")["decision"] == "YES"
    tracker.add_event({"id": "late", "examples": [f"siege-{number}" for number in range(4)]})
    assert {one["story_id"] for one in tracker.backfill("late")} == matches.keys()


def test_an_events_stories_from_before_its_examples_support_a_faint_story():
    def at_the_harbour(story):
        return story | {"text": " ".join([story["text"], *(f"harbour{word}" for word in range(4))])}

    tracker, earlier = Tracker(), [at_the_harbour(on_event(number, 16)) for number in range(900, 905)]
    tracker.process([*filler(1_900, 10_000), *earlier, *filler(100), *(on_event(at, 16) for at in range(4))])
    tracker.add_event({"id": "siege", "examples": [f"siege-{number}" for number in range(4)]})
    tracker.process(wire(4, 60))
    (faint,) = tracker.process([at_the_harbour(on_event(999, 2))])
    assert faint["threshold"] < faint["score"] < 1
    assert tracker.explain("siege", "siege-999")["decision"] == "YES"


def test_the_seqs_of_matches_are_kept_for_a_window_in_any_order():
    seqs, matched = [5, 2_004, 2_001, 9, 2_009, 3], MatchedSeqs()
    for seq in seqs:
        matched = matched.with_match(seq)
    assert [seq for seq in range(3_000) if matched.has(seq)] == [9, 2_001, 2_004, 2_009]
    assert matched.with_match(10**12) == MatchedSeqs(10**12, b"\x01")


def test_a_verdict_on_a_neighbour_overrules_the_decision_on_it():
    rule, matched = load_profile().prominence, {1, 2, 3}.__contains__
    assert is_supported(rule, [1, 2, 3, 4, 5], {}, matched)
    assert not is_supported(rule, [1, 2, 3, 4, 5], {3: False}, matched)
    assert is_supported(rule, [1, 2, 3, 4, 5], {3: False, 5: True}, matched)


def besieged(**settings):
    pipeline = Pipeline(MemoryStore(), load_profile())
    pipeline.admit([story_from(one) for one in (*filler(300), *(on_event(at, 16) for at in range(4)))])
    pipeline.registry.add(Event(id="siege", examples=tuple(f"siege-{at}" for at in range(4)), **settings))
    pipeline.score.refresh()
    return pipeline


def test_a_threshold_that_moves_needs_no_new_model_and_no_new_version():
    pipeline = besieged()
    pipeline.process([story_from(one) for one in filler(100, 400)])  # past the cut at 400
    model = pipeline.score.models["siege"]
    decisions = pipeline.process([story_from(one) for one in wire(4, 60)]).decisions
    assert len({one["threshold"] for one in decisions}) > 2
    assert {one["event_version"] for one in decisions} == {1}
    assert pipeline.score.models["siege"].centroid is model.centroid


def test_turning_adapt_off_and_on_starts_the_count_again():
    pipeline = besieged()
    pipeline.process([story_from(one) for one in wire(4, 60)])
    for adapt in (False, True):
        pipeline.registry.update("siege", {"adapt": adapt})
        later = pipeline.process([story_from(one) for one in wire(100 + 10 * adapt, 5)]).decisions
        assert {one["threshold"] for one in later} == {1}


def test_asking_for_every_no_changes_no_yes():
    stories = [story_from(one) for one in beside_another_happening()]
    every = besieged().process(stories, everything=True).decisions
    assert [one for one in every if one["decision"] == "YES"] == besieged().process(stories).decisions
    assert all((one["score"] >= one["threshold"]) == (one["decision"] == "YES") for one in every)


@pytest.mark.parametrize("steps", [-1, 1, 4])
def test_a_prominence_that_came_without_its_matches_outlasts_the_next_match(steps):
    """A backup holds only the steps."""
    pipeline = besieged()
    pipeline.registry.change("siege", lambda old: replace(old, prominence=steps))
    (match,) = pipeline.process([story_from(on_event(9, 16))]).decisions
    assert match["threshold"] == pytest.approx(0.7**steps, abs=1e-6)
    assert pipeline.registry.get("siege").prominence == steps


def test_it_can_be_turned_off():
    steady, adapting = (tracking(adapt=adapt).process(wire(4, 60)) for adapt in (False, True))
    assert {one["threshold"] for one in steady} == {1}
    assert {one["story_id"] for one in steady} < {one["story_id"] for one in adapting}


def test_copies_do_not_make_an_event_prominent():
    copies = [
        on_event(9, 16) | {"id": f"copy-{number}", "title": "The same story again"} for number in range(40)
    ]
    assert [one["threshold"] for one in tracking().process(copies)] == [1] * 40


@pytest.mark.parametrize("size", [1, 17])
def test_neither_batches_nor_saving_and_loading_change_it(tmp_path, size):
    stories, tracker, decided = beside_another_happening()[:110], tracking(), []
    for start in range(0, len(stories), size):
        decided += tracker.process(stories[start : start + size])
        if start in (17, 85):
            tracker.save(tmp_path / "saved")
            tracker = Tracker.load(tmp_path / "saved")
    assert decided == tracking().process(stories)


def test_a_backfill_finds_what_live_tracking_did_though_the_event_fills_the_latest_background():
    tracker = tracking()
    live = {one["story_id"] for one in tracker.process(wire(4, 600))}
    tracker.add_event({"id": "late", "examples": [f"siege-{number}" for number in range(4)]})
    assert {one["story_id"] for one in tracker.backfill("late")} == live
    assert len(live) > 360
