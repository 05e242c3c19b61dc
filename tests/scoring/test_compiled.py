"""The compiled scorer gives the reference scorer's results."""

import dataclasses
import pickle
import subprocess
import sys
import weakref
from datetime import UTC, datetime

import numpy as np
import pytest
from msgspec.structs import replace

from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.runs import KnnAvg1, KnnAvg2, KnnSum, Rocchio
from tdtstream.core.story import Story
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.events.schedule import Schedule
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score
from tdtstream.reading import read_events, read_stories
from tdtstream.scoring import matrix
from tdtstream.scoring.compiled import scorer as compiled_module
from tdtstream.scoring.compiled.scorer import CompiledScorer
from tdtstream.scoring.compiled.segment import Segment
from tdtstream.scoring.reference import ReferenceScorer
from tdtstream.stores.memory import MemoryStore
from tests.kit import FIRE, FOLLOW_UP, UNRELATED, background, filler, model, vector, weighed
from tests.shared import shared


def by_pair(scores):
    """Pairs within rounding of their threshold may go either way."""
    return {
        (int(scores.story[row]), scored.id): (*scores.runs[row], scores.score[row], scores.threshold[row])
        for row, scored in enumerate(scores.models)
        if abs(scores.score[row] - scores.threshold[row]) > 1e-9
    }


def assert_same(compiled, reference):
    found, expected = by_pair(compiled), by_pair(reference)
    assert found.keys() == expected.keys()
    np.testing.assert_allclose(
        [found[pair] for pair in expected], list(expected.values()), rtol=1e-7, atol=1e-9
    )
    return len(expected)


def random_profile(rng):
    def k():
        return int(rng.choice([1, 2, 3, 5, 40, 2_000]))

    runs = [
        KnnSum(k=k()),
        KnnAvg1(k=k()),
        KnnAvg2(kp=k(), kn=k() - 1),
        Rocchio(gamma=-float(rng.choice([0, 0.25, 2])), n=k()),
        Rocchio(gamma=-1.5, n=k()),
    ]
    chosen = rng.choice(len(runs), rng.integers(1, 6), replace=False)
    return replace(
        load_profile(str(rng.choice(["default", "paper"]))),
        runs=tuple(
            replace(runs[at], mean=rng.uniform(0, 0.05), deviation=rng.uniform(0.01, 0.2)) for at in chosen
        ),
    )


def random_vectors(rng, count):
    """Few terms and few weights, so that ties and empty vectors are common."""
    return [vector(*rng.integers(1, 3, 14) * (rng.random(14) < rng.uniform(0, 0.5))) for _ in range(count)]


def dated(rng, story):
    """Mostly soon after the events' days, and at times before them, far off, or not at all."""
    days = rng.choice([35, 40, 90, 1, -10, 3_000, None], p=[0.3, 0.3, 0.3, 0.025, 0.025, 0.025, 0.025])
    return replace(
        story, story=replace(story.story, published=days and datetime.fromtimestamp(days * 86_400, UTC))
    )


@pytest.mark.parametrize("seeds", [range(start, start + 10) for start in range(0, 60, 10)], ids=str)
def test_on_random_events_that_come_change_and_go(seeds, monkeypatch):
    if seeds[0] % 20:
        monkeypatch.setattr(compiled_module, "SEGMENT", 3)
        monkeypatch.setattr(compiled_module, "BATCH", 7)
    reached = dismissed = 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        profile = random_profile(rng)
        backgrounds = [background(*random_vectors(rng, size)) for size in (0, 3, 150)]
        scorers = CompiledScorer(profile), ReferenceScorer(profile)
        for _ in range(3):
            for event_id in map(str, rng.integers(12, size=6)):
                new = model(
                    profile,
                    random_vectors(rng, rng.choice([1, 2, 4, 9])),
                    backgrounds[rng.integers(3)],
                    event_id,
                    registered=int(rng.integers(4_000, 4_010)),
                    not_negatives=rng.integers(150, size=rng.integers(60)).tolist(),
                    sensitivity=rng.uniform(1, 9),
                )
                new = dataclasses.replace(new, traits=new.traits._replace(day=rng.choice([np.nan, 0, 30])))
                removed = rng.random() < 0.2
                for scorer in scorers:
                    scorer.remove(event_id) if removed else scorer.put(new)
            stories = [dated(rng, story) for story in weighed(profile, *random_vectors(rng, 25))]
            yes = assert_same(*(scorer.score(stories) for scorer in scorers))
            reached += yes
            dismissed += assert_same(*(scorer.score(stories, everything=True) for scorer in scorers)) - yes
    assert min(reached, dismissed) > 50


