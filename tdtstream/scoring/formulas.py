"""The paper's formulas, on cosines.

A row is a story. `pos` has its cosine to each example, and `neg` to each negative.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.profile import Profile

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def mean(cosines: Floats, where: NDArray[np.bool_] | bool = True) -> Floats:
    """The mean of each row; that of an empty set is 0."""
    count = np.broadcast_to(where, cosines.shape).sum(axis=1)
    means: Floats = cosines.sum(axis=1, where=where) / np.maximum(count, 1)
    return means


def largest(cosines: Floats, k: int) -> Floats:
    """The k largest of each row, descending."""
    return np.sort(cosines, axis=1)[:, ::-1][:, :k]


def query_zone(closeness: Floats, n: int) -> Indices:
    """The n negatives closest to the examples' centroid. Of two that tie, the earlier comes first."""
    close = np.flatnonzero(closeness >= largest(closeness[None], n).min(initial=np.inf))
    return close[np.argsort(-closeness[close], kind="stable")[:n]]


def rocchio(pos: Floats, zone: Floats, gamma: float, norm: float) -> Floats:
    """cos(x, c), where c = mean of the examples + γ · mean of the query zone, and `norm` is |c|."""
    return (mean(pos) + gamma * mean(zone)) * inverse(norm)


def prototype_norm(centroid: float, across: float, zone: float, gamma: float) -> float:
    """|m + γz| from m·m, m·z and z·z."""
    return float(max(centroid + 2 * gamma * across + gamma**2 * zone, 0.0) ** 0.5)


def inverse(norm: float) -> float:
    """A prototype that cancels out, up to rounding, resembles nothing."""
    return 1 / norm if norm > 1e-3 else 0.0


def neighbours(pos: Floats, neg: Floats, k: int) -> tuple[Floats, NDArray[np.bool_]]:
    """The cosines of the k nearest training stories, and which are examples. Examples win ties."""
    cosines = np.hstack([pos, neg])
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(cosines, nearest, axis=1), nearest < pos.shape[1]


def knn_sum(pos: Floats, neg: Floats, k: int) -> Floats:
    cosines, is_example = neighbours(pos, neg, k)
    scores: Floats = cosines.sum(axis=1, where=is_example) - cosines.sum(axis=1, where=~is_example)
    return scores


def knn_avg1(pos: Floats, neg: Floats, k: int) -> Floats:
    cosines, is_example = neighbours(pos, neg, k)
    return mean(cosines, is_example) - mean(cosines, ~is_example)


def knn_avg2(pos: Floats, neg: Floats, kp: int, kn: int) -> Floats:
    return mean(largest(pos, kp)) - mean(largest(neg, kn))


def borg(profile: Profile, runs: Floats | Sequence[float]) -> Floats:
    """Standardise each run (the last axis), add them, and standardise the sum."""
    means = np.array([run.mean for run in profile.runs])
    weights = np.array([run.weight for run in profile.runs])
    total: Floats = ((runs - means) * weights).sum(axis=-1)
    return (total - profile.mean) / profile.deviation
