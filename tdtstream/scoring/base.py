"""The interface that the reference scorer and the compiled scorer share."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.vectors import Weighed
from tdtstream.scoring.formulas import Floats, Indices
from tdtstream.scoring.model import Model
from tdtstream.scoring.threshold import FACTORS

MATCHED_TERMS = 8


class Scores(NamedTuple):
    """Scored pairs of a story and an event, in no particular order. Each field has a row for each pair."""

    story: Indices
    """The story's index in the batch."""
    models: list[Model]
    runs: Floats
    """A column for each of the profile's runs."""
    score: Floats
    threshold: Floats
    terms: NDArray[np.uint32]
    """The terms that add most to the cosine with the examples' centroid, best first, padded with 0."""
    factors: Floats
    """The factors of the pair's level: a column for each of `threshold.FACTORS`."""

    def where(self, keep: NDArray[np.bool_]) -> "Scores":
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        models = [self.models[row] for row in rows.tolist()]
        return Scores(
            self.story[rows],
            models,
            self.runs[rows],
            self.score[rows],
            self.threshold[rows],
            self.terms[rows],
            self.factors[rows],
        )


def concatenate(parts: Sequence[Scores], runs: int) -> Scores:
    return Scores(
        np.concatenate([np.zeros(0, np.intp), *(part.story for part in parts)]),
        [model for part in parts for model in part.models],
        np.concatenate([np.zeros((0, runs)), *(part.runs for part in parts)]),
        np.concatenate([np.zeros(0), *(part.score for part in parts)]),
        np.concatenate([np.zeros(0), *(part.threshold for part in parts)]),
        np.concatenate([np.zeros((0, MATCHED_TERMS), np.uint32), *(part.terms for part in parts)]),
        np.concatenate([np.zeros((0, len(FACTORS))), *(part.factors for part in parts)]),
    )


class Scorer(Protocol):
    def put(self, model: Model) -> None:
        """Add a model, or replace the one with its id."""

    def remove(self, event_id: str) -> None:
        """Drop a model if it is there."""

    def prepare(self) -> None:
        """Do now any work on the models that the next call to `score` would begin with."""

    def score(self, stories: Sequence[Weighed], everything: bool = False, share: float = 1.0) -> Scores:
        """Score each story for each event that was registered before it.

        Return the pairs that reach `share` times their threshold, or all pairs if `everything`.
        """
