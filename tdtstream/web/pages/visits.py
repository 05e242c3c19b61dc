"""Remembers in a cookie which news a browser has seen on the home page. Each tag and each event has its own cookie."""

import time
from typing import NamedTuple

from fastapi import Request
from fastapi.responses import Response

from tdtstream.web.filters import digest

_PAUSE_SECONDS = 30 * 60
"""A visit ends when the page has not been in view for this long."""
YEAR_SECONDS = 365 * 86_400


class Visit(NamedTuple):
    since: int
    """The last archive number that an earlier visit showed. Anything above it is new."""
    shown: int
    """The last archive number that this visit has shown."""
    time: int


def visit_of(request: Request, tag: str, last: int) -> Visit:
    """The current visit. On a browser's first visit, nothing is new."""
    now = int(time.time())
    try:
        cookie = request.cookies.get(_cookie_name(request, tag)) or request.cookies[_cookie_name(request, "")]
        before = Visit(*map(int, cookie.split(".")))
    except (KeyError, TypeError, ValueError):
        return Visit(last, last, now)
    return Visit(min(before.shown if now - before.time > _PAUSE_SECONDS else before.since, last), last, now)


def remember(request: Request, response: Response, tag: str, visit: Visit, path: str = "/") -> Response:
    response.set_cookie(
        _cookie_name(request, tag), ".".join(map(str, visit)), YEAR_SECONDS, path=path, httponly=True
    )
    return response


def _cookie_name(request: Request, tag: str) -> str:
    """The name includes the port, since browsers share cookies between all ports of a host."""
    return f"tdtstream-seen-{digest(f'{request.url.port} {tag}')[:8]}"
