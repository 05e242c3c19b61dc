"""What the routes share: their parameters, and the making of a page, a record or a failure."""

import re
from collections.abc import Sequence
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from tdtstream.web.rendering import fragment

T = TypeVar("T")

_LOCAL = re.compile(r"/(?![/\\])[!-~]*")


class Paged(Generic[T]):
    """One page of a list. Pages count from 1, and one past the end is the last."""

    def __init__(self, everything: Sequence[T], page: int, size: int) -> None:
        self.total = len(everything)
        self.last = max(-(-self.total // size), 1)
        self.page = min(max(page, 1), self.last)
        self.items = everything[(self.page - 1) * size : self.page * size]


def page(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    shared = {"path": request.scope["path"], "asked": request.query_params, "notice": None, "problem": None}
    shared |= {"has_token": bool(request.app.state.token), "pulse": getattr(request.state, "pulse", {})}
    return HTMLResponse(fragment(template, **shared | context), status)


def go(path: str, **query: object) -> Response:
    """Send the browser to a page of this desk, and never to another site."""
    path = path if _LOCAL.fullmatch(path) else "/"
    return RedirectResponse(f"{path}{'&' if '?' in path else '?'}{urlencode(query)}" if query else path, 303)


def is_refresh(request: Request) -> bool:
    """Whether an open page is asking for itself again, in the background."""
    return "x-refresh" in request.headers
