"""The compiled scorer. It gives the reference scorer's results, and skips the pairs that cannot reach a YES."""

from collections.abc import Sequence

import numpy as np

from tdtstream.analyser import MAX_TERMS
from tdtstream.profile import Profile
from tdtstream.scoring import formulas, threshold
from tdtstream.scoring.arrays import Compared, Found, Needs, Runs, Scratch, Stories
from tdtstream.scoring.base import MATCHED_TERMS, Scores, concatenate
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.kernel import score_segment
from tdtstream.scoring.model import Model, SharedBackground, embedding_cosines
from tdtstream.scoring.segment import Segment, pack_index, pack_runs
from tdtstream.vectors import Weighed, stack

SEGMENT = 2_048
"""The most events that one change can cause to be packed again."""
BATCH = 256


class _Group:
    """The events on one background, in segments. New ones start small, and merge as they accumulate."""

    def __init__(self, background: SharedBackground, runs: Runs) -> None:
        self.size = len(background)
        self.index = pack_index(background)
        self.segments: list[Segment] = []
        self._runs = runs

    def add(self, model: Model) -> None:
        models = [model]
        while self.segments and len(last := self.segments[-1].models) <= len(models):
            if len(last) + len(models) > SEGMENT:
                break
            models = self.segments.pop().models + models
        self.segments.append(Segment(models, self._runs))

    def remove(self, model: Model) -> None:
        at = next(at for at, segment in enumerate(self.segments) if model in segment.models)
        others = [other for other in self.segments[at].models if other is not model]
        self.segments[at : at + 1] = [Segment(others, self._runs)] if others else []

    def merge(self) -> None:
        """Join neighbours that fit in one segment, where neither has been packed yet."""
        merged: list[Segment] = []
        for segment in self.segments:
            last = merged[-1] if merged else None
            if (
                last
                and not last.packed
                and not segment.packed
                and len(last.models + segment.models) <= SEGMENT
            ):
                merged[-1] = Segment(last.models + segment.models, self._runs)
            else:
                merged.append(segment)
        self.segments = merged


class CompiledScorer:
    """See `Scorer`. Not safe for threads."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._runs = pack_runs(profile)
        self._constant = float(formulas.borg(profile, [0.0] * len(profile.runs)))
        self._models: dict[str, Model] = {}
        self._groups: dict[SharedBackground, _Group] = {}
        self._scratch = _scratch(0, 0, 0)
        self._cosines, self._ranked = np.empty(0), np.empty(0, np.uint32)
        room = BATCH * SEGMENT  # untouched pages cost nothing
        self._found = Found(
            np.empty(room, np.int64),
            np.empty(room, np.int64),
            np.empty((room, len(profile.runs))),
            np.empty(room),
            np.empty((room, MATCHED_TERMS), np.uint32),
        )

    def put(self, model: Model) -> None:
        self.remove(model.id)
        self._models[model.id] = model
        if model.background not in self._groups:
            self._groups[model.background] = _Group(model.background, self._runs)
        self._groups[model.background].add(model)

    def remove(self, event_id: str) -> None:
        if model := self._models.pop(event_id, None):
            group = self._groups[model.background]
            group.remove(model)
            if not group.segments:
                del self._groups[model.background]

    def prepare(self) -> None:
        for group in self._groups.values():
            group.merge()
            for segment in group.segments:
                self._room_for(segment, group)

    def score(self, stories: Sequence[Weighed], everything: bool = False) -> Scores:
        parts: list[Scores] = []
        for start in range(0, len(stories), BATCH):
            parts += self._score(stories[start : start + BATCH], start, everything)
        scores = concatenate(parts, len(self._profile.runs))
        return scores if everything else scores.where(scores.score >= scores.threshold)

    def _score(self, batch: Sequence[Weighed], start: int, everything: bool) -> list[Scores]:
        profile, found, parts = self._profile, self._found, []
        vectors = [story.vector for story in batch]
        rows, traits = stack(vectors), threshold.traits(batch)
        rows = rows._replace(terms=rows.terms.copy(), weights=rows.weights.copy())
        seqs = np.array([story.seq for story in batch], np.int64)
        days = traits[:, 2].copy()
        for group in self._groups.values():
            group.merge()
            compared = self._compared(len(batch), group.size)
            for segment in group.segments:
                embedded = np.zeros((0, 0))
                if self._runs.embedding_weight:
                    embedded = embedding_cosines(vectors, [model.centroid for model in segment.models])
                stories = Stories(rows, seqs, self._floors(segment, traits), days)
                scratch = self._room_for(segment, group)
                pairs = score_segment(
                    stories,
                    segment.events,
                    group.index,
                    compared,
                    self._runs,
                    self._needs(segment, everything),
                    embedded,
                    scratch,
                    found,
                )
                if pairs:
                    story, event, runs = (
                        found.stories[:pairs],
                        found.events[:pairs],
                        found.runs[:pairs].copy(),
                    )
                    bars, terms = segment.bars[event], found.terms[:pairs].copy()
                    factors = threshold.factors(bars, traits[story], found.crowding[:pairs])
                    models = [segment.models[at] for at in event.tolist()]
                    score = formulas.borg(profile, runs) / threshold.levels(profile.level, factors)
                    parts.append(Scores(story + start, models, runs, score, bars[:, 0], terms, factors))
        return parts

    def _needs(self, segment: Segment, everything: bool) -> Needs:
        level = self._profile.level
        thresholds, crowding, _, cohesion, days, _ = segment.bars.T.copy()
        if level is None or everything:
            floors = np.full(len(days), -np.inf) if everything else thresholds
            return Needs(floors, np.zeros(len(days)), days, 0.0, 0.0, self._constant)
        scales = thresholds * cohesion**level.cohesion
        floors = scales * level.crowding * crowding
        return Needs(floors, scales, days, float(level.crowding), float(level.age), self._constant)

    def _floors(self, segment: Segment, traits: Floats) -> Floats:
        """Each story's part of the level. Events that share a background are equally young."""
        level, youth = self._profile.level, segment.models[0].bar.youth
        return traits[:, :2] @ ([level.brevity, level.youth * youth] if level else [0.0, 0.0])

    def _compared(self, stories: int, background: int) -> Compared:
        size, shape = stories * background, (stories, background)
        if len(self._cosines) < size:
            self._cosines, self._ranked = np.empty(size), np.empty(size, np.uint32)
        cosines, ranked = self._cosines[:size].reshape(shape), self._ranked[:size].reshape(shape)
        return Compared(cosines, np.empty(stories), ranked, np.full(stories, -1))

    def _room_for(self, segment: Segment, group: _Group) -> Scratch:
        have = (len(self._scratch.dense), len(self._scratch.pos), len(self._scratch.neg))
        need = (len(segment.events.inverted.vocabulary), segment.most_examples, group.size)
        if any(needed > held for needed, held in zip(need, have, strict=True)):
            self._scratch = _scratch(*map(max, have, need))
        return self._scratch


def _scratch(vocabulary: int, examples: int, background: int) -> Scratch:
    columns = np.empty((2, MAX_TERMS), np.int64)
    closeness, shares = np.empty(SEGMENT, np.float32), np.empty(MATCHED_TERMS)
    return Scratch(
        columns[0],
        columns[1],
        closeness,
        np.zeros(vocabulary),
        np.empty(examples),
        np.empty(background),
        shares,
    )
