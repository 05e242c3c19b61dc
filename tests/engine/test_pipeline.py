"""Every way of running the engine decides alike, also while events learn."""

import json
import subprocess
from contextlib import closing
from itertools import islice

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from tdtstream import Tracker
from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.engine.events.schedule import Schedule
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.evaluate import evaluate
from tdtstream.reading import read_events, read_labels, read_stories
from tests.commands import BIN
from tests.engine.drifting import drifting
from tests.shared import shared


def timelines():
    folder = shared("data", "timelines")
    stories = list(islice(read_stories(folder / "stories.jsonl.gz"), 1_500))
    ids = {story.id for story in stories}
    events = [
        replace(each, follow=True) for each in read_events(folder / "events.jsonl") if ids >= {*each.examples}
    ]
    return stories, [label for label in read_labels(folder / "labels.csv") if label.story_id in ids], events


def essence(decisions):
    return sorted(
        (each["event_id"], each["story_id"], round(each["score"], 4))
        for each in decisions
        if each["event_id"]
    )


def tracked(stories, events, batch_size):
    tracker, decisions = Tracker(), []
    for batch, due in Schedule(events).steps(stories, batch_size):
        decisions += tracker.process(batch)
        for event in due:
            tracker.add_event(event)
    return essence(decisions)


def served(stories, events, batch_size, path):
    with closing(Standalone(path, load_profile())) as backend:
        pending = Desk(backend).pending
        pending.add(events)
        for start in range(0, len(stories), batch_size):
            pending.publish(stories[start : start + batch_size])
        return essence(each.decision for event in events for each in backend.archive.of(event.id))


def by_command(stories, events, folder):
    for name, records in (("stories", stories), ("events", events)):
        (folder / name).write_bytes(msgspec.json.Encoder().encode_lines(records))
    printed = subprocess.check_output(
        [BIN / "tdtstream", "track", "stories", "--events", "events"], cwd=folder
    )
    return essence(map(json.loads, printed.splitlines()))


def evaluated(stories, labels, events):
    trials = evaluate(Corpus.of(stories, labels, events), load_profile(), everything=False).trials
    return sorted(
        (each.event_id, stories[at].id) for each in trials for at in each.stories[np.flatnonzero(each.yes)]
    )


def test_the_size_of_a_batch_decides_nothing():
    stories, _, events = drifting()
    expected = tracked(stories, events, 1)
    assert len(expected) > len(tracked(stories, [replace(each, follow=False) for each in events], 512))
    assert tracked(stories, events, 7) == tracked(stories, events, 512) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("wire", "batch_sizes"), [(drifting, (1, 250)), (timelines, (250,))])
def test_tracker_track_evaluate_and_serve_decide_alike(wire, batch_sizes, tmp_path):
    stories, labels, events = wire()
    expected = tracked(stories, events, 3)
    assert len(expected) > 50
    assert by_command(stories, events, tmp_path) == expected
    assert evaluated(stories, labels, events) == [(event_id, story_id) for event_id, story_id, _ in expected]
    for size in batch_sizes:
        assert served(stories, events, size, tmp_path / f"{size}.db") == expected


def test_a_learned_story_that_is_retracted_in_the_same_batch_stops_teaching_at_once():
    stories, _, events = drifting()
    stories = [
        each
        for at, story in enumerate(stories)
        for each in ([story, Story(story.id, status="canceled")] if at > 100 and at % 12 == 0 else [story])
    ]
    assert tracked(stories, events, 512) == tracked(stories, events, 1)
