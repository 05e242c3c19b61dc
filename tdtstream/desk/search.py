"""The stories that the database keeps, for searching and for scoring again. None of them is held in memory."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, overload

import numpy as np
from more_itertools import chunked
from msgspec.structs import replace

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.definition import Definition
from tdtstream.core.query.lexer import BadQuery
from tdtstream.core.query.parser import mistake_in, parse
from tdtstream.core.query.tree import Query, phrases
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed, stack
from tdtstream.database.archive import Archive
from tdtstream.database.base import Database
from tdtstream.database.retention import Retention
from tdtstream.database.search import Filters, Numbers, SearchIndex
from tdtstream.database.stories import Stories
from tdtstream.engine.rescore.recent import Recent
from tdtstream.engine.rescore.rescorer import Hit, Rescorer
from tdtstream.stores.base import Entry, Store
from tdtstream.text.analyser import Analyser

_BATCH = 1_000
_ROUND = 10_000


class Outlines(Sequence[Weighed]):
    """A lazy list of outlines. A slice omits any story that a later version has replaced since the list was made."""

    def __init__(self, index: SearchIndex, numbers: Numbers) -> None:
        self._index, self._numbers = index, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, at: int) -> Weighed: ...
    @overload
    def __getitem__(self, at: slice) -> list[Weighed]: ...
    def __getitem__(self, at: int | slice) -> Weighed | list[Weighed]:
        numbers = np.atleast_1d(self._numbers[at]).tolist()
        found = self._index.outlines(numbers)
        outlines = [found[number] for number in numbers if number in found]
        return outlines if isinstance(at, slice) else outlines[0]

    def __iter__(self) -> Iterator[Weighed]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]


class Found(Outlines):
    """Search results, newest first. `unknown` lists those of the query's words and phrases that no story has."""

    def __init__(
        self,
        index: SearchIndex,
        numbers: Numbers,
        query: Query | None = None,
        unknown: Sequence[str] = (),
        mistake: BadQuery | None = None,
    ) -> None:
        super().__init__(index, numbers[::-1])
        self.query, self.unknown, self.mistake = query, list(unknown), mistake

    def number_at(self, at: int) -> int:
        """Return the story number of the result at this index. A story filed later has a higher number."""
        return int(self._numbers[at])

    def place_after(self, number: int) -> int:
        """Return the place of the first result that is older than the story with this number."""
        return int(np.count_nonzero(self._numbers >= number))


