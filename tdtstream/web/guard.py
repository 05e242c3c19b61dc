"""Who may ask, and how much: the checks that every request passes before a route sees it."""

import hmac
import time
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tdtstream.reading.limits import MIB
from tdtstream.web.answers import failure, is_api

COOKIE = "tdtstream_session"
SESSION_SECONDS = 30 * 86_400
MAX_BODY_BYTES = 16 * MIB
MAX_OPEN_BODY_BYTES = 4_096
"""For the paths that need no token."""

_OPEN = ("/healthz", "/sign-in", "/static/", "/atom/")
"""An Atom feed's address holds a secret of its own, which its route checks."""
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "private, no-cache",
}


def same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode(errors="replace"))


def session(token: str, expires: int) -> str:
    """A cookie that only a holder of the token can make. A new token ends every session."""
    return f"{expires}.{hmac.new(token.encode(errors='replace'), b'%d' % expires, 'sha256').hexdigest()}"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        scope["path"] = scope["raw_path"].decode("latin-1")  # an id may hold a slash: routes unquote it
        limit = MAX_OPEN_BODY_BYTES if scope["path"].startswith(_OPEN) else MAX_BODY_BYTES
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, _too_large(limit))
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(Request(scope), limit) or self._app)(scope, limited, with_headers)

    def _refusal(self, request: Request, limit: int) -> Response | None:
        path = request.scope["path"]
        if not (self._token or _is_loopback(request.headers.get("host", ""))):
            return failure(
                request, 403, "a desk with no token answers only to localhost: set TDTSTREAM_TOKEN"
            )
        if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
            return failure(request, 403, "another site's page cannot change anything here")
        if self._token and not path.startswith(_OPEN) and not _is_signed_in(request, self._token):
            if is_api(request):
                message = "send the token in the header Authorization: Bearer TOKEN"
                return failure(request, 401, message, {"www-authenticate": "Bearer"})
            back = f"{path}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
            return RedirectResponse(
                f"/sign-in?{urlencode({'back': back if request.method == 'GET' else '/'})}", 303
            )
        if int(request.headers.get("content-length", 0)) > limit:
            return failure(request, 413, _too_large(limit))
        return None


def _too_large(limit: int) -> str:
    return f"the request is larger than the limit of {limit:,} bytes"


def _is_loopback(host: str) -> bool:
    """Any other name could be another site's, pointed at this machine."""
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False


def _is_from_another_site(request: Request) -> bool:
    """Browsers say where a request comes from. Other clients send neither header, and hold no user's cookie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _is_signed_in(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return same(given.strip(), token)
    cookie = request.cookies.get(COOKIE, "")
    with suppress(ValueError):
        expires = int(cookie.partition(".")[0])
        return expires > time.time() and same(cookie, session(token, expires))
    return False
