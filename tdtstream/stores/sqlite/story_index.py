"""An index of the retained stories, by word (FTS5), time, source, feed and term.

Everything in it comes from the store, so it is rebuilt whenever its format or its contents do not match.
"""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.errors import Unavailable
from tdtstream.core.vectors import Weighed, stack
from tdtstream.stores.sqlite.database import LOCK_TIMEOUT_SECONDS, json_array, writer_lock

FORMAT = 1

Seqs = NDArray[np.int64]

_BLOCK = 512
"""The vectors of this many consecutive stories share one row, which makes a scan of all vectors fast."""
_BLOCK_TYPES = ("uint16", "uint32", "float16")
_TABLES = {
    "position": "TABLE position (seq INTEGER, mark TEXT)",
    "stories": """TABLE stories (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, time REAL, dated INTEGER,
                  source TEXT COLLATE NOCASE, feed TEXT COLLATE NOCASE, lang TEXT)""",
    "outlines": "TABLE outlines (seq INTEGER PRIMARY KEY, packed BLOB)",
    "blocks": "TABLE blocks (number INTEGER PRIMARY KEY, places BLOB, terms BLOB, weights BLOB)",
    "words": "VIRTUAL TABLE words USING fts5 (tokens, tokenize = ascii, columnsize = 0)",
}
_INDEXED = ("time", "source", "feed", "lang")
_AMONG = "IN (SELECT value FROM json_each(?))"
_outline = msgspec.msgpack.Decoder(Weighed).decode


class Position(NamedTuple):
    """The last seq that was indexed, and a fingerprint that shows whether the store still has that same story."""

    seq: int = 0
    mark: str = ""


class Indexed(NamedTuple):
    outline: Weighed
    time: float
    tokens: str


class Filters(NamedTuple):
    """Times are in Unix seconds, from `since` up to but not including `until`."""

    since: float | None = None
    until: float | None = None
    source: str | None = None
    feed: str | None = None
    after: int | None = None
    """Only stories with a higher seq."""


_CONDITIONS = ("time >= ?", "time < ?", "source = ?", "feed = ?", "seq > ?")


