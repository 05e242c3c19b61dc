"""The bar that a match must clear to be major: worth interrupting a person for. See docs/developments.md."""

from math import exp, log2

import msgspec

DAY = 86_400.0

VOLUME_DAYS = 14
"""The time constant with which a match's part in its event's volume decays."""
QUIET = 4.0
"""Up to this volume, which is two articles of news a week, all that is new is major."""
RETOLD = 0.25
"""What a match that is not new adds to the volume, beside one that is."""
FLOOD_SHARE = 0.1
"""However great the volume, this share of the candidates may be major."""
FATIGUE, FATIGUE_DAYS = 1.5, 0.5
"""How much weight a candidate loses as the recent alerts double, and the time constant with which they decay."""
TOLL_JUMP = 1.5
"""A death toll is always major if it is this many times the highest that was."""

_WEIGHTS_KEPT = 64


def weight(sources: float, is_dated: bool, echo: float, changes_fact: bool) -> float:
    """What speaks for a match on its arrival.

    `sources` are its development's independent sources so far. It `is_dated` if its lead reports what happened on
    one of the last days, which features and comment seldom do. `echo` is that of its `Comparison`.
    """
    return log2(max(sources, 1)) + is_dated + min(echo, 1) + changes_fact / 2


class Attention(msgspec.Struct, gc=False):
    """How much an event has asked of its readers lately. Its size is fixed."""

    time: float = 0.0
    """That of the latest match, in seconds since 1970."""
    volume: float = 0.0
    """The recent coverage, in articles."""
    alerts: float = 0.0
    """The recent major matches."""
    weights: list[float] = []
    """Those of the latest candidates for being major."""

    def add_coverage(self, articles: float, time: float | None, new: bool) -> None:
        days = ((time or self.time) - self.time) / DAY
        if time and days > 0:
            self.time = time
            self.volume *= exp(-days / VOLUME_DAYS)
            self.alerts *= exp(-days / FATIGUE_DAYS)
        self.volume += articles * (1 if new else RETOLD) * exp(min(days, 0) / VOLUME_DAYS)

    def admits(self, new: bool, its_weight: float) -> bool:
        """Whether a candidate is major: the event is quiet, or few of its recent candidates weighed as much."""
        its_weight = round(its_weight - FATIGUE * log2(1 + self.alerts), 3)
        as_heavy = sum(each >= its_weight for each in self.weights)
        self.weights = [*self.weights[1 - _WEIGHTS_KEPT :], its_weight]
        share = max(FLOOD_SHARE, (QUIET / max(self.volume, QUIET)) ** 3)
        return (new and self.volume <= QUIET) or as_heavy < share * len(self.weights)
