"""The paper's measures and NIST's, from counts of right and wrong decisions. An undefined measure is NaN."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]
Flags = NDArray[np.bool_]

MEASURES = ("miss", "false_alarm", "recall", "precision", "f1", "ctrk", "nist_cost")
CTRK_FALSE_ALARM = 0.1
NIST_FALSE_ALARM = 4.9
RESAMPLES = 1000


def ratio(above: Numbers, below: Numbers) -> Numbers:
    return np.asarray(np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below != 0))


@dataclass(frozen=True)
class Counts:
    """The paper's a, b, c and d. The first axis is the event; a second, if any, is the threshold."""

    hits: Numbers
    false_alarms: Numbers
    misses: Numbers
    rejections: Numbers

    @classmethod
    def of(cls, events: Iterable[tuple[Flags, Flags]]) -> "Counts":
        """Count from a pair of flag arrays for each event: which stories are on it, and which got a YES."""
        rows = [
            [np.count_nonzero(cell) for cell in (on & yes, ~on & yes, on & ~yes, ~on & ~yes)]
            for on, yes in events
        ]
        return cls(*np.array(rows).T)

    @property
    def cells(self) -> tuple[Numbers, Numbers, Numbers, Numbers]:
        return self.hits, self.false_alarms, self.misses, self.rejections

    @property
    def tested(self) -> Numbers:
        return np.asarray(self.hits + self.false_alarms + self.misses + self.rejections)

    def per_event(self, measure: str) -> Numbers:
        a, b, c, d = self.cells
        match measure:
            case "miss":
                return ratio(c, a + c)
            case "false_alarm":
                return ratio(b, b + d)
            case "recall":
                return ratio(a, a + c)
            case "precision":
                return ratio(a, a + b)
            case "f1":
                return ratio(2 * a, 2 * a + b + c)
            case "ctrk":
                return ratio(CTRK_FALSE_ALARM * b + c, self.tested)
            case "nist_cost":
                return self.per_event("miss") + NIST_FALSE_ALARM * self.per_event("false_alarm")
        raise KeyError(measure)

    def macro(self, measure: str, weights: Numbers | None = None) -> Numbers:
        """The mean over the events for which the measure is defined."""
        if measure == "nist_cost":
            return self.macro("miss", weights) + NIST_FALSE_ALARM * self.macro("false_alarm", weights)
        return mean_defined(self.per_event(measure), weights)

    def micro(self, measure: str) -> Numbers:
        """The measure of the pooled counts."""
        return Counts(*(cell.sum(axis=0, keepdims=True) for cell in self.cells)).macro(measure)

    def interval(self, measure: str) -> tuple[float, float]:
        """The 95% bootstrap interval of the macro average, resampling the events."""
        events = len(self.hits)
        draws = np.random.default_rng(0).multinomial(events, np.full(events, 1 / events), RESAMPLES)
        means = self.macro(measure, draws.astype(float))
        means = means[~np.isnan(means)]
        low, high = np.percentile(means, [2.5, 97.5]) if len(means) else (np.nan, np.nan)
        return float(low), float(high)


def mean_defined(values: Numbers, weights: Numbers | None = None) -> Numbers:
    """The mean along the first axis, leaving out NaN. Each row of `weights` gives one weighted mean."""
    defined = ~np.isnan(values)
    values = np.where(defined, values, 0)
    if weights is None:
        return ratio(values.sum(axis=0), defined.sum(axis=0))
    return ratio(weights @ values, weights @ defined)
