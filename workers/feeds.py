"""The feeds worker: the poller, with its stories going to Kafka and its memory in Redis."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import get_args

import xxhash
from prometheus_client import Counter, Gauge

from tdtstream.cluster import Cluster
from tdtstream.core.errors import Emptied, Unavailable
from tdtstream.core.feed import Feed, FeedSettings, FeedState, feed_id
from tdtstream.feeds.polling import Poll, PollOutcome, PollSettings
from tdtstream.feeds.scheduler import FeedScheduler
from tdtstream.stores.feeds import FeedList
from tdtstream.stores.redis.feeds import RedisFeedMemory
from tdtstream.stores.redis.scripts import Scripts

from .process import Process

POLLS = Counter("tdtstream_feed_polls_total", "Polls of feeds, by how they ended", ["outcome"])
PUBLISHED = Counter("tdtstream_feed_stories_total", "Stories published from feeds")
FEEDS = Gauge("tdtstream_feeds", "All the listed feeds, whoever polls them, by their state", ["state"])

_CHECK_EVERY = 3


def poll_feeds(
    process: Process, cluster: Cluster, named: Mapping[str, FeedSettings], settings: PollSettings
) -> None:
    """Return once the process is stopping. Polling begins when both servers answer and `init` has run."""
    scripts = Scripts(cluster.settings.redis, cluster.settings.namespace, analyser="")
    feeds, memory = FeedList(cluster.documents), RedisFeedMemory(scripts)
    for outcome in get_args(PollOutcome):
        POLLS.labels(outcome)

    def servers_answer(starting: bool) -> bool:
        process.beat()
        try:
            scripts.call("state")
            with cluster.topics() as topics:
                topics.require("stories")
            if starting:
                feeds.adopt(named, drop_others=False)
            states = [report.state for report in feeds.reports()]
        except (Unavailable, Emptied) as error:
            process.report(f"not ready to publish: {error}")
            return False
        for state in get_args(FeedState):
            FEEDS.labels(state).set(states.count(state))
        process.report(None)
        return True

    while not servers_answer(starting=True):
        if process.stopping.wait(1):
            return
    share = partial(_share, memory, process.id, [feed_id(url) for url in named])
    with FeedScheduler(
        feeds, cluster.publish, memory, settings, share=share, on_poll=_count
    ).running() as polling:
        while not (process.stopping.wait(_CHECK_EVERY) or polling.done()):
            servers_answer(starting=False)
    with suppress(Unavailable):
        memory.leave(process.id)


def _share(memory: RedisFeedMemory, me: str, named: Sequence[str], feeds: Sequence[Feed]) -> list[Feed]:
    """Each feed goes to the worker whose name hashes highest with it, so few move when a worker comes or goes.

    One that --feed names is shared among the workers that name it, since the others may not reach its host.
    """
    workers = memory.roll_call(me, named)

    def poller_of(feed: Feed) -> str | None:
        naming = [name for name, ids in workers.items() if feed.id in ids]
        able = naming if naming or feed.from_flag else list(workers)
        return max(
            able, key=lambda name: xxhash.xxh3_64_intdigest(f"{name} {feed.id}".encode()), default=None
        )

    return [feed for feed in feeds if poller_of(feed) == me]


def _count(poll: Poll) -> None:
    POLLS.labels(poll.outcome).inc()
    PUBLISHED.inc(poll.published)
