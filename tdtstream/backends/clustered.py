"""The back end on Kafka and Redis, where the workers do the tracking."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager

from tdtstream.cluster import Cluster
from tdtstream.core.decision import Decision
from tdtstream.core.story import Story
from tdtstream.engine.registry import Registry
from tdtstream.stores.redis.archive import RedisArchive

log = logging.getLogger("tdtstream.desk")


class Clustered:
    """See `Backend`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.archive = RedisArchive(cluster.store.scripts)
        self.registry = Registry(cluster.store, cluster.profile, self.archive)

    def prepare(self) -> None:
        self._cluster.store.seq()
        self._cluster.connect()

    def publish(self, stories: Sequence[Story], wait: bool = False) -> None:
        published = self._cluster.publish(stories)
        if wait:
            self._cluster.wait(
                published, lambda stage: log.warning("waiting: no %s worker is running", stage)
            )

    def announce(self, decisions: Sequence[Decision]) -> None:
        """They are filed here as well as by the worker, so that a second backfill finds them at once."""
        self._cluster.publish_decisions(decisions)
        self.archive.add(decisions)

    def together(self) -> AbstractContextManager[object]:
        return self._cluster.store.together()
