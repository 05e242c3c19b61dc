"""Event models, packed for the kernel."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tdtstream.profile import Profile
from tdtstream.runs import Embedding, KnnAvg1, KnnAvg2, KnnSum, Rocchio, Run
from tdtstream.scoring import arrays, formulas
from tdtstream.scoring.arrays import Events, Index, Lists, Runs
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.matrix import Matrix
from tdtstream.scoring.model import Model
from tdtstream.vectors import Rows, Vector, offsets, stack

_COMMON = 1 / 8
"""A term in more than this share of the rows is quicker to add as a dense row than posting by posting."""
_ROUNDING = 1.002
"""Covers the single precision in which the kernel adds up a cosine to a centroid."""


def pack_runs(profile: Profile) -> Runs:
    kinds, first, second, gammas = zip(*map(_parameters, profile.runs), strict=True)
    weights = np.array([1 / (run.deviation * profile.deviation) for run in profile.runs])
    embedding_weight = float(weights[np.array(kinds) == arrays.EMBEDDING].sum())
    return Runs(
        np.array(kinds), np.array(first), np.array(second), np.array(gammas, float), weights, embedding_weight
    )


def _parameters(run: Run) -> tuple[int, int, int, float]:
    match run:
        case Rocchio():
            return arrays.ROCCHIO, run.n, 0, run.gamma
        case KnnSum():
            return arrays.KNN_SUM, run.k, 0, 0
        case KnnAvg1():
            return arrays.KNN_AVG1, run.k, 0, 0
        case KnnAvg2():
            return arrays.KNN_AVG2, run.kp, run.kn, 0
        case Embedding():
            return arrays.EMBEDDING, 1, 0, 0


def pack_index(matrix: Matrix) -> Index:
    shift = 32 - (len(matrix.vocabulary) + 1).bit_length()
    buckets = np.arange((1 << 32 - shift) + 1, dtype=np.int64) << shift
    postings = matrix.by_term
    common = np.diff(postings.indptr) > len(matrix) * _COMMON
    return Index(
        shift,
        matrix.vocabulary.searchsorted(buckets).astype(np.uint32),
        matrix.vocabulary,
        postings.indptr.astype(np.uint32),
        postings.indices.astype(np.uint32),
        postings.data.astype(np.float32),
        np.where(common, common.cumsum() - 1, -1).astype(np.int32),
        postings[common].toarray().astype(np.float32),
    )


class Segment:
    """Some models that share a background. It never changes, and is packed when it is first scored."""

    def __init__(self, models: list[Model], runs: Runs) -> None:
        self.models = models
        self._runs = runs

    @property
    def packed(self) -> bool:
        return "events" in vars(self)

    @cached_property
    def most_examples(self) -> int:
        return max(len(model.examples) for model in self.models)

    @cached_property
    def bars(self) -> Floats:
        return np.array([model.bar for model in self.models], np.float64)

    @cached_property
    def events(self) -> Events:
        models = self.models
        centroids = [model.centroid for model in models]
        index = pack_index(Matrix(centroids))
        counts = np.array([len(model.examples) for model in models])
        inverse_norms = np.array([[formulas.inverse(norm) for norm in model.norms] for model in models])
        return Events(
            inverted=index,
            centroids=_positions(centroids, index),
            examples=_positions([example for model in models for example in model.examples], index),
            first_example=offsets(counts),
            ignored=_lists([model.ignored for model in models]),
            zones=_lists([model.zone for model in models]),
            inverse_norms=inverse_norms,
            registered=np.array([model.registered for model in models], np.int64),
            slopes=_slopes(self._runs, counts[:, None], inverse_norms),
        )


def _slopes(runs: Runs, examples: NDArray[np.int64], inverse_norms: Floats) -> Floats:
    """If the mean cosine to E examples is m, no one of them is above E·m, nor a mean of k above E·m / k."""
    most = np.select(
        [runs.kinds == arrays.ROCCHIO, runs.kinds == arrays.KNN_AVG2, runs.kinds == arrays.EMBEDDING],
        [inverse_norms, examples / np.minimum(runs.first, examples), 0.0],
        examples,
    )
    slopes: Floats = most @ runs.weights * _ROUNDING
    return slopes


def _positions(vectors: Sequence[Vector], index: Index) -> Rows:
    starts, terms, weights = stack(vectors)
    return Rows(starts, index.vocabulary.searchsorted(terms).astype(np.uint32), weights.copy())


def _lists(lists: Sequence[NDArray[np.int32]]) -> Lists:
    return Lists(offsets([len(items) for items in lists]), np.concatenate(lists).astype(np.uint32))
