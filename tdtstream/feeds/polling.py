"""Poll one feed once: fetch it, publish its new and corrected stories, and record its health."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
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
from tdtstream.feeds.articles import MAX_PAGE_WAIT, TEASER_CHARACTERS, ArticleFetcher, gives_teasers
from tdtstream.feeds.autodiscovery import discover_feed
from tdtstream.feeds.changes import FORMAT, Change, ChangeSet, PollState
from tdtstream.feeds.contents import FeedContents, read_feed
from tdtstream.feeds.fetching import FetchFailed, Response, fetch
from tdtstream.reading.id_collisions import IdCollisions
from tdtstream.reading.markup import is_web_page
from tdtstream.text.language_detection import common_language, with_language

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_BACK_OFF = 3600.0
BACKLOG_AGE = timedelta(days=3)
"""When a feed is first read, items older than this are backlog."""

_MAX_CONCURRENT_POLLS = 500
_MAX_CONCURRENT_PAGES_PER_FEED = 3
_MAX_RECHECK_SECONDS = 3600
"""How long a moved feed may be polled at its new address before its original address is asked again."""
_MIN_WRITE_INTERVAL = timedelta(minutes=1)
"""If only the times in a feed's health have changed, it is stored at most this often."""

PollOutcome = Literal["changed", "unchanged", "failed"]


class Feeds(Protocol):
    """The methods of `stores.feeds.FeedList` that polling needs."""

    def all(self) -> list[Feed]: ...

    def health(self, feed: Feed) -> FeedHealth: ...

    def set_health(self, feed: Feed, health: FeedHealth) -> None: ...

    def note_skipped(self, feed: Feed, count: int, why: str) -> None: ...


class FeedMemory(Protocol):
    """A key-value store for each feed's `PollState`. One thread calls it at a time."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


class PollSettings(NamedTuple):
    """The operator's settings, with times in seconds. A feed in `named` may reach its own host, public or not."""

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


class _PollContext(msgspec.Struct):
    """The working state of one poll."""

    feed: Feed
    health: FeedHealth
    state: PollState
    guard: AddressGuard
    published: int = 0

    def update_health(self, **changes: Any) -> None:
        self.health = replace(self.health, **changes)


class _Download(NamedTuple):
    """A response to a request for `url`. `contents` is None if the feed has not changed."""

    url: str
    response: Response
    contents: FeedContents | None

    @property
    def is_empty(self) -> bool:
        return self.contents is not None and not self.contents.stories


