"""The archive of matches, in the state file."""

import sqlite3
from collections.abc import Iterable, Sequence

from tdtstream.core.decision import Decision
from tdtstream.stores.archive import ALL, NEWEST, RETRACTIONS, Bounds, Filed, filed, worth_filing
from tdtstream.stores.sqlite.database import Database

_FILE = """INSERT INTO archive (id, event, story, seq, developed, packed) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET packed = excluded.packed, developed = 1 WHERE excluded.developed > developed"""
_SURPLUS = "SELECT number FROM archive WHERE event = ? ORDER BY number DESC LIMIT -1 OFFSET ?"
_DROP = """DELETE FROM archive WHERE number = :number OR number IN (
    SELECT older.number FROM archive AS dropped JOIN archive AS older INDEXED BY archive_by_story USING (story)
    WHERE dropped.number = :number AND older.seq < dropped.seq AND dropped.event IN (older.event, :retractions))"""


class SqliteArchive:
    """See `Archive`."""

    def __init__(self, db: Database, bounds: Bounds | None = None) -> None:
        self._db, self._bounds = db, bounds or Bounds()

    def add(self, decisions: Iterable[Decision]) -> None:
        rows = worth_filing(decisions)
        with self._db.writing() as sql:
            sql.executemany(_FILE, rows)
            for event_id in {row.event for row in rows}:
                for (number,) in self._db.rows(_SURPLUS, event_id, self._bounds.per_event):
                    _drop(sql, number)
            while self._db.meta("archive_bytes") > self._bounds.total_bytes:
                _drop(sql, self._db.value("SELECT min(number) FROM archive"))

    def discard(self, decision_ids: Sequence[str]) -> None:
        with self._db.writing() as sql:
            sql.executemany("DELETE FROM archive WHERE id = ?", [(each,) for each in decision_ids])

    def forget(self, event_id: str) -> None:
        with self._db.writing() as sql:
            sql.execute("DELETE FROM archive WHERE event = ?", [event_id])

    def of(self, event_id: str, before: int = NEWEST, limit: int = ALL) -> list[Filed]:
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


def _drop(sql: sqlite3.Connection, number: int) -> None:
    """Delete a decision, and the decisions on the story's earlier versions that it superseded."""
    sql.execute(_DROP, {"number": number, "retractions": RETRACTIONS})
