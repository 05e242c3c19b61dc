"""What a browser has seen, which a cookie remembers. Each tag has its own."""

import time
from typing import NamedTuple

from fastapi import Request
from fastapi.responses import Response

from tdtstream.web.filters import anchor

_PAUSE_SECONDS = 30 * 60
"""A visit is over when the home page has not been in view for so long."""
_YEAR = 365 * 86_400


class Visit(NamedTuple):
    """The numbers are the archive's."""

    since: int
    """The last that an earlier visit showed."""
    shown: int
    time: int


def visit_of(request: Request, tag: str, last: int) -> Visit:
    """The visit under way. A browser's first finds nothing new."""
    now = int(time.time())
    try:
        cookie = request.cookies.get(_name(request, tag)) or request.cookies[_name(request, "")]
        before = Visit(*map(int, cookie.split(".")))
    except (KeyError, TypeError, ValueError):
        return Visit(last, last, now)
    return Visit(min(before.shown if now - before.time > _PAUSE_SECONDS else before.since, last), last, now)


def remember(request: Request, response: Response, tag: str, visit: Visit) -> Response:
    response.set_cookie(_name(request, tag), ".".join(map(str, visit)), _YEAR, httponly=True, samesite="lax")
    return response


def _name(request: Request, tag: str) -> str:
    """Desks on one host share their cookies, whatever their ports."""
    return f"tdtstream-seen-{anchor(f'{request.url.port} {tag}')[:8]}"
