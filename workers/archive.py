"""The archive worker: it stores matches, corrections and retractions for the desk, and drops removed events'."""

from tdtstream.cluster.records import decision_in
from tdtstream.stores.archive import RETRACTIONS
from tdtstream.stores.redis.archive import RedisArchive

from .stage import Batch, Stage


class ArchiveStage(Stage):
    name = "archive"
    source = "developments"

    def prepare(self) -> None:
        self._archive = RedisArchive(self.cluster.store.scripts)
        self._cursor: int | None = None

    def handle(self, batch: Batch) -> None:
        changes = self.cluster.store.changes(self._cursor)
        self._archive.add(decision for _, decision in batch.read(decision_in))
        gone = set(changes.removed)
        if changes.complete:
            gone = self._archive.latest().keys() - {event.id for event in changes.changed} - {RETRACTIONS}
        for event_id in gone:
            if self.cluster.store.event(event_id) is None:
                self._archive.forget(event_id)
        self._cursor = changes.cursor
