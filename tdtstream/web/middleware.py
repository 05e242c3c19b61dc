"""The checks that every request passes before a route sees it: host, origin, role and size."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tdtstream.core.errors import TdtError
from tdtstream.desk.history import author
from tdtstream.reading.limits import MIB
from tdtstream.web.access import Access
from tdtstream.web.errors import failure, handle_error, is_api
from tdtstream.web.pages.view import redirect
from tdtstream.web.roles import Needed, RouteRoles

MAX_BODY_BYTES = 16 * MIB
MAX_OPEN_BODY_BYTES = 4_096
"""For the routes that are public."""

_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
"""Pages are never cached, so that Back cannot show an old form, or the desk after signing out."""
_STATIC_HEADERS = _HEADERS | {"cache-control": "no-cache"}


class RequestGuard:
    def __init__(self, app: ASGIApp, routed: FastAPI, desk_url: str) -> None:
        """`routed` is the application whose routes declare the roles."""
        self._app, self._roles, self._desk_url = app, RouteRoles(routed), desk_url
        self._access: Access = routed.state.access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        scope["path"] = scope["raw_path"].decode("latin-1")  # an id may hold a slash: routes unquote it
        needed = self._roles.needed(scope["method"], scope["path"])
        limit = MAX_OPEN_BODY_BYTES if needed == "public" else MAX_BODY_BYTES
        is_static, received = scope["path"].startswith("/static/"), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, _too_large(limit))
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                own_policy = {name: headers[name] for name in ["content-security-policy"] if name in headers}
                headers.update((_STATIC_HEADERS if is_static else _HEADERS) | own_policy)
            await send(message)

        try:
            refusal = await self._refusal(Request(scope), needed, limit)
        except TdtError as error:
            refusal = await handle_error(Request(scope), error)
        if self._desk_url:  # every absolute address that a route or a redirect builds is then the public one
            scope["scheme"], MutableHeaders(scope=scope)["host"] = self._desk_url.split("://")
        await (refusal or self._app)(scope, receive_within_limit, send_with_headers)

    async def _refusal(self, request: Request, needed: Needed | None, limit: int) -> Response | None:
        if not is_loopback(request.headers.get("host", "")) and await run_in_threadpool(self._access.is_open):
            cause = "with no account and no token, only localhost is served: add an account, or set TDTSTREAM_TOKEN"
            return failure(request, 403, cause)
        if request.method not in ("GET", "HEAD") and _is_from_another_site(request, self._desk_url):
            return failure(request, 403, "another site's page cannot change anything here")
        if needed != "public":
            user = request.state.user = await run_in_threadpool(self._access.identify, request)
            if user is None:
                return _ask_to_sign_in(request)
            if needed is None:
                return failure(request, 403, "this route is closed, because it declares no role")
            if not user.has_role(needed):
                return failure(request, 403, f"only an {needed} may do this, and your role is {user.role}")
            author.set(user)
        if int(request.headers.get("content-length", 0)) > limit:
            return failure(request, 413, _too_large(limit))
        return None


def _ask_to_sign_in(request: Request) -> Response:
    if is_api(request):
        message = "send a valid token in the header Authorization: Bearer TOKEN"
        return failure(request, 401, message, {"www-authenticate": "Bearer"})
    back = f"{request.scope['path']}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
    return redirect("/sign-in", back=back if request.method == "GET" else "/")


def _too_large(limit: int) -> str:
    return f"the request is larger than the limit of {limit:,} bytes"


def is_loopback(host: str) -> bool:
    """Any other host name could belong to another site that resolves it to this machine (DNS rebinding)."""
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False


def _is_from_another_site(request: Request, desk_url: str) -> bool:
    """The check against cross-site request forgery. A client that sends neither header is not a browser."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin", desk_url)
    return origin != desk_url and origin.partition("://")[2] != request.headers.get("host")
