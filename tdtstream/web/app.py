"""Builds the web application from the API, the pages and the middleware."""

from functools import cache, partial

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tdtstream.core.errors import TdtError
from tdtstream.desk.desk import Desk
from tdtstream.reading import Fields
from tdtstream.web.api import health
from tdtstream.web.api import routes as api
from tdtstream.web.api.openapi import openapi
from tdtstream.web.errors import handle_error
from tdtstream.web.middleware import RequestGuard
from tdtstream.web.pages import routes as pages
from tdtstream.web.pages.view import TheView
from tdtstream.web.sessions import Sessions


def create_app(desk: Desk, token: str | None, fields: Fields | None = None, desk_url: str = "") -> FastAPI:
    """`fields` maps the fields of uploaded stories. `desk_url` is the desk's public address, behind a proxy."""
    app = FastAPI(docs_url=None, redoc_url=None, generate_unique_id_function=lambda route: route.name)
    app.state.desk, app.state.token, app.state.fields = desk, token, fields
    app.openapi = cache(partial(openapi, app))  # type: ignore[method-assign]
    app.state.sessions = Sessions(token, desk.backend.documents) if token else None
    app.add_middleware(RequestGuard, sessions=app.state.sessions, desk_url=desk_url)
    app.include_router(api.router)
    app.include_router(pages.router)
    app.include_router(health.monitoring)
    app.add_api_route("/api", _api_reference, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for kind in TdtError, HTTPException, RequestValidationError, ClientDisconnect:
        app.add_exception_handler(kind, handle_error)
    return app


def _api_reference(view: TheView) -> Response:
    return view.page("api.html", paths=view.request.app.openapi()["paths"])
