"""How a system of either kind stands, found without loading the engine."""

from tdtstream.cluster import Cluster, status
from tdtstream.stores.sqlite.database import Database
from tdtstream.stores.sqlite.documents import SqliteDocuments


def survey(system: Cluster | Database) -> status.Status:
    if isinstance(system, Cluster):
        return status.survey(system)
    found = status.Status(str(system.path))
    found.events, found.stories = system.totals()
    status.look_at_documents(SqliteDocuments(system), found)
    return found
