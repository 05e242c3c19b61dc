"""The state file of `tdtstream serve`: one SQLite database, shared by threads and by processes."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from filelock import BaseFileLock, FileLock, Timeout

from tdtstream.core.errors import BadInput, Unavailable, require_format
from tdtstream.stores.sqlite.migrating import FORMAT, migrate

LOCK_TIMEOUT_SECONDS = 60

_APPLICATION_ID = int.from_bytes(b"tdts")


def writer_lock(path: Path | str) -> BaseFileLock:
    """The lock that lets one process at a time write a database. It is the file PATH-lock.

    SQLite's own write lock is released before the checkpoint that follows a commit. Up to version 3.51.2, a commit
    by another connection during that checkpoint can corrupt the file. This lock is held until the checkpoint ends.
    """
    return FileLock(f"{Path(path).resolve()}-lock", timeout=LOCK_TIMEOUT_SECONDS, poll_interval=0.01)


def json_array(values: Iterable[object]) -> str:
    """Pack any number of values into one SQL parameter, for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()


class WriteFailure(NamedTuple):
    """A run of failed writes. `first` and `latest` are in Unix seconds."""

    cause: str
    first: float
    latest: float


class OpenWrite(NamedTuple):
    """The write transaction in progress. It is `waiting` until other processes have released the file."""

    thread: threading.Thread
    since: float
    waiting: bool


class StateFile:
    """All writes go through one connection, which threads take in turn. Any call may raise Unavailable.

    Each thread reads through a read-only connection of its own, so readers never wait. Inside `writing()`, a
    thread reads through the write connection instead, and so sees its own uncommitted changes.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = path
        self.on_rollback: list[Callable[[], object]] = []
        """Called after a rollback, with the write lock held, to discard in-memory copies of the file's data."""
        self.failure: WriteFailure | None = None
        """Set by every failed write. The health monitor clears it once a test write succeeds."""
        self.open_write: OpenWrite | None = None
        self._readers = threading.local()
        self._thread_lock, self._process_lock = threading.RLock(), writer_lock(path)
        with self.errors():
            self._writer = self._connect()
            if self._format() == FORMAT:
                return
            with self._process_lock:
                self._writer.execute("PRAGMA journal_mode = WAL")
        with self.writing() as sql:
            migrate(sql)
            sql.execute(f"PRAGMA application_id = {_APPLICATION_ID}")

    def _format(self) -> int:
        """Return the file's format, or 0 for a new file. Refuse another program's file, or a later release's."""
        query = """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
                   FROM pragma_application_id, pragma_user_version"""
        ((application, found, tables),) = self._writer.execute(query).fetchall()
        if tables and application != _APPLICATION_ID:
            raise BadInput(f"{self.path} is another program's database")
        require_format(str(self.path), found, FORMAT)
        return int(found)

    def connection(self) -> sqlite3.Connection:
        """Return the connection that this thread reads through. Use it inside `errors()`."""
        return self._writer if self._in_transaction() else self._reader()

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.errors():
            return self.connection().execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def meta(self, name: str) -> Any:
        return self.value("SELECT value FROM meta WHERE name = ?", name)

    def totals(self) -> tuple[int, int]:
        """Return the number of events, and the number of stories ever ingested."""
        return self.value("SELECT count(*) FROM events"), self.value("SELECT max(seq) FROM counted") or 0

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction, which is on disk when the block ends. A nested block joins the outer one."""
        if self._in_transaction():
            with self.errors(writing=True):
                yield self._writer
            return
        with self._thread_lock, self.errors(writing=True):
            self.open_write = OpenWrite(threading.current_thread(), time.time(), waiting=True)
            try:
                with self._process_lock, self._transaction():
                    self.open_write = OpenWrite(threading.current_thread(), time.time(), waiting=False)
                    yield self._writer
            finally:
                self.open_write = None

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within the block, this thread reads the file as it was last committed when the block began."""
        with self.errors():
            self._reader().execute("BEGIN")
        try:
            with self.errors():
                self._reader().execute("SELECT count(*) FROM meta").fetchall()
            yield
        finally:
            self._reader().rollback()

    def close(self) -> None:
        """Close the write connection and this thread's reader. Other readers close when their threads end."""
        if reader := self._readers.__dict__.pop("connection", None):
            reader.close()
        # A thread that is still writing keeps the connection: its transaction ends with the process.
        if self._thread_lock.acquire(timeout=5):
            self._writer.close()
            self._thread_lock.release()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        changes = self._writer.total_changes
        self._writer.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._writer.commit()
        except BaseException as error:
            self._writer.rollback()
            if self._writer.total_changes != changes or isinstance(error, sqlite3.Error):
                for discard in self.on_rollback:
                    discard()
            raise

    def _in_transaction(self) -> bool:
        write = self.open_write
        return write is not None and write.thread is threading.current_thread()

    def _reader(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._readers, "connection", None)
        if connection is None:
            connection = self._readers.connection = self._connect()
            connection.execute("PRAGMA query_only = ON")
        return connection

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;")
        return connection

    @contextmanager
    def errors(self, *, writing: bool = False) -> Iterator[None]:
        """Turn SQLite's errors into Unavailable."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if isinstance(error, OSError) and not self._is_lock_error(error):
                raise
            cause = "another process has locked it" if isinstance(error, Timeout) else str(error)
            if writing:
                now = time.time()
                self.failure = WriteFailure(cause, self.failure.first if self.failure else now, now)
            raise Unavailable(f"{self.path}: {cause}") from error

    def _is_lock_error(self, error: OSError) -> bool:
        return isinstance(error, Timeout) or error.filename == self._process_lock.lock_file