class FeedPoller:
    """Polls feeds from one event loop. Storage calls, feed parsing and page parsing run on separate thread pools."""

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
        self._articles = ArticleFetcher(settings.pace, settings.timeout, self._parsing)
        self._collisions = IdCollisions()
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT_POLLS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for threads in self._parsing, self._reading, self._storing:
            threads.shutdown(cancel_futures=True)

    async def poll(self, feed: Feed) -> Poll:
        """Poll a feed. Raises only Incompatible. A failing feed backs off, but a storage outage adds no delay."""
        interval = self._settings.interval
        try:
            context = await self._in_storage_thread(self._load, feed)
            before = context.health
            if before.gone and before.retries == feed.retries:
                return Poll("unchanged", 0, interval)
            if (wait := context.state.not_before - self._clock()) > 0:
                poll = Poll("unchanged", 0, wait)
            else:
                poll = await self._attempt(context)
                self._on_poll(poll)
            context.update_health(retries=feed.retries, next_poll=self._now() + timedelta(seconds=poll.wait))
            if _worth_storing(before, context.health):
                await self._in_storage_thread(self._feeds.set_health, feed, context.health)
        except Incompatible:
            raise
        except Exception as error:
            _log_failure(feed, error, interval)
            self._on_poll(poll := Poll("failed", 0, interval))
        return poll

    async def _attempt(self, context: _PollContext) -> Poll:
        wait = self._settings.interval
        try:
            await self._apply(context, await self._download(context))
        except (FetchFailed, Forbidden) as error:
            failure = error if isinstance(error, FetchFailed) else FetchFailed(str(error))
            doubled = min(wait * 2 ** min(context.health.failures, 30), MAX_BACK_OFF)
            wait = max(wait, doubled, failure.retry_after)
            context.update_health(failures=context.health.failures + 1, error=str(error)[:500])
            # A 410 from a redirect target that has never given stories may be temporary, so polling goes on.
            is_direct = httpx.URL(failure.url) == httpx.URL(context.health.moved_to or context.feed.url)
            context.update_health(gone=failure.status == httpx.codes.GONE and is_direct)
            if failure.retry_after:
                context.state.not_before = self._clock() + failure.retry_after
                await self._in_storage_thread(self._save_state, context)
            _log_failure(context.feed, error, wait)
            return Poll("failed", 0, wait)
        now = self._now()
        context.update_health(first_good_poll=context.health.first_good_poll or now, last_good_poll=now)
        context.update_health(failures=0, error=None, gone=False)
        return Poll("changed" if context.published else "unchanged", context.published, wait)

    async def _download(self, context: _PollContext) -> _Download:
        """Download the feed. If it has moved, and one of its two addresses gives no stories, the other is tried."""
        original, moved = context.feed.url, context.health.moved_to
        if not moved:
            return await self._download_from(context, original)
        urls = [moved, original]
        if (now := self._clock()) >= context.state.recheck_move_at:
            urls.reverse()
            context.state.recheck_move_at = now + min(now - context.state.moved_at, _MAX_RECHECK_SECONDS)
            await self._in_storage_thread(self._save_state, context)
        results: dict[str, _Download | TdtError] = {}
        for url in urls:
            try:
                results[url] = download = await self._download_from(context, url)
                if not download.is_empty:
                    return download
            except (FetchFailed, Forbidden) as error:
                if url == moved and isinstance(error, FetchFailed) and error.retry_after:
                    raise
                results[url] = error
        if isinstance(result := results[moved], TdtError):
            raise result
        return result

    async def _download_from(self, context: _PollContext, url: str) -> _Download:
        """An address that has never given a feed may be a site's page, and then the site's feed is looked for."""
        state, health, guard, timeout = context.state, context.health, context.guard, self._settings.timeout
        read_before = state.format == FORMAT and health.first_good_poll is not None
        validators = {"If-None-Match": state.etag, "If-Modified-Since": state.modified} if read_before else {}
        async with self._slots:
            response = await fetch(url, guard, timeout, headers=validators)
            if not response.body:
                if any(validators.values()) and redacted_url(response.info.url) == state.location:
                    return _Download(url, response, None)
                response = await fetch(url, guard, timeout)
            if not response.body:
                raise FetchFailed("the server answered 304 Not Modified to a request with no condition")
            if not (health.first_good_poll or state.body) and is_web_page(response.body):
                url, response = await discover_feed(url, response, guard, timeout)
                self._record_move(context, url, is_familiar=True)
        if read_before and not health.warning and xxhash.xxh3_64_intdigest(response.body) == state.body:
            return _Download(url, response, None)
        loop = asyncio.get_running_loop()
        contents = await loop.run_in_executor(self._reading, _read, context.feed, response)
        return _Download(url, response, contents)

    async def _apply(self, context: _PollContext, download: _Download) -> None:
        """Publish the changes, and then store what the next poll needs."""
        (url, response, contents), state = download, context.state
        before, is_familiar = copy(state), True
        if contents:
            change_set = await self._in_storage_thread(self._compare, context, contents)
            new = sum(not change.corrected for change in change_set.changes)
            is_familiar = not state.body or new < len(contents.stories)
            await self._publish_changes(context, change_set, gives_teasers(contents.stories))
            change_set.prune()
        if contents and not contents.complete:
            state.etag = state.modified = ""  # the complete feed may follow under the same ETag
        elif response.body:
            state.etag, state.modified = response.etag, response.modified
            state.location = redacted_url(response.info.url)
            state.body = xxhash.xxh3_64_intdigest(response.body)
        if not download.is_empty:
            self._record_move(context, response.moved_to or url, is_familiar)
        if contents or state != before:
            await self._in_storage_thread(self._save_state, context)

    def _record_move(self, context: _PollContext, url: str, is_familiar: bool) -> None:
        """Record the address that gave stories.

        Sites also send 301 during maintenance. So if the new address lists no story that was seen before, the
        original address is asked again at the next poll, and then less often the longer the move lasts.
        """
        moved_to = None if url == context.feed.url else url
        if moved_to != context.health.moved_to:
            context.update_health(moved_to=moved_to)
            trust = _MAX_RECHECK_SECONDS if is_familiar else 0
            context.state.moved_at = self._clock() - trust
            context.state.recheck_move_at = self._clock() + trust

    def _compare(self, context: _PollContext, contents: FeedContents) -> ChangeSet:
        now, feed, health = self._now(), context.feed, context.health
        warning = next(iter(contents.skipped + contents.warnings), None)
        if contents.skipped and _without_place(warning) != _without_place(health.warning):
            self._feeds.note_skipped(feed, len(contents.skipped), contents.skipped[0])
        elif warning and warning != health.warning:
            log.warning("feed %s: %s", redacted_url(feed.url), warning)
        context.update_health(warning=warning and warning[:500], title=contents.title[:300])
        change_set = ChangeSet(feed.url, contents.stories, context.state, self._collisions, now - BACKLOG_AGE)
        if health.last_story is None:
            _record_story_times(
                context, [(min(each.published or now, now), each) for each in contents.stories]
            )
        else:
            _record_story_times(
                context, [(now, each.story) for each in change_set.changes if not each.corrected]
            )
        return change_set

    async def _publish_changes(self, context: _PollContext, change_set: ChangeSet, teasers: bool) -> None:
        """Publish each story once: with its full article as soon as that is fetched, or else as the feed gave it."""
        choice = context.feed.settings.articles
        deadline, slots = time.monotonic() + MAX_PAGE_WAIT, asyncio.Semaphore(_MAX_CONCURRENT_PAGES_PER_FEED)

        def wants_page(story: Story) -> bool:
            short = choice == "auto" and teasers and len(story.text) < 2 * TEASER_CHARACTERS
            return (
                bool(story.url) and not (story.backlog or story.withdrawn) and (short or choice == "always")
            )

        async def with_article(change: Change) -> Change:
            async with slots:
                try:
                    story = await self._articles.expand(
                        change.story, context.guard, deadline, change.corrected
                    )
                except Exception as error:
                    log.info(
                        "feed %s: the teaser is used: %s",
                        redacted_url(context.feed.url),
                        error,
                    )
                    context.update_health(teasers=context.health.teasers + 1, teaser_cause=str(error)[:500])
                    return change
            context.update_health(articles=context.health.articles + 1)
            return change._replace(story=story)

        await self._publish_batch(
            context, change_set, [change for change in change_set.changes if not wants_page(change.story)]
        )
        pages = [
            asyncio.create_task(with_article(change))
            for change in change_set.changes
            if wants_page(change.story)
        ]
        try:
            while pages:
                done, _ = await asyncio.wait(pages, return_when=asyncio.FIRST_COMPLETED)
                await self._publish_batch(
                    context, change_set, [page.result() for page in pages if page in done]
                )
                pages = [page for page in pages if page not in done]
        finally:
            for page in pages:
                page.cancel()

    async def _publish_batch(
        self, context: _PollContext, change_set: ChangeSet, changes: Sequence[Change]
    ) -> None:
        def send() -> None:
            self._publish([each.story for each in changes])
            change_set.mark_published(changes)
            self._save_state(context)

        if changes:
            await self._in_storage_thread(send)
            context.published += len(changes)
            context.update_health(stories=context.health.stories + len(changes))

    def _load(self, feed: Feed) -> _PollContext:
        stored, guard = self._memory.get(_key(feed)), self._settings.guard
        state = (
            unpack(stored, PollState, f"the state of feed {redacted_url(feed.url)}", FORMAT)
            if stored
            else PollState()
        )
        guard = guard.trusting(feed.url) if feed.url in self._settings.named else guard
        return _PollContext(feed, self._feeds.health(feed), state, guard)

    def _save_state(self, context: _PollContext) -> None:
        self._memory.put(_key(context.feed), msgspec.msgpack.encode(context.state))

    async def _in_storage_thread(self, call: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._storing, call, *arguments)

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._clock(), UTC)


