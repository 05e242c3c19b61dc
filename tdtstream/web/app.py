"""Builds the web application from the API, the pages and the middleware."""

from functools import cache, partial

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tdtstream.core.errors import TdtError
from tdtstream.desk.desk import Desk
from tdtstream.reading import Fields
from tdtstream.web.access import Access
from tdtstream.web.api import health
from tdtstream.web.api import routes as api
from tdtstream.web.api.openapi import as_json, openapi
from tdtstream.web.errors import handle_error
from tdtstream.web.middleware import RequestGuard
from tdtstream.web.pages import oidc
from tdtstream.web.pages import routes as pages
from tdtstream.web.pages.view import TheView
from tdtstream.web.roles import VIEWER


def create_app(
    desk: Desk,
    token: str | None,
    fields: Fields | None = None,
    desk_url: str = "",
    provider: oidc.Provider | None = None,
) -> FastAPI:
    """`fields` maps the fields of uploaded stories. `desk_url` is the desk's public address, behind a proxy."""
    app = FastAPI(openapi_url=None, generate_unique_id_function=lambda route: route.name)
    app.state.desk, app.state.token, app.state.fields = desk, token, fields
    app.state.access, app.state.oidc = Access(desk, token), None
    app.openapi = cache(partial(openapi, app))  # type: ignore[method-assign]
    if provider:
        oidc.install(app, provider, desk_url)
    app.add_middleware(RequestGuard, routed=app, desk_url=desk_url)
    app.include_router(api.router)
    app.include_router(pages.router)
    app.include_router(health.monitoring)
    app.add_api_route("/api", _api_reference, include_in_schema=False, dependencies=VIEWER)
    app.add_api_route("/openapi.json", _api_description, include_in_schema=False, dependencies=VIEWER)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for kind in TdtError, HTTPException, RequestValidationError, ClientDisconnect:
        app.add_exception_handler(kind, handle_error)
    return app


def _api_description(request: Request) -> Response:
    return as_json(request.app.openapi())


def _api_reference(view: TheView) -> Response:
    return view.page("api.html", paths=view.request.app.openapi()["paths"])
