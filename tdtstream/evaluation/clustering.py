"""What the evaluations of developments and of storylines share: the B³ measure, and a baseline clustering."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, stack
from tdtstream.evaluation.measures import Numbers

_ROWS_AT_ONCE = 512


class Assignment(NamedTuple):
    """The cluster that a story was put in, and whether the story counts as news there."""

    cluster: Hashable
    new: bool


def b_cubed(pairs: Sequence[tuple[Hashable, Hashable]]) -> tuple[float, float, float]:
    """B³ precision, recall and F1 (Bagga and Baldwin), from each item's true cluster and its assigned one."""
    true, given = Counter(label for label, _ in pairs), Counter(cluster for _, cluster in pairs)
    both = Counter(pairs).items()
    precision = sum(count * count / given[cluster] for (_, cluster), count in both) / len(pairs)
    recall = sum(count * count / true[label] for (label, _), count in both) / len(pairs)
    return precision, recall, 2 * precision * recall / (precision + recall)


def day_of(story: Story) -> float:
    """The story's time of publication in days, or 0 if it has none."""
    return story.published.timestamp() / 86_400 if story.published else 0.0


def one_pass(
    vectors: Sequence[Vector], days: Sequence[float], *, threshold: float, decay: float, refresh: bool
) -> list[Assignment]:
    """Put each story in the cluster with the highest cos(story, centroid) / (1 + the cluster's age in days)^decay.

    If that is under the threshold, the story opens a new cluster. A cluster's age counts from its first story or,
    with `refresh`, from its last. Nothing is forgotten, so the time grows with the square of the number of stories.
    """
    clusters, (squared_norms, dates) = np.zeros(len(vectors), np.int64), np.zeros((2, len(vectors)))
    assignments, opened = [], 0
    for at, (earlier, cosines) in enumerate(_earlier_cosines(vectors)):
        products = np.bincount(clusters[earlier], cosines, opened + 1)
        near = np.flatnonzero(products)
        similarity = (
            products[near] / np.sqrt(squared_norms[near]) / (1 + abs(days[at] - dates[near])) ** decay
        )
        new = bool(similarity.max(initial=0) < threshold)
        clusters[at] = best = opened if new else int(near[similarity.argmax()])
        squared_norms[best] += 2 * products[best] + 1
        if new or refresh:
            dates[best] = days[at]
        opened += new
        assignments.append(Assignment(best, new))
    return assignments


def _earlier_cosines(vectors: Sequence[Vector]) -> Iterator[tuple[Numbers, Numbers]]:
    """For each vector, the positions of the earlier vectors that share a term with it, and its cosine to each."""
    rows = stack(vectors)
    terms, columns = np.unique(rows.terms, return_inverse=True)
    matrix = csr_array((rows.weights, columns, rows.starts), (len(vectors), len(terms)))
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        end = min(start + _ROWS_AT_ONCE, len(vectors))
        cosines = matrix[start:end] @ matrix[:end].T
        for at in range(start, end):
            row = slice(*cosines.indptr[at - start : at - start + 2])
            earlier = cosines.indices[row] < at
            yield cosines.indices[row][earlier], cosines.data[row][earlier]
