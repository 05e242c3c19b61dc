"""The web application, put together."""

from collections.abc import Callable
from functools import cache, partial

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tdtstream.core.errors import BadInput, Conflict, NotFound, TdtError, Unavailable
from tdtstream.desk.desk import Desk
from tdtstream.reading import Fields
from tdtstream.web import (
    api,
    atom,
    breaking,
    briefings,
    editing,
    feeds,
    following,
    home,
    mending,
    pulse,
    records,
    registering,
    signing_in,
    timelines,
    wire,
)
from tdtstream.web.answers import TheDesk, failure, page, record
from tdtstream.web.guard import Guard
from tdtstream.web.sessions import Sessions

_PAGES = (
    home,
    feeds,
    wire,
    breaking,
    briefings,
    atom,
    registering,
    timelines,
    following,
    editing,
    mending,
    pulse,
    signing_in,
)


def create_app(
    desk: Desk, token: str | None, fields: Fields | None = None, stopping: Callable[[], bool] = lambda: False
) -> FastAPI:
    """`fields` applies to the stories that requests bring. Live streams end once `stopping` is true."""
    app = FastAPI(docs_url=None, redoc_url=None, generate_unique_id_function=lambda route: route.name)
    app.state.desk, app.state.token, app.state.fields, app.state.stopping = desk, token, fields, stopping
    app.openapi = cache(partial(records.openapi, app))  # type: ignore[method-assign]
    app.state.sessions = Sessions(token, desk.backend.documents) if token else None
    app.add_middleware(Guard, sessions=app.state.sessions)
    for routes in api.api, timelines.api, briefings.api, atom.api, breaking.api, feeds.api, home.api:
        app.include_router(routes)
    for pages in _PAGES:
        app.include_router(pages.router, include_in_schema=False, dependencies=[Depends(pulse.note_pulse)])
    app.add_api_route("/healthz", _health, include_in_schema=False)
    app.add_api_route("/api", _reference, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for kind in TdtError, HTTPException, RequestValidationError, ClientDisconnect:
        app.add_exception_handler(kind, _failed)
    return app


def _health(desk: TheDesk) -> Response:
    desk.store.seq()
    if trouble := desk.backend.trouble():
        raise Unavailable(trouble)
    return record({"status": "ok"})


def _reference(request: Request) -> Response:
    return page(request, "api.html", paths=request.app.openapi()["paths"])


async def _failed(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            cause = "there is nothing at this address" if error.status_code == 404 else error.detail
            return failure(request, error.status_code, cause, error.headers)
        case RequestValidationError():
            first = error.errors()[0]
            return failure(request, 400, f"{first['loc'][-1]}: {first['msg'].lower()}")
        case Conflict():
            return failure(request, 412 if "if-match" in request.headers else 409, str(error))
        case NotFound():
            return failure(request, 404, str(error))
        case BadInput() | ClientDisconnect():
            return failure(request, 400, str(error))
    return failure(request, 503, str(error), {"retry-after": "5"})
