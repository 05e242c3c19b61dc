"""The plain scorer: every story against every event, by the formulas. Faster code is tested against it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.profile import Profile
from tdtstream.core.runs import Embedding, KnnAvg1, KnnAvg2, KnnSum, Rocchio
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.scoring import formulas, threshold
from tdtstream.scoring.base import MATCHED_TERMS, Scores, concatenate
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.matrix import Matrix
from tdtstream.scoring.model import Model


def run_scores(profile: Profile, model: Model, vectors: Sequence[Vector]) -> Floats:
    """A row for each vector, and a column for each run."""
    return _runs(profile, model, vectors, model.background.cosines(vectors))


def _runs(profile: Profile, model: Model, vectors: Sequence[Vector], background: Floats) -> Floats:
    pos = Matrix(model.examples).cosines(vectors)
    neg = np.delete(background, model.ignored, axis=1)
    columns = []
    for run, norm in zip(profile.runs, model.norms, strict=True):
        match run:
            case Rocchio(gamma=gamma, n=n):
                columns.append(formulas.rocchio(pos, background[:, model.zone[:n]], gamma, norm))
            case KnnSum(k=k):
                columns.append(formulas.knn_sum(pos, neg, k))
            case KnnAvg1(k=k):
                columns.append(formulas.knn_avg1(pos, neg, k))
            case KnnAvg2(kp=kp, kn=kn):
                columns.append(formulas.knn_avg2(pos, neg, kp, kn))
            case Embedding():
                columns.append(
                    np.array([v.embedding for v in vectors], np.float64) @ model.centroid.embedding
                )
    return np.column_stack(columns)


def matched_terms(vector: Vector, centroid: Vector) -> NDArray[np.uint32]:
    terms, ours, theirs = np.intersect1d(
        vector.terms, centroid.terms, assume_unique=True, return_indices=True
    )
    shares = vector.weights[ours].astype(np.float64) * centroid.weights[theirs]
    best = terms[np.argsort(-shares, kind="stable")[:MATCHED_TERMS]]
    return np.pad(best, (0, MATCHED_TERMS - len(best)))


class ReferenceScorer:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._models: dict[str, Model] = {}

    def put(self, model: Model) -> None:
        self._models[model.id] = model

    def remove(self, event_id: str) -> None:
        self._models.pop(event_id, None)

    def prepare(self) -> None:
        """The models are scored as they are."""

    def score(self, stories: Sequence[Weighed], everything: bool = False, share: float = 1.0) -> Scores:
        profile, parts = self._profile, []
        traits = threshold.story_traits(stories)
        for model in self._models.values():
            later = np.flatnonzero([story.seq > model.registered for story in stories])
            if not len(later):
                continue
            vectors = [stories[row].vector for row in later.tolist()]
            background = model.background.cosines(vectors)
            runs = _runs(profile, model, vectors, background)
            crowded = threshold.crowding(np.delete(background, model.ignored, axis=1))
            terms = np.array([matched_terms(vector, model.centroid) for vector in vectors])
            shared = np.count_nonzero(terms, axis=1)
            factors = threshold.factors(np.array([model.traits] * len(later)), traits[later], crowded, shared)
            score = formulas.borg(profile, runs) / threshold.levels(profile.level, factors)
            needed = np.full(len(later), model.traits.threshold)
            keep = (score >= threshold.lowered(needed, share)) | everything
            if keep.any():
                parts.append(
                    Scores(
                        later[keep],
                        [model] * int(keep.sum()),
                        runs[keep],
                        score[keep],
                        needed[keep],
                        terms[keep],
                        factors[keep],
                    )
                )
        return concatenate(parts, len(profile.runs))
