"""When an endpoint's briefings go out."""

from collections.abc import Collection
from datetime import datetime, time, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
EVERY_DAY: tuple[Day, ...] = get_args(Day)


def next_briefing(after: float, times: Collection[time], days: Collection[Day], zone: ZoneInfo) -> float:
    """The first scheduled moment later than `after`, both in Unix seconds.

    A time that the clocks pass twice counts the first time, and one that they skip comes an hour later.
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
