"""The retained stories, for searching and for scoring again. They are indexed on disk, and not held in memory.

An *outline* is a story with its vector and metadata, but without its title, text or address. Outlines are cheap to
read, and are enough for scoring. `Recent.whole` fetches the rest.
"""

import threading
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import overload

import numpy as np
from msgspec.structs import replace

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.definition import Definition
from tdtstream.core.errors import NotFound
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed, stack
from tdtstream.engine.rescore.rescorer import Hit, Rescorer
from tdtstream.engine.weighing import Weigher
from tdtstream.stores.base import Entry, Store
from tdtstream.stores.sqlite.story_index import Filters, Indexed, Position, Seqs, StoryIndex
from tdtstream.text.analyser import Analyser
from tdtstream.text.search import Query, tokens

_BATCH = 1_000
_ROUND = 10_000


def when(published: datetime | None, arrived: datetime | None) -> datetime:
    """The time to show for a story: its own date, or its arrival if that is earlier or it has no date."""
    return min(filter(None, (published, arrived)), default=datetime.now(UTC))


def time_of(weighed: Weighed) -> datetime:
    return when(weighed.story.published, weighed.arrived)


class Outlines(Sequence[Weighed]):
    """A lazy list of outlines. A slice omits any story that a later version has replaced since the list was made."""

    def __init__(self, index: StoryIndex, seqs: Seqs) -> None:
        self._index, self._seqs = index, seqs

    def __len__(self) -> int:
        return len(self._seqs)

    @overload
    def __getitem__(self, at: int) -> Weighed: ...
    @overload
    def __getitem__(self, at: slice) -> list[Weighed]: ...
    def __getitem__(self, at: int | slice) -> Weighed | list[Weighed]:
        outlines = self._index.outlines(np.atleast_1d(self._seqs[at]).tolist())
        return outlines if isinstance(at, slice) else outlines[0]

    def __iter__(self) -> Iterator[Weighed]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]


class Found(Outlines):
    """Search results, newest first. `words` are the query's words and phrases; no story has those in `unknown`."""

    def __init__(
        self, index: StoryIndex, seqs: Seqs, words: Sequence[str] = (), unknown: Sequence[str] = ()
    ) -> None:
        super().__init__(index, seqs[::-1])
        self.words, self.unknown = list(words), list(unknown)


