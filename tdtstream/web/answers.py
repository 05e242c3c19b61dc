"""What the routes share: their parameters, and the making of a page, a record or a failure."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import unquote, urlencode

import jinja2
import msgspec
from fastapi import Depends, Path, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from markupsafe import Markup
from pydantic import AfterValidator

from tdtstream.desk.desk import Desk
from tdtstream.web import filters

T = TypeVar("T")

_LOCAL = re.compile(r"/(?![/\\])[!-~]*")

_HEADINGS = {
    403: "That is not allowed",
    404: "Not found",
    409: "Someone else got there first",
    413: "That is too large",
    503: "The desk cannot do that just now",
}

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= filters.FILTERS


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]
EventId = Annotated[str, Path(description="The event's id, percent-encoded."), AfterValidator(unquote)]


class Paged(Generic[T]):
    """One page of a list. Pages count from 1, and one past the end is the last."""

    def __init__(self, everything: Sequence[T], page: int, size: int) -> None:
        self.total = len(everything)
        self.last = max(-(-self.total // size), 1)
        self.page = min(max(page, 1), self.last)
        self.items = everything[(self.page - 1) * size : self.page * size]


class HttpFailure(msgspec.Struct):
    """One line that names the cause."""

    error: str


def page(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    shared = {"path": request.scope["path"], "asked": request.query_params, "notice": None, "problem": None}
    shared |= {"has_token": bool(request.app.state.token), "pulse": getattr(request.state, "pulse", {})}
    return HTMLResponse(_TEMPLATES.get_template(template).render(shared | context), status)


def fragment(template: str, **context: Any) -> Markup:
    """A template's text, to be placed in a page or sent as a file."""
    return Markup(_TEMPLATES.get_template(template).render(context))


def record(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def go(path: str, **query: object) -> Response:
    """Send the browser to a page of this desk, and never to another site."""
    path = path if _LOCAL.fullmatch(path) else "/"
    return RedirectResponse(f"{path}{'&' if '?' in path else '?'}{urlencode(query)}" if query else path, 303)


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith(("/api/", "/healthz", "/openapi.json")))


def is_refresh(request: Request) -> bool:
    """Whether an open page is asking for itself again, in the background."""
    return "x-refresh" in request.headers


def failure(request: Request, status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    if is_api(request):
        return record(HttpFailure(cause), status, headers)
    return page(
        request,
        "failure.html",
        status,
        heading=_HEADINGS.get(status, "That did not work"),
        cause=cause,
        code=status,
    )
