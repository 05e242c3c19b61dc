"""The figures that the default profile is held to on real news."""

import json
import subprocess
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.accuracy import read
from tdtstream import Tracker
from tdtstream.core.profile import load_profile
from tdtstream.evaluation.evaluate import evaluate
from tdtstream.evaluation.objectives import NIST
from tdtstream.evaluation.protocol import Conditions
from tdtstream.evaluation.trials import actual, curve
from tests.commands import BIN
from tests.shared import shared


@cache
def corpus(name):
    return read(shared("data", name))


@pytest.mark.parametrize(("name", "least"), [("incidents", 0.62), ("headlines", 0.75)])
def test_track_reaches_its_f1_and_evaluate_agrees(name, least):
    folder, labelled, alerts = shared("data", name), corpus(name), defaultdict(set)
    command = [BIN / "tdtstream", "track", folder / "stories.jsonl.gz", "--events", folder / "events.jsonl"]
    for decision in map(json.loads, subprocess.check_output(command).splitlines()):
        alerts[decision["event_id"]].add(labelled.positions[decision["story_id"]])
    f1 = []
    for event in labelled.events:
        due = {at for at in labelled.yes[event.id] if at > labelled.positions[event.examples[-1]]}
        f1.append(2 * len(due & alerts[event.id]) / (len(due) + len(alerts[event.id])))
    assert np.mean(f1) >= least
    trials = evaluate(labelled, load_profile(), everything=False).trials
    assert actual(trials).macro("f1") == pytest.approx(np.mean(f1))


def test_chinese_needs_no_spaces():
    _, counts = curve(evaluate(corpus("chinese"), load_profile()).trials).best(NIST)
    assert counts.macro("nist_cost") <= 0.10


@pytest.mark.parametrize(("registration", "most"), [("late", 0.05), ("empty", 0.10)])
def test_a_hard_registration_costs_little(registration, most):
    conditions = Conditions(registration=registration)
    evaluation = evaluate(corpus("headlines"), load_profile(), conditions, everything=False)
    (easier,) = evaluation.comparisons.values()
    assert actual(evaluation.trials).macro("f1") >= actual(easier).macro("f1") - most


@pytest.mark.parametrize("flood", ["copies", "updates"])
def test_a_flood_of_one_story_brings_new_events_no_false_alarms(flood):
    labelled, start = corpus("incidents"), 2_000
    events = [
        replace(event, examples=labelled.resolve(event.examples))
        for event in labelled.events
        if labelled.positions[event.examples[0]] >= start
    ][:20]
    one = labelled.stories[0]
    same = [
        replace(one, id=f"copy-{at}" if flood == "copies" else one.id, text=f"{one.text} {at}")
        for at in range(2_000)
    ]

    def false_alarms(between):
        tracker = Tracker()
        tracker.warm([*labelled.stories[:start], *between])
        for event in events:
            tracker.add_event(event)
        alerts = tracker.process(labelled.stories[start:])
        return sum(
            labelled.positions[each["story_id"]] not in labelled.yes[each["event_id"]] for each in alerts
        )

    assert len(events) == 20
    assert false_alarms(same) <= 1.5 * false_alarms([]) + 5
