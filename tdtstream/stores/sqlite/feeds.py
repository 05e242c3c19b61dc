"""The poller's record of what each feed has already given, in the state file."""

from collections.abc import Callable
from datetime import datetime

from tdtstream.stores.sqlite.database import Database

_KEEP_UNUSED_SECONDS = 30 * 86_400


class SqliteFeedMemory:
    """See `FeedMemory`. A value is deleted after 30 days in which it was neither read nor written."""

    def __init__(self, db: Database, clock: Callable[[], datetime]) -> None:
        self._db, self._clock = db, clock

    def get(self, key: str) -> bytes | None:
        with self._db.writing() as sql:
            now = self._clock().timestamp()
            sql.execute("UPDATE feeds SET used = ? WHERE name = ?", (now, key))
            sql.execute("DELETE FROM feeds WHERE used < ?", [now - _KEEP_UNUSED_SECONDS])
            value: bytes | None = self._db.value("SELECT value FROM feeds WHERE name = ?", key)
            return value

    def put(self, key: str, value: bytes) -> None:
        with self._db.writing() as sql:
            sql.execute(
                "INSERT OR REPLACE INTO feeds VALUES (?, ?, ?)", (key, self._clock().timestamp(), value)
            )
