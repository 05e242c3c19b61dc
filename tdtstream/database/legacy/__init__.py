"""Import what earlier releases kept outside the database. `serve` does so at each start, and so does `tdtstream init`.

Each subject has a module here, which deletes its old data only after the database has committed it. So an import that
is killed can be run again, and one that finds nothing to do is quick.
"""

from tdtstream.database.archive import Archive
from tdtstream.database.legacy import archive, outbox
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.stores.redis.store import RedisStore
from tdtstream.stores.sqlite.store import SqliteStore


def import_from_state_file(
    database: SqliteDatabase, store: SqliteStore, into: Archive, weigh: archive.Weigh
) -> None:
    """Move the state file's old tables into the database's."""
    outbox.from_state_file(database)
    archive.from_state_file(into, database.file, store, weigh)


def import_from_redis(store: RedisStore, into: Archive, weigh: archive.Weigh) -> None:
    """Move Redis's old keys into the database."""
    archive.from_redis(into, store, weigh)
