"""The database of `serve`: tables in the state file, written through the same connection as the stream's store."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import ColumnElement, Connection, NullPool, Table, create_engine, func, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

from tdtstream.database import migrations
from tdtstream.database.base import Database
from tdtstream.stores.sqlite.state_file import StateFile, json_array


class SqliteDatabase(Database):
    """See `Database`. Its transactions are the state file's, so one transaction can hold a whole batch's work."""

    dialect = "sqlite"

    def __init__(self, file: StateFile) -> None:
        self.file = file
        self._engine = create_engine("sqlite://", creator=lambda: _Borrowed(file), poolclass=NullPool)
        with self.reading() as sql:
            current = migrations.is_current(sql)
        if not current:
            with self.writing() as sql:
                migrations.migrate(sql)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.file.errors(), self._connection() as sql:
            yield sql

    @contextmanager
    def writing(self, lock: str = "") -> Iterator[Connection]:
        with self.file.writing(), self._connection() as sql:  # the file has one writer, whatever the lock
            yield sql

    def snapshot(self) -> AbstractContextManager[object]:
        return self.file.snapshot()

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def among(self, column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
        stored = column.type.bind_processor(self._engine.dialect)
        items = func.json_each(json_array(map(stored, values) if stored else values)).table_valued("value")
        return column.in_(select(items.c.value))

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """Lend a connection. Errors are re-raised as SQLite's own, which the state file records."""
        try:
            with self._engine.connect() as sql:
                yield sql
        except DBAPIError as error:
            raise error.orig or error from None


class _Borrowed:
    """The state file's connection for this thread, as SQLAlchemy sees it. Only the state file ends transactions."""

    def __init__(self, file: StateFile) -> None:
        self._file = file

    def cursor(self) -> Any:
        return self._file.connection().cursor()

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    commit = rollback = close = create_function = _ignore
