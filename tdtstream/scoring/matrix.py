"""Cosines between vectors. Each adds its terms in ascending order, so that equal cosines tie exactly."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tdtstream.core.vectors import Rows, Vector, stack
from tdtstream.scoring.formulas import Floats, Indices
from tdtstream.text.jit import compiled


class Matrix:
    """A fixed set of vectors, indexed by term to be compared with many others."""

    def __init__(self, vectors: Sequence[Vector]) -> None:
        starts, terms, weights = stack(vectors)
        self.vocabulary, columns = np.unique(terms, return_inverse=True)
        self.by_row = csr_array(
            (weights.astype(np.float64), columns.astype(np.int32), starts.astype(np.int32)),
            shape=(len(vectors), len(self.vocabulary)),
        )
        self.by_term = self.by_row.T.tocsr()

    def __len__(self) -> int:
        return int(self.by_row.shape[0])

    def columns(self, terms: NDArray[np.uint32]) -> Indices:
        """Each term's place in the vocabulary, or -1 if no vector has it."""
        if not len(self.vocabulary):
            return np.full(len(terms), -1)
        columns = self.vocabulary[:-1].searchsorted(terms)
        return np.where(self.vocabulary[columns] == terms, columns, -1)

    def cosines(self, vectors: Sequence[Vector]) -> Floats:
        """A row for each of the vectors, and a column for each of this matrix's."""
        return self._products(stack(vectors))

    def mean_cosines(self, vectors: Sequence[Vector]) -> Floats:
        """For each of this matrix's vectors, its mean cosine to the vectors given."""
        starts, terms, weights = stack(vectors)
        means: Floats = self._products(Rows(starts[[0, -1]], terms, weights))[0] / len(vectors)
        return means

    def _products(self, rows: Rows) -> Floats:
        products = np.zeros((len(rows.starts) - 1, len(self)))
        _multiply(rows.starts, self.columns(rows.terms), rows.weights, *_arrays(self.by_term), products)
        return products

    def squared_norm_of_mean(self, rows: Indices) -> float:
        total, ones = np.zeros((1, len(self.vocabulary))), np.ones(len(rows), np.float32)
        _multiply(np.array([0, len(rows)]), rows, ones, *_arrays(self.by_row), total)
        return float(np.square(total).sum()) / max(len(rows), 1) ** 2  # `@` would set BLAS's threads spinning


def _arrays(matrix: csr_array) -> tuple[NDArray[np.uint32], NDArray[np.uint32], Floats]:
    return matrix.indptr.view(np.uint32), matrix.indices.view(np.uint32), matrix.data


@compiled
def _multiply(
    starts: Indices,
    columns: Indices,
    weights: NDArray[np.float32],
    indptr: NDArray[np.uint32],
    indices: NDArray[np.uint32],
    data: Floats,
    out: Floats,
) -> None:
    """Sparse times sparse, into a dense result. For a few rows, scipy spends longer on its checks than on this."""
    for row in range(len(starts) - 1):
        sums = out[row]
        for at in range(starts[row], starts[row + 1]):
            weight, column = weights[at], columns[at]
            if column >= 0:
                for entry in range(np.uint64(indptr[column]), np.uint64(indptr[column + 1])):
                    sums[indices[entry]] += weight * data[entry]


def cosines(some: Sequence[Vector], others: Sequence[Vector]) -> Floats:
    """As `Matrix(others).cosines(some)`, for vectors that are too few to repay an index."""
    out = np.zeros((len(some), len(others)))
    _merge(stack(some), stack(others), out)
    return out


@compiled
def _merge(some: Rows, others: Rows, out: Floats) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            a, b = some.starts[row], others.starts[column]
            while a < some.starts[row + 1] and b < others.starts[column + 1]:
                ours, theirs = some.terms[a], others.terms[b]
                if ours == theirs:
                    out[row, column] += np.float64(some.weights[a]) * others.weights[b]
                a, b = a + (ours <= theirs), b + (theirs <= ours)
