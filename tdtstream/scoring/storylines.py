"""The rule by which a story joins a storyline.

The story's nearest earlier stories vote for their storylines. The storyline with the most support gets the story if
that support is above a level. Otherwise the story opens a new storyline.

    support = √(Σ cosine² / (1 + hours apart / 3)^fading / size^bulk)
    level   = (base + rivalry · the other storylines' support + youth / (1 + seq / 150)) · usual / terms^length

`usual` is a moving average of each story's cosine to its nearest neighbour, which lets one setting serve both tweets
and articles. `terms` is the effective number of terms in the story's vector.
"""

from collections.abc import Iterable

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.vectors import Vector
from tdtstream.scoring.formulas import Floats

LEAST_USUAL = 0.3
"""A floor under `usual`, so that a wire of unrelated stories does not form storylines by chance."""
_USUAL_STORIES = 100
YOUNG_STORIES = 150
_FADING_SECONDS = 3 * 3_600
_SAME_MOMENT_SECONDS = 600
"""Stories this close in time do not fade, so undated stories are placed alike with or without a clock."""
LEAST_BRIDGES = 2


class StorylineRule(msgspec.Struct, frozen=True):
    """The fitted constants, with the formulas that use them."""

    base: float = 0.33
    rivalry: float = 1.08
    youth: float = 1.26
    length: float = 0.28
    fading: float = 0.42
    bulk: float = 0.23
    bridging: float = 0.64

    def votes(self, cosines: Floats, seconds_apart: NDArray[np.int64]) -> Floats:
        apart = np.where(seconds_apart > _SAME_MOMENT_SECONDS, seconds_apart, 0)
        faded: Floats = cosines * cosines / (1 + apart / _FADING_SECONDS) ** self.fading
        return faded

    def choose(
        self, votes: Iterable[float], sizes: Iterable[int], vector: Vector, seq: int, usual: float
    ) -> list[int]:
        """Return the indices of up to two storylines that the story could join, the best first.

        `votes` and `sizes` give each candidate storyline's total vote, and its number of stories that are not copies.
        """
        squares = [vote / size**self.bulk for vote, size in zip(votes, sizes, strict=True)]
        if not squares:
            return []
        ranked = sorted(range(len(squares)), key=squares.__getitem__, reverse=True)
        rivals = sum(map(squares.__getitem__, ranked[1:])) ** 0.5
        level = self.base + self.rivalry * rivals + self.youth / (1 + seq / YOUNG_STORIES)
        level *= max(usual, LEAST_USUAL) / effective_terms(vector) ** self.length
        return [place for place in ranked[:2] if squares[place] > level**2]

    def are_one(self, bridges: int, size: int, other_size: int) -> bool:
        """Whether two storylines should merge, given how many stories (`bridges`) could have joined either."""
        return bridges >= LEAST_BRIDGES + self.bridging * min(size, other_size)


def effective_terms(vector: Vector) -> float:
    shares = np.square(vector.weights)
    return 1 / float(shares @ shares)


def next_usual(usual: float, nearest_cosine: float) -> float:
    return usual + (nearest_cosine - usual) / _USUAL_STORIES
