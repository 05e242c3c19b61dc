"""The flat arrays that the kernels read and write."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.vectors import Rows, Weights
from tdtstream.scoring.formulas import Floats

Ints = NDArray[np.int64]
Ids = NDArray[np.uint32]

ROCCHIO, KNN_SUM, KNN_AVG1, KNN_AVG2, EMBEDDING = range(5)


class Index(NamedTuple):
    """An inverted index. Terms are hashes, so their top bits say where in the vocabulary to look.

    The column after the vocabulary's last is empty, and stands for every other term.
    """

    shift: int
    directory: Ids
    vocabulary: Ids
    starts: Ids
    rows: Ids
    weights: Weights
    common: NDArray[np.int32]
    """For each term, its row in `dense`, or -1."""
    dense: Weights | NDArray[np.uint8]
    """The weights of the common terms again, with the zeros written out, for vector instructions to add."""
    units: Weights
    """What 1 is worth in each row of `dense`."""


class Lists(NamedTuple):
    starts: Ints
    items: Ids


class PackedEvents(NamedTuple):
    """A segment. The terms of `examples` and `centroids` are positions in the vocabulary of `inverted`."""

    inverted: Index
    centroids: Rows
    examples: Rows
    first_example: Ints
    ignored: Lists
    zones: Lists
    inverse_norms: Floats


class Runs(NamedTuple):
    kinds: Ints
    first: Ints  # n, k or kp
    second: Ints  # kn
    gammas: Floats
    weights: Floats
    """BORG is the runs times these, plus a constant."""
    embedding_weight: float
    depth: int
    """How many of the nearest negatives are needed, apart from kNN.avg2's."""


class PackedStories(NamedTuple):
    rows: Rows
    seqs: Floats
    brevity: Floats
    length: Floats
    days: Floats
    columns: Ids
    """For each term of `rows`, its column in the segment's index. `shortlist` fills it in."""
    background_columns: Ids
    """Room for the same in a background's index."""


class Needs(NamedTuple):
    """What an event's weighted runs must add up to, for a story that came after `registered`:

    (floors + brevity · the story's + youth · its length + crowding · its crowding) · age^ageing − given
    """

    floors: Floats
    brevity: Floats
    youth: Floats
    crowding: Floats
    days: Floats
    registered: Floats
    ageing: float
    given: float


class Sieve(NamedTuple):
    """The least cosine to its centroid with which an event can say YES to a story of one batch:

    floors + brevity · the story's − meaning · their embedding cosine
    """

    floors: Weights
    brevity: Weights
    meaning: Weights


class Scratch(NamedTuple):
    """Room for the kernels, which allocate nothing. `dense` is all zeros between calls."""

    margins: Weights
    flags: NDArray[np.uint8]
    flag_words: NDArray[np.uint64]
    """The same memory as `flags`."""
    dense: Floats
    pos: Floats
    shares: Floats


class Compared(NamedTuple):
    """One story's cosines to a background."""

    cosines: Floats
    ranked: Ids
    """The nearest rows, as far as they have been needed."""
    neg: Floats
    """One event's nearest negatives."""


class FoundPairs(NamedTuple):
    stories: Ints
    events: Ints
    runs: Floats
    crowding: Floats
    terms: Ids
