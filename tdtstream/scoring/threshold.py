"""The threshold, and the level that makes one threshold serve every wire.

A cosine of 0.2 is a sure match between long articles on a broad wire, but chance between headlines. So a profile with a
`level` divides the BORG score by an estimate of what this story needs for this event:

    level = (a · crowding + b · brevity + c · youth) · cohesion^d · age^e · (1 + f · thinness) · exp(g · separation)

docs/method.md explains each factor. The compiled kernel leaves out thinness, which can only raise the level, to rule
pairs out. `levels` then applies the formula to the pairs that remain. A scorer takes separation to be 0, its least
value, and `scoring.separation` fills it in afterwards.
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

FACTORS = ("crowding", "brevity", "youth", "cohesion", "age", "thinness", "separation")
NEUTRAL_SENSITIVITY = 5
NEIGHBOURS = 5

UNDATED_DAYS = 3.0
"""The age in days that is assumed for a story with no usable date."""
EARLIEST_DAYS, LATEST_DAYS = -2.0, 1_826.0
"""A date further than this from the examples' is taken to be wrong."""

_COPY = 0.9
_LONE_EXAMPLE = 0.2
_LEAST_COHESION = 0.1
_LONG_STORY = 50
_ENOUGH_SHARE, _ENOUGH_TERMS = 1 / 3, 8
"""A match is not thin if it rests on this share of the story's terms, or on this many."""


class EventTraits(NamedTuple):
    """The event's inputs to the level, and its threshold. All are numbers, so that many events make one array."""

    threshold: float
    crowding: float
    youth: float
    cohesion: float
    day: float
    registered: float


def event_traits(
    profile: Profile, definition: Definition, cohesion: float, closeness: Floats, size: int
) -> EventTraits:
    """`closeness` has the cosine of the examples' centroid to each negative, and `size` is the background's.

    Stories that an event has learned by itself are left out of its cohesion and its day. Otherwise each match
    would lower the level for the next, and the event would drift.
    """
    dates = [example.story.published for example in definition.vouched if example.story.published]
    return EventTraits(
        threshold=threshold_of(profile, definition),
        crowding=float(crowding(closeness[None])[0]),
        youth=1 / (1 + min(size, cuts.SIZE) / cuts.EARLY[0]),
        cohesion=cohesion,
        day=_day(max(dates, key=_day, default=None)),
        registered=definition.registered or 0,
    )


def base_threshold(profile: Profile, event: Definition, sensitivity: float | None = None) -> float:
    """The profile's threshold, moved by the event's verdicts and by its sensitivity, or the sensitivity given."""
    rule, steps = profile.threshold, NEUTRAL_SENSITIVITY - (sensitivity or event.settings.sensitivity)
    chosen = rule.base * (1 + rule.step) ** steps if profile.level else rule.base + rule.step * steps
    return chosen * math.exp(breadth.offset(profile.breadth, event.verdicts))


def threshold_of(profile: Profile, event: Definition) -> float:
    """The event's threshold now: its `base_threshold`, moved by its prominence."""
    steps = event.prominence if event.settings.adapt else 0
    return base_threshold(profile, event) * prominence.easing(profile.prominence, steps)


def lowered(thresholds: Floats, share: float) -> Floats:
    """Return a share of each threshold. A threshold that is not positive stays as it is."""
    return np.minimum(thresholds, share * thresholds)


def crowding(neg: Floats) -> Floats:
    """For each row, the mean cosine to the nearest negatives: how close an unrelated story comes."""
    total: Floats = formulas.largest(neg, NEIGHBOURS).sum(axis=1)
    return total / NEIGHBOURS


def cohesion(definition: Definition, among: Floats) -> float:
    """How alike the event's stories are. `among` has the cosines between its positives.

    Stories judged YES were shown to the user because they resemble the examples, so counting them would overstate the
    cohesion. They count only if they lower it.
    """
    own, vouched = len(definition.standing), len(definition.vouched)
    return min(_cohesion(among[:size, :size]) for size in {own, vouched})


