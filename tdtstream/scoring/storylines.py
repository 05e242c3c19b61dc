"""The rule by which a story joins a storyline. docs/storylines.md gives the reason for each term.

The story's nearest earlier stories vote for their storylines. The storyline with the most support gets the story if
that support is above a level. Otherwise the story opens a new storyline.

    support = √(Σ cosine² · recency · typicality / size^bulk)
    recency = max (1 + stories apart / pace)^-fading_by_stories · (1 + hours apart / 3)^-fading_by_time
    level   = (base + rivalry · the others' support) · (1 + youth / (1 + seq / 150)) · cohesion / terms^length

`terms` is the effective number of terms in the story's vector.
"""

from collections.abc import Sequence
from math import exp

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.vectors import Vector
from tdtstream.scoring.formulas import Floats

LEAST_USUAL = 0.3
"""A floor under `usual`, so that a wire of unrelated stories does not form storylines by chance."""
_USUAL_STORIES = 100
FIRST_PACE, _LEAST_PACE = 30.0, 5.0
_PACE_QUANTILE, _PACE_STEP = 0.15, 0.05
YOUNG_STORIES = 150
_FADING_SECONDS = 3 * 3_600
_SAME_MOMENT_SECONDS = 600
"""Stories this close in time do not fade, so undated stories are placed alike with or without a clock."""
SAMPLE = 16
"""Typicality is measured on this many of a storyline's stories. A smaller storyline finds every story typical."""
TYPICAL_SHARE, CHANCE_COSINE = 0.1, 0.005
LEAST_PAIR_COSINE = 0.12
"""Two stories that are less alike than this share a few words by chance, and do not start a storyline together."""
LEAST_BRIDGES, LARGER_SHARE = 2, 0.25


class StorylineRule(msgspec.Struct, frozen=True):
    """The fitted constants, with the formulas that use them."""

    base: float = 0.31
    rivalry: float = 1.02
    youth: float = 0.62
    length: float = 0.16
    fading_by_stories: float = 0.54
    fading_by_time: float = 0.08
    bulk: float = 0.3
    bridging: float = 0.62

    def recency(self, paces_apart: Floats, seconds_apart: NDArray[np.int64]) -> Floats:
        apart = seconds_apart * (seconds_apart > _SAME_MOMENT_SECONDS) / _FADING_SECONDS
        recency: Floats = (1 + paces_apart) ** -self.fading_by_stories * (1 + apart) ** -self.fading_by_time
        return recency

    def level(self, squared_supports: Sequence[float], vector: Vector, seq: int) -> float:
        """The support that a storyline needs, as a multiple of its cohesion."""
        rivals = max(sum(squared_supports) - max(squared_supports), 0) ** 0.5
        caution = 1 + self.youth / (1 + seq / YOUNG_STORIES)
        return float((self.base + self.rivalry * rivals) * caution / effective_terms(vector) ** self.length)

    def are_one(self, bridges: int, smaller: int, larger: int) -> bool:
        """Whether two storylines of these sizes should merge, given how many stories could have joined either."""
        size: float = smaller ** (1 - LARGER_SHARE) * larger**LARGER_SHARE
        return bridges >= LEAST_BRIDGES + self.bridging * size


def typicality(mean_cosine: float, nearest_cosine: float) -> float:
    """1, or less for a story that is near some of a storyline's stories but far from the storyline as a whole."""
    return min((mean_cosine + CHANCE_COSINE) / (TYPICAL_SHARE * nearest_cosine), 1.0)


def effective_terms(vector: Vector) -> float:
    shares = np.square(vector.weights)
    return 1 / float(shares @ shares)


def next_usual(usual: float, nearest_cosine: float) -> float:
    """`usual` is a moving average of each story's cosine to its nearest neighbour."""
    return usual + (nearest_cosine - usual) / _USUAL_STORIES


def next_pace(pace: float, stories_apart: int) -> float:
    """`pace` is a moving low quantile of how many stories back each story's nearest neighbour lies."""
    return max(pace * exp(_PACE_STEP * (_PACE_QUANTILE - (stories_apart < pace))), _LEAST_PACE)
