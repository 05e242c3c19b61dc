"""The templates' filters, which format values for display."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import xxhash

from tdtstream.alerts.endpoints import is_web_address
from tdtstream.core.story import UNTIL_RELEASED


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def day(time: datetime) -> str:
    return f"{time.day} {time:%b %Y}"


def ago(time: datetime) -> str:
    """A relative time for the last two days, since that is right in any time zone. Before that, the date in UTC."""
    minutes = int((datetime.now(UTC) - time).total_seconds() // 60)
    if not -1 <= minutes < 48 * 60:
        return day(time)
    return "just now" if minutes < 1 else f"{minutes} min ago" if minutes < 60 else f"{minutes // 60} h ago"


def embargo(end: datetime) -> str:
    until = "released" if end >= UNTIL_RELEASED else f"{day(end)}, {end:%H:%M} UTC"
    return f"Embargoed until {until}"


def rate(a_day: float) -> str:
    if a_day == 0:
        return "No recent alerts"
    for days, period in (1, "day"), (7, "week"), (30, "month"):
        if a_day * days >= 0.75:
            return f"About {counted(round(a_day * days), 'alert')} a {period}"
    return "Under one alert a month"


def sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:].removesuffix('.')}."


def without_event(message: str) -> str:
    """Drop the event's id from the start of a message, for a page that already names the event."""
    return re.sub(r"""^event ('.*?'|".*?"): """, "", message)


def event_path(event_id: str) -> str:
    return f"/events/{quote(event_id, safe='')}"


def digest(text: str) -> str:
    """A short hash, which makes any text usable in an element's id."""
    return xxhash.xxh3_64_hexdigest(text.encode())


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        counted,
        day,
        ago,
        embargo,
        rate,
        sentence,
        without_event,
        is_web_address,
        event_path,
        digest,
    )
}
