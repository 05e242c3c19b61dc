"""Count a watch's mentions, or any event's matches, by day and by source, and estimate a query's rate."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta, tzinfo

import msgspec
from more_itertools import map_reduce

from tdtstream.core.days import local_day
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.database.matches import Days
from tdtstream.desk.desk import Desk

DAYS, MOST_DAYS = 30, 366
MOST_COMPARED = 5
_YEARS = range(1000, 9000)
_DAY = timedelta(days=1)
_ENOUGH_FOR_A_RATE = 10


class DayCount(msgspec.Struct, frozen=True):
    day: date
    mentions: int


class SourceCount(msgspec.Struct, frozen=True):
    """`source` is the outlet, without the name of a section. It is empty for the stories that name none."""

    source: str
    mentions: int


class MentionCounts(msgspec.Struct, frozen=True):
    """An event's standing matches over some days, copies included. `by_source` begins with the largest."""

    event_id: str
    name: str
    mentions: int
    by_day: list[DayCount]
    by_source: list[SourceCount]


class ExpectedRate(msgspec.Struct, frozen=True):
    """The number of `matches` that a query found among the stories of the last `days` days."""

    matches: int
    days: float

    @property
    def a_day(self) -> float:
        return self.matches / self.days


def period(desk: Desk, length: int, last: date | None, zone: tzinfo) -> Days:
    """Return the `length` days that end on `last`, or else on the day that the wire has reached."""
    if not 1 <= length <= MOST_DAYS:
        raise BadInput(f"a period can have from 1 to {MOST_DAYS} days")
    if last and last.year not in _YEARS:
        raise BadInput(f"a period cannot end in the year {last.year}")
    last = last or max(local_day(desk.recent.now(), zone), date(_YEARS[0], 1, 1))
    return Days(last - (length - 1) * _DAY, last, zone)


def count_mentions(desk: Desk, event: Definition, days: Days) -> MentionCounts:
    """Count an event's mentions on these days. The cost does not depend on how much else is on file."""
    matches = desk.matches
    by_day, by_outlet = matches.by_day(event.id, days), Counter(matches.by_outlet(event.id, days))
    every_day = (days.first + at * _DAY for at in range((days.last - days.first).days + 1))
    spellings = map_reduce((outlet for outlet, _ in by_outlet.most_common()), str.casefold)
    by_source = [SourceCount(same[0], sum(by_outlet[each] for each in same)) for same in spellings.values()]
    return MentionCounts(
        event.id,
        event.name,
        by_day.total(),
        [DayCount(day, by_day[day]) for day in every_day],
        sorted(by_source, key=lambda each: (-each.mentions, each.source)),
    )


def compare(desk: Desk, event_ids: Sequence[str], days: Days) -> list[MentionCounts]:
    """The counts of several events, in the order given. Raises NotFound, or BadInput if there are too many."""
    if len(distinct := dict.fromkeys(event_ids)) > MOST_COMPARED:
        raise BadInput(f"up to {MOST_COMPARED} watches can be compared")
    return [count_mentions(desk, desk.registry.get(event_id), days) for event_id in distinct]


def expected_rate(desk: Desk, query: str, source: str = "") -> ExpectedRate:
    """Count what a search finds in the last week, or in 30 days if that gives under ten. Raises BadQuery.

    The period is cut to the time that the kept stories span, but is at least a day.
    """
    now = desk.recent.now()
    kept = desk.recent.span_until(now)
    for longest in 7 * _DAY, DAYS * _DAY:
        span = max(min(longest, kept), _DAY)
        matches = len(desk.recent.search(query, now - span, None, source))
        if matches >= _ENOUGH_FOR_A_RATE or kept <= longest:
            break
    return ExpectedRate(matches, span / _DAY)
