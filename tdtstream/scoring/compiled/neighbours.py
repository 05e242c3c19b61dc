"""The nearest of the latest stories, found in a time that does not grow with the stream."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.vectors import Vector
from tdtstream.text.jit import compiled, step

TERMS = 60
"""A story is known by its heaviest terms."""
POSTINGS = 128
"""Each term leads to this many of the latest stories that have it."""
NEIGHBOURS = 48

_BUCKETS = 2**20
MARKS = 2**13
_POSTING = np.dtype([("term", np.uint32), ("weight", np.float32), ("back", np.uint32)])
_WALK = np.dtype([("position", np.int64), ("at", np.int64), ("found", np.int64), ("place", np.int64)])
_SHARE = np.dtype([("slot", np.uint32), ("product", np.float32)])


def heaviest(vector: Vector) -> Vector:
    """The unit vector of a story's heaviest terms."""
    if len(vector) <= TERMS:
        return Vector(vector.packed_terms, vector.packed_weights)
    kept = np.sort(np.argsort(-vector.weights, kind="stable")[:TERMS])
    weights = vector.weights[kept]
    return Vector(vector.terms[kept].tobytes(), (weights / np.linalg.norm(weights)).tobytes())


class Neighbours:
    """An inverted index of a fixed size. Story number n lies in slot n % window, and overwrites what was there.

    Each posting links back to the one before it in its term's bucket. What `nearest` gives depends only on the
    stories that are in the index, and not on those that have been.
    """

    def __init__(self, window: int) -> None:
        self._window = window
        self.postings = np.zeros(window * TERMS, _POSTING)
        self._marks = np.zeros(MARKS, np.bool_)
        self._newest = np.zeros(_BUCKETS, np.int64)
        self._products, self._touched = np.zeros(window, np.float32), np.zeros(window + 1, np.int64)
        self._walks, self._shares = np.zeros(TERMS, _WALK), np.zeros((TERMS, POSTINGS + 1), _SHARE)
        self._slots, self._cosines = np.zeros(NEIGHBOURS, np.int64), np.zeros(NEIGHBOURS, np.float32)

    def add(self, number: int, vector: Vector) -> None:
        """Numbers ascend from 1. The vector has at most `TERMS` terms."""
        _link(self.postings, self._newest, number, vector.terms[:TERMS], vector.weights[:TERMS])

    def remove(self, number: int) -> None:
        start = number % self._window * TERMS
        self.postings["weight"][start : start + TERMS] = 0

    def vector(self, number: int) -> Vector:
        start = number % self._window * TERMS
        postings = self.postings[start : start + TERMS]
        weights = postings["weight"]
        return Vector(postings["term"][weights > 0].tobytes(), weights[weights > 0].tobytes())

    def nearest(self, number: int, vector: Vector) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """For the story that will have this number, its neighbours' slots and cosines, the closest first."""
        terms, weights = vector.terms[:TERMS], vector.weights[:TERMS]
        _walk(self.postings, self._newest, number, terms, weights, self._walks, self._shares)
        touched = _add_up(self._shares[: len(terms)], self._products, self._touched)
        found = _take_best(self._products, self._touched[:touched], self._slots, self._cosines)
        return self._slots[:found].copy(), self._cosines[:found].astype(np.float64)

    def mean_cosine(self, numbers: Sequence[int], vector: Vector) -> float:
        """A vector's mean cosine to some of the stories in the index, of which there is at least one."""
        return mean_cosine(self.postings, np.array(numbers), vector.terms, vector.weights, self._marks)


@step
def _bucket(term: np.uint32) -> int:
    return int(term >> 8) % _BUCKETS


