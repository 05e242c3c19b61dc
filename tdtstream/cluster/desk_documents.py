"""The desk's documents in a cluster: feeds, losses, secrets and the like."""

from typing import TYPE_CHECKING

from tdtstream.database.documents import DatabaseDocuments
from tdtstream.stores.documents import DESK_KINDS
from tdtstream.stores.losses import KIND as LOSSES

if TYPE_CHECKING:
    from tdtstream.cluster.documents import TopicDocuments
    from tdtstream.database.postgres import PostgresDatabase

_DESK_LOSSES = ("alerts/", "items/", "events/")
"""Name prefixes of the losses that belong in the database, because no stream worker writes them."""


class DeskDocuments:
    """See `Documents`. They are in the database, except for the losses of the workers that read Kafka.

    Those workers must be able to record a loss without a database, so they use the topic. Reading and dismissing
    losses covers both places. The first call moves to the database what earlier releases kept on the topic.
    """

    def __init__(self, database: "PostgresDatabase", topic: "TopicDocuments") -> None:
        self._database, self._topic = database, topic
        self._has_imported = False

    def get(self, kind: str, name: str) -> bytes | None:
        return self.all(kind).get(name) if kind == LOSSES else self._stored().get(kind, name)

    def all(self, kind: str) -> dict[str, bytes]:
        if kind != LOSSES:
            return self._stored().all(kind)
        return (self._stored().all(kind) if self._database.named else {}) | self._topic.all(kind)

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        if kind == LOSSES and self._topic.get(kind, name) is not None:
            self._topic.put(kind, name, value)
        else:
            self._stored().put(kind, name, value)

    def import_from_topic(self) -> None:
        """Delete each kind from the topic only after the database has it."""
        self._database.prepare()
        for kind in DESK_KINDS:
            found = self._topic.latest(kind)
            old = {name: found[name] for name in found if kind != LOSSES or name.startswith(_DESK_LOSSES)}
            if old:
                DatabaseDocuments(self._database).add_missing(kind, old)
                self._topic.put_many(kind, dict.fromkeys(old))
        self._has_imported = True

    def _stored(self) -> DatabaseDocuments:
        if not self._has_imported:
            self.import_from_topic()
        return DatabaseDocuments(self._database)
