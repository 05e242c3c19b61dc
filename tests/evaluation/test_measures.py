import math

import numpy as np
import pytest
from sklearn import metrics

from tdtstream.core.errors import BadInput
from tdtstream.evaluation import plot
from tdtstream.evaluation.curves import Curve
from tdtstream.evaluation.measures import Counts
from tdtstream.evaluation.objectives import CTRK, F1, NIST, Objective
from tdtstream.evaluation.tuning import losses, select


@pytest.fixture
def events():
    """Labels and scores of events of unlike sizes, with many tied scores."""
    random = np.random.default_rng(1)
    labels = [random.random(size) < share for size, share in ((60, 0.3), (200, 0.05), (400, 0.1))]
    return labels, [(random.normal(size=len(on)) + 1.5 * on).round(1) for on in labels]


def by_scikit_learn(on, yes):
    (d, b), (c, _) = metrics.confusion_matrix(on, yes)
    recall, false_alarm = metrics.recall_score(on, yes), 1 - metrics.recall_score(on, yes, pos_label=0)
    assert false_alarm == pytest.approx(b / (b + d))
    return {
        "miss": 1 - recall,
        "false_alarm": false_alarm,
        "recall": recall,
        "precision": metrics.precision_score(on, yes),
        "f1": metrics.f1_score(on, yes),
        "ctrk": (0.1 * b + c) / len(on),
        "nist_cost": (0.02 * (1 - recall) + 0.1 * 0.98 * false_alarm) / 0.02,
    }


def test_measures_agree_with_scikit_learn(events):
    labels, scores = events
    decisions = [score >= 1 for score in scores]
    counts = Counts.of(zip(labels, decisions, strict=True))
    each = list(map(by_scikit_learn, labels, decisions))
    for measure, pooled in by_scikit_learn(np.concatenate(labels), np.concatenate(decisions)).items():
        assert counts.per_event(measure) == pytest.approx([event[measure] for event in each])
        assert counts.macro(measure) == pytest.approx(np.mean([event[measure] for event in each]))
        assert counts.micro(measure) == pytest.approx(pooled)


def test_det_curve_agrees_with_scikit_learn(events):
    on, scores = events[0][2], events[1][2]
    curve = Curve.sweep([on], [scores])
    ours = dict(zip(curve.thresholds, zip(*curve.det, strict=True), strict=True))
    common = [(ours[t], (x, y)) for x, y, t in zip(*metrics.det_curve(on, scores), strict=True) if t in ours]
    assert len(common) > 15
    np.testing.assert_allclose(*zip(*common, strict=True))


@pytest.mark.parametrize("objective", [NIST, CTRK, F1, Objective.parse("3")])
def test_no_threshold_beats_the_best(events, objective):
    labels, scores = events

    def loss(threshold):
        return objective.loss(Counts.of(zip(labels, [s >= threshold for s in scores], strict=True)))

    threshold, counts = Curve.sweep(labels, scores).best(objective)
    assert objective.loss(counts) == pytest.approx(min(map(loss, np.arange(-5, 6, 0.05))))
    assert objective.loss(counts) == loss(threshold)


def test_saying_no_is_best_for_a_useless_run_and_costs_one():
    threshold, counts = Curve.sweep([np.array([True, False])], [np.array([0.0, 1.0])]).best(NIST)
    assert (threshold, counts.macro("nist_cost")) == (math.inf, 1)


def test_an_undefined_ratio_is_left_out_of_the_mean():
    silent, exact = (np.array([True, False]), np.array([False, False])), (np.array([True, False]),) * 2
    counts = Counts.of([silent, exact])
    assert math.isnan(counts.per_event("precision")[0])
    assert (counts.macro("precision"), counts.macro("f1")) == (1, 0.5)
    assert all(map(math.isnan, Counts.of([silent]).interval("precision")))


def test_the_interval_is_about_two_standard_errors_each_way():
    hits = np.random.default_rng(2).integers(0, 11, 400)
    low, high = Counts(hits, hits * 0, 10 - hits, hits * 0).interval("recall")
    error = np.std(hits / 10) / 20
    assert (low, high) == pytest.approx(hits.mean() / 10 + np.array([-1.96, 1.96]) * error, abs=error / 4)


def test_a_price_of_ten_is_ctrk(events):
    curve = Curve.sweep(*events)
    assert Objective.parse("10").value(curve.counts) == pytest.approx(10 * CTRK.value(curve.counts))


@pytest.mark.parametrize("text", ["accuracy", "0", "-1", "nan", "inf", "", "1,5"])
def test_a_bad_objective_is_refused(text):
    with pytest.raises(BadInput, match="price of a miss"):
        Objective.parse(text)


def test_selection_keeps_the_best_of_each_region_and_drops_the_rest():
    on = np.arange(1010) < 10
    others = np.arange(1000.0)
    ranks = {"precise": [2000] * 7 + [-1] * 3, "thorough": [899.5] * 10, "poor": [500] * 10}
    curves = {name: Curve.sweep([on], [np.append(rank, others)]) for name, rank in ranks.items()}
    assert select({name: losses(curve, F1) for name, curve in curves.items()}) == ["precise", "thorough"]


def test_axes_are_normal_deviates():
    one, two = (plot.MISS.position(rate) - plot.MISS.position(0.5) for rate in (0.158655, 0.02275))
    assert two == pytest.approx(2 * one, abs=0.3)
