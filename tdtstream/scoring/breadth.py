"""Breadth: how verdicts move an event's threshold, so that it covers one explosion or the whole war.

An event's right threshold is taken to be the profile's times e^offset, and the offset has a normal prior. Each verdict
is evidence on the offset. Let a story's margin be the logarithm of its score over the profile's threshold. Then,
mistakes apart, it gets a YES with the probability logistic(slope · (margin - offset)). The posterior's mean is used.
"""

from collections.abc import Sequence

import numpy as np

from tdtstream.core.breadth import Breadth
from tdtstream.core.definition import Verdict
from tdtstream.scoring.formulas import Floats

_GRID = np.linspace(-4, 4, 161)
"""The offsets that are considered, in standard deviations of the prior."""


def offset(rule: Breadth | None, verdicts: Sequence[Verdict]) -> float:
    if rule is None or all(verdict.margin is None for verdict in verdicts):
        return 0.0
    return float(_posterior(rule, verdicts) @ _GRID * rule.prior)


def information(rule: Breadth, verdicts: Sequence[Verdict], margins: Floats) -> Floats:
    """Return the expected information gain about the offset, in bits, from a verdict at each margin."""
    belief, yes = _posterior(rule, verdicts), _chance_of_yes(rule, margins)
    told: Floats = _entropy(yes @ belief) - _entropy(yes) @ belief
    return told


def _posterior(rule: Breadth, verdicts: Sequence[Verdict]) -> Floats:
    known = [verdict for verdict in verdicts if verdict.margin is not None]
    yes = _chance_of_yes(rule, np.array([verdict.margin for verdict in known], float))
    said = np.where(np.array([verdict.yes for verdict in known], bool)[:, None], yes, 1 - yes)
    log_density = np.log(said).sum(axis=0) - _GRID**2 / 2
    density: Floats = np.exp(log_density - log_density.max())
    return density / float(density.sum())


def _chance_of_yes(rule: Breadth, margins: Floats) -> Floats:
    """A row for each margin, and a column for each offset."""
    sure = (1 + np.tanh(rule.slope * (margins[:, None] - _GRID * rule.prior) / 2)) / 2
    chance: Floats = rule.mistakes + (1 - 2 * rule.mistakes) * sure
    return chance


def _entropy(chance: Floats) -> Floats:
    bits: Floats = -chance * np.log2(chance) - (1 - chance) * np.log2(1 - chance)
    return bits