class KeptStories(Recent):
    """The latest version of each story in the database, unless it is withdrawn. Safe for threads."""

    def __init__(self, store: Store, analyser: AnalyserSettings, database: Database) -> None:
        super().__init__(store, analyser)
        self._database, self._index = database, SearchIndex(database, analyser)
        self._analyser, self._analyser_name = Analyser.of(analyser), analyser.name
        self._lock = threading.Lock()
        self._checked: int | None = None
        """The store's seq at the last `refresh`."""

    def refresh(self) -> SearchIndex:
        """File the stories that the store has and the index lacks. Every method that needs the index calls this first.

        Stories are filed as they arrive, so this finds work only after an upgrade, or when the archive worker lags.
        """
        with self._lock:
            retained = self._store.retained()
            if self._checked is None:
                self._reweigh_other_analysers()
            if (last := retained.stop - 1) != self._checked:
                done = self._checked or Retention(self._database, self._index).policy().expired_seq
                start = max(done + 1 if done <= last else 0, retained.start)
                missing = np.setdiff1d(np.arange(start, retained.stop), self._index.after(start - 1)[1])
                for seqs in chunked(missing.tolist(), _BATCH):
                    self._file(self._store.entries(seqs))
                self._checked = last
            return self._index

    def outlines(self, after: int = 0) -> Outlines:
        index = self.refresh()
        return Outlines(index, index.after(after)[0])

    def count(self) -> int:
        return self.refresh().count()

    def versions(self, story_ids: Iterable[str]) -> dict[str, int]:
        """The seq of the latest version of each of these stories that is kept and not withdrawn."""
        return {outline.story.id: outline.seq for outline in self.named(story_ids)}

    def named(self, story_ids: Iterable[str]) -> list[Weighed]:
        """Outlines of those of these stories that are kept and not withdrawn, oldest first."""
        return self.refresh().named(story_ids)

    def stories(self, seqs: Sequence[int]) -> dict[int, Story]:
        return {seq: story for (_, seq), story in self._texts(seqs).items()}

    def now(self) -> datetime:
        """Return the time that the wire has reached, which is long ago while an archive is replayed.

        Undated stories are ignored, unless most of the latest stories are undated.
        """
        latest = self.refresh().latest_times(_BATCH)
        dated = [time for time, has_date in latest if has_date]
        times = dated if 2 * len(dated) >= len(latest) else [time for time, _ in latest]
        return datetime.fromtimestamp(max(times), UTC) if times else datetime.now(UTC)

    def span_until(self, now: datetime) -> timedelta:
        """The time from the earliest of the kept stories until `now`."""
        earliest = self.refresh().earliest_time()
        return timedelta(seconds=0 if earliest is None else now.timestamp() - earliest)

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
        """Return the stories that match a typed query, and the story that has it as its id. Raises BadQuery."""
        index, typed = self.refresh(), typed.strip()
        start, end = (each.timestamp() if each else None for each in (since, until))
        filters = Filters(start, end, source, feed)
        if not typed:
            return Found(index, index.find(None, filters))
        named = index.find(None, filters._replace(story_id=typed))
        if mistake_in(typed) and index.named([typed]):
            return Found(index, named)
        query = parse(typed)
        numbers = index.find(query, filters)
        if len(named):
            return Found(index, np.union1d(numbers, named), query)
        unknown = index.missing(dict.fromkeys(each for each in phrases(query) if not each.field))
        return Found(index, numbers, query, [each.typed for each in unknown])

    def search_or_explain(self, typed: str, *filters: Any) -> Found:
        """As `search`, for a page: a query with a mistake finds nothing, and the result says what is wrong."""
        try:
            return self.search(typed, *filters)
        except BadQuery as error:
            return Found(self._index, np.zeros(0, np.int64), mistake=error)

    def candidates(self, query: Query) -> Outlines:
        index = self.refresh()
        in_order, found = index.after(0)[0], index.find(query, Filters(), exactly=False)
        return Outlines(index, in_order[np.isin(in_order, found)])

    def like(self, vectors: Sequence[Vector]) -> Outlines:
        """Return the stories that share a word with the vectors, the closest to their sum first."""
        index = self.refresh()
        numbers, related = _closest_first(index, vectors)
        return Outlines(index, numbers[:related])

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

    def _texts(self, seqs: Sequence[int]) -> dict[tuple[str, int], Story]:
        return self._index.stories(seqs) | super()._texts(seqs)

    def _older(self, story_id: str) -> Weighed:
        return next(iter(self.whole(self.named([story_id]))), None) or super()._older(story_id)

    def _file(self, entries: Sequence[Entry]) -> None:
        """File these entries, except versions on file under another seq, as after a store rebuild."""
        on_file = Stories(self._database).versions(entry.arrival.story.id for entry in entries)

        def is_renumbered(entry: Entry) -> bool:
            story, arrived = entry.arrival.story, entry.arrival.arrived
            versions = on_file.get(story.id, ())
            same = [
                each.seq for each in versions if each.content == story.content and each.arrived == arrived
            ]
            return bool(same) and entry.seq not in same

        versions = [self._weigher.weighed(each) for each in entries if not is_renumbered(each)]
        Archive(self._database, self._store, self._index).add([], versions)

    def _reweigh_other_analysers(self) -> None:
        """Give new vectors to the stories from before the analyser was changed."""
        while stories := self._index.of_other_analysers(self._analyser_name, _BATCH):
            outlines = self._index.named(story_id for story_id, _ in stories)
            entries = {
                entry.arrival.story.id: entry for entry in self._store.entries([seq for _, seq in stories])
            }
            weighed = []
            for old in outlines:
                story, entry = stories[old.story.id, old.seq], entries.get(old.story.id)
                new = self._weigher.weighed(entry) if entry else self._weigher.weigh(story)
                weighed.append(replace(old, story=story, vector=new.vector, analyser=new.analyser))
            self._index.add(weighed, time.time())


def _closest_first(index: SearchIndex, vectors: Sequence[Vector]) -> tuple[Numbers, int]:
    """Sort every story by its dot product with the sum of the vectors. Also count those with a product above 0."""
    numbers, rows = index.find(None, Filters()), stack(vectors)
    terms, columns = np.unique(rows.terms, return_inverse=True)
    closeness = index.products(numbers, terms, np.bincount(columns, rows.weights, len(terms)))
    return numbers[np.argsort(-closeness, kind="stable")], int(np.count_nonzero(closeness))
