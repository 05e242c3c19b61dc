"""Calendar days and time zones, as a reader gives and sees them."""

from datetime import UTC, date, datetime, time, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tdtstream.core.errors import BadInput


def day_from(given: str | date | None) -> date | None:
    """The day in a text such as "2026-03-31", or None if there is no text."""
    if isinstance(given, date):
        return date(given.year, given.month, given.day)
    try:
        return date.fromisoformat(given.strip()) if given else None
    except ValueError:
        raise BadInput(f"{str(given)[:80]!r} is not a day: write it like 2026-03-31") from None


def zone_from(name: str) -> tzinfo:
    try:
        return ZoneInfo(name.strip() or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"{name[:80]!r} is not a time zone: use a name like Europe/London") from None


def is_date_only(moment: datetime) -> bool:
    """Midnight UTC stands for a date with no time."""
    return moment.time() == time() and not moment.utcoffset()


def local_day(moment: datetime, zone: tzinfo = UTC) -> date:
    """The day of a story's time. A date with no time is that day in every zone."""
    if is_date_only(moment) or moment.year in (date.min.year, date.max.year):
        return moment.date()
    return moment.astimezone(zone).date()