class Recent:
    """An index of the latest version of each retained story that is not withdrawn. Safe for threads.

    With a `path` the index is kept between runs. With `searchable=False` it omits the words, and is quicker to build.
    """

    def __init__(
        self, store: Store, analyser: AnalyserSettings, path: Path | None = None, *, searchable: bool = True
    ) -> None:
        self._store, self._analyser, self._searchable = store, Analyser.of(analyser), searchable
        self._weigher = Weigher(store, analyser)
        self._path, self._lock = path, threading.Lock()
        self._index: StoryIndex | None = None
        self._seq: int | None = None

    def refresh(self) -> StoryIndex:
        """Index the stories that have come since the last call. Every method that needs the index calls this first."""
        with self._lock:
            self._index = self._index or StoryIndex(self._path)
            if (seq := self._store.seq()) != self._seq:
                oldest = bisect_left(range(seq + 1), True, key=lambda at: bool(self._store.entries([at])))
                while self._index_a_batch(self._index, oldest, seq):
                    pass
                self._seq = seq
            return self._index

    def outlines(self, after: int | None = None) -> Outlines:
        """Return the outlines of all the stories, or of those after a seq, oldest first."""
        index = self.refresh()
        return Outlines(index, index.find(None, Filters(after=after)))

    def count(self) -> int:
        return self.refresh().count()

    def versions(self, story_ids: Iterable[str]) -> dict[str, int]:
        """The seq of the latest version of each of these stories that is retained and not withdrawn."""
        return self.refresh().versions(story_ids)

    def named(self, story_ids: Iterable[str]) -> list[Weighed]:
        """Outlines of those of these stories that are retained and not withdrawn, oldest first."""
        index = self.refresh()
        return index.outlines(sorted(index.versions(story_ids).values()))

    def whole(self, outlines: Sequence[Weighed]) -> list[Weighed]:
        """Fill in the outlines' title, text and address. Stories that are no longer retained are left out."""
        stories = self.stories([outline.seq for outline in outlines])
        return [replace(each, story=stories[each.seq]) for each in outlines if each.seq in stories]

    def stories(self, seqs: Sequence[int]) -> dict[int, Story]:
        return {entry.seq: entry.arrival.story for entry in self._store.entries(seqs)}

    def get(self, story_id: str) -> Weighed:
        """Return a story's latest version, with its text. Raises NotFound if it is not retained, or is withdrawn."""
        entry = self._store.find(story_id)
        if entry is None:
            raise NotFound(f"no recent story has the id {story_id!r}")
        if entry.arrival.story.withdrawn:
            raise NotFound(f"story {story_id!r} is {entry.arrival.story.status}")
        return self._weigher.weighed(entry)

    def now(self) -> datetime:
        """Return the time that the wire has reached, which is long ago while an archive is replayed.

        Undated stories are ignored, unless most of the latest stories are undated.
        """
        latest = self.refresh().latest_times(_BATCH)
        dated = [time for time, has_date in latest if has_date]
        times = dated if 2 * len(dated) >= len(latest) else [time for time, _ in latest]
        return datetime.fromtimestamp(max(times), UTC) if times else datetime.now(UTC)

    def sources(self) -> list[str]:
        return self.refresh().distinct("source")

    def feeds(self) -> list[str]:
        return self.refresh().distinct("feed")

    def search(
        self,
        typed: str,
        since: datetime | None = None,
        until: datetime | None = None,
        source: str | None = None,
        feed: str | None = None,
    ) -> Found:
        """Return the stories that match a typed `Query`, or the story with that id. Raises BadInput."""
        index, typed = self.refresh(), typed.strip()
        start, end = (time.timestamp() if time else None for time in (since, until))
        filters = Filters(start, end, source or None, feed or None)
        if not typed:
            return Found(index, index.find(None, filters))
        if named := list(index.versions([typed]).values()):
            return Found(index, np.intersect1d(named, index.find(None, filters)))
        query = Query.parse(typed)
        if not query.wanted and not query.unwanted:
            return Found(index, np.zeros(0, np.int64), unknown=[typed])
        languages = {
            self._analyser.language_of(Story("", lang=tag)) for tag in (None, *index.distinct("lang"))
        }
        seqs = index.find(query.expression(languages), filters)
        phrases = [phrase for group in query.wanted for phrase in group]
        unknown = [phrase.typed for phrase in phrases if not index.has(phrase.expression(languages))]
        return Found(index, seqs, [phrase.typed for phrase in phrases], unknown)

    def like(self, vectors: Sequence[Vector]) -> Outlines:
        """Return the stories that share a word with the vectors, the closest to their sum first."""
        index = self.refresh()
        seqs, related = _closest_first(index, vectors)
        return Outlines(index, seqs[:related])

    def hits(self, rescorer: Rescorer, event: Definition, floor: float) -> list[Hit]:
        """Return the stories that score at least `floor` for an event, ignoring its rules, oldest first.

        To save time, stories are scored in rounds, those closest to the examples first, until a whole round has no hit.
        With an embedding, shared words are no guide, so every story is scored.
        """
        index, hits = self.refresh(), []
        stories = Outlines(index, _closest_first(index, [example.vector for example in event.positives])[0])
        for start in range(0, len(stories), _ROUND):
            found = rescorer.hits(event, stories[start : start + _ROUND], floor)
            if not found and self._analyser.embedding is None:
                break
            hits += found
        return sorted(hits, key=lambda hit: hit.story.seq)

    def _index_a_batch(self, index: StoryIndex, oldest: int, newest: int) -> bool:
        """Index some stories, and return whether any are left.

        Another process may have indexed some already. If the index turns out to be of another store, it is cleared.
        """
        with index.writing():
            done = index.position()
            last = self._store.entries([done.seq])
            if done.seq and [self._position(entry) for entry in last] != [done]:
                index.clear()
                done = Position()
            index.forget_before(oldest)
            seqs = range(max(done.seq + 1, oldest), newest + 1)
            if entries := self._store.entries(seqs[:_BATCH]):
                index.add([self._indexed(entry) for entry in entries], self._position(entries[-1]))
            return bool(entries) and len(seqs) > _BATCH

    def _position(self, entry: Entry) -> Position:
        story, arrived = entry.arrival.story, entry.arrival.arrived
        return Position(entry.seq, f"{self._analyser.name} {story.content} {arrived} {story.id}")

    def _indexed(self, entry: Entry) -> Indexed:
        weighed, story = self._weigher.weighed(entry), entry.arrival.story
        words = tokens(story, self._analyser.language_of(story)) if self._searchable else ""
        outline = replace(weighed, story=replace(story, title="", text="", url=None))
        return Indexed(outline, time_of(weighed).timestamp(), words)


def _closest_first(index: StoryIndex, vectors: Sequence[Vector]) -> tuple[Seqs, int]:
    """Sort every story by its dot product with the sum of the vectors. Also count those with a product above 0."""
    seqs, rows = index.find(None, Filters()), stack(vectors)
    terms, columns = np.unique(rows.terms, return_inverse=True)
    closeness = index.products(seqs, terms, np.bincount(columns, rows.weights, len(terms)))
    return seqs[np.argsort(-closeness, kind="stable")], int(np.count_nonzero(closeness))
