"""Connections and transactions, the same on SQLite and on PostgreSQL."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, Table
from sqlalchemy.dialects import postgresql, sqlite


class Database(ABC):
    """Safe for threads. Any call may raise Unavailable, or Incompatible if a later release has migrated the tables."""

    dialect: str
    """SQLAlchemy's name for the kind of database."""
    named = True
    """Whether a database is configured. It is false in a service that has no TDTSTREAM_DATABASE."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """Lend a connection for queries. Inside `writing`, it sees that transaction's changes."""

    @abstractmethod
    def writing(self, lock: str = "") -> AbstractContextManager[Connection]:
        """Open a transaction, which is durable when the block ends. A nested block joins the outer one.

        Transactions that name the same `lock` run one at a time, across all processes.
        """

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[object]:
        """Within the block, this thread reads the tables as they were when it began. The block must not write."""

    @abstractmethod
    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """Begin an INSERT that can take `on_conflict_do_nothing` or `on_conflict_do_update`."""

    @abstractmethod
    def among(self, column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
        """Build `column IN values` with a single parameter, so that there may be any number of values."""

    def rows(self, query: Executable) -> list[Any]:
        with self.reading() as sql:
            return list(sql.execute(query).all())

    def value(self, query: Executable) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        with self.reading() as sql:
            return sql.scalar(query)
