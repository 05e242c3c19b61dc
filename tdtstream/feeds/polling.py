"""One poll of one feed: fetch it, publish what is new, and say how it went."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar

import httpx
import msgspec
import xxhash
from msgspec.structs import replace

from tdtstream.core.errors import Incompatible, TdtError
from tdtstream.core.feed import Feed, FeedHealth, redacted_url
from tdtstream.core.formats import unpack
from tdtstream.core.language import declared
from tdtstream.core.story import Story
from tdtstream.feeds.addresses import AddressGuard, Forbidden
from tdtstream.feeds.articles import LONGEST_WAIT, TEASER, Articles, gives_teasers
from tdtstream.feeds.autodiscovery import Contents, contents_of, feed_at
from tdtstream.feeds.changes import FORMAT, Listing, Memory, News
from tdtstream.feeds.fetching import Answer, FetchFailed, fetch
from tdtstream.reading.id_collisions import Namesakes
from tdtstream.reading.markup import is_web_page
from tdtstream.text.identifying import settled, settled_together

log = logging.getLogger(__name__)

T = TypeVar("T")

LONGEST_BACK_OFF = 3600.0
OLD = timedelta(days=3)
"""When a feed is first read, older items are backlog."""

_AT_ONCE = 500
_PAGES_OF_A_FEED = 3
_QUIET_WRITE = timedelta(minutes=1)
"""Health that has changed only in its times is stored no more often."""

PollOutcome = Literal["changed", "unchanged", "failed"]


class Feeds(Protocol):
    """What polling needs of `stores.feeds.FeedList`."""

    def all(self) -> list[Feed]: ...

    def health(self, feed: Feed) -> FeedHealth: ...

    def set_health(self, feed: Feed, health: FeedHealth) -> None: ...

    def note_skipped(self, feed: Feed, count: int, why: str) -> None: ...


class FeedMemory(Protocol):
    """Where the poller remembers each feed's items. It is called by one thread at a time."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


class PollSettings(NamedTuple):
    """The operator's, with times in seconds. The hosts of the `named` feeds are allowed for those feeds."""

    interval: float = 300
    timeout: float = 30
    pace: float = 1
    guard: AddressGuard = AddressGuard()
    named: Sequence[str] = ()


class Poll(msgspec.Struct, frozen=True):
    """How one poll ended, how many stories it published, and the seconds until the next."""

    outcome: PollOutcome
    published: int
    wait: float


class _Visit:
    """A poll under way, and what it has found so far."""

    def __init__(self, feed: Feed, health: FeedHealth, memory: Memory, guard: AddressGuard) -> None:
        self.feed, self.health, self.memory, self.guard = feed, health, memory, guard
        self.published = 0

    def note(self, **changes: Any) -> None:
        self.health = replace(self.health, **changes)


