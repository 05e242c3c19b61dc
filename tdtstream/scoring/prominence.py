"""Prominence: how an event's own matches move its threshold.

If many of the latest stories match an event, there are likely to be fainter stories on it too. So its threshold falls
by one step for each doubling of its recent matches. But if its matches score far above the threshold, the event is
narrow, and a story that only just reaches the threshold is about something else. That raises the threshold again:

    steps = log2(recent matches / rule.matches) - rule.narrowing · (mean logarithm of the matches' scores - rule.usual)

Only matches that reach the profile's own threshold count, so a lowered threshold cannot lower itself further.

A *faint* story reaches only the lowered threshold. It matches only if the share `rule.support` of its neighbours (see
`scoring.window`) are matches. The stories of another happening are most like each other, so they keep each other out.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tdtstream.core.profile import Profile, Prominence
from tdtstream.scoring.window import WINDOW

FORGOTTEN = 20
"""After this many half-lives without a match, an event's count starts again."""
LEAST_STEPS = -1

_WHOLE_WINDOW = 2 ** (WINDOW + 1) - 1
_USUAL_MATCHES = 6
"""The mean score is smoothed as if this many earlier matches had had the usual score."""
_INERTIA = 0.75
"""Hysteresis: the steps change only when the formula differs from them by more than this."""


class RecentMatches(NamedTuple):
    """An event's matches up to `seq`: their decayed count (`weight`), their number, and the sum of their log scores."""

    weight: float = 0.0
    seq: int = 0
    matches: int = 0
    log_scores: float = 0.0

    def after(self, rule: Prominence, seq: int, score: float) -> "RecentMatches":
        """Add a match, whose score is given as a multiple of the profile's threshold."""
        weight, last, matches, log_scores = self
        if seq > last:
            half_lives, last = (seq - last) / rule.half_life, seq
            weight *= 0.5**half_lives
            if half_lives >= FORGOTTEN:
                weight, matches, log_scores = 0.0, 0, 0.0
        if score < 1:
            return RecentMatches(weight, last, matches, log_scores)
        return RecentMatches(weight + 1, last, matches + 1, log_scores + math.log(score))

    def steps(self, rule: Prominence, now: int) -> int:
        """Return the event's prominence after its latest match. `now` is its prominence before that match."""
        if self.matches < rule.wait:
            return 0
        wanted = self._exact_steps(rule)
        return now if abs(wanted - now) <= _INERTIA else min(max(round(wanted), LEAST_STEPS), rule.steps)

    def may_step(self, rule: Prominence, now: int) -> bool:
        """Whether a few more matches are likely to lower the threshold. A wrong guess only costs time."""
        return now < rule.steps and 2 * self.matches >= rule.wait and self._exact_steps(rule) > now - 0.25

    def _exact_steps(self, rule: Prominence) -> float:
        strength = (self.log_scores - rule.usual * self.matches) / (self.matches + _USUAL_MATCHES)
        return math.log2(max(self.weight / rule.matches, 1)) - rule.narrowing * strength

    @classmethod
    def leading_to(cls, rule: Prominence, steps: int, seq: int) -> "RecentMatches":
        """Matches that, with the one at `seq`, give an event these steps. They stand in for any a backup lacked."""
        strength = max(-steps, 0) / rule.narrowing if rule.narrowing else 0.0
        log_scores = rule.usual * rule.wait + strength * (rule.wait + _USUAL_MATCHES)
        return cls(rule.matches * 2 ** max(steps, 0) - 1, seq, rule.wait, log_scores)


class MatchedSeqs(NamedTuple):
    """The seqs of an event's matches within the window, as a set of bits. Bit n stands for the seq `last` - n."""

    last: int = 0
    bits: bytes = b""

    def with_match(self, seq: int) -> "MatchedSeqs":
        last = max(self.last, seq)
        if last - seq > WINDOW:
            return self
        kept = int.from_bytes(self.bits) << min(last - self.last, WINDOW + 1) & _WHOLE_WINDOW
        bits = kept | 1 << last - seq
        return MatchedSeqs(last, bits.to_bytes((bits.bit_length() + 7) // 8))

    def has(self, seq: int) -> bool:
        byte, bit = divmod(self.last - seq, 8)
        return 0 <= byte < len(self.bits) and bool(self.bits[~byte] >> bit & 1)


def is_supported(
    rule: Prominence | None,
    neighbours: Sequence[int],
    labels: Mapping[int, bool],
    matched: Callable[[int], bool],
) -> bool:
    """Whether enough of a faint story's neighbours are on the event. A label overrules a decision."""
    votes = [labels[seq] if seq in labels else matched(seq) for seq in neighbours]
    return rule is None or sum(votes) >= rule.support * len(votes)


def easing(rule: Prominence | None, steps: int) -> float:
    """The factor by which this many steps multiply the threshold."""
    return (1 - rule.step) ** steps if rule else 1.0


def in_hindsight(
    profile: Profile,
    threshold: float,
    stories: Iterable[tuple[int, float, bool]],
    neighbours: Callable[[int], Sequence[int]] = lambda seq: (),
    labels: Mapping[int, bool] | None = None,
) -> Iterator[tuple[int, bool]]:
    """Yield, for each story, the steps that the event would have taken by then, and whether it would have matched.

    Each story is given as its seq, its score and whether it is a copy, in stream order. `threshold` is the event's at 0
    steps. `neighbours` gives those of a faint story by its seq; without it, every faint story matches.
    """
    rule, recent, steps, matches = profile.prominence, RecentMatches(), 0, set[int]()
    for seq, score, is_copy in stories:
        matched = score >= threshold * easing(rule, steps) and (
            score >= threshold or is_supported(rule, neighbours(seq), labels or {}, matches.__contains__)
        )
        yield steps, matched
        if matched:
            matches.add(seq)
        if rule and matched and not is_copy:
            recent = recent.after(rule, seq, score / profile.threshold.base)
            steps = recent.steps(rule, steps)
