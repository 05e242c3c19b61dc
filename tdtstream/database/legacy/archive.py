"""Import the archive that earlier releases kept, with the stories that the stream's store still has."""

from collections.abc import Callable, Iterable

from more_itertools import chunked, peekable

from tdtstream.core.vectors import Weighed
from tdtstream.database.archive import Archive
from tdtstream.database.decisions import Filed, unpack_decision
from tdtstream.stores.base import Entry, Store
from tdtstream.stores.redis.old_archive import delete_old_archive, old_archive
from tdtstream.stores.redis.store import RedisStore
from tdtstream.stores.sqlite.state_file import StateFile

Weigh = Callable[[Entry], Weighed]

_PAGE = 500


def from_state_file(archive: Archive, file: StateFile, store: Store, weigh: Weigh) -> None:
    exists = "SELECT 1 FROM sqlite_master WHERE name = 'archive'"
    if not file.value(exists):
        return
    with file.writing() as sql:
        if file.value(exists):  # another process may have come first
            rows = sql.execute("SELECT number, packed FROM archive ORDER BY number")
            _file(archive, store, weigh, chunked(rows, _PAGE))
            sql.execute("DROP TRIGGER IF EXISTS event_removed")
            sql.execute("DROP TABLE archive")
            sql.execute("DELETE FROM meta WHERE name IN ('archive_bytes', 'archive_number')")


def from_redis(archive: Archive, store: RedisStore, weigh: Weigh) -> None:
    if pages := peekable(old_archive(store.scripts, _PAGE)):
        _file(archive, store, weigh, pages)
    delete_old_archive(store.scripts)


def _file(archive: Archive, store: Store, weigh: Weigh, pages: Iterable[list[tuple[int, bytes]]]) -> None:
    """The decisions keep their numbers, because clients of the API and readers' browsers remember them."""
    for seqs in chunked(store.retained(), _PAGE):
        archive.add([], [weigh(entry) for entry in store.entries(seqs)])
    for page in pages:
        archive.add_numbered(Filed(number, unpack_decision(packed)) for number, packed in page)
