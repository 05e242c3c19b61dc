import numpy as np
import pytest
from msgspec.structs import replace

from tdtstream import Tracker
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.runs import KnnAvg2
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.evaluate import BASELINES, evaluate
from tdtstream.evaluation.protocol import Conditions
from tdtstream.evaluation.trials import curve
from tdtstream.reading import Labelled, read_events, read_labels, read_stories
from tdtstream.scoring.matrix import Matrix
from tdtstream.stores.memory import MemoryStore
from tests.evaluation.wire import corpus, wire
from tests.shared import shared


@pytest.fixture(params=["fitted", "default"])
def profile(request, fitted):
    return fitted if request.param == "fitted" else load_profile("default")


def assert_same(event, decisions):
    assert [f"s{at}" for at in event.stories] == [decision["story_id"] for decision in decisions]
    assert event.yes.tolist() == [decision["decision"] == "YES" for decision in decisions]
    assert event.score == pytest.approx([decision["score"] for decision in decisions], abs=1e-4)


@pytest.mark.parametrize("settings", [{}, {"follow": True}, {"exclude": ("balak",)}, {"sensitivity": 8}])
def test_evaluate_decides_as_a_tracker_does(profile, settings):
    stories, labels = wire()
    examples = tuple(label.story_id for label in labels if label.event_id == "event-0")[:4]
    event = Event(id="event-0", examples=examples, **settings)
    evaluation = evaluate(Corpus.of(stories, labels, [event]), profile)
    start, tracker = evaluation.tasks[0].start, Tracker(profile)
    tracker.process(stories[:start])
    tracker.add_event(event)
    assert_same(evaluation.trials[0], tracker.process(stories[start:], all=True))


def test_a_run_alone_decides_as_a_borg_of_only_that_run_does(profile):
    alone = replace(profile, runs=profile.runs[:1], mean=0.0, deviation=0.6 if profile.level else 1.0)
    run, borg = (summary.actual for summary in evaluate(corpus(), alone).summary("alone").runs.values())
    assert run.micro == borg.micro
    assert 0 < run.micro["f1"] < 1


def test_no_later_story_changes_an_earlier_decision(profile):
    stories, labels = wire()
    other_ending = Corpus.of(stories[:300] + wire(seed=1)[0][300:380], labels)
    pairs = zip(evaluate(corpus(), profile).trials, evaluate(other_ending, profile).trials, strict=True)
    for whole, changed in pairs:
        whole, changed = whole.only(whole.stories < 300), changed.only(changed.stories < 300)
        assert len(whole.stories) > 50
        for field in ("score", "threshold", "yes"):
            np.testing.assert_array_equal(getattr(whole, field), getattr(changed, field))


def test_hindsight_standardises_on_the_finished_run(fitted):
    shifted = replace(fitted, mean=5.0, deviation=3.0)
    scores = np.concatenate(
        [e.score for e in evaluate(corpus(1), shifted, Conditions(hindsight=True)).trials]
    )
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=1e-3)


def test_baselines_have_no_say(profile):
    plain, beside = evaluate(corpus(), profile), evaluate(corpus(), profile, baselines=BASELINES)
    assert "knn.sum(k=3)" in beside.summary("").runs
    for ours, theirs in zip(plain.trials, beside.trials, strict=True):
        assert theirs.swept("borg") == pytest.approx(ours.swept("borg"), abs=1e-5)


@pytest.mark.parametrize("negatives", ["all", 30])
def test_the_papers_negatives_are_the_stories_just_before(fitted, negatives):
    run = KnnAvg2(kp=4, kn=10_000)
    evaluation = evaluate(corpus(), fitted, Conditions(negatives=negatives), [run])
    vectors = [story.vector for story in Ingest(MemoryStore(), fitted.analyser).process(corpus().stories)]
    cosines = Matrix(vectors).cosines(vectors)
    for task, event in zip(evaluation.tasks, evaluation.trials, strict=True):
        examples = [int(story.id[1:]) for story in task.examples]
        earlier = [
            at for at in range(0 if negatives == "all" else task.start - 30, task.start) if at not in examples
        ]
        tested = cosines[event.stories]
        expected = tested[:, examples].mean(axis=1) - tested[:, earlier].mean(axis=1)
        assert event.runs[run.name] == pytest.approx(expected, abs=1e-5)


def test_a_clean_background_lacks_the_events_own_stories(fitted):
    run = KnnAvg2(kp=4, kn=1)
    evaluation = evaluate(corpus(), fitted, Conditions(registration="late"), [run])
    late, clean = evaluation.trials, evaluation.comparisons["clean background"]
    for poisoned, spared in zip(late, clean, strict=True):
        assert poisoned.stories.tolist() == spared.stories.tolist()
        assert poisoned.score[poisoned.on_event].mean() < spared.score[spared.on_event].mean()


def test_an_empty_system_has_seen_nothing_before_registration(profile):
    evaluation = evaluate(corpus(), profile, Conditions(registration="empty"))
    for task, event in zip(evaluation.tasks, evaluation.trials, strict=True):
        tracker = Tracker(profile)
        tracker.add_event(Event(id="e", examples=task.examples))
        assert_same(event, tracker.process(corpus().stories[task.start :], all=True))
    assert list(evaluation.comparisons) == ["warm system"]


def test_judged_stories_teach_and_are_left_out_of_both_sides(fitted):
    stories, _ = wire()
    evaluation = evaluate(corpus(), fitted, Conditions(verdicts=3))
    task, event, unjudged = (
        evaluation.tasks[0],
        evaluation.trials[0],
        evaluation.comparisons["no verdicts"][0],
    )
    tracker, judged, decisions = Tracker(fitted), 0, []
    tracker.process(stories[: task.start])
    tracker.add_event(task.event)
    for at, on in zip(task.tested, task.on_event, strict=True):
        (decision,) = tracker.process([stories[at]], all=True)
        if decision["decision"] == "YES" and judged < 3:
            tracker.feedback(task.event.id, decision["story_id"], bool(on))
            judged += 1
        else:
            decisions.append(decision)
    assert_same(event, decisions)
    assert judged == 3
    assert unjudged.stories.tolist() == event.stories.tolist()
    assert not np.allclose(unjudged.score, event.score)


def test_a_brief_story_is_neither_a_miss_nor_a_false_alarm(fitted):
    stories, labels = wire()
    last = labels.pop()
    briefly = Corpus.of(stories, [*labels, Labelled(last.story_id, last.event_id, "BRIEF")])
    for event in evaluate(briefly, fitted).trials:
        assert (int(last.story_id[1:]) in event.stories) == (event.event_id != last.event_id)


def test_real_headlines_cost_what_a_direct_implementation_found():
    folder = shared("data", "headlines")
    stories, labels = read_stories(folder / "stories.jsonl.gz"), read_labels(folder / "labels.csv")
    headlines = Corpus.of(stories, labels, read_events(folder / "events.jsonl"))
    trials = evaluate(
        headlines, replace(load_profile("paper"), runs=BASELINES), Conditions(negatives=2000)
    ).trials
    for run, reference in zip(BASELINES, (0.357, 0.337, 0.170, 0.173, 0.163, 0.183, 0.160), strict=True):
        assert curve(trials, run.name).counts.macro("nist_cost").min() < 1.15 * reference
