"""Fit a profile's run weights and its level (the divisor that adapts a score to the story and the event)."""

from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit

from tdtstream.core.profile import Profile
from tdtstream.core.runs import Run
from tdtstream.evaluation.measures import Counts, Numbers
from tdtstream.evaluation.objectives import Objective
from tdtstream.evaluation.standardising import borg, rounded, standardised
from tdtstream.evaluation.trials import Trials
from tdtstream.scoring import formulas, prominence, threshold

SOFTNESS = 0.1
"""The width of the sigmoid that makes the loss smooth: a score this share above its threshold is 73% of a YES."""
REGULARISATION = 0.5
"""Changing a constant by a factor of e must reduce the loss by this share of one event's loss."""
FEW_EVENTS = 20
"""A corpus with this many events has half the weight of a very large one."""
OFF_EVENT = 20_000
"""The fit uses this many of a corpus's highest-scoring off-event pairs, and as large a sample of the rest."""
_FITTED = ("crowding", "cohesion", "age", "separation")
"""Not fitted: brevity, which sets the scale, and youth and thinness, which matter only on an empty system.

A constant that is 0 stays 0.
"""
_HIGHEST = {"crowding": 4.0, "cohesion": 4.0, "age": 4.0, "separation": 20.0}
_ROUNDS = 2


class _Sample:
    """A sample of a corpus's (story, event) pairs, in flat arrays. Each one stands for `weights` pairs."""

    def __init__(self, profile: Profile, trials: Sequence[Trials]) -> None:
        on_event = np.concatenate([event.on_event for event in trials])
        margins = np.concatenate(
            [borg(profile, e) / threshold.levels(profile.level, e.factors) / e.threshold for e in trials]
        )
        off_event = np.flatnonzero(~on_event)
        highest, rest = np.split(off_event[np.argsort(-margins[off_event], kind="stable")], [OFF_EVENT])
        stride = len(rest) // OFF_EVENT + 1
        kept = np.concatenate([np.flatnonzero(on_event), highest, rest[stride // 2 :: stride]])
        weights = np.where(np.arange(len(kept)) < on_event.sum() + len(highest), 1, stride)
        kept, self.weights = np.sort(kept), weights[np.argsort(kept)]

        def column(parts: list[Numbers]) -> Numbers:
            return np.asarray(np.concatenate(parts)[kept])

        self.cells = 2 * column([np.full(len(e.stories), at) for at, e in enumerate(trials)]) + on_event[kept]
        self.runs = np.column_stack([column([e.runs[run.name] for e in trials]) for run in profile.runs])
        self.factors = column([event.factors for event in trials]).astype(float)
        self.thresholds = column([event.threshold for event in trials])
        self.stories = column([event.stories for event in trials])
        self.first_thresholds = [event.threshold[0] if len(event.threshold) else 0.0 for event in trials]
        self.off, self.on = np.array([np.bincount(event.on_event, minlength=2) for event in trials]).T

    def counts(self, yes: Numbers) -> Counts:
        false_alarms, hits = np.bincount(self.cells, yes * self.weights, 2 * len(self.on)).reshape(-1, 2).T
        return Counts(hits, false_alarms, self.on - hits, self.off - false_alarms)

    def scores(self, profile: Profile) -> Numbers:
        return formulas.borg(profile, self.runs) / threshold.levels(profile.level, self.factors)

    def follow_prominence(self, profile: Profile) -> None:
        """Set the thresholds to what the events would have learned from their matches under this profile.

        Trials do not hold the stories' neighbours, so here every faint story matches. To make up for those that its
        neighbours would have kept out, each event takes one step fewer.
        """
        if (rule := profile.prominence) is None:
            return
        if rule.support:
            profile = replace(profile, prominence=replace(rule, matches=2 * rule.matches))
        scores, starts = self.scores(profile), (self.cells // 2).searchsorted(np.arange(len(self.on) + 1))
        for first, start, end in zip(self.first_thresholds, starts, starts[1:], strict=False):
            near = start + np.flatnonzero(scores[start:end] >= first * prominence.easing(rule, rule.steps))
            stories = zip(self.stories[near].tolist(), scores[near].tolist(), repeat(False))
            taken = prominence.in_hindsight(profile, first, stories)
            easings = [1.0, *(prominence.easing(rule, steps) for steps, _ in taken)]
            latest = near.searchsorted(np.arange(start, end), side="right")
            self.thresholds[start:end] = first * np.array(easings)[latest]

    def relative_loss(self, profile: Profile, objective: Objective) -> float:
        yes = expit(np.log(np.maximum(self.scores(profile) / self.thresholds, 1e-9)) / SOFTNESS)
        return float(objective.loss(self.counts(yes)) / objective.loss(self.counts(np.zeros(len(yes)))))


def with_runs(profile: Profile, runs: Sequence[Run], corpora: Sequence[Sequence[Trials]]) -> Profile:
    """The profile with these runs, equally weighted. Their means stay 0, since the level divides the fused score."""
    weighed = (replace(standardised(run, corpora), mean=0.0) for run in runs)
    summed = replace(profile, runs=tuple(weighed), mean=0.0, deviation=1.0)
    new, old = (
        sum(np.abs(borg(each, event)[event.on_event]).sum() for trials in corpora for event in trials)
        for each in (summed, profile)
    )
    return replace(summed, deviation=rounded(new / old)) if new and old else summed


def fitted(profile: Profile, corpora: Sequence[Sequence[Trials]], objective: Objective) -> Profile:
    """Return the profile with the constants that minimise the loss. With few events they stay near the given ones.

    The trials must come from a replay with `steady` set, because the thresholds' movement is simulated here.
    """
    samples = [_Sample(profile, trials) for trials in corpora]
    corpus_weights = np.array([len(trials) / (len(trials) + FEW_EVENTS) for trials in corpora])
    events = FEW_EVENTS * corpus_weights.sum()

    def loss(logs: Numbers) -> float:
        changed = _scaled(profile, np.exp(logs).tolist())
        mean = np.average(
            [sample.relative_loss(changed, objective) for sample in samples], weights=corpus_weights
        )
        return float(mean + REGULARISATION * (logs[1:] ** 2).sum() / events)

    def loss_with_learning(logs: Numbers) -> float:
        changed = _scaled(profile, np.exp(logs).tolist())
        for sample in samples:
            sample.follow_prominence(changed)
        return loss(logs)

    unchanged = np.zeros(len(_FITTED) + len(profile.runs))
    best = min((np.append(scale, unchanged) for scale in np.linspace(-3, 3, 31)), key=loss_with_learning)
    # The optimiser treats the thresholds as fixed, so each of its steps is checked with the thresholds moving again.
    for _ in range(_ROUNDS if profile.prominence else 1):
        loss_with_learning(best)
        step = minimize(loss, best, bounds=[(-4, 4)] * len(best)).x - best
        best = min((best + share * step for share in (0, 0.5, 1)), key=loss_with_learning)
    return _scaled(profile, np.exp(best).tolist(), rounded)


def _scaled(profile: Profile, factors: list[float], tidy: Callable[[float], float] = float) -> Profile:
    """Multiply BORG's deviation, the `_FITTED` constants and each run's deviation by the factors, in that order."""
    assert profile.level
    by = iter(factors)
    deviation = tidy(profile.deviation * next(by))
    level = {name: tidy(min(getattr(profile.level, name) * next(by), _HIGHEST[name])) for name in _FITTED}
    runs = tuple(replace(run, deviation=tidy(run.deviation * next(by))) for run in profile.runs)
    return replace(profile, deviation=deviation, level=replace(profile.level, **level), runs=runs)
