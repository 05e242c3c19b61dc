"""Choosing BORG's runs from their DET curves, as the paper does."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

import numpy as np

from tdtstream.evaluation.curves import Curve
from tdtstream.evaluation.measures import NIST_FALSE_ALARM
from tdtstream.evaluation.objectives import Objective

R = TypeVar("R", bound=Hashable)

SLOPES = (10 * NIST_FALSE_ALARM, NIST_FALSE_ALARM, NIST_FALSE_ALARM / 10)
"""A DET curve is best at low false alarms, in between, or at low misses if it has the lowest
miss + slope · false alarm for the first, second or third of these."""


def merits(curve: Curve, objective: Objective) -> list[float]:
    """The lowest loss overall, then in each region of the DET curve."""
    false_alarm, miss = curve.det
    regions = (np.min(miss + slope * np.nan_to_num(false_alarm)) for slope in SLOPES)
    return [float(np.min(curve.relative_loss(objective))), *map(float, regions)]


def select(settings: Mapping[R, list[float]]) -> list[R]:
    """Of one classifier's settings, those that are best by some merit, starting with the best overall."""
    runs = list(settings)
    return list(dict.fromkeys(runs[i] for i in np.argmin(list(settings.values()), axis=0)))