class StoryIndex:
    """Safe for threads and processes. With no path it uses a temporary file. Any call may raise Unavailable."""

    def __init__(self, path: Path | None = None) -> None:
        self._name, self._lock = f"the search index {path or ''}".strip(), threading.RLock()
        self._process_lock = writer_lock(path) if path else nullcontext()
        with self._locked(), self._process_lock:
            self._sql = sqlite3.connect(
                path or "", LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._sql.close)
            self._sql.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 67108864;"
            )
        with self.writing():
            if self._rows("PRAGMA user_version") != [(FORMAT,)]:
                self.clear()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Open the transaction that is required for `clear`, `forget_before` and `add`."""
        with self._locked(), self._process_lock, self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            yield

    def clear(self) -> None:
        for name, definition in _TABLES.items():
            self._sql.execute(f"DROP TABLE IF EXISTS {name}")
            self._sql.execute(f"CREATE {definition}")
        for column in _INDEXED:
            self._sql.execute(f"CREATE INDEX by_{column} ON stories ({column})")
        self._sql.execute("INSERT INTO position VALUES (?, ?)", Position())
        self._sql.execute(f"PRAGMA user_version = {FORMAT}")

    def position(self) -> Position:
        return Position(*self._rows("SELECT * FROM position")[0])

    def forget_before(self, seq: int) -> None:
        self._delete("< ?", seq)
        self._sql.execute("DELETE FROM blocks WHERE number < ?", [seq // _BLOCK])

    def add(self, stories: Sequence[Indexed], position: Position) -> None:
        """Index stories. Each replaces its earlier version. A withdrawn story only removes its earlier version."""
        latest = {each.outline.story.id: each for each in stories}
        self._delete(_AMONG, json_array(self.versions(latest).values()))
        kept = [each for each in stories if latest[each.outline.story.id] is each]
        kept = [each for each in kept if not each.outline.story.withdrawn]
        for outline, time, tokens in kept:
            seq, story = outline.seq, outline.story
            row = (seq, story.id, time, story.published is not None, story.source, story.feed, story.lang)
            self._sql.execute("INSERT INTO stories VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self._sql.execute("INSERT INTO outlines VALUES (?, ?)", (seq, msgspec.msgpack.encode(outline)))
            self._sql.execute("INSERT INTO words (rowid, tokens) VALUES (?, ?)", (seq, tokens))
        for number, outlines in groupby((each.outline for each in kept), lambda each: each.seq // _BLOCK):
            self._extend_block(number, list(outlines))
        self._sql.execute("UPDATE position SET seq = ?, mark = ?", position)

    def find(self, expression: str | None, filters: Filters) -> Seqs:
        """Return the seqs, ascending, of the stories that pass the filters and match an FTS5 expression."""
        given = {test: value for test, value in zip(_CONDITIONS, filters, strict=True) if value is not None}
        if expression is None:
            return self._seqs(f"SELECT group_concat(seq) FROM stories {_where(given)}", *given.values())
        tables = "words CROSS JOIN stories ON seq = words.rowid" if given else "words"
        given["words MATCH ?"] = expression
        return self._seqs(f"SELECT group_concat(words.rowid) FROM {tables} {_where(given)}", *given.values())

    def has(self, expression: str) -> bool:
        return bool(self._rows("SELECT 1 FROM words WHERE words MATCH ? LIMIT 1", expression))

    def count(self) -> int:
        return int(self._rows("SELECT count(*) FROM stories")[0][0])

    def versions(self, story_ids: Iterable[str]) -> dict[str, int]:
        return dict(self._rows(f"SELECT id, seq FROM stories WHERE id {_AMONG}", json_array(story_ids)))

    def outlines(self, seqs: Sequence[int]) -> list[Weighed]:
        """Return the stories with these seqs, in the same order. Seqs that are not in the index are skipped."""
        found = dict(self._rows(f"SELECT seq, packed FROM outlines WHERE seq {_AMONG}", json_array(seqs)))
        return [_outline(found[seq]) for seq in seqs if seq in found]

    def latest_times(self, count: int) -> list[tuple[float, bool]]:
        """For each of the newest stories, return its time and whether that time is its publication date."""
        return self._rows("SELECT time, dated FROM stories ORDER BY seq DESC LIMIT ?", count)

    def distinct(self, column: Literal["source", "feed", "lang"]) -> list[str]:
        """Return a column's values, sorted. The query skips from value to value, so more stories do not slow it."""
        query = f"""WITH RECURSIVE seen (value) AS (
                        SELECT min({column}) FROM stories UNION ALL
                        SELECT (SELECT min({column}) FROM stories WHERE {column} > value) FROM seen WHERE value NOTNULL)
                    SELECT value FROM seen WHERE value NOTNULL"""
        return [value for (value,) in self._rows(query)]

    def products(
        self, seqs: Seqs, terms: NDArray[np.uint32], weights: NDArray[np.number]
    ) -> NDArray[np.float64]:
        """Return each story's dot product with a vector, to about three significant figures. `seqs` must ascend."""
        if not len(seqs) or not len(terms):
            return np.zeros(len(seqs))
        numbers = range(int(seqs[0]) // _BLOCK, int(seqs[-1]) // _BLOCK + 1)
        products, sieve = np.zeros((len(numbers), _BLOCK)), np.zeros(2**16, bool)
        sieve[terms >> 16] = True
        for row, number in enumerate(numbers):
            places, its_terms, its_weights = map(np.frombuffer, self._block(number), _BLOCK_TYPES)
            likely = np.flatnonzero(sieve.take(its_terms >> 16))
            columns = terms.searchsorted(its_terms[likely]).clip(max=len(terms) - 1)
            shares = (terms[columns] == its_terms[likely]) * weights[columns] * its_weights[likely]
            products[row] = np.bincount(places[likely], shares, _BLOCK)
        return products.ravel()[seqs - numbers[0] * _BLOCK]

    def _block(self, number: int) -> tuple[bytes, bytes, bytes]:
        """Return three parallel arrays, with an item for each term of each story: the story's place, term, weight."""
        rows = self._rows("SELECT places, terms, weights FROM blocks WHERE number = ?", number)
        return rows[0] if rows else (b"", b"", b"")

    def _extend_block(self, number: int, outlines: Sequence[Weighed]) -> None:
        rows = stack([outline.vector for outline in outlines])
        places = np.repeat([outline.seq % _BLOCK for outline in outlines], np.diff(rows.starts))
        added = map(np.asarray, (places, rows.terms, rows.weights), _BLOCK_TYPES)
        packed = [old + new.tobytes() for old, new in zip(self._block(number), added, strict=True)]
        self._sql.execute("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?)", (number, *packed))

    def _delete(self, test: str, value: object) -> None:
        for table in ("stories", "outlines", "words"):
            self._sql.execute(f"DELETE FROM {table} WHERE rowid {test}", [value])

    def _seqs(self, query: str, *values: object) -> Seqs:
        """Run a query that returns seqs as one string, which is many times faster than one row for each seq."""
        return np.sort(np.fromstring(self._rows(query, *values)[0][0] or "", np.int64, sep=","))

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._locked():
            return self._sql.execute(query, values).fetchall()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            is_damaged = (
                type(error) is sqlite3.DatabaseError
            )  # its subclasses are for a full disk, a lock and so on
            advice = ". If it is damaged, delete it: it will be rebuilt" if is_damaged else ""
            raise Unavailable(f"{self._name}: {error}{advice}") from error


def _where(tests: Iterable[str]) -> str:
    return f"WHERE {' AND '.join(tests) or 'TRUE'}"