@pytest.mark.parametrize("size", [0, 1, 30])
def test_cosines_with_and_without_an_index_are_those_of_dense_vectors(size):
    rng = np.random.default_rng(size)
    dense = [rng.random((count, 14)) * (rng.random((count, 14)) < 0.2) for count in (20, size)]
    some, others = ([vector(*row) for row in rows] for rows in dense)
    a, b = (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9) for rows in dense)
    np.testing.assert_allclose(matrix.cosines(some, others), a @ b.T, rtol=1e-6)
    np.testing.assert_array_equal(matrix.Matrix(others).cosines(some), matrix.cosines(some, others))


def test_a_prepared_scorer_has_nothing_left_to_compile():
    program = """
import pickle, sys
from numba.core.event import install_recorder
from tdtstream.engine.score.stage import Score
from tdtstream.stores.memory import MemoryStore
profile, store, vectors = pickle.load(sys.stdin.buffer)
Score(MemoryStore(), profile).prepare()
with install_recorder("numba:compiler_lock") as compilations:
    print(len(Score(store, profile).process(vectors)), len(compilations.buffer))
"""
    profile, store = load_profile(), MemoryStore()
    Registry(store, profile).add(
        Event(id="fire", examples=(Story(**FIRE),), counter_examples=(Story(**UNRELATED),))
    )
    vectors = Ingest(store, profile.analyser).process([Story(**one) for one in [*filler(120), FOLLOW_UP]])
    given = pickle.dumps((profile, store, vectors))
    assert subprocess.check_output([sys.executable, "-c", program], input=given).split() == [b"1", b"0"]


def test_a_change_packs_few_events_again_and_a_removed_one_frees_its_background(monkeypatch):
    profile, rng, packed = load_profile(), np.random.default_rng(0), []
    monkeypatch.setattr(
        compiled_module, "Segment", lambda own, *rest: packed.append(own) or Segment(own, *rest)
    )
    scorer, shared_by_all = CompiledScorer(profile), background(*random_vectors(rng, 5))
    for number in range(300):
        scorer.put(
            model(profile, [vector(1, 2)], shared_by_all if number else background(vector(1)), str(number))
        )
    scorer.prepare()
    lone = weakref.ref(next(one for one in packed.pop() if one.id == "0").background)
    for number in range(20):
        scorer.put(model(profile, [vector(2, 1)], shared_by_all, str(number)))
        assert len(scorer.score(weighed(profile, vector(1, 1)), everything=True).models) == 300
    assert max(map(len, packed)) <= 20
    assert lone() is None


@pytest.mark.parametrize(
    ("corpus", "profile"), [("incidents", "default"), ("headlines", "paper"), ("reuters", "default")]
)
def test_on_real_news(corpus, profile):
    profile, store = load_profile(profile), MemoryStore()
    stories = list(read_stories(shared("data", corpus, "stories.jsonl.gz")))[:2_600]
    known = {story.id for story in stories[:2_300]}
    events = [
        event for event in read_events(shared("data", corpus, "events.jsonl")) if known >= set(event.examples)
    ]
    ingest, registry = Ingest(store, profile.analyser), Registry(store, profile)
    compiled, reference = Score(store, profile), Score(store, profile, ReferenceScorer)
    alerts = 0
    for batch, due in Schedule(events[:12]).steps(stories, 500):
        vectors = [story for story in ingest.process(batch) if story]
        decisions = compiled.process(vectors)
        assert decisions == reference.process(vectors)
        alerts += len(decisions)
        for event in due:
            registry.add(event)
    assert alerts >= 5
