"""Open a system's database and documents without loading a profile or a scorer."""

from functools import lru_cache

from tdtstream.cluster import Cluster
from tdtstream.database.base import Database
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.legacy import outbox
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.stores.documents import Documents
from tdtstream.stores.sqlite.state_file import StateFile


@lru_cache(maxsize=1)
def database_of(system: Cluster | StateFile) -> Database:
    """Return the database, once it has the outboxes and feeds that an earlier release kept elsewhere."""
    if isinstance(system, Cluster):
        system.import_outboxes_and_feeds()
        return system.database
    database = SqliteDatabase(system)
    outbox.from_state_file(database)
    return database


def documents_of(system: Cluster | StateFile) -> Documents:
    return system.desk_documents if isinstance(system, Cluster) else DatabaseDocuments(database_of(system))
