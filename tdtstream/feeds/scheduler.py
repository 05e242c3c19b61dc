"""Polls each feed on a schedule of its own, so that a dead or slow one delays no other."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from tdtstream.core.errors import Incompatible, TdtError
from tdtstream.core.feed import Feed
from tdtstream.core.story import Story
from tdtstream.feeds.polling import FeedMemory, FeedPoller, Feeds, Poll, PollSettings

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0
"""Seconds between two looks at the list of feeds."""
_STAGGER = 0.01
_LOOK_UPS = 256
"""Threads, since looking up a name blocks one."""


class FeedScheduler:
    """Follows the list as people change it. `share` picks the feeds that are this poller's to poll.

    `publish` must return only once the stories are safe, and is never called twice at a time. Stories are
    remembered after it returns: a crash in between sends them again, and ingest drops them as repeats.
    """

    def __init__(
        self,
        feeds: Feeds,
        publish: Callable[[Sequence[Story]], object],
        memory: FeedMemory,
        settings: PollSettings,
        *,
        share: Callable[[Sequence[Feed]], Sequence[Feed]] = lambda feeds: feeds,
        on_poll: Callable[[Poll], object] = lambda poll: None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._feeds, self._share = feeds, share
        self._polling = partial(FeedPoller, feeds, publish, memory, settings, on_poll, clock)
        self._mine: dict[tuple[object, ...], Feed] = {}

    def poll_once(self) -> list[Poll]:
        """Poll all feeds side by side, and return in their order when the last is done."""

        async def each() -> list[Poll]:
            with self._polling() as polling:
                return await asyncio.gather(*map(polling.poll, self._active().values()))

        return asyncio.run(each())

    def run(self, stop: threading.Event) -> None:
        """Poll until `stop` is set, then finish any publishing. Raises Incompatible for a newer state."""
        try:
            asyncio.run(self._supervise(stop))
        except Incompatible as error:
            log.error("no feed is polled any more: %s", error)
            raise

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

    async def _supervise(self, stop: threading.Event) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_LOOK_UPS))
        tasks: dict[tuple[object, ...], asyncio.Task[None]] = {}
        with self._polling() as polling:
            try:
                while not stop.is_set():
                    await self._look_at_the_list()
                    for key in tasks.keys() - self._mine.keys():
                        tasks.pop(key).cancel()
                    for number, key in enumerate([key for key in self._mine if key not in tasks]):
                        tasks[key] = asyncio.create_task(self._follow(polling, key, number * _STAGGER))
                    await asyncio.to_thread(stop.wait, _LOOK_EVERY)
                    for task in tasks.values():
                        if task.done():
                            task.result()
            finally:
                for task in tasks.values():
                    task.cancel()
                await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _look_at_the_list(self) -> None:
        """While the list cannot be read, the feeds stay as they were."""
        try:
            self._mine = await asyncio.to_thread(self._active)
        except Incompatible:
            raise
        except TdtError as error:
            log.debug("the list of feeds cannot be read: %s", error)

    def _active(self) -> dict[tuple[object, ...], Feed]:
        """By what must start a feed's schedule anew."""
        mine = self._share([feed for feed in self._feeds.all() if not feed.settings.paused])
        return {(feed.id, feed.added, feed.retries): feed for feed in mine}

    async def _follow(self, polling: FeedPoller, key: tuple[object, ...], wait: float) -> None:
        while True:
            await asyncio.sleep(wait)
            wait = (await polling.poll(self._mine[key])).wait
