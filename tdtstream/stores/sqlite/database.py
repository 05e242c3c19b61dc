"""The one SQLite file of `tdtstream serve`, shared by threads and by processes."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tdtstream.core.errors import BadInput, Unavailable, require_format
from tdtstream.stores.sqlite.migrating import FORMAT, migrate

_APPLICATION = int.from_bytes(b"tdts")


class Database:
    """Each thread has its own connection, so that readers never wait. Any call may raise Unavailable."""

    def __init__(self, path: Path | str) -> None:
        self.path = path
        self.on_rollback: list[Callable[[], object]] = []
        """Called with the write lock held, for whatever mirrors the file in memory."""
        self.failure: str | None = None
        """Why the last write failed, or None if it succeeded."""
        self._local, self._writer = threading.local(), threading.RLock()
        if self._format() < FORMAT:
            self.rows("PRAGMA journal_mode = WAL")
            with self.writing() as sql:
                migrate(sql)
                sql.execute(f"PRAGMA application_id = {_APPLICATION}")

    def _format(self) -> int:
        """0 for a new file. Refuses one that is another program's, or a later release's."""
        query = """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
                   FROM pragma_application_id, pragma_user_version"""
        ((application, found, tables),) = self.rows(query)
        if tables and application != _APPLICATION:
            raise BadInput(f"{self.path} is another program's database")
        require_format(str(self.path), found, FORMAT)
        return int(found)

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._errors():
            return self._connection().execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def meta(self, name: str) -> Any:
        return self.value("SELECT value FROM meta WHERE name = ?", name)

    def totals(self) -> tuple[int, int]:
        """How many events there are, and how many stories have been taken in."""
        return self.value("SELECT count(*) FROM events"), self.value("SELECT max(seq) FROM counted") or 0

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on the disk when the block ends. A block inside another joins it."""
        with self._writer, self._errors(writing=True):
            connection = self._connection()
            if connection.in_transaction:
                yield connection
                return
            changes = connection.total_changes
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield connection
                connection.commit()
                if connection.total_changes != changes:
                    self.failure = None
            except BaseException as error:
                connection.rollback()
                if connection.total_changes != changes or isinstance(error, sqlite3.Error):
                    for forget in self.on_rollback:
                        forget()
                raise

    def close(self) -> None:
        """Close this thread's connection. The others close as their threads end."""
        if connection := self._local.__dict__.pop("connection", None):
            connection.close()

    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;")
            self._local.connection = connection
        return connection

    @contextmanager
    def _errors(self, *, writing: bool = False) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if writing:
                self.failure = f"{self.path} cannot be written: {error}"
            raise Unavailable(f"{self.path}: {error}") from error
