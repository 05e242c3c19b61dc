"""The templates' filters, which format values for display."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from datetime import UTC, date, datetime, tzinfo
from typing import Any

import xxhash
from markupsafe import Markup

from tdtstream.core.addresses import development_path, event_path, is_web_address
from tdtstream.core.days import is_date_only, local_day
from tdtstream.core.query.parser import mistake_in
from tdtstream.core.story import UNTIL_RELEASED

page_zone = ContextVar[tzinfo]("page_zone", default=UTC)
"""The time zone of the page that is being rendered. Imported macros have no context through which to pass it."""


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def day(time: date) -> str:
    return f"{time.day} {time:%b %Y}"


def local(time: datetime) -> date:
    """The day on which a time falls for the reader."""
    return local_day(time, page_zone.get())


def day_and_time(time: datetime) -> str:
    """A time in the reader's zone. A date with no time of day is shown without one."""
    return day(time) if is_date_only(time) else _on_the_clock(time)


def _on_the_clock(time: datetime) -> str:
    time = time.astimezone(page_zone.get()) if date.min.year < time.year < date.max.year else time
    return f"{day(time)}, {time:%H:%M %Z}"


def ago(time: datetime) -> str:
    """A relative time for the last two days, since that is right in any time zone. Before that, the day."""
    minutes = int((datetime.now(UTC) - time).total_seconds() // 60)
    if is_date_only(time) or not -1 <= minutes < 48 * 60:
        return day(local(time))
    return "just now" if minutes < 1 else f"{minutes} min ago" if minutes < 60 else f"{minutes // 60} h ago"


def embargo(end: datetime) -> str:
    until = "released" if end >= UNTIL_RELEASED else _on_the_clock(end)
    return f"Embargoed until {until}"


def rate(a_day: float, one: str = "alert", many: str = "alerts") -> str:
    if a_day == 0:
        return f"No recent {many}"
    for days, period in (1, "day"), (7, "week"), (30, "month"):
        if a_day * days >= 0.75:
            return f"About {counted(round(a_day * days), one, many)} a {period}"
    return f"Under one {one} a month"


def sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:].removesuffix('.')}."


def highlighted(text: str, marks: Iterable[Sequence[int]]) -> Markup:
    """A text with the marked parts highlighted. The marks may reach past its end."""
    pieces, done = [], 0
    for start, end in marks:
        if start < len(text.removesuffix("…")):
            pieces += [text[done:start], Markup("<mark>{}</mark>").format(text[start:end])]
            done = end
    return Markup().join([*pieces, text[done:]])


def without_event(message: str) -> str:
    """Drop the event's id from the start of a message, for a page that already names the event."""
    return re.sub(r"""^event ('.*?'|".*?"): """, "", message)


def hashed(text: str) -> str:
    """A short hash, which makes any text usable in an element's id."""
    return xxhash.xxh3_64_hexdigest(text.encode())


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        counted,
        day,
        local,
        day_and_time,
        ago,
        embargo,
        rate,
        sentence,
        highlighted,
        without_event,
        is_web_address,
        event_path,
        development_path,
        hashed,
        mistake_in,
    )
}
