"""The archive in the SQLite file."""

from collections.abc import Iterable

from tdtstream.core.decision import Decision
from tdtstream.stores.archive import NEWEST, Bounds, Filed, filed, worth_filing
from tdtstream.stores.sqlite.database import Database

_TRIM = """DELETE FROM archive WHERE event = ?1
    AND number <= (SELECT number FROM archive WHERE event = ?1 ORDER BY number DESC LIMIT 1 OFFSET ?2)"""


class SqliteArchive:
    """See `Archive`."""

    def __init__(self, db: Database, bounds: Bounds | None = None) -> None:
        self._db, self._bounds = db, bounds or Bounds()

    def add(self, decisions: Iterable[Decision]) -> None:
        rows = worth_filing(decisions)
        with self._db.writing() as sql:
            sql.executemany("INSERT OR IGNORE INTO archive (id, event, packed) VALUES (?, ?, ?)", rows)
            sql.executemany(_TRIM, {(event_id, self._bounds.per_event) for _, event_id, _ in rows})
            while self._db.meta("archive_bytes") > self._bounds.total_bytes:
                sql.execute("DELETE FROM archive WHERE number = (SELECT min(number) FROM archive)")

    def forget(self, event_id: str) -> None:
        with self._db.writing() as sql:
            sql.execute("DELETE FROM archive WHERE event = ?", [event_id])

    def of(self, event_id: str, before: int = NEWEST, limit: int = -1) -> list[Filed]:
        query = (
            "SELECT number, packed FROM archive WHERE event = ? AND number < ? ORDER BY number DESC LIMIT ?"
        )
        return [filed(*row) for row in self._db.rows(query, event_id, before, limit)]

    def after(self, number: int, limit: int) -> list[Filed]:
        query = "SELECT number, packed FROM archive WHERE number > ? ORDER BY number LIMIT ?"
        return [filed(*row) for row in self._db.rows(query, number, limit)]

    def last(self) -> int:
        return int(self._db.meta("archive_number"))

    def latest(self) -> dict[str, int]:
        return dict(self._db.rows("SELECT event, max(number) FROM archive GROUP BY event"))
