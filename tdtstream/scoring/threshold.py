"""What a story must score for a YES, on any wire.

A cosine of 0.2 is a sure match between long articles on a broad wire, and chance between headlines. So a profile
with a `level` divides BORG by the level that this story needs for this event, and one threshold serves all:

    level = (a · crowding + b · brevity + c · youth) · cohesion^d · age^e · (1 + f · thinness)

The kernel rules out the pairs that cannot reach this without its last part, and `levels` decides on the rest.
"""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdtstream.core import cuts
from tdtstream.core.definition import Definition
from tdtstream.core.profile import Level, Profile
from tdtstream.core.vectors import Weighed
from tdtstream.scoring import breadth, formulas, prominence
from tdtstream.scoring.formulas import Floats

FACTORS = ("crowding", "brevity", "youth", "cohesion", "age", "thinness")
NEUTRAL_SENSITIVITY = 5
NEIGHBOURS = 5

UNDATED_DAYS = 3.0
"""The age of a story whose date says nothing."""
EARLIEST_DAYS, LATEST_DAYS = -2.0, 1_826.0
"""A date further than this from the examples' is taken to be wrong."""

_COPY = 0.9
_LONE_EXAMPLE = 0.2
_LEAST_COHESION = 0.1
_LONG_STORY = 50
_ENOUGH_SHARE, _ENOUGH_TERMS = 1 / 3, 8
"""A match is not thin if it rests on this share of the story's terms, or on this many."""


class Bar(NamedTuple):
    """What the threshold keeps of an event. All fields are numbers, so that many bars make one array."""

    threshold: float
    crowding: float
    youth: float
    cohesion: float
    day: float
    registered: float


def bar(profile: Profile, definition: Definition, among: Floats, closeness: Floats, size: int) -> Bar:
    """From the positives' cosines (`among`), their centroid's to each negative, and the background's `size`.

    Stories that an event has learned by itself are left out of its cohesion and its day. Otherwise each match
    would lower the level for the next, and the event would drift.
    """
    vouched = len(definition.positives) - len(definition.learned)
    dates = [one.story.published for one in definition.positives[:vouched] if one.story.published]
    return Bar(
        threshold=threshold_of(profile, definition),
        crowding=float(crowding(closeness[None])[0]),
        youth=1 / (1 + min(size, cuts.SIZE) / cuts.EARLY[0]),
        cohesion=cohesion(definition, among),
        day=_day(max(dates, key=_day, default=None)),
        registered=definition.registered or 0,
    )


def threshold_of(profile: Profile, event: Definition, sensitivity: float | None = None) -> float:
    """The profile's threshold, moved by the event's verdicts, its prominence, and its sensitivity or the one given."""
    rule, steps = profile.threshold, NEUTRAL_SENSITIVITY - (sensitivity or event.settings.sensitivity)
    chosen = rule.base * (1 + rule.step) ** steps if profile.level else rule.base + rule.step * steps
    chosen *= prominence.easing(profile.prominence, event.prominence if event.settings.adapt else 0)
    return chosen * math.exp(breadth.offset(profile.breadth, event.verdicts))


def lowered(thresholds: Floats, share: float) -> Floats:
    """A share of each threshold. One that is not above 0 stays as it is."""
    return np.minimum(thresholds, share * thresholds)


def crowding(neg: Floats) -> Floats:
    """For each row, the mean cosine to the nearest negatives: how close an unrelated story comes."""
    total: Floats = formulas.largest(neg, NEIGHBOURS).sum(axis=1)
    return total / NEIGHBOURS


def cohesion(definition: Definition, among: Floats) -> float:
    """How alike the event's stories are, from the cosines among its positives.

    Stories judged YES were shown to the user because they resemble the examples, so counting them would overstate
    it. They count only when they lower it.
    """
    own, vouched = len(definition.standing), len(definition.positives) - len(definition.learned)
    return min(_cohesion(among[:size, :size]) for size in {own, vouched})


def _cohesion(among: Floats) -> float:
    """Copies say nothing of it, and nor does a lone example."""
    distinct = among[(among < _COPY) & ~np.eye(len(among), dtype=bool)]
    return _LEAST_COHESION + (float(distinct.mean()) if len(distinct) else _LONE_EXAMPLE)


def _day(time: datetime | None) -> float:
    return time.timestamp() / 86_400 if time else np.nan


def traits(stories: Sequence[Weighed]) -> Floats:
    """A row for each story: its brevity, length, day and seq."""
    rows = [(len(s.vector), _day(s.story.published), _day(s.arrived), s.seq) for s in stories]
    terms, published, arrived, seqs = np.array(rows, np.float64).reshape(-1, 4).T
    day = np.where(published > arrived, arrived, published)
    return np.column_stack([(terms + 1) ** -0.5, terms / (terms + _LONG_STORY), day, seqs])


def past_traits(stories: Sequence[Weighed], event: Definition, bar: Bar, anchor: int) -> Floats:
    """`traits` for stories that may have come before the event, whose age is their distance from it either way.

    A story lies as many days after the newest example as it really is from the nearest, and as many stories after
    the registration as it really is from the `anchor`.
    """
    rows = traits(stories)
    days = np.array([_day(example.story.published) for example in event.positives if example.story.published])
    if len(days):
        earlier = rows[:, 2] < bar.day
        distances = np.abs(rows[earlier, 2, None] - days).min(axis=1)
        rows[earlier, 2] = bar.day + np.minimum(distances, LATEST_DAYS - 1)
    before = rows[:, 3] <= bar.registered
    rows[before, 3] = bar.registered + np.maximum(np.abs(rows[before, 3] - anchor), 1)
    return rows


def age(days: Floats, stories: Floats) -> Floats:
    """One plus the days since the newest example.

    It is never more than a day for each story since registration, which limits the harm of a wrong date.
    """
    days = np.where((days >= EARLIEST_DAYS) & (days <= LATEST_DAYS), days, UNDATED_DAYS)
    return 1 + np.maximum(np.minimum(days, stories), 0)


def least_age(earliest: Floats, latest: Floats, stories: Floats) -> Floats:
    """No `age` is lower among stories whose days lie between the two. `latest` is NaN if any is undated."""
    all_believed = (earliest >= EARLIEST_DAYS) & (latest <= LATEST_DAYS)
    days = np.where(all_believed, earliest, np.fmin(earliest, UNDATED_DAYS))
    return 1 + np.maximum(np.minimum(days, stories), 0)


def factors(bars: Floats, traits: Floats, crowded: Floats, shared: NDArray[np.intp]) -> Floats:
    """The `FACTORS` of pairs, from each one's bar, its story's traits and `crowding`, and how many terms they share.

    A young wire cannot tell a rare word from a common one, so there a match on a name alone is thin.
    """
    _, around_event, youth, cohesion, event_day, registered = bars.T
    brevity, length, day, seq = traits.T
    aged = age(day - event_day, seq - registered)
    enough = np.minimum(_ENOUGH_SHARE * (brevity**-2 - 1), _ENOUGH_TERMS)
    thinness = youth * np.maximum(enough / np.maximum(shared, 1) - 1, 0)
    return np.column_stack([around_event + crowded, brevity, youth * length, cohesion, aged, thinness])


def levels(level: Level | None, factors: Floats) -> Floats:
    """What BORG is divided by, for each row of factors."""
    if level is None:
        return np.ones(len(factors))
    crowded, brevity, youth, cohesion, aged, thinness = factors.T
    chance = level.crowding * crowded + level.brevity * brevity + level.youth * youth
    needed: Floats = chance * cohesion**level.cohesion * aged**level.age * (1 + level.thinness * thinness)
    return needed
