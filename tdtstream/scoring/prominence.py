"""How much of the wire an event fills.

An event that many of the latest stories match has more on it than those that match clearly, so its threshold is
lowered: by one step for each doubling of its recent matches. Only matches that reach the profile's own threshold
count, so a lower threshold cannot lower itself further.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tdtstream.core.profile import Profile, Prominence

FORGOTTEN = 20
"""After so many half-lives a match counts for nothing."""


class RecentMatches(NamedTuple):
    """An event's matches as of a seq. Each counts for less as the stories pass."""

    weight: float = 0.0
    seq: int = 0

    def after(self, rule: Prominence, seq: int, counts: bool) -> "RecentMatches":
        half_lives = max(seq - self.seq, 0) / rule.half_life
        weight = self.weight * 0.5**half_lives if half_lives < FORGOTTEN else 0.0
        return RecentMatches(weight + counts, max(seq, self.seq))

    def steps(self, rule: Prominence, now: int) -> int:
        """A step that was taken is given up only at half of what it took, so that the event does not keep changing."""
        if not now and self.weight <= rule.matches:
            return 0
        return min(max(now, steps_for(rule, self.weight)), steps_for(rule, 2 * self.weight))


def steps_for(rule: Prominence, weight: float) -> int:
    return min(math.ceil(math.log2(max(weight / rule.matches, 1))), rule.steps)


def easing(rule: Prominence | None, steps: int) -> float:
    """What the threshold is multiplied by."""
    return (1 - rule.step) ** steps if rule else 1.0


def in_hindsight(
    profile: Profile, threshold: float, stories: Iterable[tuple[int, float, bool]]
) -> Iterator[tuple[int, bool]]:
    """For each story, the steps that the event would have taken by then, and whether it would have matched.

    A story is its seq, its score and whether it is a copy. They come in order. `threshold` is the event's at no step.
    """
    rule, recent, steps = profile.prominence, RecentMatches(), 0
    for seq, score, is_copy in stories:
        matched = score >= threshold * easing(rule, steps)
        yield steps, matched
        if rule and matched and not is_copy:
            recent = recent.after(rule, seq, score >= profile.threshold.base)
            steps = recent.steps(rule, steps)
