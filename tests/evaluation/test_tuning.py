import numpy as np
import pytest
from msgspec.structs import replace

from tdtstream.core.errors import BadInput
from tdtstream.core.profile import load_profile
from tdtstream.core.runs import KnnAvg1, KnnAvg2, Rocchio
from tdtstream.evaluation.cross import experiment
from tdtstream.evaluation.evaluate import evaluate
from tdtstream.evaluation.objectives import CTRK, F1, NIST, Objective
from tdtstream.evaluation.protocol import Conditions
from tdtstream.evaluation.standardising import constants
from tdtstream.evaluation.trials import Trials, actual, curve
from tdtstream.evaluation.tuning import best_shift, tune
from tests.evaluation.wire import corpus


@pytest.mark.parametrize(("start", "slack"), [("paper", 1e-9), ("default", 0.06)])
@pytest.mark.parametrize("objective", [F1, NIST])
def test_the_tuned_profile_runs_at_its_best_threshold(start, slack, objective):
    """A level is fitted to a smoothed loss."""
    tuned = tune({"wire": corpus()}, replace(load_profile(start), prominence=None), objective)
    trials = evaluate(corpus(), tuned.profile).trials
    reached = objective.loss(actual(trials))
    assert reached == pytest.approx(objective.loss(curve(trials).best(objective)[1]), abs=slack)
    assert reached == pytest.approx(objective.loss(tuned.after["wire"]))
    assert reached <= objective.loss(tuned.before["wire"])


@pytest.mark.parametrize("objective", [F1, NIST])
def test_with_prominence_the_tuned_profile_beats_a_looser_and_a_stricter_one(objective):
    tuned = tune({"wire": corpus()}, load_profile(), objective)
    looser, reached, stricter = (
        objective.loss(actual(evaluate(corpus(), replace(tuned.profile, deviation=deviation)).trials))
        for deviation in tuned.profile.deviation * np.array([0.8, 1, 1.25])
    )
    assert looser > reached < stricter
    assert reached == pytest.approx(objective.loss(tuned.after["wire"]))


def test_borg_has_each_of_the_three_classifiers():
    tuned = tune({"a": corpus(), "b": corpus(1)}, load_profile("paper"), CTRK)
    assert {type(run) for run in tuned.profile.runs} == {KnnAvg1, KnnAvg2, Rocchio}


def test_a_dearer_miss_lowers_the_threshold(fitted):
    cheap, dear = (
        tune({"wire": corpus()}, fitted, Objective.parse(price), keep_runs=True).profile
        for price in ("0.2", "50")
    )
    assert dear.threshold.base < cheap.threshold.base
    assert [run.name for run in dear.runs] == [run.name for run in fitted.runs]


def test_a_level_that_is_far_off_is_brought_back():
    default = load_profile()
    tuned = tune({"wire": corpus()}, replace(default, deviation=5 * default.deviation), F1, keep_runs=True)
    assert F1.value(tuned.after["wire"]) > F1.value(tuned.before["wire"]) + 0.3
    assert tuned.profile.threshold == default.threshold


def test_each_corpus_weighs_the_same_in_the_constants():
    assert constants([[np.zeros(1000)], [np.full(3, 2.0)]]) == {"mean": 1, "deviation": 1}


def test_a_profile_that_never_alerts_is_not_written():
    scores = np.array([0.0, 1.0])
    useless = Trials("e", np.arange(2), scores == 0, {}, scores, np.zeros(2), scores > 0, np.ones((2, 5)))
    with pytest.raises(BadInput, match="never to alert"):
        best_shift([[useless]], NIST)


def test_carrying_over_changes_nothing_between_equal_corpora_and_costs_between_others():
    result = experiment({"a": corpus(), "same": corpus(), "b": corpus(1)}, CTRK, Conditions())
    values = result.values
    assert list(values["a", "a"]) == ["kNN.sum", "kNN.avg1", "kNN.avg2", "Rocchio", "BORG2", "BORG3"]
    for name, (own, _) in values["a", "a"].items():
        assert values["same", "a"][name] == pytest.approx((own, own))
    for name in ("kNN.sum", "kNN.avg1", "kNN.avg2", "Rocchio"):
        assert min(values["b", "a"][name]) >= values["a", "a"][name][0]
    assert values["b", "a"] != values["a", "a"]
    table = next(table for table in result.tables() if "A = a and B = b" in table.title)
    expected = values["a", "a"]["BORG3"][0], *values["b", "a"]["BORG3"], values["b", "b"]["BORG3"][0]
    assert table.rows[-1][1:5] == [f"{value:.5f}" for value in expected]
