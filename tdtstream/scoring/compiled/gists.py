"""The develop stage's inner loops, on sparse vectors whose terms ascend."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.vectors import Vector, Weights, stack
from tdtstream.text.jit import compiled
from tdtstream.text.scanner import Terms

_SIEVE_BITS = 13


def cosines(unit: Vector, others: Sequence[Vector]) -> tuple[list[float], set[int]]:
    """The cosine of a unit vector to each of the others, and those of its terms that any of them has."""
    found, shared = np.zeros(len(others)), np.zeros(len(unit), np.bool_)
    _cosines(unit.terms, unit.weights, *stack(others), np.zeros(2**_SIEVE_BITS, np.bool_), found, shared)
    return found.tolist(), set(unit.terms[shared].tolist())


def heaviest_of_sum(first: Vector, second: Vector, limit: int) -> Vector:
    room = len(first) + len(second)
    terms, weights = np.empty(room, np.uint32), np.empty(room, np.float32)
    size = _add(first.terms, first.weights, second.terms, second.weights, terms, weights)
    if size > limit:
        size = _keep(terms, weights, size, np.sort(weights[:size])[-limit:])
    return Vector(terms[:size].tobytes(), weights[:size].tobytes())


def gist(story: Vector, headline: Terms, limit: int) -> Vector:
    """Return the unit vector by which developments are compared: half the story's heaviest terms, half its headline's.

    The cosine of two gists is thus the mean of the stories' cosine and the headlines' cosine. To keep the halves apart,
    a headline's terms are stored plus one. Real terms are even, so these clash with none.
    """
    size, headline = len(story), np.sort(headline[:limit])
    body_terms, body = story.terms.copy(), story.weights.copy()
    head_terms, head = np.empty(len(headline), np.uint32), np.empty(len(headline), np.float32)
    head_size = _look_up(headline, body_terms, body, head_terms, head)
    if size > limit:
        size = _keep(body_terms, body, size, np.sort(body)[-limit:])
    halves = 2.0 if head_size else 1.0
    _scale(body[:size], halves)
    _scale(head[:head_size], halves)
    terms, weights = np.empty(size + head_size, np.uint32), np.empty(size + head_size, np.float32)
    size = _add(body_terms[:size], body[:size], head_terms[:head_size], head[:head_size], terms, weights)
    return Vector(terms[:size].tobytes(), weights[:size].tobytes())


@compiled
def _cosines(
    terms: Terms,
    weights: Weights,
    starts: NDArray[np.int64],
    row_terms: Terms,
    row_weights: Weights,
    sieve: NDArray[np.bool_],
    found: NDArray[np.float64],
    shared: NDArray[np.bool_],
) -> None:
    """The sieve rules out, by their first bits, most of the terms that the unit vector lacks."""
    for term in terms:
        sieve[term >> (32 - _SIEVE_BITS)] = True
    for row in range(len(found)):
        product = square = 0.0
        own = 0
        for at in range(starts[row], starts[row + 1]):
            square += row_weights[at] * row_weights[at]
            if sieve[row_terms[at] >> (32 - _SIEVE_BITS)]:
                while own < len(terms) - 1 and terms[own] < row_terms[at]:
                    own += 1
                if terms[own] == row_terms[at]:
                    product += weights[own] * row_weights[at]
                    shared[own] = True
        found[row] = product / square**0.5 if square else 0.0


@compiled
def _add(a_terms: Terms, a: Weights, b_terms: Terms, b: Weights, terms: Terms, weights: Weights) -> int:
    """Merge two vectors into `terms` and `weights`. Return the number of terms."""
    i = j = size = 0
    while i < len(a) or j < len(b):
        from_a = j == len(b) or (i < len(a) and a_terms[i] <= b_terms[j])
        from_b = i == len(a) or (j < len(b) and b_terms[j] <= a_terms[i])
        terms[size] = a_terms[i] if from_a else b_terms[j]
        weights[size] = (a[i] if from_a else 0) + (b[j] if from_b else 0)
        i, j, size = i + from_a, j + from_b, size + 1
    return size


@compiled
def _keep(terms: Terms, weights: Weights, size: int, heaviest: Weights) -> int:
    """Move to the front the terms with these weights, which ascend. Of those that tie, the first are kept."""
    ties = 0
    while ties < len(heaviest) and heaviest[ties] == heaviest[0]:
        ties += 1
    kept = 0
    for at in range(size):
        is_tie = weights[at] == heaviest[0]
        if weights[at] > heaviest[0] or (is_tie and ties > 0):
            terms[kept], weights[kept] = terms[at], weights[at]
            kept, ties = kept + 1, ties - is_tie
    return kept


@compiled
def _look_up(wanted: Terms, terms: Terms, weights: Weights, marked: Terms, found: Weights) -> int:
    """Give each distinct wanted term that the vector has, plus one, and its weight. Return how many there are."""
    at = size = 0
    for term in wanted:
        while at < len(terms) and terms[at] < term:
            at += 1
        if at < len(terms) and terms[at] == term:
            marked[size], found[size] = term | 1, weights[at]
            at, size = at + 1, size + 1
    return size


@compiled
def _scale(weights: Weights, halves: float) -> None:
    """To a squared length of 1 / `halves`."""
    square = 0.0
    for weight in weights:
        square += weight * weight
    for at in range(len(weights) if square else 0):
        weights[at] /= (square * halves) ** 0.5
