"""How an event's own matches move its threshold.

An event that many of the latest stories match has more on it than those that match clearly, so its threshold is
lowered: by one step for each doubling of its recent matches. But where the matches lie far above the threshold, the
event is narrow, and a story that only just reaches it is about something else. That takes steps back:

    steps = log2(recent matches / matches) - narrowing · (the mean logarithm of the matches' scores - usual)

Only matches that reach the profile's own threshold count, so a lower threshold cannot lower itself further.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tdtstream.core.profile import Profile, Prominence

FORGOTTEN = 20
"""After so many half-lives without a match, an event begins anew."""
LEAST_STEPS = -1

_USUAL_MATCHES = 6
"""The mean score begins as if so many matches had had the usual one."""
_INERTIA = 0.75
"""The steps change only once they are this far out, so that the event does not keep changing."""


class RecentMatches(NamedTuple):
    """An event's matches as of a seq. In `weight`, each counts for less as the stories pass."""

    weight: float = 0.0
    seq: int = 0
    matches: int = 0
    log_scores: float = 0.0

    def after(self, rule: Prominence, seq: int, score: float) -> "RecentMatches":
        """With one more match. Its score is a multiple of the profile's threshold."""
        half_lives = max(seq - self.seq, 0) / rule.half_life
        weight, _, matches, log_scores = self if half_lives < FORGOTTEN else RecentMatches()
        weight *= 0.5**half_lives
        if score < 1:
            return RecentMatches(weight, max(seq, self.seq), matches, log_scores)
        return RecentMatches(weight + 1, max(seq, self.seq), matches + 1, log_scores + math.log(score))

    def steps(self, rule: Prominence, now: int) -> int:
        if self.matches < rule.wait:
            return 0
        strength = (self.log_scores - rule.usual * self.matches) / (self.matches + _USUAL_MATCHES)
        wanted = math.log2(max(self.weight / rule.matches, 1)) - rule.narrowing * strength
        return now if abs(wanted - now) <= _INERTIA else min(max(round(wanted), LEAST_STEPS), rule.steps)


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
            recent = recent.after(rule, seq, score / profile.threshold.base)
            steps = recent.steps(rule, steps)
