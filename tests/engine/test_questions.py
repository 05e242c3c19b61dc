"""What the tracker asks, and what the answers do."""

import random

import pytest

from tdtstream import Tracker
from tests.kit import filler

CORE = [f"core{word}" for word in range(20)]


def story(number, overlap, **more):
    """It has so many of the event's twenty words, and others to make up thirty."""
    rng = random.Random(number)
    words = rng.sample(CORE, overlap) + [f"w{rng.randrange(3_000)}" for _ in range(30 - overlap)]
    return {"id": f"{overlap}-{number}", "text": " ".join(words), **more}


def overlap_of(question):
    return int(question["story_id"].replace("filler", "0").partition("-")[0])


def graded(first, count=120, **more):
    return [story(number, 1 + number % 12, **more) for number in range(first, first + count)]


def started(profile="default", **settings):
    tracker = Tracker(profile)
    tracker.warm(filler(1_200))
    tracker.add_event({"id": "e", "examples": [story(9_001, 14), story(9_002, 14)], **settings})
    return tracker


def threshold(tracker):
    return tracker.explain("e", "filler-7")["threshold"]


def answer_all(tracker, is_on_event):
    asked = []
    while questions := tracker.questions():
        (question,) = questions
        tracker.feedback("e", question["story_id"], is_on_event(question))
        asked.append(question["story_id"])
        assert len(asked) < 30
    return asked


@pytest.mark.parametrize("profile", ["default", "paper"])
def test_a_question_is_about_a_story_near_the_threshold_and_stands_until_it_is_answered(profile):
    tracker = started(profile)
    assert tracker.questions() == []
    tracker.process(graded(0))
    (question,) = tracker.questions()
    assert question["event_id"] == "e"
    assert 0.8 < question["score"] / question["threshold"] < 1.25
    assert tracker.questions() == [question]
    tracker.feedback("e", question["story_id"], True)
    assert question["story_id"] not in [later["story_id"] for later in tracker.questions()]


def test_answers_teach_a_broad_and_a_narrow_event_from_the_same_examples_and_the_asking_ends():
    """Prominence is off, since on this wire it would make the event as broad as can be before any answer."""
    matches = {}
    for least in (1, 11):
        tracker = started(adapt=False)
        tracker.process(graded(0))
        before = threshold(tracker)
        asked = answer_all(tracker, lambda question, least=least: overlap_of(question) >= least)
        assert len(set(asked)) == len(asked)
        assert (threshold(tracker) > before) == (least == 11)
        matches[least] = len(tracker.process(graded(1_000)))
    assert matches[1] > matches[11] > 0


def test_undoing_a_verdict_undoes_its_effect():
    judged, untouched = started(), started()
    for tracker in (judged, untouched):
        tracker.process(graded(0))
    (question,) = judged.questions()
    for yes in (False, True):
        judged.feedback("e", question["story_id"], yes)
        assert (threshold(judged) < threshold(untouched)) == yes
    judged.undo_feedback("e")
    assert judged.questions() == [question]
    ours, theirs = (tracker.process(graded(500), all=True) for tracker in (judged, untouched))
    assert [each | {"event_version": 0} for each in ours] == [each | {"event_version": 0} for each in theirs]


def test_asking_often_finds_what_asking_once_does():
    often, once = started(), started()
    for first in range(0, 120, 10):
        often.process(graded(first, 10))
        often.questions()
    once.process(graded(0))
    assert [each["story_id"] for each in often.questions()] == [each["story_id"] for each in once.questions()]


@pytest.mark.parametrize(
    ("settings", "fields"),
    [
        ({"paused": True}, {}),
        ({"exclude_sources": ["Tattler"]}, {"source": "Tattler"}),
        ({}, {"embargoed": "2999-01-01T00:00:00Z"}),
    ],
)
def test_nothing_is_asked_that_an_answer_could_not_change_or_that_is_embargoed(settings, fields):
    tracker = started(adapt=False, **settings)
    tracker.process(graded(0, **fields))
    assert tracker.questions() == []


def test_a_retracted_story_is_asked_about_no_more():
    tracker = started()
    tracker.process(graded(0))
    (question,) = tracker.questions()
    tracker.process([{"id": question["story_id"], "status": "canceled"}])
    (following,) = tracker.questions()
    assert following["story_id"] != question["story_id"]


@pytest.mark.parametrize("yes", [True, False])
def test_the_time_before_the_examples_is_asked_about_only_until_most_answers_on_it_are_no(yes):
    tracker = Tracker()
    tracker.warm([*filler(1_200), *graded(0), story(9_001, 14), story(9_002, 14)])
    tracker.add_event({"id": "e", "examples": ["14-9001", "14-9002"]})
    (question,) = tracker.questions()
    tracker.feedback("e", question["story_id"], yes)
    assert len(tracker.questions()) == yes
    tracker.process(graded(500, 24))
    assert len(tracker.questions()) == 1
