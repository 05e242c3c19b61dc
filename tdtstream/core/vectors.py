"""Stories as unit vectors."""

from collections.abc import Sequence
from datetime import datetime
from math import log2
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.decision import Kind
from tdtstream.core.errors import BadInput
from tdtstream.core.story import Story
from tdtstream.text.analyser import Counts, Weighting
from tdtstream.text.jit import compiled

FORMAT = 1
_PAPER = Weighting()
_NAME_SHARE, _WORD_SHARE = 0.003, 0.06
"""The share of a prior's imagined stories that have any one name, and any one other word."""

Weights = NDArray[np.float32]


class Vector(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A sparse unit vector, packed as it is stored and sent: ascending uint32 terms and float32 weights."""

    packed_terms: bytes
    packed_weights: bytes
    packed_embedding: bytes = b""

    def __post_init__(self) -> None:
        size = len(self.packed_terms)
        if size != len(self.packed_weights) or size % 4:
            raise BadInput("not a vector")  # the compiled scorer checks no bounds

    @property
    def terms(self) -> NDArray[np.uint32]:
        return np.frombuffer(self.packed_terms, np.uint32)

    @property
    def weights(self) -> Weights:
        return np.frombuffer(self.packed_weights, np.float32)

    @property
    def embedding(self) -> Weights:
        """A dense unit vector; empty unless the analyser names a model."""
        return np.frombuffer(self.packed_embedding, np.float32)

    def __len__(self) -> int:
        return len(self.packed_terms) // 4


def ltc(
    counts: Counts, df: NDArray[np.uint32], n: int, embedding: bytes = b"", weighting: Weighting = _PAPER
) -> Vector:
    """Weigh each term (1 + log2 tf) · log2((N + 1) / n), where n of N stories have it, and normalise.

    The weighting may put powers on both parts, and a prior under N and n.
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


class Weighed(msgspec.Struct, frozen=True, gc=False):
    """A story with its vector: what ingest hands to score."""

    story: Story
    vector: Vector
    seq: int
    analyser: str
    kind: Kind = "live"
    copy_of: str | None = None
    arrived: datetime | None = None
    format: int = FORMAT


class Rows(NamedTuple):
    """Vectors end to end. Row i has the terms and weights from `starts[i]` to `starts[i + 1]`."""

    starts: NDArray[np.int64]
    terms: NDArray[np.uint32]
    weights: Weights


def stack(vectors: Sequence[Vector]) -> Rows:
    return Rows(
        offsets([len(vector) for vector in vectors]),
        np.frombuffer(b"".join([vector.packed_terms for vector in vectors]), np.uint32),
        np.frombuffer(b"".join([vector.packed_weights for vector in vectors]), np.float32),
    )


def offsets(lengths: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each of several lists starts when they are laid end to end, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    starts[1:] = np.cumsum(lengths)
    return starts
