"""Each reader's time zone: the one that they chose, or else their browser's. Both are kept in cookies."""

from contextlib import suppress
from datetime import UTC, tzinfo
from typing import Annotated

from fastapi import Depends, Request

from tdtstream.core.days import zone_from
from tdtstream.core.errors import BadInput

CHOSEN_COOKIE = "tdtstream-zone"
_BROWSER_COOKIE = "tdtstream-browser-zone"
"""static/zone.js sets it."""


def reader_zone(request: Request) -> tzinfo:
    """`time_zone` in an address overrides the cookies for that page. `str` of the result is the zone's name."""
    cookies = request.cookies
    for name in (
        request.query_params.get("time_zone"),
        cookies.get(CHOSEN_COOKIE),
        cookies.get(_BROWSER_COOKIE),
    ):
        with suppress(BadInput):
            if name:
                return zone_from(name)
    return UTC


ReaderZone = Annotated[tzinfo, Depends(reader_zone)]
