"""The search index: the latest version of each kept story that is not withdrawn, by word, time, source and vector.

A story is known here by the `number` of its row in `stories`, which follows the order of filing.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from more_itertools import chunked
from msgspec.structs import replace
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    LargeBinary,
    Select,
    Table,
    Text,
    cast,
    func,
    select,
)

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.query.tree import Phrase, Query
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed, outline_of, stack, time_of
from tdtstream.database.base import Database
from tdtstream.database.columns import Hashed, Serial, metadata
from tdtstream.database.stories import FILING, Stories, stories, unpack_text, unpack_version
from tdtstream.database.words import conditions, is_exact, words
from tdtstream.text.analyser import Analyser
from tdtstream.text.languages import Language
from tdtstream.text.search.matching import Matcher
from tdtstream.text.search.tokens import Tokens

Numbers = NDArray[np.int64]
Facet = Literal["source", "feed", "lang"]

search = Table(
    "search",
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("story", Hashed, nullable=False, index=True, unique=True),
    Column("seq", BigInteger, nullable=False, index=True),
    Column("time", Double, nullable=False, index=True),  # in Unix seconds
    Column("dated", Boolean, nullable=False),  # whether `time` may be the story's own date
    Column("source", Hashed, index=True),  # these three are case-folded
    Column("feed", Hashed, index=True),
    Column("lang", Hashed, index=True),
    Column("analyser", Hashed, nullable=False, index=True),
)
outlines = Table(
    "search_outlines",
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("outline", LargeBinary, nullable=False),  # a `Weighed` in MessagePack
)
blocks = Table(
    "search_blocks",
    metadata,
    Column("block", Serial, primary_key=True, autoincrement=False),
    Column("vectors", LargeBinary, nullable=False),
)
"""A cache of the vectors of `_BLOCK` consecutive numbers in each row, which makes a scan of all vectors fast."""
sizes = Table(
    "story_sizes",
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("size", BigInteger, nullable=False),
)
"""The bytes that each version takes with its part of the index. It is also the queue of versions yet to expire."""

_BLOCK = 512
_BLOCK_TYPES = ("uint16", "uint32", "float16")
_BLOCKS_AT_ONCE = 16
_TEXTS_AT_ONCE = 500
_ROW_BYTES = 600
"""What a story's keys and their indexes take."""
_SLACK = 1.3
"""Allows for the part of each page on disk that is not filled."""

_outline = msgspec.msgpack.Decoder(Weighed).decode
_block = msgspec.msgpack.Decoder(list[bytes]).decode


class Filters(NamedTuple):
    """Times are in Unix seconds, from `since` up to but not including `until`."""

    since: float | None = None
    until: float | None = None
    source: str | None = None
    feed: str | None = None
    story_id: str | None = None

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.since is not None:
            yield search.c.time >= self.since
        if self.until is not None:
            yield search.c.time < self.until
        for column, value in ((search.c.source, self.source), (search.c.feed, self.feed)):
            if value:
                yield column == _folded(value)
        if self.story_id is not None:
            yield search.c.story == self.story_id


