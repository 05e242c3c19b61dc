"""Real models from the hub. `foreign.jsonl` is fictional: a model wrote it and labelled it."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from tdtstream import TdtError, Tracker
from tdtstream.cli.demo import wire as demo
from tdtstream.core.profile import load_profile
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score
from tdtstream.scoring.reference import ReferenceScorer
from tdtstream.stores.memory import MemoryStore
from tests.accuracy.bert import export
from tests.kit import filler

FOREIGN = [json.loads(line) for line in Path(__file__).with_name("foreign.jsonl").read_bytes().splitlines()]


def with_model(profile, model):
    return replace(profile, analyser=replace(profile.analyser, embedding=str(model)))


def found(profile):
    tracker = Tracker(profile)
    tracker.process([*filler(400), *demo.stories()])
    for event in demo.events():
        tracker.add_event(event)
    return {(decision["story_id"], decision["event_id"]) for decision in tracker.process(FOREIGN)}


def test_english_examples_find_stories_in_other_languages(tmp_path):
    profile = load_profile("multilingual")
    due = {(story["id"], story["on"]) for story in FOREIGN if story["on"]}
    by_meaning = found(with_model(profile, export(profile.analyser.embedding, tmp_path)))
    assert by_meaning <= due
    assert len(by_meaning) >= 6 > len(found("default"))


def test_the_semantic_profile_is_scored_as_the_reference_scores_it():
    profile, store = load_profile("semantic"), MemoryStore()
    ingest, stories = Ingest(store, profile.analyser), demo.stories()
    ingest.process(stories[:17])
    for event in demo.events():
        Registry(store, profile).add(event)
    later = ingest.process(stories[17:])
    decisions = Score(store, profile).process(later)
    assert decisions == Score(store, profile, ReferenceScorer).process(later)
    assert len(decisions) == 8
    restarted = [decision for story in later for decision in Score(store, profile).process([story])]
    assert restarted == decisions


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(TdtError, match="onnx"):
        Tracker(with_model(load_profile("semantic"), tmp_path)).process([{"text": "A fire"}])
