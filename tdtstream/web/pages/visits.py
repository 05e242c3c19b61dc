"""Remembers which news a reader has seen, for each tag and each event: in their account, or else in a cookie."""

import time
from contextlib import suppress
from typing import NamedTuple

from fastapi import Request
from fastapi.responses import Response

from tdtstream.core.errors import Unavailable
from tdtstream.web.filters import hashed

_PAUSE_SECONDS = 30 * 60
"""A visit ends when the page has not been in view for this long."""
_SAVE_SECONDS = 60
"""While a page shows nothing new, its visit is written to the database only this often."""
YEAR_SECONDS = 365 * 86_400


class Visit(NamedTuple):
    since: int
    """The last archive number that an earlier visit showed. Anything above it is new."""
    shown: int
    """The last archive number that this visit has shown."""
    time: int


def visit_of(request: Request, tag: str, last: int) -> Visit:
    """The current visit. On a reader's first visit, nothing is new."""
    now = int(time.time())
    if (before := _stored(request, tag) or _stored(request, "")) is None:
        return Visit(last, last, now)
    return Visit(min(before.shown if now - before.time > _PAUSE_SECONDS else before.since, last), last, now)


def remember(request: Request, response: Response, tag: str, visit: Visit, path: str = "/") -> Response:
    if not (user := request.state.user).id:
        value = ".".join(map(str, visit))
        response.set_cookie(_cookie_name(request, tag), value, YEAR_SECONDS, path=path, httponly=True)
        return response
    before = _stored(request, tag)
    if not before or before[:2] != visit[:2] or abs(visit.time - before.time) > _SAVE_SECONDS:
        with suppress(Unavailable):  # a full disk must not keep people from reading
            request.app.state.desk.people.keep_visit(user, tag, *visit)
    return response


def _stored(request: Request, tag: str) -> Visit | None:
    if (user := request.state.user).id:
        found = request.app.state.desk.people.visit(user, tag)
        return Visit(*found) if found else None
    try:
        return Visit(*map(int, request.cookies[_cookie_name(request, tag)].split(".")))
    except (KeyError, TypeError, ValueError):
        return None


def _cookie_name(request: Request, tag: str) -> str:
    """The name includes the port, since browsers share cookies between all ports of a host."""
    return f"tdtstream-seen-{hashed(f'{request.url.port} {tag}')[:8]}"
