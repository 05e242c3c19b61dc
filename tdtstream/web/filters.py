"""Values as the pages say them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import xxhash

from tdtstream.core.story import UNTIL_RELEASED

_WEB = re.compile(r"https?://[^\s\x00-\x1f]+", re.IGNORECASE)


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def day(time: datetime) -> str:
    return f"{time.day} {time:%b %Y}"


def ago(time: datetime) -> str:
    """Hours for the last two days, which is right in any time zone, and then the date in UTC."""
    minutes = int((datetime.now(UTC) - time).total_seconds() // 60)
    if not -1 <= minutes < 48 * 60:
        return day(time)
    return "just now" if minutes < 1 else f"{minutes} min ago" if minutes < 60 else f"{minutes // 60} h ago"


def embargo(end: datetime) -> str:
    return (
        "Embargoed until released"
        if end >= UNTIL_RELEASED
        else f"Embargoed until {day(end)}, {end:%H:%M} UTC"
    )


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
    """A message about an event, for a page that already says which event it is."""
    return re.sub(r"""^event ('.*?'|".*?"): """, "", message)


def web_address(url: str | None) -> str | None:
    """Only such an address becomes a link."""
    return url if url and _WEB.fullmatch(url) else None


def event_path(event_id: str) -> str:
    return f"/events/{quote(event_id, safe='')}"


def anchor(text: str) -> str:
    """An element's id for any text."""
    return xxhash.xxh3_64_hexdigest(text.encode())


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (counted, day, ago, embargo, rate, sentence, without_event, web_address, event_path, anchor)
}
