"""tf-idf weighting: term counts to a unit vector."""

from math import log2

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.analysis import Weighting
from tdtstream.core.vectors import Vector, Weights
from tdtstream.text.analyser import TermCounts
from tdtstream.text.jit import compiled

_PAPER = Weighting()
_NAME_SHARE, _WORD_SHARE = 0.003, 0.06
"""The assumed document frequency of a name, and of any other word, among the imaginary stories of the prior."""


def ltc(
    counts: TermCounts, df: NDArray[np.uint32], n: int, embedding: bytes = b"", weighting: Weighting = _PAPER
) -> Vector:
    """Weight each term (1 + log2 tf) · log2((n + 1) / df), where df of n stories have the term, and normalise.

    This is SMART's ltc scheme. `weighting` may raise both factors to powers, and smooth n and df with a prior.
    """
    weights = np.empty(len(df), np.float32)
    _weigh(counts.tf, df, n, float(weighting.tf or 0), float(weighting.idf), weighting.prior, weights)
    return Vector(counts.terms.tobytes(), weights.tobytes(), embedding)


@compiled
def _weigh(
    tf: Weights,
    df: NDArray[np.uint32],
    n: int,
    tf_power: float,
    idf_power: float,
    prior: int,
    weights: Weights,
) -> None:
    squares = 0.0
    for term in range(len(weights)):
        count, imagined = abs(float(tf[term])), prior * (_NAME_SHARE if tf[term] < 0 else _WORD_SHARE)
        idf = log2((n + 1 + prior) / (min(max(float(df[term]), 1), n) + imagined)) if n + prior else 1.0
        weights[term] = (count**tf_power if tf_power else 1 + log2(count)) * idf**idf_power
        squares += np.float64(weights[term]) ** 2
    for term in range(len(weights)):
        weights[term] /= squares**0.5
