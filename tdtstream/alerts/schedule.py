"""Compute the time of an endpoint's next briefing."""

from collections.abc import Collection
from datetime import datetime, time, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
EVERY_DAY: tuple[Day, ...] = get_args(Day)


def next_briefing(after: float, times: Collection[time], days: Collection[Day], zone: ZoneInfo) -> float:
    """The first scheduled moment later than `after`, both in Unix seconds.

    When daylight saving changes, a time that occurs twice counts once, and a skipped time comes an hour later.
    """
    today = datetime.fromtimestamp(after, zone).date()
    dates = [today + timedelta(ahead) for ahead in range(9)]
    moments = [
        datetime.combine(date, at, zone).timestamp()
        for date in dates
        if EVERY_DAY[date.weekday()] in days
        for at in times
    ]
    return min(moment for moment in moments if moment > after)
