"""The flat arrays that the kernel reads and writes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdtstream.scoring.formulas import Floats
from tdtstream.vectors import Rows, Weights

Ints = NDArray[np.int64]
Ids = NDArray[np.uint32]

ROCCHIO, KNN_SUM, KNN_AVG1, KNN_AVG2, EMBEDDING = range(5)


class Index(NamedTuple):
    """An inverted index. Terms are hashes, so their top bits say where in the vocabulary to look."""

    shift: int
    directory: Ids
    vocabulary: Ids
    starts: Ids
    rows: Ids
    weights: Weights
    common: NDArray[np.int32]
    """For each term, its row in `dense`, or -1."""
    dense: Weights
    """The weights of the common terms again, with the zeros written out, for vector instructions to add."""


class Lists(NamedTuple):
    starts: Ints
    items: Ids


class Events(NamedTuple):
    """A segment. The terms of `examples` and `centroids` are positions in the vocabulary of `inverted`."""

    inverted: Index
    centroids: Rows
    examples: Rows
    first_example: Ints
    ignored: Lists
    zones: Lists
    inverse_norms: Floats
    registered: Ints
    slopes: Floats
    """Test 1: the weighted runs add up to at most this times the cosine to the centroid."""


class Runs(NamedTuple):
    kinds: Ints
    first: Ints  # n, k or kp
    second: Ints  # kn
    gammas: Floats
    weights: Floats
    """BORG is the runs times these, plus a constant."""
    embedding_weight: float


class Stories(NamedTuple):
    rows: Rows
    seqs: Ints
    floors: Floats
    days: Floats


class Needs(NamedTuple):
    """What BORG must reach: (floors + scales · (the story's floor + crowding · its crowding)) · age^ageing."""

    floors: Floats
    scales: Floats
    days: Floats
    crowding: float
    ageing: float
    constant: float
    """BORG less the weighted runs."""


class Scratch(NamedTuple):
    """Room for the kernel, which allocates nothing. `dense` is all zeros between calls."""

    columns: Ints
    spare_columns: Ints
    closeness: Weights
    dense: Floats
    pos: Floats
    neg: Floats
    shares: Floats


class Compared(NamedTuple):
    """Each story's cosines to the background, worked out when first needed."""

    cosines: Floats
    totals: Floats
    ranked: Ids
    depths: Ints
    """How many of a story's nearest are in `ranked`; -1 until it has been compared."""


class Found(NamedTuple):
    stories: Ints
    events: Ints
    runs: Floats
    crowding: Floats
    terms: Ids
