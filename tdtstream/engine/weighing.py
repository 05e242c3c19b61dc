"""Vectors for stories that the store retains, and for stories that did not come over the wire."""

from collections.abc import Iterable, Sequence

import numpy as np

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.decision import Kind
from tdtstream.core.definition import PASTED
from tdtstream.core.errors import Incompatible, require_format
from tdtstream.core.story import Story
from tdtstream.core.vectors import FORMAT, Vector, Weighed
from tdtstream.stores.base import Entry, Store
from tdtstream.text import copies
from tdtstream.text.analyser import Analyser, TermCounts
from tdtstream.text.weighting import ltc

_LONGEST_CHAIN = 8
"""How many copies of copies are followed back in search of the original."""


def vector_of(entry: Entry) -> Vector:
    """A retained story's vector, weighted by the document frequencies at the moment that it arrived."""
    arrival = entry.arrival
    counts = TermCounts(np.frombuffer(arrival.terms, np.uint32), np.frombuffer(arrival.tf, np.float32))
    return ltc(counts, np.frombuffer(entry.df, np.uint32), entry.n, arrival.embedding, arrival.weighting)


class Weigher:
    """Gives stories their vectors without changing the store."""

    def __init__(self, store: Store, analyser: AnalyserSettings) -> None:
        self.store = store
        self.analyser = Analyser.of(analyser)
        self._analyser_name = analyser.name

    def weigh(self, story: Story) -> Weighed:
        """Weigh a story that did not come over the wire, by today's document frequencies. Its seq is `PASTED`."""
        counts = self.analyser.count(story)
        n, df = self.store.frequencies(counts.terms)
        vector = ltc(counts, df, n, self.embed([story])[0], self.analyser.weighting)
        return Weighed(story, vector, PASTED, self._analyser_name)

    def weighed(self, entry: Entry) -> Weighed:
        """A retained story, exactly as it left the ingest stage."""
        story = entry.arrival.story
        kind: Kind = "retraction" if story.withdrawn else "update" if entry.update else "live"
        name, copy_of, arrived = self._analyser_name, self.copy_of(entry), entry.arrival.arrived
        return Weighed(
            story, vector_of(entry), entry.seq, name, kind, copy_of, arrived, edition=entry.edition
        )

    def vectors(self, seqs: Sequence[int]) -> dict[int, Vector]:
        """The vectors of those seqs that the store retains."""
        return {entry.seq: vector_of(entry) for entry in self.store.entries(seqs)}

    def embed(self, stories: Sequence[Story]) -> list[bytes]:
        """Each story's sentence embedding, which is empty unless the analyser names a model."""
        if self.analyser.embedding is None or not stories:
            return [b""] * len(stories)
        from tdtstream.text.embedding import embed

        return [row.tobytes() for row in embed(self.analyser.embedding, stories)]

    def copy_of(self, entry: Entry) -> str | None:
        """The id of the first story in the chain of copies that leads to this one."""
        first = entry
        for _ in range(_LONGEST_CHAIN):
            if not first.similar or (earlier := self._original(first)) is None:
                break
            first = earlier
        first_id = first.arrival.story.id
        return None if first_id == entry.arrival.story.id else first_id

    def _original(self, entry: Entry) -> Entry | None:
        story, candidates = entry.arrival.story, self.store.entries(entry.similar)
        return next(
            (other for other in candidates if copies.is_copy(self.analyser, story, other.arrival.story)), None
        )


def require_comparable(stories: Iterable[Weighed], analyser: str) -> None:
    """Raise Incompatible unless every vector has a known format and was made by the analyser with this name."""
    for story in stories:
        require_format("a story's vector", story.format, FORMAT)
        if story.analyser != analyser:
            raise Incompatible(
                f"story {story.story.id!r} was weighed by analyser {story.analyser}, but the profile has {analyser}"
            )
