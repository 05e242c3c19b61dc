"""The ingest stage: count a story once, give it a seq, and fix its vector."""

from collections.abc import MutableMapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from tdtstream.core import cuts
from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.decision import Kind
from tdtstream.core.definition import PASTED
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.backgrounds import cut_background
from tdtstream.engine.entries import vector_of
from tdtstream.stores.base import Arrival, Entry, Store
from tdtstream.text import copies
from tdtstream.text.analyser import Analyser, plain
from tdtstream.text.language_detection import with_language
from tdtstream.text.weighting import ltc

_LONGEST_CHAIN = 8


class Ingest:
    """For stories that pass through many stores, as in an evaluation, `analysed` keeps each one's analysis, so that
    it is done once. Without `find_copies`, no story is given a `copy_of`.
    """

    def __init__(
        self,
        store: Store,
        analyser: AnalyserSettings,
        *,
        analysed: MutableMapping[Story, Arrival] | None = None,
        find_copies: bool = True,
    ) -> None:
        self.store = store
        self.analyser = Analyser.of(analyser)
        self._name, self._language = analyser.name, analyser.language
        self._analysed, self._find_copies = analysed, find_copies

    def process(
        self,
        stories: Sequence[Story],
        origins: Sequence[str] | None = None,
        arrived: Sequence[datetime] | None = None,
    ) -> list[Weighed | None]:
        """One result for each story: None for a duplicate.

        A story that comes again from the same origin is not counted again, and gives the same result.
        """
        arrivals = self._analyse_all(stories)
        if origins or arrived:
            arrivals = [
                replace(one, origin=origins[i] if origins else "", arrived=arrived[i] if arrived else None)
                for i, one in enumerate(arrivals)
            ]
        entries = self.store.admit(arrivals)
        for entry in entries:
            if entry and cuts.is_cut(entry.seq):
                cut_background(self.store, entry.seq)
        return [self.weighed(entry) if entry else None for entry in entries]

    def weigh(self, story: Story) -> Weighed:
        """Weigh a story that did not come over the wire. It changes no counts, and its seq is `PASTED`."""
        counts = self.analyser.count(story)
        n, df = self.store.frequencies(counts.terms)
        vector = ltc(counts, df, n, self._embed([story])[0], self.analyser.weighting)
        return Weighed(story, vector, PASTED, self._name)

    def weighed(self, entry: Entry) -> Weighed:
        """A retained story, exactly as it left this stage."""
        story = entry.arrival.story
        kind: Kind = "retraction" if story.withdrawn else "update" if entry.update else "live"
        copy_of, arrived = self._copy_of(entry), entry.arrival.arrived
        return Weighed(
            story, vector_of(entry), entry.seq, self._name, kind, copy_of, arrived, edition=entry.edition
        )

    def _analyse_all(self, stories: Sequence[Story]) -> list[Arrival]:
        known = self._analysed
        new = stories if known is None else [story for story in stories if story not in known]
        embeddings = self._embed(new) if new else []
        arrivals = [self._analyse(*pair) for pair in zip(new, embeddings, strict=True)]
        if known is None:
            return arrivals
        known.update(zip(new, arrivals, strict=True))
        return [known[story] for story in stories]

    def _analyse(self, story: Story, embedding: bytes) -> Arrival:
        if story.withdrawn:
            return Arrival(story, b"", b"", b"", [], "", None)
        story = with_language(story, self._language)
        text = self.analyser.words(story.text, story)
        terms, tf = self.analyser.tally(self.analyser.words(story.title, story), text)
        bands = copies.bands(self.analyser, story, plain(text))
        return Arrival(
            story, terms.tobytes(), tf.tobytes(), embedding, bands, "", None, self.analyser.weighting
        )

    def _embed(self, stories: Sequence[Story]) -> list[bytes]:
        if self.analyser.embedding is None:
            return [b""] * len(stories)
        from tdtstream.text.embedding import embed

        return [row.tobytes() for row in embed(self.analyser.embedding, stories)]

    def _copy_of(self, entry: Entry) -> str | None:
        """The first story of the chain of copies that leads to this one."""
        if not self._find_copies:
            return None
        first = entry
        for _ in range(_LONGEST_CHAIN):
            earlier = self._original(first)
            if earlier is None:
                break
            first = earlier
        first_id = first.arrival.story.id
        return None if first_id == entry.arrival.story.id else first_id

    def _original(self, entry: Entry) -> Entry | None:
        candidates = self.store.entries(entry.similar) if entry.similar else []
        story = entry.arrival.story
        return next(
            (other for other in candidates if copies.is_copy(self.analyser, story, other.arrival.story)), None
        )
