"""Fitting a profile's level, and the weights of its runs, to trials that have been scored already."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple, replace
from scipy.optimize import minimize
from scipy.special import expit

from tdtstream.evaluation.measures import Counts, Numbers
from tdtstream.evaluation.objectives import Objective
from tdtstream.evaluation.standardising import borg
from tdtstream.evaluation.trials import Trials
from tdtstream.profile import Level, Profile
from tdtstream.scoring import formulas, threshold

SOFTNESS = 0.1
"""A score this share above its threshold counts as 73% of a YES, which makes the loss smooth."""
CAUTION = 0.5
"""Changing a constant by a factor of e must gain this share of one event's loss."""
OFF_EVENT = 20_000
"""Of each corpus's off-event pairs the fit sees so many of the highest, and a sample as large of the rest."""
_LIMITS = {"cohesion": 4.0, "age": 4.0}


class _Sample:
    """A corpus's pairs in flat arrays. A pair stands for `weights` pairs."""

    def __init__(self, profile: Profile, trials: Sequence[Trials]) -> None:
        on_event = np.concatenate([event.on_event for event in trials])
        margins = np.concatenate([score(profile, event) / event.threshold for event in trials])
        off_event = np.flatnonzero(~on_event)
        highest, rest = np.split(off_event[np.argsort(-margins[off_event], kind="stable")], [OFF_EVENT])
        stride = len(rest) // OFF_EVENT + 1
        kept = np.concatenate([np.flatnonzero(on_event), highest, rest[stride // 2 :: stride]])
        self.weights = np.where(np.arange(len(kept)) < on_event.sum() + len(highest), 1, stride)

        def column(parts: list[Numbers]) -> Numbers:
            return np.concatenate(parts)[kept]

        self.cells = 2 * column([np.full(len(e.stories), at) for at, e in enumerate(trials)]) + on_event[kept]
        self.runs = np.column_stack([column([e.runs[run.name] for e in trials]) for run in profile.runs])
        self.factors = column([event.factors for event in trials]).astype(float)
        self.thresholds = column([event.threshold for event in trials])
        self.off, self.on = np.array([np.bincount(event.on_event, minlength=2) for event in trials]).T

    def counts(self, yes: Numbers) -> Counts:
        false_alarms, hits = np.bincount(self.cells, yes * self.weights, 2 * len(self.on)).reshape(-1, 2).T
        return Counts(hits, false_alarms, self.on - hits, self.off - false_alarms)

    def relative_loss(self, profile: Profile, objective: Objective) -> float:
        scores = formulas.borg(profile, self.runs) / threshold.levels(profile.level, self.factors)
        yes = expit(np.log(np.maximum(scores / self.thresholds, 1e-9)) / SOFTNESS)
        return float(objective.loss(self.counts(yes)) / objective.loss(self.counts(np.zeros(len(yes)))))