class SearchIndex:
    """The queries on the search index. Safe for threads and processes."""

    def __init__(self, database: Database, analyser: AnalyserSettings) -> None:
        self._database, self.analyser = database, Analyser.of(analyser)

    def add(self, versions: Sequence[Weighed], now: float) -> None:
        """File versions of stories, in any order and any number of times, and index each story's latest one."""
        if not versions:
            return
        given = {(each.story.id, each.seq): each for each in versions}
        its_tokens = {
            name: Tokens(each.story, self.analyser.language_of(each.story)).for_database()
            for name, each in given.items()
        }
        ids, database = {story_id for story_id, _ in given}, self._database
        with database.writing(FILING) as sql:
            Stories(database).add(versions, now)
            text_size = func.coalesce(func.length(stories.c.text), 0)
            query = select(stories.c.number, stories.c.version, text_size)
            latest: dict[str, tuple[int, Weighed | None]] = {}
            new_sizes = []
            on_file = sql.execute(query.where(database.among(stories.c.story, ids)).order_by(stories.c.seq))
            for number, packed, size in on_file:
                version = unpack_version(packed)
                name = version.story.id, version.seq
                latest[version.story.id] = number, given.get(name)
                if name in given:
                    size = _size(len(packed), size, given[name], its_tokens[name])
                    new_sizes.append({"number": number, "size": size})
            sql.execute(database.insert(sizes).on_conflict_do_nothing(), new_sizes)

            new = {number: each for number, each in latest.values() if each}
            indexed = sql.scalars(select(search.c.number).where(database.among(search.c.story, ids)))
            self._delete(list(set(indexed) - {number for number, each in latest.values() if not each}))
            if new := {number: each for number, each in new.items() if not each.story.withdrawn}:
                last = sql.scalar(select(func.max(search.c.number))) or min(new)
                sql.execute(search.insert(), [_row(number, each) for number, each in new.items()])
                sql.execute(outlines.insert(), [_outline_row(number, each) for number, each in new.items()])
                rows = [
                    {"rowid": number, "tokens": its_tokens[each.story.id, each.seq]}
                    for number, each in sorted(new.items())
                ]
                sql.execute(words.insert(), rows)
                touched = {number // _BLOCK for number in (last, *new)}
                self._pack_blocks(touched - {max(touched)})

    def remove(self, numbers: Sequence[int]) -> None:
        """Delete these versions, with their text."""
        with self._database.writing(FILING) as sql:
            self._delete(numbers)
            sql.execute(stories.delete().where(self._database.among(stories.c.number, numbers)))
            self._pack_blocks({number // _BLOCK for number in numbers})

    def find(self, query: Query | None, filters: Filters, *, exactly: bool = True) -> Numbers:
        """Return the numbers of the stories that match a query and pass the filters, ascending.

        If the index alone cannot answer the query, each candidate's text is checked. With `exactly=False`
        that check is skipped, and all candidates are returned.
        """
        passes = list(filters.conditions())
        if query is None:
            return np.sort(self._columns(select(search.c.number).where(*passes))[0])
        rows = select(words.c.rowid)
        if passes:  # with "+ 0", SQLite cannot choose to run the full-text query once for each story
            rows = rows.join(search, search.c.number == words.c.rowid + 0).where(*passes)
        readings = conditions(query, self._languages(), self._database.dialect)
        numbers = np.sort(np.concatenate([self._columns(rows.where(each))[0] for each in readings]))
        return self._matching(query, numbers) if exactly and not is_exact(query) else numbers

    def missing(self, phrases: Iterable[Phrase]) -> Iterator[Phrase]:
        """Yield the phrases for which the index has no candidate."""
        languages, one = self._languages(), select(words.c.rowid).limit(1)
        for phrase in phrases:
            readings = conditions(phrase, languages, self._database.dialect)
            if not any(self._database.rows(one.where(each)) for each in readings):
                yield phrase

    def _languages(self) -> Collection[Language]:
        return {self.analyser.language_of(Story("", lang=tag)) for tag in (None, *self.distinct("lang"))}

    def _matching(self, query: Query, candidates: Numbers) -> Numbers:
        matching = []
        texts = select(stories.c.number, stories.c.version, stories.c.text).where(stories.c.text.is_not(None))
        for part in chunked(candidates.tolist(), _TEXTS_AT_ONCE):
            for number, packed, text in self._database.rows(
                texts.where(self._database.among(stories.c.number, part))
            ):
                story = replace(unpack_version(packed).story, text=unpack_text(text))
                if Matcher(story, self.analyser.language_of(story)).find(query) is not None:
                    matching.append(number)
        return np.sort(np.array(matching, np.int64))

    def after(self, seq: int) -> tuple[Numbers, Numbers]:
        """Return the numbers and the seqs of the stories after a seq, in the order of their seqs."""
        numbers, seqs = self._columns(select(search.c.number, search.c.seq).where(search.c.seq > seq))
        order = np.argsort(seqs, kind="stable")
        return numbers[order], seqs[order]

    def count(self) -> int:
        return int(self._database.value(select(func.count()).select_from(search)))

    def named(self, story_ids: Iterable[str]) -> list[Weighed]:
        """Return the outlines of those of these stories that are in the index, oldest first."""
        query = select(outlines.c.outline).join(search, search.c.number == outlines.c.number)
        query = query.where(self._database.among(search.c.story, story_ids)).order_by(search.c.seq)
        return [_outline(packed) for (packed,) in self._database.rows(query)]

    def outlines(self, numbers: Sequence[int]) -> dict[int, Weighed]:
        query = select(outlines).where(self._database.among(outlines.c.number, numbers))
        return {number: _outline(packed) for number, packed in self._database.rows(query)}

    def stories(self, seqs: Iterable[int]) -> dict[tuple[str, int], Story]:
        """Return the indexed stories that have these seqs, with their text, by id and seq."""
        return self._whole(self._database.among(search.c.seq, seqs))

    def of_other_analysers(self, name: str, limit: int) -> dict[tuple[str, int], Story]:
        """Return some of the stories whose vectors another analyser has made."""
        others = (search.c.analyser < name) | (search.c.analyser > name)  # unlike !=, this uses the index
        return self._whole(others, limit)

    def latest_times(self, count: int) -> list[tuple[float, bool]]:
        """For each of the newest stories, return its time and whether the story has a date."""
        query = select(search.c.time, search.c.dated).order_by(search.c.number.desc()).limit(count)
        return [(time, dated) for time, dated in self._database.rows(query)]

    def earliest_time(self) -> float | None:
        time: float | None = self._database.value(select(func.min(search.c.time)))
        return time

    def distinct(self, facet: Facet) -> list[str]:
        """Return a facet's values, sorted. The query skips from value to value, so more stories do not slow it."""
        column = search.c[facet]
        seen = select(func.min(column).label("value")).cte(recursive=True)
        following = select(func.min(column)).where(column > seen.c.value).scalar_subquery()
        seen = seen.union_all(select(following).where(seen.c.value.is_not(None)))
        one = select(search.c.number).where(column == seen.c.value).limit(1).correlate(seen).scalar_subquery()
        samples = self.outlines([number for (number,) in self._database.rows(select(one).select_from(seen))])
        return sorted((getattr(each.story, facet) for each in samples.values()), key=str.casefold)

    def products(
        self, numbers: Numbers, terms: NDArray[np.uint32], weights: NDArray[np.number]
    ) -> NDArray[np.float64]:
        """Return each story's dot product with a vector, to about three significant figures."""
        if not len(numbers) or not len(terms):
            return np.zeros(len(numbers))
        wanted, rows = np.unique(numbers // _BLOCK, return_inverse=True)
        products, sieve = np.zeros((len(wanted), _BLOCK)), np.zeros(2**16, bool)
        sieve[terms >> 16] = True
        for row, packed in enumerate(self._blocks(wanted.tolist())):
            places, its_terms, its_weights = map(np.frombuffer, _block(packed), _BLOCK_TYPES)
            likely = np.flatnonzero(sieve.take(its_terms >> 16))
            columns = terms.searchsorted(its_terms[likely]).clip(max=len(terms) - 1)
            shares = (terms[columns] == its_terms[likely]) * weights[columns] * its_weights[likely]
            products[row] = np.bincount(places[likely], shares, _BLOCK)
        return products[rows, numbers % _BLOCK]

    def _blocks(self, wanted: Sequence[int]) -> Iterator[bytes]:
        for start in range(0, len(wanted), _BLOCKS_AT_ONCE):
            part = wanted[start : start + _BLOCKS_AT_ONCE]
            rows = self._database.rows(select(blocks).where(self._database.among(blocks.c.block, part)))
            cached = {row.block: row.vectors for row in rows}
            yield from (cached.get(block) or _packed(self._members(block)) for block in part)

    def _members(self, block: int) -> dict[int, Weighed]:
        return self.outlines(range(block * _BLOCK, (block + 1) * _BLOCK))

    def _pack_blocks(self, changed: Iterable[int]) -> None:
        """Rebuild the cache of these blocks. The newest block is never cached, since it is still growing."""
        with self._database.writing() as sql:
            newest = (sql.scalar(select(func.max(search.c.number))) or 0) // _BLOCK
            for block in changed:
                sql.execute(blocks.delete().where(blocks.c.block == block))
                if block < newest and (members := self._members(block)):
                    sql.execute(blocks.insert(), {"block": block, "vectors": _packed(members)})

    def _delete(self, numbers: Sequence[int]) -> None:
        with self._database.writing() as sql:
            for column in (search.c.number, outlines.c.number, words.c.rowid) if numbers else ():
                sql.execute(column.table.delete().where(self._database.among(column, numbers)))

    def _whole(
        self, condition: ColumnElement[bool], limit: int | None = None
    ) -> dict[tuple[str, int], Story]:
        query = select(stories.c.version, stories.c.text).join(search, search.c.number == stories.c.number)
        rows = self._database.rows(query.where(condition, stories.c.text.is_not(None)).limit(limit))
        versions = ((unpack_version(packed), text) for packed, text in rows)
        return {
            (each.story.id, each.seq): replace(each.story, text=unpack_text(text)) for each, text in versions
        }

    def _columns(self, query: Select[Any]) -> list[Numbers]:
        """Fetch each column of integers as one string, which is many times faster than a row for each value."""
        joined = (func.aggregate_strings(cast(column, Text), ",") for column in query.selected_columns)
        (row,) = self._database.rows(query.with_only_columns(*joined))
        return [np.fromstring(text or "", np.int64, sep=",") for text in row]


def _outline_row(number: int, weighed: Weighed) -> dict[str, object]:
    return {"number": number, "outline": msgspec.msgpack.encode(outline_of(weighed))}


def _row(number: int, weighed: Weighed) -> dict[str, object]:
    story = weighed.story
    return {
        "number": number,
        "story": story.id,
        "seq": weighed.seq,
        "time": time_of(weighed).timestamp(),
        "dated": story.published is not None,
        "source": _folded(story.source),
        "feed": _folded(story.feed),
        "lang": _folded(story.lang),
        "analyser": weighed.analyser,
    }


def _folded(value: str | None) -> str | None:
    return value.casefold() if value else None


def _packed(members: Mapping[int, Weighed]) -> bytes:
    """Pack three parallel arrays, with an item for each term of each story: the story's place, term and weight."""
    rows = stack([outline.vector for outline in members.values()])
    places = np.repeat([number % _BLOCK for number in members], np.diff(rows.starts))
    arrays = map(np.asarray, (places, rows.terms, rows.weights), _BLOCK_TYPES)
    return msgspec.msgpack.encode([array.tobytes() for array in arrays])


def _size(version: int, text: int, weighed: Weighed, its_tokens: str) -> int:
    """Estimate a version's bytes on disk.

    The vector is stored twice (outline and block), and so are the tokens (row and index).
    """
    vector = 16 * len(weighed.vector) + len(weighed.vector.packed_embedding)
    return int(_ROW_BYTES + _SLACK * (2 * version + text + vector + 1.5 * len(its_tokens.encode())))
