"""Whole articles for feeds that give teasers, and for addresses that people paste."""

import asyncio
import re
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import httpx
from msgspec.structs import replace

from tdtstream.core.errors import BadInput, TdtError
from tdtstream.core.feed import redacted_url
from tdtstream.core.story import Story
from tdtstream.feeds.addresses import AddressGuard, typed_url
from tdtstream.feeds.fetching import AGENT, Answer, FetchFailed, fetch
from tdtstream.reading import story_from
from tdtstream.reading.limits import MAX_PAGE_BYTES, MIB
from tdtstream.reading.markup import is_web_page
from tdtstream.reading.pages import article_in
from tdtstream.text.words import split

TEASER = 600
"""Characters. A feed gives teasers if half of its items have fewer."""
PAGE_SECONDS = 20
LONGEST_WAIT = 300
"""Seconds that a story may wait for its host's turn. Its teaser is then tracked."""

_ACCEPT = {"Accept": "text/html, application/xhtml+xml, */*;q=0.1"}
_AT_ONCE = 64
_HOSTS_KEPT, _ARTICLES_KEPT = 2_000, 200
_ROBOTS_SECONDS, _NO_ROBOTS_SECONDS = 86_400, 600
_LEAST_SHARED = 0.3
_LEAST_GAIN = 400
_NOTICE = re.compile(
    r"cookie|subscri|\b(?:sign|log)(?:ged|ed)?[ -]?(?:in|up)\b|(?:continue|keep) reading|paywall|javascript|ad ?block"
    r"|\babb?on+[aenéo]|\babo\b|suscri|inicia sesión|assinante|assine|anmelden|подпис|订阅|有料会員",
    re.IGNORECASE,
)


def gives_teasers(stories: Sequence[Story]) -> bool:
    return bool(stories) and median(len(story.text) for story in stories) < TEASER


def pasted_article(address: str, guard: AddressGuard) -> Story:
    """The article at an address. A person is asking, so robots.txt does not apply. Raises BadInput."""
    url = typed_url(address)
    try:
        article = _article(
            asyncio.run(fetch(url, guard, PAGE_SECONDS, limit=MAX_PAGE_BYTES, headers=_ACCEPT))
        )
        if _NOTICE.search(article.text) and len(_without_notices(article.text)) < _LEAST_GAIN:
            raise FetchFailed("the page shows a paywall or a notice")
    except TdtError as error:
        raise BadInput(
            f"no article could be taken from {redacted_url(url)}: {error}. Paste its text"
        ) from None
    return article


@dataclass
class _Host:
    """Times are monotonic."""

    asking: asyncio.Lock
    robots: Any = None
    no_robots: str = ""
    robots_until: float = 0
    next_turn: float = 0