class FeedPoller:
    """What the polls of one event loop share. Storing, reading feeds and reading pages each have a thread."""

    def __init__(
        self,
        feeds: Feeds,
        publish: Callable[[Sequence[Story]], object],
        memory: FeedMemory,
        settings: PollSettings,
        on_poll: Callable[[Poll], object],
        clock: Callable[[], float],
    ) -> None:
        self._feeds, self._publish, self._memory = feeds, publish, memory
        self._settings, self._on_poll, self._clock = settings, on_poll, clock
        self._storing, self._reading, self._parsing = (ThreadPoolExecutor(count) for count in (1, 2, 2))
        self._articles = Articles(settings.pace, settings.timeout, self._parsing)
        self._namesakes = Namesakes()
        self._room = asyncio.Semaphore(_AT_ONCE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for threads in self._parsing, self._reading, self._storing:
            threads.shutdown(cancel_futures=True)

    async def poll(self, feed: Feed) -> Poll:
        """Raises only Incompatible. An outage here never lengthens a feed's wait, lest it cost an hour of news."""
        interval = self._settings.interval
        try:
            visit = await self._stored(self._recall, feed)
            before = visit.health
            if before.gone and before.retries == feed.retries:
                return Poll("unchanged", 0, interval)
            if (wait := visit.memory.not_before - self._clock()) > 0:
                poll = Poll("unchanged", 0, wait)
            else:
                poll = await self._attempt(visit)
                self._on_poll(poll)
            visit.note(retries=feed.retries, next_poll=self._now() + timedelta(seconds=poll.wait))
            if _worth_storing(before, visit.health):
                await self._stored(self._feeds.set_health, feed, visit.health)
        except Incompatible:
            raise
        except Exception as error:
            _log_failure(feed, error, interval)
            self._on_poll(poll := Poll("failed", 0, interval))
        return poll

    async def _attempt(self, visit: _Visit) -> Poll:
        wait = self._settings.interval
        try:
            await self._take(visit, await self._fetch(visit))
        except (FetchFailed, Forbidden) as error:
            failure = error if isinstance(error, FetchFailed) else FetchFailed(str(error))
            doubled = min(wait * 2 ** min(visit.health.failures, 30), LONGEST_BACK_OFF)
            wait = max(wait, doubled, failure.retry_after)
            visit.note(failures=visit.health.failures + 1, error=str(error)[:500])
            visit.note(gone=failure.status == httpx.codes.GONE)
            if failure.retry_after:
                visit.memory.not_before = self._clock() + failure.retry_after
                await self._stored(self._remember, visit)
            _log_failure(visit.feed, error, wait)
            return Poll("failed", 0, wait)
        now = self._now()
        visit.note(first_good_poll=visit.health.first_good_poll or now, last_good_poll=now)
        visit.note(failures=0, error=None, gone=False)
        return Poll("changed" if visit.published else "unchanged", visit.published, wait)

    async def _fetch(self, visit: _Visit) -> Answer:
        """An address that has never given a feed may be that of a site, which names one."""
        memory, timeout = visit.memory, self._settings.timeout
        known = memory.format == FORMAT and visit.health.first_good_poll is not None
        headers = {"If-None-Match": memory.etag, "If-Modified-Since": memory.modified} if known else {}
        url = visit.health.moved_to or visit.feed.url
        async with self._room:
            answer = await fetch(url, visit.guard, timeout, headers=headers)
            if not (visit.health.first_good_poll or memory.body) and is_web_page(answer.body):
                found, answer = await feed_at(answer, visit.guard, timeout)
                return answer._replace(moved_to=found)
        return answer

    async def _take(self, visit: _Visit, answer: Answer) -> None:
        """A move is believed only once a feed has been read there: a login page may be behind a 301 too."""
        body, memory = xxhash.xxh3_64_intdigest(answer.body), visit.memory
        stale = body != memory.body or memory.format < FORMAT or not visit.health.first_good_poll
        if answer.body and stale:
            contents = await asyncio.get_running_loop().run_in_executor(
                self._reading, _read, visit.feed, answer
            )
            listing = await self._stored(self._compare, visit, contents)
            await self._send_news(visit, listing, gives_teasers(contents.stories))
            listing.finish()
        if answer.body and (stale or (answer.etag, answer.modified) != (memory.etag, memory.modified)):
            memory.etag, memory.modified, memory.body = answer.etag, answer.modified, body
            await self._stored(self._remember, visit)
        visit.note(moved_to=answer.moved_to or visit.health.moved_to)

    def _compare(self, visit: _Visit, contents: Contents) -> Listing:
        now, feed, health = self._now(), visit.feed, visit.health
        warning = next(iter(contents.skipped + contents.doubts), None)
        if contents.skipped and _without_place(warning) != _without_place(health.warning):
            self._feeds.note_skipped(feed, len(contents.skipped), contents.skipped[0])
        elif warning and warning != health.warning:
            log.warning("feed %s: %s", redacted_url(feed.url), warning)
        visit.note(warning=warning and warning[:500], title=contents.title[:300])
        listing = Listing(feed.url, contents.stories, visit.memory, self._namesakes, now - OLD)
        if health.last_story is None:
            _note_stories(visit, [(min(each.published or now, now), each) for each in contents.stories])
        else:
            _note_stories(visit, [(now, each.story) for each in listing.news if not each.corrected])
        return listing

    async def _send_news(self, visit: _Visit, listing: Listing, teasers: bool) -> None:
        """A story is published once: with its article as soon as that is fetched, or else as the feed gave it."""
        choice = visit.feed.settings.articles
        deadline, room = time.monotonic() + LONGEST_WAIT, asyncio.Semaphore(_PAGES_OF_A_FEED)

        def wants_page(story: Story) -> bool:
            short = choice == "auto" and teasers and len(story.text) < 2 * TEASER
            return (
                bool(story.url) and not (story.backlog or story.withdrawn) and (short or choice == "always")
            )

        async def complete(news: News) -> News:
            async with room:
                try:
                    story = await self._articles.whole(news.story, visit.guard, deadline, news.corrected)
                except Exception as error:
                    log.info("feed %s: a teaser is tracked: %s", redacted_url(visit.feed.url), error)
                    visit.note(teasers=visit.health.teasers + 1, teaser_cause=str(error)[:500])
                    return news
            visit.note(articles=visit.health.articles + 1)
            return news._replace(story=story)

        await self._send(visit, listing, [news for news in listing.news if not wants_page(news.story)])
        pages = [asyncio.create_task(complete(news)) for news in listing.news if wants_page(news.story)]
        try:
            while pages:
                done, _ = await asyncio.wait(pages, return_when=asyncio.FIRST_COMPLETED)
                await self._send(visit, listing, [page.result() for page in pages if page in done])
                pages = [page for page in pages if page not in done]
        finally:
            for page in pages:
                page.cancel()

    async def _send(self, visit: _Visit, listing: Listing, news: Sequence[News]) -> None:
        def send() -> None:
            self._publish([each.story for each in news])
            listing.published(news)
            self._remember(visit)

        if news:
            await self._stored(send)
            visit.published += len(news)
            visit.note(stories=visit.health.stories + len(news))

    def _recall(self, feed: Feed) -> _Visit:
        stored, guard = self._memory.get(_key(feed)), self._settings.guard
        memory = (
            unpack(stored, Memory, f"the state of feed {redacted_url(feed.url)}", FORMAT)
            if stored
            else Memory()
        )
        guard = guard.trusting(feed.url) if feed.url in self._settings.named else guard
        return _Visit(feed, self._feeds.health(feed), memory, guard)

    def _remember(self, visit: _Visit) -> None:
        self._memory.put(_key(visit.feed), msgspec.msgpack.encode(visit.memory))

    async def _stored(self, call: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._storing, call, *arguments)

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._clock(), UTC)


