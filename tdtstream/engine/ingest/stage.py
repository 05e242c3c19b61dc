"""The ingest stage: count each story once, give it a seq, and fix its vector."""

from collections.abc import MutableMapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from tdtstream.core import cuts
from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.backgrounds import cut_background
from tdtstream.engine.weighing import Weigher
from tdtstream.stores.base import Arrival, Store
from tdtstream.text import copies
from tdtstream.text.analyser import plain
from tdtstream.text.language_detection import with_language


class Ingest(Weigher):
    """Adds stories to a store, and cuts the backgrounds as the stream passes their seqs.

    `analysed` is a cache of each story's terms, for an evaluation that passes the same stories through many stores.
    """

    def __init__(
        self,
        store: Store,
        analyser: AnalyserSettings,
        *,
        analysed: MutableMapping[Story, Arrival] | None = None,
    ) -> None:
        super().__init__(store, analyser)
        self._analysed = analysed

    def process(
        self,
        stories: Sequence[Story],
        origins: Sequence[str] | None = None,
        arrived: Sequence[datetime] | None = None,
    ) -> list[Weighed | None]:
        """Return one result for each story, which is None for a duplicate.

        An origin names the record that brought a story. If that record is delivered again, as after a crash, the
        story is not counted again and gives the same result as before.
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
                cut_background(self, entry.seq)
        return [self.weighed(entry) if entry else None for entry in entries]

    def _analyse_all(self, stories: Sequence[Story]) -> list[Arrival]:
        cache = self._analysed
        new = stories if cache is None else [story for story in stories if story not in cache]
        arrivals = list(map(self._analyse, new, self.embed(new)))
        if cache is None:
            return arrivals
        cache.update(zip(new, arrivals, strict=True))
        return [cache[story] for story in stories]

    def _analyse(self, story: Story, embedding: bytes) -> Arrival:
        if story.withdrawn:
            return Arrival(story, b"", b"", b"", [], "", None)
        analyser = self.analyser
        story = with_language(story, analyser.language)
        text = analyser.words(story.text, story)
        terms, tf = analyser.tally(analyser.words(story.title, story), text)
        bands = copies.bands(analyser, story, plain(text))
        return Arrival(story, terms.tobytes(), tf.tobytes(), embedding, bands, "", None, analyser.weighting)
