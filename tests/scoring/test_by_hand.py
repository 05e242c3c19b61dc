"""Both scorers against values worked out by hand from the paper's formulas."""

from math import log2, sqrt

import numpy as np
import pytest

from tdtstream.core.profile import Profile
from tdtstream.core.runs import KnnAvg1, KnnAvg2, KnnSum, Rocchio
from tdtstream.scoring.compiled.scorer import CompiledScorer
from tdtstream.scoring.reference import ReferenceScorer
from tdtstream.text.analyser import TermCounts
from tdtstream.text.weighting import ltc
from tests.kit import background, model, vector, weighed

STORY = vector(1, 0, 0)
EXAMPLES = [vector(4, 3, 0), vector(3, 4, 0)]  # cosines to the story .8 and .6; their mean is (.7, .7, 0)
NEGATIVES = [
    vector(12, 0, 5),
    vector(0, 1, 0),
    vector(0, 0, 1),
]  # to the story 12/13, 0, 0; to the mean .646, .7, 0


@pytest.fixture(params=[ReferenceScorer, CompiledScorer])
def score(request):
    def score(*runs, story=STORY, examples=EXAMPLES, negatives=NEGATIVES, **constants):
        profile = Profile(runs=runs, **constants)
        scorer = request.param(profile)
        scorer.put(model(profile, examples, background(*negatives)))
        return scorer.score(weighed(profile, story), everything=True)

    return score


def close(*values):
    return pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (KnnSum(k=1), -12 / 13),
        (KnnSum(k=3), 0.8 + 0.6 - 12 / 13),
        (KnnAvg1(k=3), 0.7 - 12 / 13),
        (KnnAvg1(k=4), 0.7 - 6 / 13),
        (KnnAvg1(k=2_000), 0.7 - 4 / 13),
        (KnnAvg2(kp=1, kn=0), 0.8),
        (KnnAvg2(kp=4, kn=2), 0.7 - 6 / 13),
        (KnnAvg2(kp=4, kn=2_000), 0.7 - 4 / 13),
        (Rocchio(gamma=0, n=1), 1 / sqrt(2)),
        (Rocchio(gamma=-0.5, n=1), 0.7 / sqrt(0.7**2 + 0.2**2)),  # the zone is (0, 1, 0)
        (Rocchio(gamma=-2, n=2), (0.7 - 12 / 13) / sqrt((0.7 - 12 / 13) ** 2 + 0.3**2 + (5 / 13) ** 2)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_run(score, run, expected):
    assert tuple(score(run).runs[0]) == close(expected)


def test_an_example_wins_a_tie_with_a_negative(score):
    scores = score(KnnSum(k=1), KnnAvg1(k=2), examples=[vector(3, 4, 0)], negatives=[vector(3, 0, 4)])
    assert tuple(scores.runs[0]) == close(0.6, 0)


def test_the_earlier_negative_wins_a_tie_for_the_query_zone(score):
    scores = score(
        Rocchio(gamma=-1, n=1), examples=[vector(1, 1, 1)], negatives=[vector(0, 1, 0), vector(1, 0, 0)]
    )
    third = 1 / sqrt(3)
    assert tuple(scores.runs[0]) == close(third / sqrt(2 * third**2 + (third - 1) ** 2))


def test_one_example_and_no_background_give_the_cosine(score):
    runs = (KnnSum(k=3), KnnAvg1(k=5), KnnAvg2(kp=4, kn=2_000), Rocchio(gamma=-2, n=200))
    assert tuple(score(*runs, examples=[vector(3, 4, 0)], negatives=[]).runs[0]) == close(0.6, 0.6, 0.6, 0.6)


@pytest.mark.parametrize("story", [vector(0, 0, 0, 1), vector()])
def test_a_story_with_no_known_word_scores_nothing(score, story):
    scores = score(KnnSum(k=3), KnnAvg1(k=5), KnnAvg2(kp=4, kn=2), Rocchio(gamma=-2, n=200), story=story)
    assert tuple(scores.runs[0]) == close(0, 0, 0, 0)
    assert not scores.terms.any()


def test_a_prototype_that_cancels_out_scores_nothing(score):
    assert tuple(
        score(Rocchio(gamma=-1, n=1), examples=EXAMPLES[:1], negatives=EXAMPLES[:1]).runs[0]
    ) == close(0)


def test_borg_standardises_the_runs_and_their_sum(score):
    runs = (KnnAvg2(kp=1, kn=0, mean=0.2, deviation=0.1), KnnAvg2(kp=2, kn=0, mean=0.3, deviation=0.2))
    assert tuple(score(*runs, mean=1, deviation=2).score) == close((6 + 2 - 1) / 2)


def test_ltc_weights():
    counts = TermCounts(np.array([1, 2, 3], np.uint32), np.array([4, 1, 2], np.float32))
    raw = np.array([3 * log2(8 / 2), 1 * log2(8 / 1), 2 * log2(8 / 7)])  # an unseen term counts as seen once
    assert tuple(ltc(counts, np.array([2, 0, 7]), 7).weights) == close(*raw / np.linalg.norm(raw))
    assert tuple(ltc(counts, np.zeros(3, int), 0).weights) == close(*np.array([3, 1, 2]) / sqrt(14))
