"""The stories that can be scored again: for backfill, questions and explanations."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.errors import NotFound
from tdtstream.core.query.tree import Query
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed, outline_of
from tdtstream.engine.weighing import Weigher
from tdtstream.stores.base import Store


class Recent:
    """The latest version of each story that the store retains, unless it is withdrawn. Not safe for threads.

    The desk has a subclass that reaches every story in its database, and can search them.
    """

    def __init__(self, store: Store, analyser: AnalyserSettings) -> None:
        self._store, self._weigher = store, Weigher(store, analyser)
        self._outlines: dict[str, Weighed] = {}
        """By story id, oldest first."""
        self._seq = 0

    def outlines(self, after: int = 0) -> Sequence[Weighed]:
        """Return the outlines of all the stories, or of those after a seq, oldest first."""
        outlines, retained = self._outlines, self._store.retained()
        for entry in self._store.entries(range(max(self._seq + 1, retained.start), retained.stop)):
            story = entry.arrival.story
            outlines.pop(story.id, None)
            if not story.withdrawn:
                outlines[story.id] = outline_of(self._weigher.weighed(entry))
        self._seq = retained.stop - 1
        for gone in list(takewhile(lambda each: each.seq < retained.start, outlines.values())):
            del outlines[gone.story.id]
        return list(takewhile(lambda each: each.seq > after, reversed(outlines.values())))[::-1]

    def candidates(self, query: Query) -> Sequence[Weighed]:
        """Return the outlines of the stories that may match a query, oldest first."""
        return self.outlines()

    def whole(self, outlines: Sequence[Weighed]) -> list[Weighed]:
        """Fill in the outlines' title, text and address. Stories that are no longer kept are left out."""
        stories = self._texts([outline.seq for outline in outlines])
        return [
            replace(each, story=story)
            for each in outlines
            if (story := stories.get((each.story.id, each.seq)))
        ]

    def get(self, story_id: str) -> Weighed:
        """Return a story's latest version, with its text. Raises NotFound if it is not kept, or is withdrawn."""
        entry = self._store.find(story_id)
        if entry is None:
            return self._older(story_id)
        if entry.arrival.story.withdrawn:
            raise NotFound(f"story {story_id!r} is {entry.arrival.story.status}")
        return self._weigher.weighed(entry)

    def _texts(self, seqs: Sequence[int]) -> dict[tuple[str, int], Story]:
        return {
            (entry.arrival.story.id, entry.seq): entry.arrival.story for entry in self._store.entries(seqs)
        }

    def _older(self, story_id: str) -> Weighed:
        """Return a story that the store no longer retains."""
        raise NotFound(f"no recent story has the id {story_id!r}")