class Articles:
    """Fetches the pages that items link to. It obeys robots.txt, and asks each host once in `pace` seconds.

    For one event loop. Pages are parsed by `parsing`.
    """

    def __init__(self, pace: float, timeout: float, parsing: Executor) -> None:
        self._pace, self._timeout, self._parsing = pace, min(timeout, PAGE_SECONDS), parsing
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._hosts: OrderedDict[str, _Host] = OrderedDict()
        self._latest: OrderedDict[str, Story] = OrderedDict()

    async def whole(self, teaser: Story, guard: AddressGuard, deadline: float, anew: bool) -> Story:
        """The story with its page's article as the text. Raises a TdtError that says why it is not to be had.

        A page that another feed has just linked to is not fetched again, unless `anew`.
        """
        url = (teaser.url or "").partition("#")[0]
        if anew or url not in self._latest:
            self._latest[url] = await self._fetch(url, guard, deadline)
            if len(self._latest) > _ARTICLES_KEPT:
                self._latest.popitem(last=False)
        return await asyncio.get_running_loop().run_in_executor(
            self._parsing, _joined, teaser, self._latest[url]
        )

    async def _fetch(self, url: str, guard: AddressGuard, deadline: float) -> Story:
        host, has_room = None, False

        async def permit(step: httpx.URL) -> None:
            """A page that waits for its host's turn takes no room from those of other hosts."""
            nonlocal host, has_room
            host = await self._turn(step, guard, deadline)
            has_room = has_room or await self._room.acquire()

        try:
            answer = await fetch(
                url, guard, self._timeout, limit=MAX_PAGE_BYTES, headers=_ACCEPT, permit=permit
            )
            return await asyncio.get_running_loop().run_in_executor(self._parsing, _article, answer)
        except FetchFailed as error:
            if host and error.retry_after:
                host.next_turn = time.monotonic() + error.retry_after
            raise
        finally:
            if has_room:
                self._room.release()

    async def _turn(self, url: httpx.URL, guard: AddressGuard, deadline: float) -> _Host:
        origin = f"{url.scheme}://{url.netloc.decode()}"
        host = self._hosts[origin] = self._hosts.pop(origin, _Host(asyncio.Lock()))
        if len(self._hosts) > _HOSTS_KEPT:
            self._hosts.popitem(last=False)
        async with host.asking:
            if time.monotonic() >= host.robots_until:
                await self._read_robots(host, origin, guard)
            if host.no_robots:
                raise FetchFailed(f"the site's robots.txt cannot be read: {host.no_robots}")
            if not host.robots.can_fetch(str(url), AGENT):
                raise FetchFailed("the site's robots.txt forbids it")
            if max(host.next_turn, time.monotonic()) > deadline:
                raise FetchFailed(f"its site's pages could not be fetched politely within {LONGEST_WAIT} s")
            await asyncio.sleep(host.next_turn - time.monotonic())
            host.next_turn = time.monotonic() + max(self._pace, host.robots.crawl_delay(AGENT) or 0)
        return host

    async def _read_robots(self, host: _Host, origin: str, guard: AddressGuard) -> None:
        """As RFC 9309 has it: a site without the file allows all, and one that cannot serve it allows nothing."""
        from protego import Protego

        rules, host.no_robots = b"", ""
        try:
            rules = (await fetch(f"{origin}/robots.txt", guard, self._timeout, limit=MIB)).body
        except FetchFailed as error:
            if error.status is None or error.status >= 500 or error.status == httpx.codes.TOO_MANY_REQUESTS:
                host.no_robots = str(error)
        parse = partial(Protego.parse, rules.decode("utf-8-sig", "replace"))
        host.robots = await asyncio.get_running_loop().run_in_executor(self._parsing, parse)
        host.robots_until = time.monotonic() + (_NO_ROBOTS_SECONDS if host.no_robots else _ROBOTS_SECONDS)


def _article(answer: Answer) -> Story:
    if not is_web_page(answer.body):
        raise FetchFailed("it is not a web page")
    return story_from(article_in(answer.body, answer.served))


def _joined(teaser: Story, article: Story) -> Story:
    """Raises FetchFailed unless the article says what the teaser does, and more than notices besides."""
    text = article.text.removeprefix(f"{teaser.title}\n")
    if _NOTICE.search(text) and not _NOTICE.search(f"{teaser.title} {teaser.text}"):
        news = _without_notices(text)
        if len(news) < len(teaser.text) + _LEAST_GAIN and len(text) - len(news) > len(news) - len(
            teaser.text
        ):
            raise FetchFailed("the page shows a paywall or a notice")
    promised = _stems(f"{teaser.title} {teaser.text}")
    if len(promised & _stems(text)) < _LEAST_SHARED * len(promised):
        raise FetchFailed("the page is about something else")
    if len(text) < len(teaser.text):
        raise FetchFailed("the page says less than the teaser")
    return replace(teaser, text=text, lang=teaser.lang or article.lang)


def _without_notices(text: str) -> str:
    return "\n".join(paragraph for paragraph in text.split("\n") if not _NOTICE.search(paragraph))


def _stems(text: str) -> set[str]:
    """Rough ones, for any language. Short Latin words are left out, since any page has them."""
    return {word[:5] for word in split(text) if len(word) > 3 or not word.isascii()}
