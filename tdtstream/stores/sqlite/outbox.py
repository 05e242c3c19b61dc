"""The outbox of alerts, as tables in the state file."""

import sqlite3
from collections.abc import Sequence

from tdtstream.stores.outbox import Change, Delivery, Note, OutboxLimits, Sizes
from tdtstream.stores.sqlite.database import Database, json_array

_SCHEMA = """
CREATE TABLE IF NOT EXISTS alerts_endpoints (
    endpoint TEXT PRIMARY KEY, owner TEXT, until REAL DEFAULT 0, dropped INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS alerts_waiting (
    endpoint TEXT, key TEXT, due REAL, delivery TEXT, UNIQUE (endpoint, key));
CREATE INDEX IF NOT EXISTS alerts_waiting_by_due ON alerts_waiting (endpoint, due, key);
CREATE TABLE IF NOT EXISTS alerts_dead (
    death INTEGER PRIMARY KEY, endpoint TEXT, key TEXT, delivery TEXT, UNIQUE (endpoint, key));
CREATE INDEX IF NOT EXISTS alerts_dead_by_death ON alerts_dead (endpoint, death);
CREATE TABLE IF NOT EXISTS alerts_notes (
    endpoint TEXT, key TEXT, written INTEGER, version INTEGER, text TEXT, UNIQUE (endpoint, key));
CREATE INDEX IF NOT EXISTS alerts_notes_by_age ON alerts_notes (endpoint, written);
"""


