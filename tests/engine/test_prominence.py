"""An event that fills much of the wire, live and in hindsight."""

from itertools import islice

import pytest
from msgspec.structs import replace

from tdtstream import Tracker
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.engine.pipeline import Pipeline
from tdtstream.engine.score.stage import Score
from tdtstream.reading import story_from
from tdtstream.stores.memory import MemoryStore
from tests.engine.siege import on_event, wire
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


@pytest.mark.parametrize("steps", [-1, 4])
def test_a_change_of_prominence_alone_keeps_the_model_and_decides_as_a_new_one_does(steps):
    pipeline = Pipeline(MemoryStore(), load_profile())
    pipeline.admit([story_from(one) for one in (*filler(300), *(on_event(at, 16) for at in range(4)))])
    for name in ("other", "siege"):
        pipeline.registry.add(Event(id=name, examples=("siege-0", "siege-1")))
    stories = pipeline.admit([story_from(on_event(at, 1 + at % 16)) for at in range(4, 60)])
    before, model = pipeline.score.process(stories), pipeline.score.models["siege"]
    pipeline.registry.change("siege", lambda old: replace(old, prominence=steps))
    after = pipeline.score.process(stories)
    assert pipeline.score.models["siege"].centroid is model.centroid
    assert len(after) != len(before)
    assert after == Score(pipeline.store, pipeline.profile).process(stories)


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
    stories, tracker, decided = wire(4, 30), tracking(), []
    for start in range(0, len(stories), size):
        decided += tracker.process(stories[start : start + size])
        if start == 17:
            tracker.save(tmp_path / "saved")
            tracker = Tracker.load(tmp_path / "saved")
    assert decided == tracking().process(stories)


def test_a_backfill_finds_what_live_tracking_did_though_the_event_fills_the_latest_background():
    tracker = tracking()
    live = {one["story_id"] for one in tracker.process(wire(4, 600))}
    tracker.add_event({"id": "late", "examples": [f"siege-{number}" for number in range(4)]})
    assert {one["story_id"] for one in tracker.backfill("late")} == live
    assert len(live) > 360