def _read(feed: Feed, response: Response) -> FeedContents:
    """Read the stories, and set the language of each.

    It is the first of: the feed's setting, the declared language, the language detected in the story, and the
    language detected in all the stories together.
    """
    contents = read_feed(response)
    stories = [
        replace(each, feed=feed.id, lang=feed.settings.language or each.lang) for each in contents.stories
    ]
    if common := common_language([story for story in stories if not declared(story.lang)]):
        stories = [with_language(story, common) for story in stories]
        stories = [story if declared(story.lang) else replace(story, lang=common) for story in stories]
    return contents._replace(stories=stories)


def _record_story_times(context: _PollContext, stories: Sequence[tuple[datetime, Story]]) -> None:
    if stories:
        health = context.health
        times = sorted([time for time, _ in stories] + ([health.last_story] if health.last_story else []))
        gap = max(
            [health.longest_gap, *((later - earlier).total_seconds() for earlier, later in pairwise(times))]
        )
        time, latest = max(reversed(stories), key=lambda pair: pair[0])
        context.update_health(last_story=time, last_headline=latest.headline[:300], longest_gap=gap)


def _worth_storing(old: FeedHealth, new: FeedHealth) -> bool:
    if not (old.next_poll and new.next_poll) or abs(new.next_poll - old.next_poll) >= _MIN_WRITE_INTERVAL:
        return True
    return replace(new, next_poll=old.next_poll, last_good_poll=old.last_good_poll) != old


def _without_place(problem: str | None) -> str:
    """A problem without the item's position, which changes from poll to poll."""
    return (problem or "").partition(": ")[2][:200]


def _log_failure(feed: Feed, error: Exception, wait: float) -> None:
    unforeseen = None if isinstance(error, TdtError) else error
    log.warning("feed %s: %s; next poll in %.0f s", redacted_url(feed.url), error, wait, exc_info=unforeseen)


def _key(feed: Feed) -> str:
    return f"feed:{xxhash.xxh3_128_hexdigest(feed.url.encode())}"
