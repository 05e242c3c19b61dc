"""Poll each feed on its own schedule, so that a dead or slow feed delays no other."""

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

_RELOAD_SECONDS = 1.0
_STAGGER_SECONDS = 0.01
_DNS_THREADS = 256


class FeedScheduler:
    """Runs a polling task for each feed, and follows changes to the list. `share` selects this process's feeds.

    `publish` must return only once the stories are durable, and is never called concurrently. Stories are marked
    as seen after it returns. A crash in between publishes them again, and ingest drops them as duplicates.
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
        self._new_poller = partial(FeedPoller, feeds, publish, memory, settings, on_poll, clock)
        self._assigned: dict[tuple[object, ...], Feed] = {}

    def poll_once(self) -> list[Poll]:
        """Poll all feeds once, concurrently, and return the results in the feeds' order."""

        async def each() -> list[Poll]:
            with self._new_poller() as poller:
                return await asyncio.gather(*map(poller.poll, self._active_feeds().values()))

        return asyncio.run(each())

    def run(self, stop: threading.Event) -> None:
        """Poll until `stop` is set, then finish any publishing. Raises Incompatible for a later release's state."""
        try:
            asyncio.run(self._supervise(stop))
        except Incompatible as error:
            log.error("polling has stopped: %s", error)
            raise

    @contextmanager
    def running(self) -> Iterator[Future[None]]:
        """Poll in a thread for as long as the block lasts. The yielded future finishes early only if `run` raises."""
        stop = threading.Event()
        with ThreadPoolExecutor(1, "feeds") as thread:
            polling = thread.submit(self.run, stop)
            try:
                yield polling
            finally:
                stop.set()
        polling.result()

    async def _supervise(self, stop: threading.Event) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_DNS_THREADS))
        tasks: dict[tuple[object, ...], asyncio.Task[None]] = {}
        with self._new_poller() as poller:
            try:
                while not stop.is_set():
                    await self._reload_feeds()
                    for key in tasks.keys() - self._assigned.keys():
                        tasks.pop(key).cancel()
                    for number, key in enumerate([key for key in self._assigned if key not in tasks]):
                        tasks[key] = asyncio.create_task(
                            self._poll_forever(poller, key, number * _STAGGER_SECONDS)
                        )
                    await asyncio.to_thread(stop.wait, _RELOAD_SECONDS)
                    for task in tasks.values():
                        if task.done():
                            task.result()
            finally:
                for task in tasks.values():
                    task.cancel()
                await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _reload_feeds(self) -> None:
        """Read the list of feeds again. If it cannot be read, the previous list stays in use."""
        try:
            self._assigned = await asyncio.to_thread(self._active_feeds)
        except Incompatible:
            raise
        except TdtError as error:
            log.debug("the list of feeds cannot be read: %s", error)

    def _active_feeds(self) -> dict[tuple[object, ...], Feed]:
        """The feeds to poll. A feed's key changes when it is added again or resumed, which restarts its task."""
        mine = self._share([feed for feed in self._feeds.all() if not feed.settings.paused])
        return {(feed.id, feed.added, feed.retries): feed for feed in mine}

    async def _poll_forever(self, poller: FeedPoller, key: tuple[object, ...], wait: float) -> None:
        while True:
            await asyncio.sleep(wait)
            wait = (await poller.poll(self._assigned[key])).wait
