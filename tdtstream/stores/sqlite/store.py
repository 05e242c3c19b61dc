"""The store of stories and events, in the state file.

The table `counted` has a row for each story, with its terms and its bands (the hashes that find near-duplicates).
The word counts and the index of bands are cached in memory, and are rebuilt from that table.
"""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.definition import FORMAT, Definition
from tdtstream.core.errors import Incompatible
from tdtstream.core.formats import unpack
from tdtstream.stores.admission import Admission, Keys, Receipt, Remembered, counted_terms, written
from tdtstream.stores.base import Arrival, Changes, Entry, Limits, StoreExport
from tdtstream.stores.counts import Counts
from tdtstream.stores.long_memory import HEADER, LongMemory
from tdtstream.stores.memory import CHANGES_KEPT, successor
from tdtstream.stores.pages import Pages, Table, page_number
from tdtstream.stores.sqlite.state_file import StateFile, json_array

_pack = msgspec.msgpack.encode
_entry = msgspec.msgpack.Decoder(Entry).decode


class _Cache:
    """The word counts and the bands, as computed from the table `counted`."""

    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.bands: dict[int, int] = {}
        self.seq = 0
        """The last row that was read. Rows that came from a backup have no terms: the backup's counts cover them."""

    def catch_up(self, sql: sqlite3.Connection) -> None:
        forgotten = self.counts.forgotten
        for seq, terms, bands in sql.execute("SELECT * FROM counted WHERE seq > ?", [self.seq]):
            if seq > self.counts.seq:
                self.counts.catch_up([(seq, terms)])
            self.bands.update(dict.fromkeys(np.frombuffer(bands, np.int64).tolist(), seq))
            self.seq = seq
        if self.counts.forgotten > forgotten:
            self.forget()

    def forget(self) -> None:
        last = self.counts.forgotten
        self.bands = {band: seq for band, seq in self.bands.items() if seq > last}


