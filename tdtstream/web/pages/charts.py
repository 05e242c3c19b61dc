"""Bar charts of an event's matches and examples over time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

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

    @property
    def peak(self) -> int:
        return max(bar.matches + bar.examples for bar in self.bars)


def timeline(matches: Mapping[datetime, int], examples: Sequence[datetime], now: datetime) -> Chart:
    """A chart up to `now`, in the finest unit that fits all the times. Times before the first bar are left out."""
    times = [*matches, *examples]
    end = min(max([now, *times]), datetime.now(UTC))
    span = end - min([end, *times])
    unit = next((unit for unit, width in _UNITS.items() if span / width < _MOST_BARS - 1), "year")
    count = min(max(span // _UNITS[unit] + 2, _FEWEST_BARS), _MOST_BARS)
    return _chart(matches, examples, end, unit, count)


def fortnight(matches: Mapping[datetime, int], now: datetime) -> Chart:
    return _chart(matches, (), now, "day", 14)


def _chart(
    matches: Mapping[datetime, int], examples: Sequence[datetime], end: datetime, unit: str, count: int
) -> Chart:
    width = _UNITS[unit]
    first = max((end - _MONDAY) // width - count + 1, 0)

    def heights(counts: Mapping[datetime, int]) -> Counter[int]:
        bars = Counter[int]()
        for time, number in counts.items():
            bars[min((time - _MONDAY) // width - first, count - 1)] += number
        return bars

    matched, given = heights(matches), heights(Counter(examples))
    starts = (_MONDAY + (first + at) * width for at in range(count))
    labels = (day(start) + (f", {start:%H:%M} UTC" if width < _DAY else "") for start in starts)
    return Chart(unit, [ChartBar(label, matched[at], given[at]) for at, label in enumerate(labels)])
