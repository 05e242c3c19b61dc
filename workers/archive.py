"""The archive worker: it files stories' versions and events' matches in the database."""

import time
from functools import cache

from tdtstream.cluster import Cluster
from tdtstream.cluster.records import decision_in, recalled_message, vector_in
from tdtstream.database.archive import Archive
from tdtstream.database.recall import recall_late
from tdtstream.database.retention import Retention
from tdtstream.database.search import SearchIndex

from .stage import Batch, Stage

_EXPIRY_SECONDS = 10


class ArchiveStage(Stage):
    """Matches are deleted after `match_days`, or never if that is 0."""

    name = "archive"
    source = "developments"
    also_reads = ("vectors",)

    def __init__(self, cluster: Cluster, match_days: float = 0) -> None:
        super().__init__(cluster)
        self._match_days, self._next_expiry = match_days, 0.0

    def prepare(self) -> None:
        index = SearchIndex(self.cluster.database, self.cluster.profile.analyser)
        self._archive = Archive(self.cluster.database, self.cluster.store, index)
        self._retention = Retention(self.cluster.database, index)
        listed = {event.id for event in self.cluster.store.changes(None).changed}
        for event_id in self._archive.latest().keys() - listed:
            self._archive.forget_if_removed(event_id)  # while no worker was running

    def handle(self, batch: Batch) -> None:
        exists = cache(lambda event_id: event_id is None or self.cluster.store.event(event_id) is not None)
        decisions = [each for _, each in batch.read(decision_in, "developments") if exists(each["event_id"])]
        versions = [weighed for _, weighed in batch.read(vector_in, "vectors")]
        self._archive.add(decisions, versions)
        if late := recall_late(self.cluster.database, self.cluster.store, versions) if versions else []:
            self.cluster.send(recalled_message(self.cluster.settings, version) for version in late)
        self._archive.follow_events()
        self._retention.keep_up(time.time(), self.cluster.documents)
        if (
            self._match_days
            and (now := time.time()) > self._next_expiry
            and not self._archive.expire(self._match_days, now)
        ):
            self._next_expiry = now + _EXPIRY_SECONDS
