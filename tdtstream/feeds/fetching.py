"""One conditional request for a feed, bounded in time and in size."""

import asyncio
import zlib
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import httpx

from tdtstream.core.errors import BadInput, Unavailable
from tdtstream.reading.limits import MAX_FEED_BYTES
from tdtstream.reading.problems import Unreadable, located, quoted, too_big
from tdtstream.reading.streams import opened
from tdtstream.reading.times import time_from

MAX_REDIRECTS = 5
LONGEST_RETRY_AFTER = 86_400.0

_ACCEPT = "application/rss+xml, application/atom+xml, application/feed+json, */*;q=0.5"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Answer(NamedTuple):
    body: bytes
    etag: str
    modified: str


class FetchFailed(Unavailable):
    """The feed gave nothing to read. `retry_after` is how many seconds its server asked to be left alone."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def feed_urls(given: Iterable[str]) -> list[str]:
    """Each of `given` is an address, or a file with one a line and "#" before comments. Raises BadInput."""
    urls = []
    for entry in given:
        if "://" in entry:
            urls.append(checked_url(entry))
            continue
        if not Path(entry).exists():
            raise BadInput(f"{quoted(entry)} is neither a file of feeds nor an http:// or https:// address")
        with opened(entry) as lines:
            for number, line in enumerate(lines.whole().decode(errors="replace").splitlines(), 1):
                words = line.split()
                try:
                    urls += [checked_url(words[0])] if words and not words[0].startswith("#") else []
                except BadInput as error:
                    raise BadInput(located(entry, f"line {number}", error)) from None
    return list(dict.fromkeys(urls))


def checked_url(url: str) -> str:
    with suppress(httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return url
    raise BadInput(f"a feed's address begins with http:// or https:// and a host, unlike {quoted(url)}")


def shown(url: str) -> str:
    """An address without the password or the query, where keys are kept."""
    parsed = httpx.URL(url)
    return f"{parsed.scheme}://{parsed.netloc.decode()}{parsed.path}"


def client() -> httpx.AsyncClient:
    headers = {
        "User-Agent": f"tdtstream/{version('tdtstream')}",
        "Accept": _ACCEPT,
        "Accept-Encoding": "gzip",
    }
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    return httpx.AsyncClient(headers=headers, limits=limits, timeout=None)


async def fetch(
    http: httpx.AsyncClient, url: str, etag: str, modified: str, timeout: float, clock: Callable[[], float]
) -> Answer | None:
    """The feed, or None if it is as it was. `timeout` covers the whole exchange. Raises FetchFailed."""
    conditions = {b"If-None-Match": etag, b"If-Modified-Since": modified}
    request = http.build_request("GET", url, headers={k: v.encode() for k, v in conditions.items() if v})
    try:
        async with asyncio.timeout(timeout):
            # Followed here, because httpx would read the body of each redirect, whatever its size.
            for _ in range(MAX_REDIRECTS + 1):
                async with aclosing(await http.send(request, stream=True)) as response:
                    if response.next_request is None:
                        return await _answer(response, clock)
                    request = response.next_request
    except TimeoutError:
        raise FetchFailed(f"no whole answer within {timeout:g} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, Unreadable, zlib.error) as error:
        raise FetchFailed(str(error) or type(error).__name__) from None
    raise FetchFailed(f"more than {MAX_REDIRECTS} redirects")


async def _answer(response: httpx.Response, clock: Callable[[], float]) -> Answer | None:
    if response.status_code == httpx.codes.NOT_MODIFIED:
        return None
    if not response.is_success:
        wait = _retry_after(response.headers.get("Retry-After", ""), clock())
        raise FetchFailed(f"the server answered {response.status_code}", wait)
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        _require_size(body)
    data = bytes(body)
    if data.startswith(b"\x1f\x8b") or response.headers.get("Content-Encoding") == "deflate":
        data = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(data, MAX_FEED_BYTES + 1)
        _require_size(data)
    if not data.strip():
        raise FetchFailed("the answer is empty")
    return Answer(data, response.headers.get("ETag", ""), response.headers.get("Last-Modified", ""))


def _require_size(body: bytes | bytearray) -> None:
    if len(body) > MAX_FEED_BYTES:
        raise too_big("the answer", MAX_FEED_BYTES)


def _retry_after(header: str, now: float) -> float:
    try:
        when = None if header.isdecimal() else time_from(header)
        seconds = when.timestamp() - now if when else int(header)
    except ValueError:
        return 0
    return max(0, min(seconds, LONGEST_RETRY_AFTER))
