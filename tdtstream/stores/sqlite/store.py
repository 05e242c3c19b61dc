"""A store in a SQLite file. The admission works in memory, and is made again from the lines that it wrote."""

import sqlite3
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.definition import FORMAT, Definition
from tdtstream.core.errors import Incompatible
from tdtstream.core.formats import unpack
from tdtstream.stores.admission import Admission, Line
from tdtstream.stores.base import Arrival, Changes, Entry, Limits, key
from tdtstream.stores.memory import CHANGES_KEPT, successor
from tdtstream.stores.sqlite.database import Database

_pack = msgspec.msgpack.encode
_entry = msgspec.msgpack.Decoder(Entry).decode


class SqliteStore:
    """See `Store` for the contract. Safe for threads and processes. Calls inside `db.writing()` commit together."""

    def __init__(self, db: Database, analyser: str = "", limits: Limits | None = None) -> None:
        self.db, self.limits = db, limits or Limits()
        self._admission: Admission | None = None
        db.on_rollback.append(self._forget)
        if db.meta("analyser") is None:
            with db.writing() as sql:
                sql.execute("INSERT OR IGNORE INTO meta VALUES ('analyser', ?)", [analyser])
        if (own := db.meta("analyser")) != analyser:
            raise Incompatible(
                f"the analyser of {db.path} is {own}, but the profile's is {analyser}: "
                "give the file's --profile, or change it with `tdtstream serve --reanalyse`"
            )

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        with self.db.writing() as sql:
            admission, entries = self._caught_up(sql), []
            for arrival in arrivals:
                before = admission.seq
                entries.append(entry := admission.admit(arrival))
                if entry and entry.seq > before:
                    sql.execute("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)", admission.line(entry))
                    sql.execute("INSERT INTO entries VALUES (?, ?)", (entry.seq, _pack(entry)))
            sql.execute("DELETE FROM lines WHERE seq <= ?", [admission.forgotten()])
            sql.execute("DELETE FROM entries WHERE seq <= ?", [admission.seq - self.limits.recent_stories])
            while self.db.meta("entry_bytes") > self.limits.recent_bytes:
                sql.execute("DELETE FROM entries WHERE seq = (SELECT min(seq) FROM entries)")
            return entries

    def _caught_up(self, sql: sqlite3.Connection) -> Admission:
        """The admission, with whatever an earlier run or another process has admitted."""
        admission, self._admission = self._admission, None
        admission = admission or Admission(
            self.limits.generation, lambda seq: next(iter(self.entries([seq])), None)
        )
        admission.catch_up(map(Line._make, sql.execute("SELECT * FROM lines WHERE seq > ?", [admission.seq])))
        self._admission = admission
        return admission

    def begin_again(self) -> Iterator[Arrival]:
        """Forget the stream, and give back each retained story, to be admitted under its old seq.

        Admit each one before taking the next, and do it all inside one `db.writing()`.
        """
        with self.db.writing() as sql:
            sql.execute("CREATE TEMP TABLE retained AS SELECT * FROM entries")
            for table in ("entries", "lines", "backgrounds"):
                sql.execute(f"DELETE FROM {table}")
            self._forget()
            for seq, packed in sql.execute("SELECT * FROM retained ORDER BY rowid"):
                self._caught_up(sql).seq = seq - 1
                yield _entry(packed).arrival
            sql.execute("DROP TABLE retained")

    def _forget(self) -> None:
        self._admission = None

    def seq(self) -> int:
        return self.db.value("SELECT max(seq) FROM lines") or 0

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        with self.db.writing() as sql:
            return self._caught_up(sql).frequencies(terms)

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        query = "SELECT seq, packed FROM entries WHERE seq IN (SELECT value FROM json_each(?))"
        found = dict(self.db.rows(query, _listed(seqs)))
        return [_entry(found[seq]) for seq in seqs if seq in found]

    def find(self, story_id: str) -> Entry | None:
        query = "SELECT packed FROM entries WHERE seq = (SELECT max(seq) FROM lines WHERE name = ?)"
        packed = self.db.value(query, key(story_id))
        return _entry(packed) if packed else None

    def put_background(self, cut: int, packed: bytes, keep: Sequence[int]) -> None:
        with self.db.writing() as sql:
            query = "DELETE FROM backgrounds WHERE cut < ? AND cut NOT IN (SELECT value FROM json_each(?))"
            sql.execute(query, (cut, _listed(keep)))
            sql.execute("INSERT OR IGNORE INTO backgrounds VALUES (?, ?)", (cut, packed))

    def background(self, cut: int) -> bytes | None:
        packed: bytes | None = self.db.value("SELECT packed FROM backgrounds WHERE cut = ?", cut)
        return packed

    def cuts(self) -> list[int]:
        return [cut for (cut,) in self.db.rows("SELECT cut FROM backgrounds ORDER BY cut")]

    def put_event(self, definition: Definition) -> Definition:
        with self.db.writing() as sql:
            stored = self.db.value("SELECT version FROM events WHERE id = ?", definition.id)
            definition = successor(definition, stored or 0, self.seq())
            row = (definition.id, definition.version, _pack(definition))
            sql.execute("INSERT OR REPLACE INTO events VALUES (?, ?, ?)", row)
            _note(sql, definition.id)
            return definition

    def remove_event(self, event_id: str) -> bool:
        with self.db.writing() as sql:
            _note(sql, event_id)
            return sql.execute("DELETE FROM events WHERE id = ?", [event_id]).rowcount > 0

    def event(self, event_id: str) -> Definition | None:
        packed = self.db.value("SELECT packed FROM events WHERE id = ?", event_id)
        return _definition(event_id, packed) if packed else None

    def changes(self, cursor: int | None) -> Changes:
        last = self.db.value("SELECT max(cursor) FROM changes") or 0
        if cursor is None or not 0 <= last - cursor <= CHANGES_KEPT // 2:
            rows = self.db.rows("SELECT id, packed FROM events")
            return Changes(last, [_definition(*row) for row in rows], [], complete=True)
        query = "SELECT id, packed FROM (SELECT DISTINCT id FROM changes WHERE cursor > ?) LEFT JOIN events USING (id)"
        rows = self.db.rows(query, cursor) if last > cursor else []
        changed = [_definition(event_id, packed) for event_id, packed in rows if packed]
        return Changes(last, changed, [event_id for event_id, packed in rows if not packed], complete=False)


def _note(sql: sqlite3.Connection, event_id: str) -> None:
    cursor = sql.execute("INSERT INTO changes (id) VALUES (?)", [event_id]).lastrowid or 0
    sql.execute("DELETE FROM changes WHERE cursor <= ?", [cursor - CHANGES_KEPT])


def _definition(event_id: str, packed: bytes) -> Definition:
    return unpack(packed, Definition, f"event {event_id!r}", FORMAT)


def _listed(numbers: Sequence[int]) -> str:
    return msgspec.json.encode(list(numbers)).decode()
