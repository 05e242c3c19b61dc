"""The database of the service: one schema for each namespace, in a PostgreSQL database."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import xxhash
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Table,
    any_,
    create_engine,
    exc,
    func,
    inspect,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateSchema

from tdtstream.core.errors import BadInput, Unavailable
from tdtstream.database import migrations
from tdtstream.database.base import Database
from tdtstream.stores.base import key

UNNAMED = (
    "no database is named: set TDTSTREAM_DATABASE to the URL of a PostgreSQL database, "
    "such as postgresql://USER:PASSWORD@HOST/NAME, and run `tdtstream init`"
)
TIMEOUT_SECONDS = 30.0
_CONNECT_SECONDS = 5
_LONGEST_NAME = 63


class PostgresDatabase(Database):
    """See `Database`. It connects and migrates on first use, and connects again after a failure.

    With no `url`, every call raises Unavailable and says how to name a database. A statement that gets no answer
    within `timeout` seconds raises Unavailable too.
    """

    dialect = "postgresql"

    def __init__(self, url: str | None, namespace: str, timeout: float = TIMEOUT_SECONDS) -> None:
        self.named = bool(url)
        self.schema = _schema_name(namespace)
        self._parameters, self._timeout = _parameters(url) if url else {}, timeout
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            pool_size=4,
            max_overflow=12,
            pool_timeout=timeout,
        )
        self._thread = threading.local()
        self._migrated = False

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._errors():
            if (sql := getattr(self._thread, "transaction", None)) is not None:
                yield sql
                return
            self.prepare()
            with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as sql:
                yield sql

    @contextmanager
    def writing(self, lock: str = "") -> Iterator[Connection]:
        with self._errors(), self._transaction() as sql:
            if lock:
                self._lock(sql, lock)
            yield sql

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self.writing() as sql:
            sql.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            sql.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            sql.execute(select(1))  # the first query takes the snapshot
            yield

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def among(self, column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
        return column == any_(literal(list(values), ARRAY(column.type, dimensions=1)))

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        if (sql := getattr(self._thread, "transaction", None)) is not None:
            yield sql
            return
        self.prepare()
        with self._engine.begin() as sql:
            self._thread.transaction = sql
            try:
                yield sql
            finally:
                self._thread.transaction = None

    def _lock(self, sql: Connection, name: str) -> None:
        sql.execute(select(func.pg_advisory_xact_lock(key(self.schema, name))))

    def prepare(self) -> None:
        """Create the schema and migrate its tables, unless that has been done."""
        if self._migrated:
            return
        with self._errors(), self._engine.begin() as sql:
            self._lock(sql, "migrations")
            if not inspect(sql).has_schema(self.schema):  # a role may own a schema that it cannot create
                sql.execute(CreateSchema(self.schema))
            if not migrations.is_current(sql):
                migrations.migrate(sql)
        self._migrated = True

    def _connect(self) -> "_Connection":
        if not self.named:
            raise Unavailable(UNNAMED)
        defaults: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, "application_name": "tdtstream"}
        # Statements are not prepared, because a plan that was made while a table was small would scan it later.
        connection = _Connection.connect(prepare_threshold=None, **defaults | self._parameters)
        connection.timeout = self._timeout
        # The server also gives up, so that a client that is paused or gone does not keep its locks.
        settings = SQL(
            "SET search_path = {schema}; SET client_encoding = 'UTF8'; SET jit = off;"
            "SET statement_timeout = {limit}; SET idle_in_transaction_session_timeout = {limit}"
        )
        connection.execute(settings.format(schema=Identifier(self.schema), limit=int(self._timeout * 1000)))
        connection.commit()
        return connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """Turn database errors into Unavailable.

        The original exception is not chained, because it holds the statement's values and maybe the password.
        """
        try:
            yield
        except exc.TimeoutError:
            raise Unavailable("the database is unavailable: every connection to it is busy") from None
        except (exc.DBAPIError, psycopg.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            if password := self._parameters.get("password"):
                cause = cause.replace(password, "***")
            raise Unavailable(f"the database is unavailable: {cause}") from None


class _Connection(psycopg.Connection[Any]):
    """A connection that stops waiting for a stalled server, which TCP's own time-outs do not notice."""

    timeout = TIMEOUT_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.timeout)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError(f"it has not answered for {self.timeout:g} seconds") from None


def _parameters(url: str) -> dict[str, Any]:
    """Parse a URL as libpq does. No message quotes it, since a mistyped password can end up in any of its parts."""
    problem = BadInput(
        "TDTSTREAM_DATABASE is not a URL such as postgresql://USER:PASSWORD@HOST:5432/NAME. "
        "In a password, write @ as %40, / as %2F, ? as %3F and % as %25"
    )
    try:
        parameters = conninfo_to_dict(url.strip())
    except psycopg.Error:
        raise problem from None
    host, port, name = (str(parameters.get(part, "")) for part in ("host", "port", "dbname"))
    if "@" in host + name or port.strip("0123456789,"):
        raise problem
    return parameters


def _schema_name(namespace: str) -> str:
    """Return the namespace's schema name. A long name ends in a hash, so that truncation cannot clash."""
    if len(namespace) <= _LONGEST_NAME:
        return namespace
    return f"{namespace[: _LONGEST_NAME - 17]}-{xxhash.xxh3_64_hexdigest(namespace.encode())}"
