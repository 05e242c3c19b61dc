"""The feeds worker. It polls feeds, publishes their stories to Kafka, and keeps its polling state in the database."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import get_args

import xxhash
from prometheus_client import Counter, Gauge
from tenacity import RetryError, Retrying, retry_if_not_result, stop_when_event_set, wait_fixed

from tdtstream.cluster import Cluster
from tdtstream.core.errors import Emptied, Unavailable
from tdtstream.core.feed import Feed, FeedSettings, FeedState, feed_id
from tdtstream.database.documents import DatabaseFeedMemory
from tdtstream.feeds.polling import Poll, PollOutcome, PollSettings
from tdtstream.feeds.scheduler import FeedScheduler
from tdtstream.stores.feeds import FeedList
from tdtstream.stores.redis.roll_call import RollCall
from tdtstream.stores.redis.scripts import Scripts

from .process import Process

POLLS = Counter("tdtstream_feed_polls_total", "Polls of feeds, by how they ended", ["outcome"])
PUBLISHED = Counter("tdtstream_feed_stories_total", "Stories published from feeds")
FEEDS = Gauge("tdtstream_feeds", "All listed feeds, by state", ["state"])

_CHECK_SECONDS = 3


def poll_feeds(
    process: Process, cluster: Cluster, named: Mapping[str, FeedSettings], settings: PollSettings
) -> None:
    """Poll until the process stops. Polling begins when all three servers answer and `init` has run."""
    scripts = Scripts(cluster.settings.redis, cluster.settings.namespace, analyser="")
    feeds, memory = FeedList(cluster.desk_documents), DatabaseFeedMemory(cluster.database)
    roll_call = RollCall(scripts)
    for outcome in get_args(PollOutcome):
        POLLS.labels(outcome)

    def check_servers(starting: bool) -> bool:
        process.beat()
        try:
            scripts.call("state")
            with cluster.topics() as topics:
                topics.require("stories")
            if starting:
                cluster.import_outboxes_and_feeds()
                feeds.adopt(named, drop_others=False)
            states = [report.state for report in feeds.reports()]
        except (Unavailable, Emptied) as error:
            process.report(f"not ready to publish: {error}")
            return False
        for state in get_args(FeedState):
            FEEDS.labels(state).set(states.count(state))
        process.report(None)
        return True

    until_stopped = stop_when_event_set(process.stopping)
    try:
        Retrying(stop=until_stopped, wait=wait_fixed(1), retry=retry_if_not_result(bool))(
            check_servers, starting=True
        )
    except RetryError:
        return
    share = partial(_share, roll_call, process.id, [feed_id(url) for url in named])
    with FeedScheduler(
        feeds, cluster.publish, memory, settings, share=share, on_poll=_count
    ).running() as polling:
        while not (process.stopping.wait(_CHECK_SECONDS) or polling.done()):
            check_servers(starting=False)
    with suppress(Unavailable):
        roll_call.leave(process.id)


def _share(roll_call: RollCall, me: str, named: Sequence[str], feeds: Sequence[Feed]) -> list[Feed]:
    """This worker's feeds, by rendezvous hashing, so that few feeds move when a worker joins or leaves.

    A feed from --feed goes only to workers that were given that flag, since the others may not reach its host.
    """
    workers = roll_call.answer(me, named)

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
