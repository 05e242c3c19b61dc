"""The outbox as tables in a SQLite file that it may share with others."""

import copy
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from tdtstream.core.errors import Unavailable
from tdtstream.stores.outbox import Change, Delivery, Note, OutboxLimits, Sizes

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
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
    def __init__(self, path: Path | str, limits: OutboxLimits = OutboxLimits()) -> None:  # noqa: B008
        self.limits = limits
        self._lock = threading.Lock()
        try:
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.executescript(SCHEMA)
        except sqlite3.Error as error:
            raise Unavailable(f"{path}: {error}") from error

    def within(self, connection: sqlite3.Connection) -> "SqliteOutbox":
        """The same outbox through the caller's connection: its writes join the transaction open there."""
        joined = copy.copy(self)
        joined._db, joined._lock = connection, threading.Lock()
        return joined

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def apply(self, endpoint: str, change: Change) -> None:
        with self._writing() as db:
            for delivery in change.add:
                row = (endpoint, delivery.key, delivery.due, delivery.encode())
                db.execute("INSERT OR IGNORE INTO alerts_waiting VALUES (?, ?, ?, ?)", row)
                db.execute("DELETE FROM alerts_dead WHERE endpoint = ? AND key = ?", row[:2])
            db.executemany(
                "UPDATE alerts_waiting SET due = ?, delivery = ? WHERE endpoint = ? AND key = ?",
                [(each.due, each.encode(), endpoint, each.key) for each in change.postpone],
            )
            for delivery in change.remove:
                self._remove(endpoint, delivery.key)
            dying = [(each.key, each.encode()) for each in change.bury]
            self._bury(endpoint, dying)
            if change.add:
                self._bury(endpoint, self._held_too_many(endpoint, change.now))
                self._bury(endpoint, self._overflow(endpoint))
            if change.notes:
                self._write_notes(endpoint, change.notes)

    def due(self, endpoint: str, now: float, limit: int) -> list[Delivery]:
        query = (
            "SELECT delivery FROM alerts_waiting WHERE endpoint = ? AND due <= ? ORDER BY due, key LIMIT ?"
        )
        return [Delivery.decode(stored) for (stored,) in self._read(query, endpoint, now, limit)]

    def dead(self, endpoint: str) -> list[Delivery]:
        query = "SELECT delivery FROM alerts_dead WHERE endpoint = ? ORDER BY death"
        return [Delivery.decode(stored) for (stored,) in self._read(query, endpoint)]

    def notes(self, endpoint: str, keys: Sequence[str]) -> dict[str, Note]:
        query = """SELECT key, version, text FROM alerts_notes
                   WHERE endpoint = ? AND key IN (SELECT value FROM json_each(?))"""
        rows = self._read(query, endpoint, msgspec.json.encode(keys).decode())
        return {key: Note(version, text) for key, version, text in rows}

    def sizes(self, endpoint: str) -> Sizes:
        query = """SELECT (SELECT count(*) FROM alerts_waiting WHERE endpoint = ?),
                          (SELECT count(*) FROM alerts_dead WHERE endpoint = ?),
                          (SELECT coalesce(max(dropped), 0) FROM alerts_endpoints WHERE endpoint = ?)"""
        return Sizes(*self._read(query, endpoint, endpoint, endpoint)[0])

    def claim(self, endpoint: str, owner: str, now: float, until: float) -> bool:
        statement = """INSERT INTO alerts_endpoints (endpoint, owner, until) VALUES (?, ?, ?)
                       ON CONFLICT DO UPDATE SET owner = excluded.owner, until = excluded.until
                       WHERE owner = excluded.owner OR until <= ?"""
        with self._writing() as db:
            return db.execute(statement, (endpoint, owner, until, now)).rowcount == 1

    def _remove(self, endpoint: str, key: str) -> bool:
        statement = "DELETE FROM alerts_waiting WHERE endpoint = ? AND key = ?"
        return self._db.execute(statement, (endpoint, key)).rowcount == 1

    def _held_too_many(self, endpoint: str, now: float | None) -> list[tuple[str, str]]:
        query = "SELECT count(*), count(*) FILTER (WHERE due > ?) FROM alerts_waiting WHERE endpoint = ?"
        waiting, held = self._db.execute(query, (now, endpoint)).fetchone()
        surplus = min(waiting - self.limits.waiting, held - self.limits.waiting // 2)
        query = (
            "SELECT key, delivery FROM alerts_waiting WHERE endpoint = ? ORDER BY due DESC, key DESC LIMIT ?"
        )
        return self._db.execute(query, (endpoint, max(surplus, 0))).fetchall()

    def _overflow(self, endpoint: str) -> list[tuple[str, str]]:
        query = """SELECT key, delivery FROM alerts_waiting WHERE endpoint = ?
                   ORDER BY due DESC, key DESC LIMIT -1 OFFSET ?"""
        return self._db.execute(query, (endpoint, self.limits.waiting)).fetchall()[::-1]

    def _bury(self, endpoint: str, dying: list[tuple[str, str]]) -> None:
        rows = [(endpoint, key, stored) for key, stored in dying if self._remove(endpoint, key)]
        if not rows:
            return
        self._db.executemany("INSERT INTO alerts_dead (endpoint, key, delivery) VALUES (?, ?, ?)", rows)
        dropped = self._db.execute(
            """DELETE FROM alerts_dead WHERE death IN (
                   SELECT death FROM alerts_dead WHERE endpoint = ? ORDER BY death DESC LIMIT -1 OFFSET ?)""",
            (endpoint, self.limits.dead),
        ).rowcount
        self._db.execute(
            """INSERT INTO alerts_endpoints (endpoint, dropped) VALUES (?, ?)
               ON CONFLICT DO UPDATE SET dropped = dropped + excluded.dropped""",
            (endpoint, dropped),
        )

    def _write_notes(self, endpoint: str, notes: dict[str, Note]) -> None:
        query = "SELECT coalesce(max(written), 0) FROM alerts_notes WHERE endpoint = ?"
        (last,) = self._db.execute(query, (endpoint,)).fetchone()
        self._db.executemany(
            """INSERT INTO alerts_notes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET written = excluded.written, version = excluded.version, text = excluded.text
               WHERE excluded.version >= version""",
            [(endpoint, key, last + n, *note) for n, (key, note) in enumerate(notes.items(), 1)],
        )
        oldest = last + len(notes) - self.limits.notes
        self._db.execute("DELETE FROM alerts_notes WHERE endpoint = ? AND written <= ?", (endpoint, oldest))

    def _read(self, query: str, *values: object) -> list[Any]:
        with self._using() as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._using() as db:
            if db.in_transaction:
                yield db
            else:
                db.execute("BEGIN IMMEDIATE")
                with db:
                    yield db

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._db
        except sqlite3.OperationalError as error:
            raise Unavailable(f"The outbox cannot be used: {error}") from error