class SqliteStore(LongMemory):
    """See `LastingStore`. Safe for threads and processes. Calls inside `db.writing()` commit together."""

    def __init__(self, db: StateFile, analyser: str = "", limits: Limits | None = None) -> None:
        self.db, self.limits = db, limits or Limits()
        self._cache: _Cache | None = None
        db.on_rollback.append(self._discard_cache)
        if db.meta("analyser") is None:
            with db.writing() as sql:
                sql.execute("INSERT OR IGNORE INTO meta VALUES ('analyser', ?)", [analyser])
        if (own := db.meta("analyser")) != analyser:
            raise Incompatible(
                f"the analyser of {db.path} is {own}, but the profile's is {analyser}: "
                "give the file's --profile, or change it with `tdtstream serve --reanalyse`"
            )

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        keys = list(map(Keys.of, arrivals))
        with self.db.writing() as sql:
            cache = self._caught_up(sql)
            counts, forgotten = cache.counts, cache.counts.forgotten
            lives = self.pages("lives", (page_number(each.name) for each in keys))
            receipts = self._receipts([each.receipt for each in keys if each.receipt])
            after = Remembered(dict(lives), dict(receipts), cache.bands)
            self._cache = None  # if a write below fails, the cache is ahead of the file
            results, new = Admission(self.entries, self.limits).admit(arrivals, keys, counts, after)
            self.put_pages("lives", written(lives, after.lives))
            sql.executemany(
                "INSERT OR REPLACE INTO receipts VALUES (?, ?, ?)",
                ((name, each.seq, _pack(each)) for name, each in written(receipts, after.receipts).items()),
            )
            for entry in new:
                bands = [band for band in entry.arrival.bands if cache.bands[band] == entry.seq]
                _count(sql, entry.seq, counted_terms(entry), bands)
            self._retain(sql, new)
            if counts.forgotten > forgotten:
                cache.forget()
                for table in ("counted", "receipts"):
                    sql.execute(f"DELETE FROM {table} WHERE seq <= ?", [counts.forgotten])
            cache.seq, self._cache = counts.seq, cache
            return results

    def _receipts(self, names: Sequence[int]) -> dict[int, Receipt]:
        query = "SELECT name, packed FROM receipts WHERE name IN (SELECT value FROM json_each(?))"
        rows = self.db.rows(query, json_array(names))
        return {name: msgspec.msgpack.decode(packed, type=Receipt) for name, packed in rows}

    def _retain(self, sql: sqlite3.Connection, entries: Sequence[Entry]) -> None:
        sql.executemany("INSERT INTO entries VALUES (?, ?)", ((entry.seq, _pack(entry)) for entry in entries))
        sql.execute("DELETE FROM entries WHERE seq <= ?", [self.seq() - self.limits.recent_stories])
        while self.db.meta("entry_bytes") > self.limits.recent_bytes:
            sql.execute("DELETE FROM entries WHERE seq = (SELECT min(seq) FROM entries)")

    def _caught_up(self, sql: sqlite3.Connection) -> _Cache:
        """Return the cache, updated with the stories that an earlier run or another process has admitted."""
        cache, self._cache = self._cache, None
        if cache is None or not cache.seq:  # another process may restore a backup into an empty store
            adopted = self.db.meta("adopted_counts")
            start = msgspec.msgpack.decode(zlib.decompress(adopted)) if adopted else ()
            cache = _Cache(Counts(self.limits.generation, *start))
        cache.catch_up(sql)
        self._cache = cache
        return cache

    def tally(self, entries: int) -> StoreExport:
        with self.db.writing() as sql:
            counts = self._caught_up(sql).counts
            return StoreExport(
                counts.seq,
                counts.packed(),
                self.entries(range(max(counts.seq - entries, 0) + 1, counts.seq + 1)),
            )

    def adopt(self, tally: StoreExport, backgrounds: Mapping[int, bytes]) -> bool:
        with self.db.writing() as sql:
            if self.seq():
                return False
            counts = zlib.compress(_pack((tally.seq, tally.generations)), 1)
            sql.execute("INSERT OR REPLACE INTO meta VALUES ('adopted_counts', ?)", [counts])
            bands = defaultdict[int, list[int]](list, {tally.seq: []})
            for band, seq in tally.bands().items():
                bands[seq].append(band)
            for seq, its_bands in bands.items():
                _count(sql, seq, None, its_bands)
            self._retain(sql, tally.entries)
            sql.executemany("INSERT OR REPLACE INTO backgrounds VALUES (?, ?)", backgrounds.items())
            return True

    def skip_to(self, seq: int) -> None:
        with self.db.writing() as sql:
            if seq > self.seq():
                _count(sql, seq, None, [])
                self._retain(sql, [])

    def begin_again(self) -> Iterator[Arrival]:
        """Delete all stories and counts, and yield each retained story so that the caller can admit it again.

        Admit each story before taking the next, so that it gets its old seq. Do it all inside one `db.writing()`.
        The long memory of ids is set aside meanwhile, and then put back.
        """
        with self.db.writing() as sql:
            sql.execute("CREATE TEMP TABLE retained AS SELECT * FROM entries")
            sql.execute("CREATE TEMP TABLE remembered AS SELECT * FROM lives_pages")
            for table in ("entries", "counted", "lives_pages", "receipts", "backgrounds"):
                sql.execute(f"DELETE FROM {table}")
            sql.execute("DELETE FROM meta WHERE name = 'adopted_counts'")
            self._discard_cache()
            for seq, packed in sql.execute("SELECT * FROM retained ORDER BY rowid"):
                self.skip_to(seq - 1)
                yield _entry(packed).arrival
            sql.execute("INSERT OR REPLACE INTO lives_pages SELECT * FROM remembered")
            sql.execute("DROP TABLE retained")
            sql.execute("DROP TABLE remembered")

    def _discard_cache(self) -> None:
        self._cache = None

    def seq(self) -> int:
        return self.db.value("SELECT max(seq) FROM counted") or 0

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        with self.db.writing() as sql:
            counts = self._caught_up(sql).counts
            return counts.n, counts.of(terms)

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        query = "SELECT seq, packed FROM entries WHERE seq IN (SELECT value FROM json_each(?))"
        found = dict(self.db.rows(query, json_array(seqs)))
        return [_entry(found[seq]) for seq in seqs if seq in found]

    def retained(self) -> range:
        oldest, end = self.db.value("SELECT min(seq) FROM entries"), self.seq() + 1
        return range(oldest or end, end)

    def pages(self, table: Table, numbers: Iterable[int]) -> Pages:
        query = f"SELECT * FROM {table}_pages WHERE number IN (SELECT value FROM json_each(?))"
        return dict(self.db.rows(query, json_array(numbers)))

    def put_pages(self, table: Table, written: Pages, header: bytes | None = None) -> bool:
        with self.db.writing() as sql:
            if header is not None and header != self.pages(table, [HEADER]).get(HEADER, b""):
                return False
            sql.executemany(f"INSERT OR REPLACE INTO {table}_pages VALUES (?, ?)", written.items())
            return True

    def put_background(self, cut: int, packed: bytes, keep: Sequence[int]) -> None:
        with self.db.writing() as sql:
            query = "DELETE FROM backgrounds WHERE cut < ? AND cut NOT IN (SELECT value FROM json_each(?))"
            sql.execute(query, (cut, json_array(keep)))
            sql.execute("INSERT OR IGNORE INTO backgrounds VALUES (?, ?)", (cut, packed))

    def background(self, cut: int) -> bytes | None:
        packed: bytes | None = self.db.value("SELECT packed FROM backgrounds WHERE cut = ?", cut)
        return packed

    def cuts(self) -> list[int]:
        return [cut for (cut,) in self.db.rows("SELECT cut FROM backgrounds ORDER BY cut")]

    def put_event(self, definition: Definition) -> Definition:
        with self.db.writing():
            stored = self.db.value("SELECT version FROM events WHERE id = ?", definition.id)
            return self.restore_event(successor(definition, stored or 0, self.seq()))

    def restore_event(self, definition: Definition) -> Definition:
        with self.db.writing() as sql:
            definition = successor(definition, definition.version - 1, self.seq())
            row = (definition.id, definition.version, _pack(definition))
            sql.execute("INSERT OR REPLACE INTO events VALUES (?, ?, ?)", row)
            _log_change(sql, definition.id)
            return definition

    def remove_event(self, event_id: str) -> bool:
        with self.db.writing() as sql:
            _log_change(sql, event_id)
            return sql.execute("DELETE FROM events WHERE id = ?", [event_id]).rowcount > 0

    def event(self, event_id: str) -> Definition | None:
        packed = self.db.value("SELECT packed FROM events WHERE id = ?", event_id)
        return _definition(event_id, packed) if packed else None

    def changes(self, cursor: int | None, holds: Callable[[str], bool] = bool) -> Changes:
        last = self.db.value("SELECT max(cursor) FROM changes") or 0
        if cursor is None or not 0 <= last - cursor <= CHANGES_KEPT // 2:
            rows = self.db.rows("SELECT id, packed FROM events")
            return Changes(last, [_definition(*row) for row in rows if holds(row[0])], [], complete=True)
        query = "SELECT id, packed FROM (SELECT DISTINCT id FROM changes WHERE cursor > ?) LEFT JOIN events USING (id)"
        rows = self.db.rows(query, cursor) if last > cursor else []
        changed = [_definition(event_id, packed) for event_id, packed in rows if packed and holds(event_id)]
        return Changes(last, changed, [event_id for event_id, packed in rows if not packed], complete=False)


def _count(sql: sqlite3.Connection, seq: int, terms: bytes | None, bands: list[int]) -> None:
    """Add a story's row to `counted`: its terms, and those of its bands that no earlier story had."""
    sql.execute("INSERT INTO counted VALUES (?, ?, ?)", (seq, terms, np.array(bands, np.int64).tobytes()))


def _log_change(sql: sqlite3.Connection, event_id: str) -> None:
    cursor = sql.execute("INSERT INTO changes (id) VALUES (?)", [event_id]).lastrowid or 0
    sql.execute("DELETE FROM changes WHERE cursor <= ?", [cursor - CHANGES_KEPT])


def _definition(event_id: str, packed: bytes) -> Definition:
    return unpack(packed, Definition, f"event {event_id!r}", FORMAT)
