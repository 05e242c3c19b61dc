"""The compiled scorer. It gives the reference scorer's results, and skips the pairs that cannot reach a YES."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed, stack
from tdtstream.scoring import formulas, threshold
from tdtstream.scoring.base import MATCHED_TERMS, Scores, concatenate
from tdtstream.scoring.compiled.arrays import (
    Compared,
    FoundPairs,
    Index,
    Lists,
    Needs,
    PackedStories,
    Scratch,
)
from tdtstream.scoring.compiled.kernel import score_pairs, shortlist
from tdtstream.scoring.compiled.packing import pack_index, pack_runs
from tdtstream.scoring.compiled.segment import Segment
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.model import Model, SharedBackground

SEGMENT = 5_120
"""The most events in a segment: a story's sums for them fit in the processor's first cache."""
BATCH = 512

_MERGE = 4
"""When new events are packed, an existing segment joins them if it is at most this many times their number."""
_INDEXES: WeakKeyDictionary[SharedBackground, Index] = WeakKeyDictionary()
"""Each background's packed index. It never changes, so all scorers share it."""


class CompiledScorer:
    """See `Scorer`. Not safe for threads.

    A changed event goes to a new segment, and small segments merge as they accumulate, so no change packs them all.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._runs = pack_runs(profile)
        self._unpacked: dict[str, Model] = {}
        self._segments: list[Segment] = []
        self._places: dict[str, tuple[Segment, int]] = {}
        self._backgrounds: WeakKeyDictionary[SharedBackground, tuple[Index, Compared]] = WeakKeyDictionary()
        self._scratch = _scratch([])
        self._listed = np.empty(BATCH * SEGMENT + 8, np.uint32)  # untouched pages cost nothing

    def put(self, model: Model) -> None:
        place = self._places.get(model.id)
        if not place or not place[0].exchange(place[1], model):
            self.remove(model.id)
            self._unpacked[model.id] = model

    def remove(self, event_id: str) -> None:
        self._unpacked.pop(event_id, None)
        if place := self._places.pop(event_id, None):
            place[0].drop(place[1])

    def prepare(self) -> None:
        if not self._unpacked and not any(segment.half_empty for segment in self._segments):
            return
        models, kept = list(self._unpacked.values()), []
        for segment in sorted(self._segments, key=len):
            if segment.half_empty or len(segment) <= min(_MERGE * len(models), SEGMENT // 2):
                models += segment.models.values()
            else:
                kept.append(segment)
        models.sort(key=lambda model: (model.background.cut, id(model.background)))
        count = -(-len(models) // SEGMENT)
        for part in range(count):
            own = models[part * len(models) // count : (part + 1) * len(models) // count]
            kept.append(segment := Segment(own, self._profile, self._runs))
            self._places.update({model.id: (segment, row) for row, model in enumerate(own)})
        for background in {model.background for model in models}.difference(self._backgrounds):
            size = len(background)
            room = Compared(np.empty(size), np.empty(size, np.uint32), np.empty(size))
            if background not in _INDEXES:
                _INDEXES[background] = pack_index(background, exact=True)
            self._backgrounds[background] = _INDEXES[background], room
        self._unpacked, self._segments, self._scratch = {}, kept, _scratch(kept)

    def score(
        self,
        stories: Sequence[Weighed],
        everything: bool = False,
        share: float = 1.0,
        all_traits: Floats | None = None,
    ) -> Scores:
        """See `Scorer.score`. For past stories, `all_traits` takes the place of their `threshold.story_traits`."""
        self.prepare()
        parts: list[Scores] = []
        for start in range(0, len(stories) if self._segments else 0, BATCH):
            batch = stories[start : start + BATCH]
            rows = stack([story.vector for story in batch])
            traits = (
                threshold.story_traits(batch) if all_traits is None else all_traits[start : start + BATCH]
            )
            brevity, length, days, seqs = traits.T.copy()
            packed = PackedStories(
                rows, seqs, brevity, length, days, *np.empty((2, len(rows.terms)), np.uint32)
            )
            for segment in self._segments:
                found = self._find(
                    packed, segment, self._embedded(batch, segment), segment.needs(everything, share)
                )
                if len(found.events):
                    parts.append(self._scores(found, segment, traits, start))
        scores = concatenate(parts, len(self._profile.runs))
        return (
            scores if everything else scores.where(scores.score >= threshold.lowered(scores.threshold, share))
        )

    def _embedded(self, batch: Sequence[Weighed], segment: Segment) -> Floats:
        if not self._runs.embedding_weight:
            return np.zeros((0, 0))
        return np.array([story.vector.embedding for story in batch], np.float64) @ segment.embeddings.T

    def _find(self, stories: PackedStories, segment: Segment, embedded: Floats, needs: Needs) -> FoundPairs:
        events, scratch = segment.events, self._scratch
        listed = Lists(np.zeros(len(stories.seqs) + 1, np.int64), self._listed)
        shortlist(stories, events.inverted, segment.sieve(stories, needs), embedded, scratch, listed)
        room, pairs = int(listed.starts[-1]), 0
        found = FoundPairs(
            np.empty(room, np.int64),
            np.empty(room, np.int64),
            np.empty((room, len(self._profile.runs))),
            np.empty(room),
            np.empty((room, MATCHED_TERMS), np.uint32),
        )
        for background, first, last in segment.by_background(listed.items[:room]) if room else ():
            index, compared = self._backgrounds[background]
            pairs = score_pairs(
                stories,
                listed,
                events,
                first,
                last,
                index,
                self._runs,
                needs,
                embedded,
                scratch,
                compared,
                found,
                pairs,
            )
        return FoundPairs._make(column[:pairs] for column in found)

    def _scores(self, found: FoundPairs, segment: Segment, traits: Floats, start: int) -> Scores:
        event_traits = segment.event_traits[found.events]
        factors = threshold.factors(
            event_traits, traits[found.stories], found.crowding, np.count_nonzero(found.terms, axis=1)
        )
        score = formulas.borg(self._profile, found.runs) / threshold.levels(self._profile.level, factors)
        models = list(map(segment.models.__getitem__, found.events.tolist()))
        return Scores(
            found.stories + start, models, found.runs, score, event_traits[:, 0], found.terms, factors
        )


def _scratch(segments: Sequence[Segment]) -> Scratch:
    vocabulary = max((len(segment.events.inverted.vocabulary) for segment in segments), default=0)
    flag_words = np.zeros(SEGMENT // 8 + 1, np.uint64)
    return Scratch(
        margins=np.empty(SEGMENT, np.float32),
        flags=flag_words.view(np.uint8),
        flag_words=flag_words,
        dense=np.zeros(vocabulary + 1),
        pos=np.empty(max((segment.most_examples for segment in segments), default=0)),
        shares=np.empty(MATCHED_TERMS),
    )
