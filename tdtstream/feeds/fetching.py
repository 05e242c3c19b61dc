"""Fetch an address over HTTP, with an address check at every redirect and limits on time and size."""

import asyncio
import socket
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import httpx

from tdtstream.core.errors import Unavailable
from tdtstream.core.retry_after import retry_after_seconds
from tdtstream.feeds.addresses import AddressGuard, with_credentials
from tdtstream.reading.limits import MAX_FEED_BYTES
from tdtstream.reading.problems import ResponseInfo, Unreadable, too_big

MAX_REDIRECTS = 5
MAX_RETRY_AFTER = 86_400
AGENT = "tdtstream"

_ACCEPT = "application/rss+xml, application/atom+xml, application/feed+json, */*;q=0.5"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_PERMANENT = (httpx.codes.MOVED_PERMANENTLY, httpx.codes.PERMANENT_REDIRECT)


class Response(NamedTuple):
    """A successful response. The body is empty only for 304 Not Modified."""

    body: bytes
    info: ResponseInfo
    etag: str
    modified: str
    moved_to: str | None
    """The last address that permanent redirects alone led to, with the request's credentials if they apply."""


class FetchFailed(Unavailable):
    """No usable response came. `retry_after` is the delay in seconds that the server at `url` asked for."""

    def __init__(
        self, message: str, retry_after: float = 0, status: int | None = None, url: str = ""
    ) -> None:
        super().__init__(message)
        self.retry_after, self.status = retry_after, status
        self.url = url


async def fetch(
    url: str,
    guard: AddressGuard,
    timeout: float,
    *,
    limit: int = MAX_FEED_BYTES,
    headers: Mapping[str, str] | None = None,
    before_request: Callable[[httpx.URL], Awaitable[None]] | None = None,
) -> Response:
    """GET an address. Raises FetchFailed, or Forbidden if the guard refuses the address or a redirect.

    `before_request` is awaited before each request, and may raise. Its waiting does not count towards `timeout`.
    """
    left, moved_to, permanent = timeout, None, True
    try:
        async with _client() as http:
            given = {name.encode(): value.encode() for name, value in (headers or {}).items() if value}
            request = http.build_request("GET", url, headers=given)
            # Redirects are followed here, because httpx would read the body of each redirect, whatever its size.
            for _ in range(MAX_REDIRECTS + 1):
                if before_request:
                    await before_request(request.url)
                began = time.monotonic()
                async with asyncio.timeout(left), aclosing(await _send(http, request, guard)) as response:
                    if response.next_request is None:
                        return await _read_response(response, limit, moved_to)
                left -= time.monotonic() - began
                request, permanent = response.next_request, permanent and response.status_code in _PERMANENT
                moved_to = with_credentials(str(request.url), moved_to or url) if permanent else moved_to
    except TimeoutError:
        raise FetchFailed(f"no complete response within {timeout:g} s") from None
    except httpx.ConnectError as error:
        raise FetchFailed(f"cannot connect: {error or 'the server hung up'}") from None
    except (httpx.HTTPError, httpx.InvalidURL, Unreadable, UnicodeError, zlib.error) as error:
        raise FetchFailed(str(error) or f"the connection broke ({type(error).__name__})") from None
    raise FetchFailed(f"more than {MAX_REDIRECTS} redirects")


def _client() -> httpx.AsyncClient:
    """A new client for each fetch, so that no cookie is kept between fetches."""
    try:
        return httpx.AsyncClient(timeout=None, **_client_settings())
    except ValueError:
        raise FetchFailed("a proxy variable names a kind of proxy other than http, https or socks5") from None


@cache
def _client_settings() -> dict[str, Any]:
    headers = {"User-Agent": f"{AGENT}/{version('tdtstream')}", "Accept": _ACCEPT, "Accept-Encoding": "gzip"}
    return {"headers": headers, "verify": httpx.create_ssl_context()}


async def _send(http: httpx.AsyncClient, request: httpx.Request, guard: AddressGuard) -> httpx.Response:
    """Send one request. The guard checks the host before connecting, and the peer after, against DNS rebinding.

    A name that does not resolve here is still tried, because a proxy may know it.
    """
    url = request.url
    port = url.port or (443 if url.scheme == "https" else 80)
    if url.scheme not in ("http", "https") or not (url.host and 0 < port < 1 << 16):
        raise FetchFailed("the address is not that of an http or https server")
    name, direct = url.raw_host.decode(), False
    with suppress(socket.gaierror):
        for *_, address in await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM):
            guard.check(url.host, port, str(address[0]))

    async def check_peer(event: str, details: dict[str, Any]) -> None:
        nonlocal direct
        if event == "connection.connect_tcp.started":
            direct = (details["host"], details["port"]) == (name, port)
        elif event == "connection.connect_tcp.complete" and direct:
            stream = details["return_value"]
            try:
                guard.check(url.host, port, stream.get_extra_info("server_addr")[0])
            except Exception:
                await stream.aclose()
                raise

    request.extensions = {**request.extensions, "trace": check_peer}
    return await http.send(request, stream=True)


async def _read_response(response: httpx.Response, limit: int, moved_to: str | None) -> Response:
    status, headers = response.status_code, response.headers
    if not (response.is_success or status == httpx.codes.NOT_MODIFIED):
        wait = retry_after_seconds(headers.get("Retry-After"), MAX_RETRY_AFTER)
        cause = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}"
        raise FetchFailed(cause.strip(), wait, status, str(response.url))
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        _check_size(body, limit)
    data = bytes(body)
    if data.startswith(b"\x1f\x8b") or headers.get("Content-Encoding") == "deflate":
        decompressor = zlib.decompressobj(_GZIP_OR_ZLIB)
        data = decompressor.decompress(data, limit + 1)
        _check_size(data, limit)
        if body and not decompressor.eof:
            raise FetchFailed("the compressed response is cut short")
    if response.is_success and not data.strip():
        raise FetchFailed("the response is empty", status=status)
    info = ResponseInfo(str(response.url.copy_with(userinfo=b"")), response.charset_encoding or "")
    return Response(data, info, headers.get("ETag", ""), headers.get("Last-Modified", ""), moved_to)


def _check_size(body: bytes | bytearray, limit: int) -> None:
    if len(body) > limit:
        raise too_big("the response", limit)
