"""The retained stories, mirrored in memory without their words, for searching and for scoring again."""

import threading
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.errors import NotFound
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed, stack
from tdtstream.engine.ingest import Ingest
from tdtstream.stores.base import Store
from tdtstream.text.analyser import Analyser

_BATCH = 1_000
_SCAN = 4_096
_QUERY_CHARACTERS = 500


def when(published: datetime | None, arrived: datetime | None) -> datetime:
    """A story's place in time: its own date, unless it has none or arrived before it."""
    return min(filter(None, (published, arrived)), default=datetime.now(UTC))


def time_of(weighed: Weighed) -> datetime:
    return when(weighed.story.published, weighed.arrived)


class Recent:
    """The latest version of each story that is not withdrawn. Safe for threads.

    It gives *outlines*: stories with a vector, but no title, text or address until `whole` fetches them.
    """

    def __init__(self, store: Store, analyser: AnalyserSettings) -> None:
        self._store, self._analyser = store, Analyser.of(analyser)
        self._ingest = Ingest(store, analyser)
        self._lock = threading.Lock()
        self._seq = 0
        self._by_id: dict[str, Weighed] = {}
        self._outlines: list[Weighed] = []
        self._languages: set[str | None] = set()

    def outlines(self) -> Sequence[Weighed]:
        """All of them as the store now stands, oldest first."""
        with self._lock:
            if (seq := self._store.seq()) != self._seq:
                self._catch_up(seq)
            return self._outlines

    def count(self) -> int:
        """How many stories are retained."""
        return len(self.outlines())

    def versions(self, story_ids: Iterable[str]) -> dict[str, int]:
        """The seq of the latest version of each of these stories that is retained and not withdrawn."""
        self.outlines()
        with self._lock:
            return {each: self._by_id[each].seq for each in story_ids if each in self._by_id}

    def whole(self, outlines: Sequence[Weighed]) -> list[Weighed]:
        """Those that are still retained, with their words."""
        stories = self.stories([outline.seq for outline in outlines])
        return [replace(each, story=stories[each.seq]) for each in outlines if each.seq in stories]

    def stories(self, seqs: Sequence[int]) -> dict[int, Story]:
        return {entry.seq: entry.arrival.story for entry in self._store.entries(seqs)}

    def get(self, story_id: str) -> Weighed:
        """A whole story's latest version. Raises NotFound, also if that one withdraws it."""
        entry = self._store.find(story_id)
        if entry is None:
            raise NotFound(f"no recent story has the id {story_id!r}")
        if entry.arrival.story.withdrawn:
            raise NotFound(f"story {story_id!r} is {entry.arrival.story.status}")
        return self._ingest.weighed(entry)

    def now(self) -> datetime:
        """The time that the wire has reached, which is long ago while an archive is replayed."""
        return max(map(time_of, self.outlines()[-_BATCH:]), default=datetime.now(UTC))

    def search(self, query: str) -> list[Weighed]:
        """Outlines of the stories that have the most of the query's words, newest first."""
        outlines, query = self.outlines(), query[:_QUERY_CHARACTERS]
        if not query.strip():
            return list(reversed(outlines))
        if named := self._by_id.get(query.strip()):
            return [named]
        languages = (Story("", lang=lang) for lang in self._languages)
        asked = {term for story in languages for term in self._analyser.terms(query, story)}
        terms = np.array(sorted(asked), np.uint32)
        shared, _ = _overlaps(outlines, terms, np.ones(len(terms)))
        return [outlines[row] for row in np.flatnonzero(shared >= shared.max(initial=1))[::-1].tolist()]

    def like(self, vectors: Sequence[Vector]) -> list[Weighed]:
        """Outlines of the stories that share a word with the vectors, the closest to their sum first."""
        outlines, rows = self.outlines(), stack(vectors)
        terms, columns = np.unique(rows.terms, return_inverse=True)
        _, closeness = _overlaps(outlines, terms, np.bincount(columns, rows.weights, len(terms)))
        closest = np.argsort(-closeness, kind="stable")[: np.count_nonzero(closeness)]
        return [outlines[row] for row in closest.tolist()]

    def _catch_up(self, seq: int) -> None:
        if seq < self._seq:
            self._seq, self._by_id = 0, {}
        oldest = bisect_left(range(seq + 1), True, key=lambda at: bool(self._store.entries([at])))
        for start in range(max(self._seq + 1, oldest), seq + 1, _BATCH):
            for entry in self._store.entries(range(start, min(start + _BATCH, seq + 1))):
                story = entry.arrival.story
                self._by_id.pop(story.id, None)
                if not story.withdrawn:
                    outline = replace(story, title="", text="", url=None)
                    self._by_id[story.id] = replace(self._ingest.weighed(entry), story=outline)
        outlines = list(self._by_id.values())
        gone = bisect_left(outlines, oldest, key=lambda outline: outline.seq)
        for forgotten in outlines[:gone]:
            del self._by_id[forgotten.story.id]
        self._outlines, self._seq = outlines[gone:], seq
        self._languages = {outline.story.lang for outline in self._outlines}


def _overlaps(
    stories: Sequence[Weighed], terms: NDArray[np.uint32], weights: NDArray[np.number]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """For each story, how many of some ascending terms it has, and its dot product with their weights."""
    shared, products = np.zeros(len(stories), np.int64), np.zeros(len(stories))
    sieve = np.zeros(2**16, bool)
    sieve[terms >> 16] = True
    for start in range(0, len(stories), _SCAN):
        part = slice(start, start + _SCAN)
        rows = stack([story.vector for story in stories[part]])
        places = np.flatnonzero(sieve.take(rows.terms >> 16))
        columns = terms.searchsorted(rows.terms[places]).clip(max=len(terms) - 1)
        found = terms[columns] == rows.terms[places]
        places, columns = places[found], columns[found]
        owners, size = rows.starts.searchsorted(places, "right") - 1, len(rows.starts) - 1
        shared[part] = np.bincount(owners, minlength=size)
        products[part] = np.bincount(owners, rows.weights[places] * weights[columns], size)
    return shared, products
