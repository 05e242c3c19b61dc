"""A fixed set of vectors, ready to be compared with others."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from tdtstream.scoring.formulas import Floats, Indices
from tdtstream.vectors import Vector, stack


class Matrix:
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

    def cosines(self, vectors: Sequence[Vector]) -> Floats:
        """A row for each of the vectors, and a column for each of this matrix's."""
        starts, terms, weights = stack(vectors)
        if not len(self.vocabulary):
            return np.zeros((len(vectors), len(self)))
        columns = self.vocabulary.searchsorted(terms).clip(max=len(self.vocabulary) - 1)
        known = self.vocabulary[columns] == terms
        kept_starts = np.append(0, known.cumsum())[starts]
        rows = csr_array(
            (
                weights[known].astype(np.float64),
                columns[known].astype(np.int32),
                kept_starts.astype(np.int32),
            ),
            shape=(len(vectors), len(self.vocabulary)),
        )
        cosines: Floats = (rows @ self.by_term).toarray()
        return cosines

    def squared_norm_of_mean(self, rows: Indices) -> float:
        total = np.ones(len(rows)) @ self.by_row[rows]
        return float(total @ total) / max(len(rows), 1) ** 2