@compiled
def _link(
    postings: NDArray[np.void],
    newest: NDArray[np.int64],
    number: int,
    terms: NDArray[np.uint32],
    weights: NDArray[np.float32],
) -> None:
    """A posting's position counts from the start of the stream. A link out of the window is cut to its length."""
    for place in range(TERMS):
        position = number * TERMS + place
        posting = postings[position % len(postings)]
        posting["weight"] = 0
        if place < len(terms):
            bucket = _bucket(terms[place])
            posting["term"], posting["weight"] = terms[place], weights[place]
            posting["back"] = min(position - newest[bucket], len(postings))
            newest[bucket] = position


@compiled
def _walk(
    postings: NDArray[np.void],
    newest: NDArray[np.int64],
    number: int,
    terms: NDArray[np.uint32],
    weights: NDArray[np.float32],
    walks: NDArray[np.void],
    shares: NDArray[np.void],
) -> None:
    """Fill a row of `shares` for each term, with what it adds to the latest stories that have it, and then a 0.

    Nearly every step along a bucket's links misses the processor's cache. So the terms take one step each in turn,
    and wait for memory together.
    """
    size, walking = len(postings), len(terms)
    oldest = max((number + 1) * TERMS - size, TERMS)
    for place in range(walking):
        walk, position = walks[place], newest[_bucket(terms[place])]
        walk["position"], walk["at"], walk["found"], walk["place"] = position, position % size, 0, place
    while walking:
        for turn in range(walking - 1, -1, -1):
            walk = walks[turn]
            place = walk["place"]
            share = shares[place, walk["found"]]
            if walk["position"] < oldest or walk["found"] == POSTINGS:
                share["product"], walking = 0, walking - 1
                walks[turn] = walks[walking]
                continue
            posting = postings[walk["at"]]
            share["slot"], share["product"] = walk["at"] // TERMS, weights[place] * posting["weight"]
            walk["found"] += (posting["term"] == terms[place]) & (share["product"] > 0)
            walk["position"] -= posting["back"]
            walk["at"] += size * (walk["at"] < posting["back"]) - posting["back"]


@compiled
def mean_cosine(
    postings: NDArray[np.void],
    numbers: NDArray[np.int64],
    terms: NDArray[np.uint32],
    weights: NDArray[np.float32],
    marks: NDArray[np.bool_],
) -> float:
    """`marks` is a Bloom filter of the terms, which spares most postings a search. It is left all false."""
    for term in terms:
        marks[_bucket(term) % MARKS] = True
    total = 0.0
    for number in numbers:
        start, place = number * TERMS % len(postings), 0
        for at in range(start, start + TERMS):
            posting = postings[at]
            if posting["weight"] > 0 and marks[_bucket(posting["term"]) % MARKS]:
                while place < len(terms) - 1 and terms[place] < posting["term"]:
                    place += 1
                total += (terms[place] == posting["term"]) * weights[place] * posting["weight"]
    for term in terms:
        marks[_bucket(term) % MARKS] = False
    return total / len(numbers)


@compiled
def _add_up(shares: NDArray[np.void], products: NDArray[np.float32], touched: NDArray[np.int64]) -> int:
    """Add up the dot products by slot. List the slots that have one in `touched`, and return how many do."""
    count = 0
    for row in shares:
        for share in row:
            if share["product"] == 0:
                break
            touched[count] = share["slot"]
            count += products[share["slot"]] == 0
            products[share["slot"]] += share["product"]
    return count


@compiled
def _take_best(
    products: NDArray[np.float32],
    touched: NDArray[np.int64],
    slots: NDArray[np.int64],
    cosines: NDArray[np.float32],
) -> int:
    """Keep the largest products by insertion, and leave `products` all zero. Return how many were kept."""
    found = 0
    for slot in touched:
        cosine, products[slot] = products[slot], 0
        if found < len(slots):
            found += 1
        elif cosine <= cosines[-1]:
            continue
        at = found - 1
        while at and cosines[at - 1] < cosine:
            slots[at], cosines[at] = slots[at - 1], cosines[at - 1]
            at -= 1
        slots[at], cosines[at] = slot, cosine
    return found
