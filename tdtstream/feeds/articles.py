"""Fetch full articles, for feeds that give only teasers and for addresses that people paste."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import httpx
from cachetools import LRUCache
from msgspec.structs import replace

from tdtstream.core.errors import BadInput, TdtError
from tdtstream.core.feed import redacted_url
from tdtstream.core.story import Story
from tdtstream.feeds.addresses import AddressGuard, typed_url
from tdtstream.feeds.fetching import AGENT, FetchFailed, Response, fetch
from tdtstream.reading import story_from
from tdtstream.reading.limits import MAX_PAGE_BYTES, MIB
from tdtstream.reading.markup import is_web_page
from tdtstream.reading.notices import NOTICE_WORDS, word_overlap
from tdtstream.reading.pages import article_in

TEASER_CHARACTERS = 600
"""A feed gives teasers if half of its items are shorter than this."""
PAGE_SECONDS = 20
MAX_PAGE_WAIT = 300
"""Seconds that a page may wait for its host's rate limit, before the teaser is published instead."""

_ACCEPT = {"Accept": "text/html, application/xhtml+xml, */*;q=0.1"}
_MAX_CONCURRENT = 64
_ROBOTS_SECONDS, _ROBOTS_RETRY_SECONDS = 86_400, 600
_MIN_OVERLAP = 0.3
_MIN_EXTRA_CHARACTERS = 400


def gives_teasers(stories: Sequence[Story]) -> bool:
    return bool(stories) and median(len(story.text) for story in stories) < TEASER_CHARACTERS


def pasted_article(address: str, guard: AddressGuard) -> Story:
    """Fetch the article at an address. A person asked for it, so robots.txt does not apply. Raises BadInput."""
    url = typed_url(address)
    try:
        article = _article(
            asyncio.run(fetch(url, guard, PAGE_SECONDS, limit=MAX_PAGE_BYTES, headers=_ACCEPT))
        )
        if NOTICE_WORDS.search(article.text) and len(_without_notices(article.text)) < _MIN_EXTRA_CHARACTERS:
            raise FetchFailed("the page shows a paywall or a notice")
    except TdtError as error:
        raise BadInput(
            f"no article could be taken from {redacted_url(url)}: {error}. Paste its text"
        ) from None
    return article


@dataclass
class _Host:
    """One site's robots.txt and rate limit. Times are from `time.monotonic`."""

    lock: asyncio.Lock
    robots: Any = None
    robots_error: str = ""
    robots_until: float = 0
    next_request: float = 0


class ArticleFetcher:
    """Fetches the pages that items link to. It obeys robots.txt, and sends a host one request every `pace` seconds.

    Use it from one event loop. Pages are parsed on the executor `parsing`.
    """

    def __init__(self, pace: float, timeout: float, parsing: Executor) -> None:
        self._pace, self._timeout, self._parsing = pace, min(timeout, PAGE_SECONDS), parsing
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)
        self._hosts = LRUCache[str, _Host](2_000)
        self._cache = LRUCache[str, Story](200)

    async def expand(self, teaser: Story, guard: AddressGuard, deadline: float, refresh: bool) -> Story:
        """The story with its page's article as the text. Raises a TdtError that says why there is no article.

        Several feeds often link to one page, so recent pages are cached. `refresh` bypasses the cache.
        """
        url = (teaser.url or "").partition("#")[0]
        if refresh or url not in self._cache:
            self._cache[url] = await self._fetch(url, guard, deadline)
        return await asyncio.get_running_loop().run_in_executor(
            self._parsing, _merge, teaser, self._cache[url]
        )

    async def _fetch(self, url: str, guard: AddressGuard, deadline: float) -> Story:
        host, has_slot = None, False

        async def wait_for_host(step: httpx.URL) -> None:
            """Wait for the host's rate limit before taking a download slot, so that a slow host blocks no other."""
            nonlocal host, has_slot
            host = await self._throttle(step, guard, deadline)
            has_slot = has_slot or await self._slots.acquire()

        try:
            response = await fetch(
                url, guard, self._timeout, limit=MAX_PAGE_BYTES, headers=_ACCEPT, before_request=wait_for_host
            )
            return await asyncio.get_running_loop().run_in_executor(self._parsing, _article, response)
        except FetchFailed as error:
            if host and error.retry_after:
                host.next_request = time.monotonic() + error.retry_after
            raise
        finally:
            if has_slot:
                self._slots.release()

    async def _throttle(self, url: httpx.URL, guard: AddressGuard, deadline: float) -> _Host:
        origin = f"{url.scheme}://{url.netloc.decode()}"
        host = self._hosts.setdefault(origin, _Host(asyncio.Lock()))
        async with host.lock:
            if time.monotonic() >= host.robots_until:
                await self._read_robots(host, origin, guard)
            if host.robots_error:
                raise FetchFailed(f"the site's robots.txt cannot be read: {host.robots_error}")
            if not host.robots.can_fetch(str(url), AGENT):
                raise FetchFailed("the site's robots.txt forbids it")
            if max(host.next_request, time.monotonic()) > deadline:
                raise FetchFailed(f"the site's rate limit allows no request within {MAX_PAGE_WAIT} s")
            await asyncio.sleep(host.next_request - time.monotonic())
            host.next_request = time.monotonic() + max(self._pace, host.robots.crawl_delay(AGENT) or 0)
        return host

    async def _read_robots(self, host: _Host, origin: str, guard: AddressGuard) -> None:
        """Follow RFC 9309: a missing robots.txt allows everything, and a server error allows nothing."""
        from protego import Protego

        rules, host.robots_error = b"", ""
        try:
            rules = (await fetch(f"{origin}/robots.txt", guard, self._timeout, limit=MIB)).body
        except FetchFailed as error:
            if error.status is None or error.status >= 500 or error.status == httpx.codes.TOO_MANY_REQUESTS:
                host.robots_error = str(error)
        parse = partial(Protego.parse, rules.decode("utf-8-sig", "replace"))
        host.robots = await asyncio.get_running_loop().run_in_executor(self._parsing, parse)
        host.robots_until = time.monotonic() + (
            _ROBOTS_RETRY_SECONDS if host.robots_error else _ROBOTS_SECONDS
        )


def _article(response: Response) -> Story:
    if not is_web_page(response.body):
        raise FetchFailed("it is not a web page")
    return story_from(article_in(response.body, response.info))


def _merge(teaser: Story, article: Story) -> Story:
    """Give the teaser the article's text. Raises FetchFailed for a notice, or an unrelated or shorter page."""
    text = article.text.removeprefix(f"{teaser.title}\n")
    if NOTICE_WORDS.search(text) and not NOTICE_WORDS.search(f"{teaser.title} {teaser.text}"):
        news = _without_notices(text)
        gain = len(news) - len(teaser.text)
        if gain < _MIN_EXTRA_CHARACTERS and gain < len(text) - len(news):
            raise FetchFailed("the page shows a paywall or a notice")
    if word_overlap(f"{teaser.title} {teaser.text}", text, if_no_words=1) < _MIN_OVERLAP:
        raise FetchFailed("the page is about something else")
    if len(text) < len(teaser.text):
        raise FetchFailed("the page says less than the teaser")
    return replace(teaser, text=text, lang=teaser.lang or article.lang)


def _without_notices(text: str) -> str:
    return "\n".join(paragraph for paragraph in text.split("\n") if not NOTICE_WORDS.search(paragraph))
