"""Bar charts of an event's matches and examples over time, by the clock of the reader's time zone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from tdtstream.core.days import is_date_only
from tdtstream.web.filters import day

_DAY = timedelta(days=1)
_UNITS = {
    "hour": _DAY / 24,
    "6 hours": _DAY / 4,
    "day": _DAY,
    "week": 7 * _DAY,
    "30 days": 30 * _DAY,
    "year": 365 * _DAY,
}
_FEWEST_BARS, _MOST_BARS = 24, 72
_MONDAY = datetime(1970, 1, 5, tzinfo=UTC)


class ChartBar(NamedTuple):
    label: str
    matches: int
    examples: int


class Chart(NamedTuple):
    unit: str
    bars: list[ChartBar]
    start: datetime
    """What the reader's clock shows at the start of the first bar."""
    zone: tzinfo

    @property
    def peak(self) -> int:
        return max(bar.matches + bar.examples for bar in self.bars)

    def place(self, its_day: date | None, reported: datetime | None) -> float | None:
        """Where a day's news lies, as a percentage of the chart's width. None if it is not on the chart.

        That is the time of its report if the bars are shorter than a day, and otherwise the middle of the day.
        """
        if its_day is None:
            return None
        width = _UNITS[self.unit]
        begins, length, span = (
            datetime.combine(its_day, time(), UTC) - self.start,
            _DAY,
            len(self.bars) * width,
        )
        if reported and width < _DAY and (clock := _on_the_clock(reported, self.zone)).date() == its_day:
            begins, length = (clock - self.start) // width * width, width
        left, right = max(begins / span, 0), min((begins + length) / span, 1)
        return round(50 * (left + right), 2) if left < right else None


def timeline(
    matches: Mapping[datetime, int], examples: Sequence[datetime], now: datetime, zone: tzinfo
) -> Chart:
    """A chart up to `now`, in the finest unit that fits all the times. Times before the first bar are left out."""
    times = [*matches, *examples]
    clocks = [_on_the_clock(each, zone) for each in times]
    end = min(max([_on_the_clock(now, zone), *clocks]), _on_the_clock(datetime.now(UTC), zone))
    span = end - min([end, *clocks])
    finest = _DAY if times and all(map(is_date_only, times)) else timedelta()
    fitting = (unit for unit, width in _UNITS.items() if width >= finest and span / width < _MOST_BARS - 1)
    unit = next(fitting, "year")
    count = min(max(span // _UNITS[unit] + 2, _FEWEST_BARS), _MOST_BARS)
    return _chart(matches, examples, end, unit, count, zone)


def fortnight(matches: Mapping[datetime, int], now: datetime, zone: tzinfo) -> Chart:
    return _chart(matches, (), _on_the_clock(now, zone), "day", 14, zone)


def _on_the_clock(moment: datetime, zone: tzinfo) -> datetime:
    """What the zone's clocks show, labelled as UTC so that all days are equally long."""
    if is_date_only(moment) or moment.year in (date.min.year, date.max.year):
        return moment
    return moment.astimezone(zone).replace(tzinfo=UTC)


def _chart(
    matches: Mapping[datetime, int],
    examples: Sequence[datetime],
    end: datetime,
    unit: str,
    count: int,
    zone: tzinfo,
) -> Chart:
    width = _UNITS[unit]
    first = max((end - _MONDAY) // width - count + 1, 0)

    def heights(counts: Mapping[datetime, int]) -> Counter[int]:
        bars = Counter[int]()
        for moment, number in counts.items():
            bars[min((_on_the_clock(moment, zone) - _MONDAY) // width - first, count - 1)] += number
        return bars

    matched, given = heights(matches), heights(Counter(examples))
    starts = [_MONDAY + (first + at) * width for at in range(count)]
    labels = (day(start) + (f", {start:%H:%M}" if width < _DAY else "") for start in starts)
    return Chart(
        unit, [ChartBar(label, matched[at], given[at]) for at, label in enumerate(labels)], starts[0], zone
    )
