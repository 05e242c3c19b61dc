"""Import the archive that earlier releases kept, with the text of the stories that the stream's store still has."""

from collections.abc import Iterable

from tdtstream.database.archive import Archive
from tdtstream.database.base import Database
from tdtstream.database.decisions import Filed, unpack_decision
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.stores.redis.old_archive import delete_old_archive, old_archive
from tdtstream.stores.redis.store import RedisStore
from tdtstream.stores.sqlite.store import SqliteStore

_PAGE = 500


def from_state_file(database: SqliteDatabase, store: SqliteStore) -> None:
    file, archive, last = database.file, Archive(database, store), 0
    exists = "SELECT 1 FROM sqlite_master WHERE name = 'archive'"
    if not file.value(exists):
        return
    with file.writing() as sql:
        if file.value(exists):  # another process may have come first
            query = "SELECT number, packed FROM archive WHERE number > ? ORDER BY number LIMIT ?"
            while page := file.rows(query, last, _PAGE):
                _file(archive, page)
                last = page[-1][0]
            sql.execute("DROP TRIGGER IF EXISTS event_removed")
            sql.execute("DROP TABLE archive")
            sql.execute("DELETE FROM meta WHERE name IN ('archive_bytes', 'archive_number')")


def from_redis(database: Database, store: RedisStore) -> None:
    archive = Archive(database, store)
    for page in old_archive(store.scripts, _PAGE):
        _file(archive, page)
    delete_old_archive(store.scripts)


def _file(archive: Archive, page: Iterable[tuple[int, bytes]]) -> None:
    """The numbers are kept, because clients of the API and readers' browsers remember them."""
    filed = [Filed(number, unpack_decision(packed)) for number, packed in page]
    archive.add_numbered(filed, archive.retained(decision for _, decision in filed))