class SqliteOutbox:
    """See `Outbox`. Changes made inside `db.writing()` commit with that transaction."""

    def __init__(self, db: Database, limits: OutboxLimits = OutboxLimits()) -> None:  # noqa: B008
        self._db, self.limits = db, limits
        if not db.value("SELECT 1 FROM sqlite_master WHERE name = 'alerts_notes_by_age'"):
            with db.writing() as sql:
                for statement in _SCHEMA.split(";"):
                    sql.execute(statement)

    def apply(self, endpoint: str, change: Change) -> None:
        with self._db.writing() as sql:
            for delivery in change.add:
                row = (endpoint, delivery.key, delivery.due, delivery.encode())
                sql.execute("INSERT OR IGNORE INTO alerts_waiting VALUES (?, ?, ?, ?)", row)
                sql.execute("DELETE FROM alerts_dead WHERE endpoint = ? AND key = ?", row[:2])
            sql.executemany(
                "UPDATE alerts_waiting SET due = ?, delivery = ? WHERE endpoint = ? AND key = ?",
                [(each.due, each.encode(), endpoint, each.key) for each in change.postpone],
            )
            for delivery in change.remove:
                _remove(sql, endpoint, delivery.key)
            dying = [(each.key, each.encode()) for each in change.bury]
            self._bury(sql, endpoint, dying)
            if change.add:
                self._bury(sql, endpoint, self._held_too_many(endpoint, change.now))
                self._bury(sql, endpoint, self._overflow(endpoint))
            if change.notes:
                self._write_notes(sql, endpoint, change.notes)

    def due(self, endpoint: str, now: float, limit: int) -> list[Delivery]:
        query = (
            "SELECT delivery FROM alerts_waiting WHERE endpoint = ? AND due <= ? ORDER BY due, key LIMIT ?"
        )
        return [Delivery.decode(stored) for (stored,) in self._db.rows(query, endpoint, now, limit)]

    def dead(self, endpoint: str) -> list[Delivery]:
        query = "SELECT delivery FROM alerts_dead WHERE endpoint = ? ORDER BY death"
        return [Delivery.decode(stored) for (stored,) in self._db.rows(query, endpoint)]

    def notes(self, endpoint: str, keys: Sequence[str]) -> dict[str, Note]:
        query = """SELECT key, version, text FROM alerts_notes
                   WHERE endpoint = ? AND key IN (SELECT value FROM json_each(?))"""
        rows = self._db.rows(query, endpoint, json_array(keys))
        return {key: Note(version, text) for key, version, text in rows}

    def sizes(self, endpoint: str) -> Sizes:
        query = """SELECT (SELECT count(*) FROM alerts_waiting WHERE endpoint = ?),
                          (SELECT count(*) FROM alerts_dead WHERE endpoint = ?),
                          (SELECT coalesce(max(dropped), 0) FROM alerts_endpoints WHERE endpoint = ?)"""
        return Sizes(*self._db.rows(query, endpoint, endpoint, endpoint)[0])

    def claim(self, endpoint: str, owner: str, now: float, until: float) -> bool:
        statement = """INSERT INTO alerts_endpoints (endpoint, owner, until) VALUES (?, ?, ?)
                       ON CONFLICT DO UPDATE SET owner = excluded.owner, until = excluded.until
                       WHERE owner = excluded.owner OR until <= ?"""
        with self._db.writing() as sql:
            return sql.execute(statement, (endpoint, owner, until, now)).rowcount == 1

    def _held_too_many(self, endpoint: str, now: float | None) -> list[tuple[str, str]]:
        query = "SELECT count(*), count(*) FILTER (WHERE due > ?) FROM alerts_waiting WHERE endpoint = ?"
        waiting, held = self._db.rows(query, now, endpoint)[0]
        surplus = min(waiting - self.limits.waiting, held - self.limits.waiting // 2)
        query = (
            "SELECT key, delivery FROM alerts_waiting WHERE endpoint = ? ORDER BY due DESC, key DESC LIMIT ?"
        )
        return self._db.rows(query, endpoint, max(surplus, 0))

    def _overflow(self, endpoint: str) -> list[tuple[str, str]]:
        query = """SELECT key, delivery FROM alerts_waiting WHERE endpoint = ?
                   ORDER BY due DESC, key DESC LIMIT -1 OFFSET ?"""
        return self._db.rows(query, endpoint, self.limits.waiting)[::-1]

    def _bury(self, sql: sqlite3.Connection, endpoint: str, dying: list[tuple[str, str]]) -> None:
        rows = [(endpoint, key, stored) for key, stored in dying if _remove(sql, endpoint, key)]
        if not rows:
            return
        sql.executemany("INSERT INTO alerts_dead (endpoint, key, delivery) VALUES (?, ?, ?)", rows)
        dropped = sql.execute(
            """DELETE FROM alerts_dead WHERE death IN (
                   SELECT death FROM alerts_dead WHERE endpoint = ? ORDER BY death DESC LIMIT -1 OFFSET ?)""",
            (endpoint, self.limits.dead),
        ).rowcount
        sql.execute(
            """INSERT INTO alerts_endpoints (endpoint, dropped) VALUES (?, ?)
               ON CONFLICT DO UPDATE SET dropped = dropped + excluded.dropped""",
            (endpoint, dropped),
        )

    def _write_notes(self, sql: sqlite3.Connection, endpoint: str, notes: dict[str, Note]) -> None:
        query = "SELECT coalesce(max(written), 0) FROM alerts_notes WHERE endpoint = ?"
        last = self._db.value(query, endpoint)
        sql.executemany(
            """INSERT INTO alerts_notes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET written = excluded.written, version = excluded.version, text = excluded.text
               WHERE excluded.version >= version""",
            [(endpoint, key, last + n, *note) for n, (key, note) in enumerate(notes.items(), 1)],
        )
        oldest = last + len(notes) - self.limits.notes
        sql.execute("DELETE FROM alerts_notes WHERE endpoint = ? AND written <= ?", (endpoint, oldest))


def _remove(sql: sqlite3.Connection, endpoint: str, key: str) -> bool:
    """Remove a waiting delivery. Return whether it was there."""
    statement = "DELETE FROM alerts_waiting WHERE endpoint = ? AND key = ?"
    return sql.execute(statement, (endpoint, key)).rowcount == 1
