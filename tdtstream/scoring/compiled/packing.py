"""Profiles, backgrounds and event models, as the kernels' flat arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.profile import Profile
from tdtstream.core.runs import Embedding, KnnAvg1, KnnAvg2, KnnSum, Rocchio, Run
from tdtstream.core.vectors import Rows, Vector, offsets, stack
from tdtstream.scoring import formulas
from tdtstream.scoring.compiled import arrays
from tdtstream.scoring.compiled.arrays import Index, Lists, PackedEvents, Runs
from tdtstream.scoring.matrix import Matrix
from tdtstream.scoring.model import Model
from tdtstream.scoring.threshold import NEIGHBOURS

_COMMON, _COMMON_AS_BYTES = 1 / 8, 1 / 24
"""A term in more than this share of the rows is quicker to add as a dense row than posting by posting."""


def pack_runs(profile: Profile) -> Runs:
    kinds, first, second, gammas = map(np.array, zip(*map(_parameters, profile.runs), strict=True))
    weights = np.array([run.weight / profile.deviation for run in profile.runs])
    depth = first[np.isin(kinds, [arrays.KNN_SUM, arrays.KNN_AVG1])].max(initial=NEIGHBOURS)
    embedding_weight = float(weights[kinds == arrays.EMBEDDING].sum())
    return Runs(kinds, first, second, gammas.astype(float), weights, embedding_weight, int(depth))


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


def pack_index(matrix: Matrix, exact: bool) -> Index:
    """Unless it is `exact`, the weights of the common terms are rounded up to a byte each."""
    shift = 32 - (len(matrix.vocabulary) + 1).bit_length()
    buckets = np.arange((1 << 32 - shift) + 1, dtype=np.int64) << shift
    postings = matrix.by_term
    common = np.diff(postings.indptr) > len(matrix) * (_COMMON if exact else _COMMON_AS_BYTES)
    dense = postings[common].astype(np.float32).toarray()
    units = np.ones(len(dense), np.float32) if exact else dense.max(axis=1, initial=1e-9) / 254
    return Index(
        shift,
        matrix.vocabulary.searchsorted(buckets).astype(np.uint32),
        matrix.vocabulary,
        np.append(postings.indptr, postings.nnz).astype(np.uint32),
        postings.indices.astype(np.uint32),
        postings.data.astype(np.float32),
        np.append(np.where(common, common.cumsum() - 1, -1), -1).astype(np.int32),
        dense if exact else np.ceil(dense / units[:, None]).astype(np.uint8),
        units,
    )


def pack_events(models: Sequence[Model]) -> PackedEvents:
    centroids = [model.centroid for model in models]
    index = pack_index(Matrix(centroids), exact=False)
    return PackedEvents(
        inverted=index,
        centroids=_positions(centroids, index),
        examples=_positions([example for model in models for example in model.examples], index),
        first_example=offsets([len(model.examples) for model in models]),
        ignored=_lists([model.ignored for model in models]),
        zones=_lists([model.zone for model in models]),
        inverse_norms=np.array([[formulas.inverse(norm) for norm in model.norms] for model in models]),
    )


def _positions(vectors: Sequence[Vector], index: Index) -> Rows:
    starts, terms, weights = stack(vectors)
    return Rows(starts, index.vocabulary.searchsorted(terms).astype(np.uint32), weights.copy())


def _lists(lists: Sequence[NDArray[np.int32]]) -> Lists:
    return Lists(offsets([len(items) for items in lists]), np.concatenate(lists).astype(np.uint32))