def _cohesion(among: Floats) -> float:
    """The mean cosine between distinct stories. Copies are left out, and a lone example gets a constant."""
    distinct = among[(among < _COPY) & ~np.eye(len(among), dtype=bool)]
    return _LEAST_COHESION + (float(distinct.mean()) if len(distinct) else _LONE_EXAMPLE)


def _day(time: datetime | None) -> float:
    return time.timestamp() / 86_400 if time else np.nan


def story_traits(stories: Sequence[Weighed]) -> Floats:
    """The stories' inputs to the level: a row for each, with its brevity, length, day and seq."""
    rows = [(len(s.vector), _day(s.story.published), _day(s.arrived), s.seq) for s in stories]
    terms, published, arrived, seqs = np.array(rows, np.float64).reshape(-1, 4).T
    day = np.where(published > arrived, arrived, published)
    return np.column_stack([(terms + 1) ** -0.5, terms / (terms + _LONG_STORY), day, seqs])


def past_traits(stories: Sequence[Weighed], event: Definition, own: EventTraits, anchor: int) -> Floats:
    """`story_traits` for stories that may have come before the event, whose age is then their distance from it.

    Such a story is mirrored to the far side. It is dated as many days after the newest example as it lies from the
    nearest example, and placed as many seqs after the registration as it lies from the `anchor`.
    """
    rows = story_traits(stories)
    days = np.array([_day(example.story.published) for example in event.positives if example.story.published])
    if len(days):
        earlier = rows[:, 2] < own.day
        distances = np.abs(rows[earlier, 2, None] - days).min(axis=1)
        rows[earlier, 2] = own.day + np.minimum(distances, LATEST_DAYS - 1)
    before = rows[:, 3] <= own.registered
    rows[before, 3] = own.registered + np.maximum(np.abs(rows[before, 3] - anchor), 1)
    return rows


def age(days: Floats, stories_since: Floats) -> Floats:
    """One plus the days since the newest example.

    To limit the harm of a wrong date, it is at most one day for each story since the event's registration.
    """
    days = np.where((days >= EARLIEST_DAYS) & (days <= LATEST_DAYS), days, UNDATED_DAYS)
    return 1 + np.maximum(np.minimum(days, stories_since), 0)


def least_age(earliest: Floats, latest: Floats, stories_since: Floats) -> Floats:
    """A lower bound on the `age` of stories from `earliest` to `latest` days. `latest` is NaN if any is undated."""
    all_believed = (earliest >= EARLIEST_DAYS) & (latest <= LATEST_DAYS)
    days = np.where(all_believed, earliest, np.fmin(earliest, UNDATED_DAYS))
    return 1 + np.maximum(np.minimum(days, stories_since), 0)


def factors(events: Floats, stories: Floats, crowded: Floats, shared: NDArray[np.intp]) -> Floats:
    """Return the `FACTORS` of some pairs. Each argument has a row for each pair.

    `events` and `stories` are their traits, `crowded` is the story's `crowding`, and `shared` counts the terms that
    they share. A young wire cannot tell a rare word from a common one, so there a match on a name alone is thin.
    """
    _, around_event, youth, cohesion, event_day, registered = events.T
    brevity, length, day, seq = stories.T
    aged = age(day - event_day, seq - registered)
    enough = np.minimum(_ENOUGH_SHARE * (brevity**-2 - 1), _ENOUGH_TERMS)
    thinness = youth * np.maximum(enough / np.maximum(shared, 1) - 1, 0)
    separation = np.zeros(len(events))
    return np.column_stack(
        [around_event + crowded, brevity, youth * length, cohesion, aged, thinness, separation]
    )


def levels(level: Level | None, factors: Floats) -> Floats:
    """Return what the BORG score is divided by, for each row of factors."""
    if level is None:
        return np.ones(len(factors))
    crowded, brevity, youth, cohesion, aged, thinness, separation = factors.T
    chance = level.crowding * crowded + level.brevity * brevity + level.youth * youth
    needed: Floats = chance * cohesion**level.cohesion * aged**level.age * (1 + level.thinness * thinness)
    needed *= np.exp(level.separation * separation)
    return needed