def _read(feed: Feed, answer: Answer) -> Contents:
    """A story's language is the feed's setting, or what is declared, or its own if sure, or that of all the items."""
    contents = contents_of(answer)
    stories = [
        replace(each, feed=feed.id, lang=feed.settings.language or each.lang) for each in contents.stories
    ]
    if common := settled_together([story for story in stories if not declared(story.lang)]):
        stories = [settled(story, common) for story in stories]
        stories = [story if declared(story.lang) else replace(story, lang=common) for story in stories]
    return contents._replace(stories=stories)


def _note_stories(visit: _Visit, stories: Sequence[tuple[datetime, Story]]) -> None:
    if stories:
        health = visit.health
        times = sorted([time for time, _ in stories] + ([health.last_story] if health.last_story else []))
        gap = max(
            [health.longest_gap, *((later - earlier).total_seconds() for earlier, later in pairwise(times))]
        )
        time, latest = max(reversed(stories), key=lambda pair: pair[0])
        visit.note(last_story=time, last_headline=latest.headline[:300], longest_gap=gap)


def _worth_storing(old: FeedHealth, new: FeedHealth) -> bool:
    if not (old.next_poll and new.next_poll) or abs(new.next_poll - old.next_poll) >= _QUIET_WRITE:
        return True
    return replace(new, next_poll=old.next_poll, last_good_poll=old.last_good_poll) != old


def _without_place(problem: str | None) -> str:
    """A bad item moves down its feed from poll to poll."""
    return (problem or "").partition(": ")[2][:200]


def _log_failure(feed: Feed, error: Exception, wait: float) -> None:
    unforeseen = None if isinstance(error, TdtError) else error
    log.warning("feed %s: %s; next poll in %.0f s", redacted_url(feed.url), error, wait, exc_info=unforeseen)


def _key(feed: Feed) -> str:
    return f"feed:{xxhash.xxh3_128_hexdigest(feed.url.encode())}"
