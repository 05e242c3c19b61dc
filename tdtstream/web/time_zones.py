"""Each reader's time zone: their choice, which their account or a cookie keeps, or else their browser's."""

from contextlib import suppress
from datetime import UTC, tzinfo

from fastapi import Request

from tdtstream.core.days import zone_from
from tdtstream.core.errors import BadInput
from tdtstream.core.person import Person

CHOSEN_COOKIE = "tdtstream-zone"
_BROWSER_COOKIE = "tdtstream-browser-zone"
"""static/zone.js sets it."""


def chosen_zone(request: Request) -> str:
    user: Person | None = getattr(request.state, "user", None)
    return user.time_zone if user and user.id else request.cookies.get(CHOSEN_COOKIE, "")


def reader_zone(request: Request) -> tzinfo:
    """`time_zone` in an address overrides it for that page. `str` of the result is the zone's name."""
    cookies = request.cookies
    for name in (
        request.query_params.get("time_zone"),
        chosen_zone(request),
        cookies.get(_BROWSER_COOKIE),
    ):
        with suppress(BadInput):
            if name:
                return zone_from(name)
    return UTC
