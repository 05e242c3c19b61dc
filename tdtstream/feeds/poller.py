"""Polls feeds and publishes what is new in them. It knows nothing of where stories and its state go."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, Protocol

import httpx
import msgspec
import xxhash

from tdtstream.core.errors import BadInput, Incompatible, TdtError, require_format
from tdtstream.core.story import Story
from tdtstream.feeds.fetching import Answer, FetchFailed, checked_url, client, fetch, shown
from tdtstream.reading import stories_from_bytes
from tdtstream.reading.markup import is_web_page

log = logging.getLogger(__name__)

FORMAT = 1
REMEMBERED = 5000
LONGEST_BACK_OFF = 3600.0

PollOutcome = Literal["changed", "unchanged", "failed"]


class FeedMemory(Protocol):
    """Where the poller remembers each feed. It is called from many threads, one at a time."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


class Poll(msgspec.Struct, frozen=True):
    """How one poll ended, how many stories it published, and the seconds until the next."""

    outcome: PollOutcome
    published: int
    wait: float


class _Memory(msgspec.Struct):
    format: int = FORMAT
    etag: str = ""
    modified: str = ""
    body: int = 0
    not_before: float = 0
    seen: list[int] = []


class Poller:
    """Polls each feed on a schedule of its own, so that a dead or slow one delays no other.

    `publish` must return only once the stories are safe, and is never called twice at a time. Stories are
    remembered after it returns: a crash in between sends them again, and ingest drops them as repeats.
    """

    def __init__(
        self,
        urls: Iterable[str],
        publish: Callable[[Sequence[Story]], object],
        state: FeedMemory,
        *,
        interval: float = 300,
        timeout: float = 30,
        on_poll: Callable[[Poll], object] = lambda poll: None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Raises BadInput for an address that is not HTTP or HTTPS."""
        self._failures = dict.fromkeys(map(checked_url, urls), 0)
        if not (interval > 0 and timeout > 0):
            raise BadInput("a feed's interval and time-out must be above zero")
        self._publish, self._state, self._on_poll, self._clock = publish, state, on_poll, clock
        self._interval, self._timeout = interval, timeout
        self._lock = threading.Lock()

    def poll_once(self) -> list[Poll]:
        """Poll all feeds side by side, and return in their order when the last is done."""

        async def each() -> list[Poll]:
            async with self._client() as http:
                return await asyncio.gather(*(self._poll(http, url) for url in self._failures))

        return asyncio.run(each())

    def run(self, stop: threading.Event) -> None:
        """Poll until `stop` is set, then finish any publishing. Raises Incompatible for a newer state."""

        async def follow(http: httpx.AsyncClient, url: str) -> None:
            while True:
                await asyncio.sleep((await self._poll(http, url)).wait)

        async def each() -> None:
            async with self._client() as http:
                tasks = [asyncio.create_task(follow(http, url)) for url in self._failures]
                while not (stop.is_set() or any(task.done() for task in tasks)):
                    await asyncio.sleep(0.1)
                for task in tasks:
                    task.cancel()
                for ended in await asyncio.gather(*tasks, return_exceptions=True):
                    if isinstance(ended, Exception):
                        raise ended

        asyncio.run(each())

    @contextmanager
    def running(self) -> Iterator[Future[None]]:
        """Poll in a thread for as long as the block lasts. The future is done early only if `run` raised."""
        stop = threading.Event()
        with ThreadPoolExecutor(1, "feeds") as thread:
            polling = thread.submit(self.run, stop)
            try:
                yield polling
            finally:
                stop.set()
        polling.result()

    def _client(self) -> httpx.AsyncClient:
        """Name look-ups block a thread, so there is one to spare for every feed."""
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(self._failures) + 1))
        return client()

    async def _poll(self, http: httpx.AsyncClient, url: str) -> Poll:
        try:
            memory = await asyncio.to_thread(self._recall, url)
            if memory.not_before > self._clock():
                return Poll("unchanged", 0, memory.not_before - self._clock())
            try:
                answer = await fetch(http, url, memory.etag, memory.modified, self._timeout, self._clock)
            except FetchFailed as error:
                if error.retry_after:
                    memory.not_before = self._clock() + error.retry_after
                    await asyncio.to_thread(self._remember, url, memory)
                raise
            published = await asyncio.to_thread(self._take, url, answer, memory) if answer else 0
        except Incompatible as error:
            log.error("no feed is polled any more: %s", error)
            raise
        except Exception as error:
            poll = self._back_off(url, error)
        else:
            self._failures[url] = 0
            poll = Poll("changed" if published else "unchanged", published, self._interval)
        self._on_poll(poll)
        return poll

    def _back_off(self, url: str, error: Exception) -> Poll:
        """Only the feed's own failures lengthen its wait: an outage here must not cost an hour of news."""
        wait = self._interval
        if isinstance(error, FetchFailed):
            doubled = min(wait * 2 ** min(self._failures[url], 30), LONGEST_BACK_OFF)
            wait = max(wait, doubled, error.retry_after)
            self._failures[url] += 1
        unforeseen = None if isinstance(error, TdtError) else error
        log.warning("feed %s: %s; next poll in %.0f s", shown(url), error, wait, exc_info=unforeseen)
        return Poll("failed", 0, wait)

    def _take(self, url: str, answer: Answer, memory: _Memory) -> int:
        body = xxhash.xxh3_64_intdigest(answer.body)
        listed = {} if body == memory.body else {_digest(story): story for story in _stories(url, answer)}
        seen = set(memory.seen)
        new = [story for digest, story in listed.items() if digest not in seen]
        if new:
            with self._lock:
                self._publish(new)
        kept = memory.seen
        if listed:
            kept = [digest for digest in kept if digest not in listed][-REMEMBERED:] + list(listed)
        self._remember(url, _Memory(FORMAT, answer.etag, answer.modified, body, 0, kept))
        return len(new)

    def _recall(self, url: str) -> _Memory:
        with self._lock:
            stored = self._state.get(_key(url))
        if stored is None:
            return _Memory()
        fields = msgspec.msgpack.decode(stored)
        require_format(f"the state of feed {shown(url)}", fields["format"], FORMAT)
        return msgspec.convert(fields, _Memory)

    def _remember(self, url: str, memory: _Memory) -> None:
        with self._lock:
            self._state.put(_key(url), msgspec.msgpack.encode(memory))


def _stories(url: str, answer: Answer) -> list[Story]:
    """Raises FetchFailed if the answer has faults and no story."""
    if is_web_page(answer.body):
        raise FetchFailed("the answer is a web page, not a feed")
    problems: list[str] = []
    stories = list(stories_from_bytes(answer.body, None, problems.append, "the answer"))
    if problems and not stories:
        raise FetchFailed(problems[0])
    if problems:
        log.warning("feed %s: %d skipped, first %s", shown(url), len(problems), problems[0])
    return [_of_site(story, httpx.URL(url)) for story in stories]


def _of_site(story: Story, feed: httpx.URL) -> Story:
    """An id such as "1042" or "/news/7" means something on its own site alone."""
    if story.id.isdecimal() or story.id.startswith("/"):
        story = msgspec.structs.replace(story, id=f"{feed.host}/{story.id.lstrip('/')}")
    if story.url and story.url.startswith("/") and not story.url.startswith("//"):
        story = msgspec.structs.replace(story, url=f"{feed.scheme}://{feed.netloc.decode()}{story.url}")
    return story


def _digest(story: Story) -> int:
    return xxhash.xxh3_64_intdigest(f"{story.id}\0{story.content}".encode())


def _key(url: str) -> str:
    return f"feed:{xxhash.xxh3_128_hexdigest(url.encode())}"
