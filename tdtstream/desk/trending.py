"""Ranks storylines by how fast independent sources are reporting them, and picks their typical stories."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tdtstream.core.storyline import Report
from tdtstream.core.vectors import Vector, Weighed, stack
from tdtstream.desk.search import KeptStories
from tdtstream.scoring import matrix
from tdtstream.scoring.compiled.neighbours import heaviest
from tdtstream.scoring.formulas import Floats

_DECAY_SECONDS = 6 * 3_600
_REPEAT_WEIGHT = 0.25
_CANDIDATES = 100
_SAMPLE_SIZE = 24
_MERGE_COSINE = 0.3
"""Two storylines whose centroids have at least this cosine are shown as one."""
_REDUNDANCY_PENALTY = 0.6


def heat(reports: Sequence[Report], now: float) -> float:
    """Σ weight / (1 + age / 6 h)², over reports in order of time.

    A source's first report has the weight 1, and its k-th further report 1 / 4k. A copy has no weight.
    """
    total, earlier = 0.0, Counter[str]()
    for report in reports:
        if not report.copy:
            weight = _REPEAT_WEIGHT / earlier[report.outlet] if earlier[report.outlet] else 1.0
            total += weight / (1 + max(now - report.time, 0) / _DECAY_SECONDS) ** 2
            earlier[report.outlet] += 1
    return total


@dataclass
class Trend:
    """A storyline, merged with any that are very similar. `sample` holds some of its stories, without their text."""

    storylines: list[str]
    reports: list[Report]
    sample: list[Weighed]

    @cached_property
    def centroid(self) -> Vector:
        rows = stack([story.vector for story in self.sample])
        terms, columns = np.unique(rows.terms, return_inverse=True)
        weights = np.bincount(columns, rows.weights, len(terms))
        return Vector(
            terms.tobytes(), (weights / (np.linalg.norm(weights) or 1)).astype(np.float32).tobytes()
        )

    def central_first(self) -> list[Weighed]:
        return [self.sample[at] for at in np.argsort(-self._cosines.mean(axis=1), kind="stable")]

    def examples(self, most: int) -> list[Weighed]:
        """Pick central but varied stories, by maximal marginal relevance, from the more central half of the sample."""
        central = self._cosines.mean(axis=1)
        chosen, *left = np.argsort(-central, kind="stable")[: max(len(central) // 2, most)].tolist()
        taken = [chosen]
        while left and len(taken) < most:
            taken.append(
                max(left, key=lambda at: central[at] - _REDUNDANCY_PENALTY * self._cosines[at, taken].max())
            )
            left.remove(taken[-1])
        return [self.sample[at] for at in taken]

    @cached_property
    def _cosines(self) -> Floats:
        vectors = [story.vector for story in self.sample]
        return matrix.cosines(vectors, vectors)


def trend_of(recent: KeptStories, storyline: str, reports: Sequence[Report]) -> Trend | None:
    """Make a storyline's trend, with a sample that is spread evenly over its stories other than copies.

    Returns None if no story of the sample is retained.
    """
    own = [report.story_id for report in reports if not report.copy]
    sample = recent.named(own[:: -(len(own) // _SAMPLE_SIZE + 1)])
    return Trend([storyline], list(reports), sample) if sample else None


def hottest(recent: KeptStories, storylines: Mapping[str, Sequence[Report]], now: float) -> list[Trend]:
    """The storylines with at least two stories, merged and ranked by `heat`. Reports must be in order of time."""
    heats = {name: heat(reports, now) for name, reports in storylines.items() if len(reports) > 1}
    names = sorted(heats, key=lambda name: (-heats[name], name))[:_CANDIDATES]
    found = [each for name in names if (each := trend_of(recent, name, storylines[name]))]
    if not found:
        return []
    centroids = [heaviest(each.centroid) for each in found]
    cosines, leaders = matrix.cosines(centroids, centroids), [0]
    for at, each in enumerate(found[1:], 1):
        closest = leaders[cosines[at, leaders].argmax()]
        if cosines[at, closest] < _MERGE_COSINE:
            leaders.append(at)
        else:
            found[closest].storylines += each.storylines
            found[closest].reports = sorted(found[closest].reports + each.reports, key=lambda one: one.time)
    return sorted((found[at] for at in leaders), key=lambda each: -heat(each.reports, now))
