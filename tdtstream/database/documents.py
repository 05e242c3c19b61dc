"""Small records in the database: the feed list, losses, secrets, and the items already seen in each feed."""

import time
from collections.abc import Callable, Mapping

from sqlalchemy import BigInteger, Column, Double, LargeBinary, Table, Text, delete, select, update

from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, Hashed, metadata

FEED_MEMORY_SECONDS = 30 * 86_400
ATOM_SECRETS = "atom-secrets"
"""The kind of the documents that hold the secret addresses of Atom feeds."""

documents = Table(
    "desk_documents",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("key", Hashed, primary_key=True),
    Column("name", AnyText, nullable=False),
    Column("created", BigInteger, nullable=False),  # in nanoseconds since 1970
    Column("value", LargeBinary, nullable=False),
)

feed_memory = Table(
    "feed_memory",
    metadata,
    Column("key", Text, primary_key=True),
    Column("used", Double, nullable=False, index=True),
    Column("value", LargeBinary, nullable=False),
)


class DatabaseDocuments:
    """See `Documents`. `all` gives them in the order of their creation."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: str, name: str) -> bytes | None:
        query = select(documents.c.value).where(documents.c.kind == kind, documents.c.key == name)
        value: bytes | None = self._database.value(query)
        return value

    def all(self, kind: str) -> dict[str, bytes]:
        query = select(documents.c.name, documents.c.value).where(documents.c.kind == kind)
        return {row.name: row.value for row in self._database.rows(query.order_by(documents.c.created))}

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        with self._database.writing() as sql:
            if value is None:
                sql.execute(delete(documents).where(documents.c.kind == kind, documents.c.key == name))
                return
            row = {"kind": kind, "key": name, "name": name, "created": time.time_ns(), "value": value}
            insert = self._database.insert(documents).values(row)
            sql.execute(insert.on_conflict_do_update(index_elements=["kind", "key"], set_={"value": value}))

    def add_missing(self, kind: str, values: Mapping[str, bytes]) -> None:
        """Store those of these documents that do not exist yet."""
        rows = [
            {"kind": kind, "key": name, "name": name, "created": created, "value": value}
            for created, (name, value) in enumerate(values.items(), time.time_ns())
        ]
        if rows:
            with self._database.writing() as sql:
                sql.execute(self._database.insert(documents).on_conflict_do_nothing(), rows)


class DatabaseFeedMemory:
    """See `FeedMemory`. A value is deleted after 30 days in which it was neither read nor written."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database, self._clock = database, clock

    def get(self, key: str) -> bytes | None:
        now, row = self._clock(), feed_memory.c
        with self._database.writing("feed memory") as sql:
            value: bytes | None = sql.scalar(
                update(feed_memory).where(row.key == key).values(used=now).returning(row.value)
            )
            sql.execute(delete(feed_memory).where(row.used < now - FEED_MEMORY_SECONDS))
        return value

    def put(self, key: str, value: bytes) -> None:
        values = {"used": self._clock(), "value": value}
        insert = self._database.insert(feed_memory).values(key=key, **values)
        with self._database.writing() as sql:
            sql.execute(insert.on_conflict_do_update(index_elements=["key"], set_=values))
