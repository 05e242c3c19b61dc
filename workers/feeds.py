"""The feeds worker: the poller, with its stories going to Kafka and its memory in Redis."""

from collections.abc import Sequence
from typing import cast, get_args

from prometheus_client import Counter

from tdtstream.cluster import Cluster
from tdtstream.core.errors import Emptied, Unavailable
from tdtstream.feeds.poller import Poll, Poller, PollOutcome
from tdtstream.stores.redis.scripts import Scripts

from .process import Process

POLLS = Counter("tdtstream_feed_polls_total", "Polls of feeds, by how they ended", ["outcome"])
PUBLISHED = Counter("tdtstream_feed_stories_total", "Stories published from feeds")

FORGOTTEN_AFTER = 30 * 86_400
"""Seconds that the memory of a feed outlasts its last poll."""
_CHECK_EVERY = 3


class RedisState:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    def get(self, key: str) -> bytes | None:
        with self._scripts.errors():
            return cast(bytes | None, self._scripts.client.getex(self._name(key), ex=FORGOTTEN_AFTER))

    def put(self, key: str, value: bytes) -> None:
        with self._scripts.errors():
            self._scripts.client.set(self._name(key), value, ex=FORGOTTEN_AFTER)

    def _name(self, key: str) -> str:
        return f"{{{self._scripts.namespace}}}:{key}"


def poll_feeds(process: Process, cluster: Cluster, urls: Sequence[str], interval: float) -> None:
    """Return once the process is stopping. Polling begins when both servers answer and `init` has run."""
    scripts = Scripts(cluster.settings.redis, cluster.settings.namespace, analyser="")
    poller = Poller(urls, cluster.publish, RedisState(scripts), interval=interval, on_poll=_count)
    for outcome in get_args(PollOutcome):
        POLLS.labels(outcome)
    while not _servers_answer(process, cluster, scripts):
        if process.stopping.wait(1):
            return
    with poller.running() as polling:
        while not (process.stopping.wait(_CHECK_EVERY) or polling.done()):
            _servers_answer(process, cluster, scripts)


def _servers_answer(process: Process, cluster: Cluster, scripts: Scripts) -> bool:
    process.beat()
    try:
        scripts.call("state")
        with cluster.topics() as topics:
            topics.require("stories")
    except (Unavailable, Emptied) as error:
        process.report(f"not ready to publish: {error}")
        return False
    process.report(None)
    return True


def _count(poll: Poll) -> None:
    POLLS.labels(poll.outcome).inc()
    PUBLISHED.inc(poll.published)
