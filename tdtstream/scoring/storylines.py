"""Which storyline a story joins, on any wire.

The story's nearest earlier stories vote for their storylines. The one with the most support gets the story if
that support passes a level, and otherwise the story opens a storyline:

    support = √(Σ cosine² / (1 + hours apart / 3)^fading / size^bulk)
    level   = (base + rivalry · the other storylines' support + youth / (1 + seq / 150)) · usual / breadth^length

`usual` is the cosine that this wire's stories have lately had to their nearest neighbours, which is what lets one
setting serve tweets and articles. `breadth` is the number of terms that carry the story's weight.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from tdtstream.core.vectors import Vector

LEAST_USUAL = 0.3
"""A wire on which nothing is related must not make storylines of chance."""
_USUAL_STORIES = 100
YOUNG_STORIES = 150
_FADING_SECONDS = 3 * 3_600
_SAME_MOMENT_SECONDS = 600
"""So undated stories that arrive together are placed as they would be with no clock."""
LEAST_BRIDGES = 2


class Choice(NamedTuple):
    """`storyline` is None if the story opens one. `runner_up` is a second one that it could have joined."""

    storyline: str | None = None
    runner_up: str | None = None


class StorylineRule(msgspec.Struct, frozen=True):
    """The fitted constants, with the formulas that use them."""

    base: float = 0.33
    rivalry: float = 1.08
    youth: float = 1.26
    length: float = 0.28
    fading: float = 0.42
    bulk: float = 0.23
    bridging: float = 0.64

    def vote(self, cosine: float, seconds_apart: float) -> float:
        if seconds_apart <= _SAME_MOMENT_SECONDS:
            return cosine * cosine
        faded: float = cosine * cosine / (1 + seconds_apart / _FADING_SECONDS) ** self.fading
        return faded

    def choose(
        self, votes: Mapping[str, float], sizes: Sequence[int], vector: Vector, seq: int, usual: float
    ) -> Choice:
        """From each storyline's votes and, in the same order, its number of stories that are no copies."""
        if not votes:
            return Choice()
        squares = {
            name: vote / size**self.bulk for (name, vote), size in zip(votes.items(), sizes, strict=True)
        }
        best, *others = sorted(squares, key=squares.__getitem__, reverse=True)
        rivals = sum(map(squares.__getitem__, others)) ** 0.5
        level = self.base + self.rivalry * rivals + self.youth / (1 + seq / YOUNG_STORIES)
        level *= max(usual, LEAST_USUAL) / breadth_of(vector) ** self.length
        if squares[best] <= level**2:
            return Choice()
        return Choice(best, others[0] if others and squares[others[0]] > level**2 else None)

    def are_one(self, bridges: int, size: int, other_size: int) -> bool:
        """Whether two storylines merge, now that this many stories could have joined either."""
        return bridges >= LEAST_BRIDGES + self.bridging * min(size, other_size)


def breadth_of(vector: Vector) -> float:
    shares = np.square(vector.weights)
    return 1 / float(shares @ shares)


def next_usual(usual: float, nearest_cosine: float) -> float:
    return usual + (nearest_cosine - usual) / _USUAL_STORIES
