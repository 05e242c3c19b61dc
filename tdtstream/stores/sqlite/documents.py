"""Documents in the SQLite file."""

from collections.abc import Mapping

from tdtstream.stores.sqlite.state_file import StateFile

_PUT = "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value"


class SqliteDocuments:
    """See `Documents`. Changes made inside `db.writing()` commit with that transaction."""

    def __init__(self, db: StateFile) -> None:
        self._db = db

    def get(self, kind: str, name: str) -> bytes | None:
        query = "SELECT value FROM documents WHERE kind = ? AND name = ?"
        value: bytes | None = self._db.value(query, kind, name)
        return value

    def all(self, kind: str) -> dict[str, bytes]:
        return dict(self._db.rows("SELECT name, value FROM documents WHERE kind = ? ORDER BY rowid", kind))

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        self.put_many(kind, {name: value})

    def put_many(self, kind: str, values: Mapping[str, bytes | None]) -> None:
        """`put` for each name, as one change."""
        with self._db.writing() as sql:
            sql.executemany(
                _PUT, [(kind, name, value) for name, value in values.items() if value is not None]
            )
            removed = [(kind, name) for name, value in values.items() if value is None]
            sql.executemany("DELETE FROM documents WHERE kind = ? AND name = ?", removed)
