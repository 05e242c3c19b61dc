"""Sweep one threshold over a run's scores, to get DET (detection error trade-off) curves and best thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tdtstream.evaluation.measures import Counts, Flags, Numbers
from tdtstream.evaluation.objectives import Objective

MAX_CELLS = 8_000_000


def candidates(on_event_scores: Numbers, most: int) -> Numbers:
    """The thresholds worth trying, ascending and ending with the one that always says NO.

    Raising a threshold to the next score of an on-event story loses no hit, so every objective has its best
    value at one of those scores. Where there are more than `most`, they are thinned evenly.
    """
    scores = np.unique(on_event_scores[np.isfinite(on_event_scores)]).astype(float)
    if len(scores) > most:
        scores = scores[np.linspace(0, len(scores) - 1, most).round().astype(int)]
    return np.append(scores, np.inf)


@dataclass(frozen=True)
class Curve:
    """`counts` has a row for each event and a column for each threshold. YES is a score at or above it."""

    thresholds: Numbers
    counts: Counts

    @classmethod
    def sweep(cls, on_event: Sequence[Flags], scores: Sequence[Numbers], most: int | None = None) -> "Curve":
        """Sweep each event's labels and scores with at most `most` thresholds."""
        targets = np.concatenate([score[on] for on, score in zip(on_event, scores, strict=True)])
        return cls.at(candidates(targets, most or max(200, MAX_CELLS // len(scores))), on_event, scores)

    @classmethod
    def at(cls, thresholds: Numbers, on_event: Sequence[Flags], scores: Sequence[Numbers]) -> "Curve":
        a, b, c, d = np.empty((4, len(scores), len(thresholds)), np.int32)
        for event, (on, score) in enumerate(zip(on_event, scores, strict=True)):
            for part, below, above in ((score[on], c, a), (score[~on], d, b)):
                below[event] = np.sort(part).searchsorted(thresholds)
                above[event] = len(part) - below[event]
        return cls(thresholds, Counts(a, b, c, d))

    @cached_property
    def det(self) -> tuple[Numbers, Numbers]:
        """Macro false alarm and macro miss at each threshold."""
        return self.counts.macro("false_alarm"), self.counts.macro("miss")

    def relative_loss(self, objective: Objective) -> Numbers:
        """The loss as a share of the loss of always saying NO, which makes corpora comparable."""
        losses = objective.loss(self.counts)
        return np.asarray(losses / losses[-1])

    def best(self, objective: Objective) -> tuple[float, Counts]:
        """The threshold with the lowest loss (the highest, among equals), and each event's counts there."""
        losses = np.nan_to_num(objective.loss(self.counts), nan=np.inf)
        column = len(losses) - 1 - int(np.argmin(losses[::-1]))
        return float(self.thresholds[column]), Counts(*(cell[:, column].copy() for cell in self.counts.cells))
