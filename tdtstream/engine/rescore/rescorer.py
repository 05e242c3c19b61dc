"""Scoring retained stories for one event, after the fact.

A live story comes after the event's examples and is never in its background. A retained story may be older than the
examples, or be in the background. To give it a comparable score:

- A story in the background is left out of its own negatives, by eight-fold cross-validation.
- A story older than the newest example takes as its age its distance in time from the nearest example.
- A story from before the first full background is scored on the background that the event would have had then.
"""

import dataclasses
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tdtstream.core import cuts
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.score.models import ModelBuilder
from tdtstream.engine.score.stage import Score
from tdtstream.engine.weighing import Weigher
from tdtstream.scoring import prominence
from tdtstream.scoring.base import Scores
from tdtstream.scoring.compiled.scorer import CompiledScorer
from tdtstream.scoring.decisions import decide
from tdtstream.scoring.model import Model
from tdtstream.scoring.separation import separated
from tdtstream.scoring.threshold import base_threshold, past_traits
from tdtstream.scoring.watches import decide_watch
from tdtstream.scoring.window import WINDOW, Window
from tdtstream.stores.base import Store
from tdtstream.stores.memory import MemoryStore
from tdtstream.text.analyser import Analyser

SENSITIVITIES = range(1, 10)
_FOLDS = 8
_MODELS_KEPT = 16
_NEIGHBOURS_KEPT = 50_000


class Hit(NamedTuple):
    """A story and its score for one event."""

    story: Weighed
    score: float


class Rescorer:
    """Scores and decides retained stories for one event at a time. Nothing is learned or stored. Safe for threads.

    A watch has no model, so only `decide` takes one.
    """

    def __init__(self, store: Store, profile: Profile) -> None:
        self._profile = profile
        self._builder = ModelBuilder(store, profile)
        self._lock = threading.Lock()
        self._kept: deque[Model] = deque(maxlen=_MODELS_KEPT)
        """The latest models are held so that their backgrounds stay loaded."""
        self._weigher = Weigher(store, profile.analyser)
        self._window = Window(self._weigher.vectors, by_embedding=profile.separates)
        self._neighbours: dict[int, list[int]] = {}
        """A cache, by seq. A story's neighbours are the same for every event."""

    def prepare(self) -> None:
        """Compile the scorer."""
        Score(MemoryStore(), self._profile).prepare()

    def model(self, event: Definition, cut: int | None = None) -> Model:
        with self._lock:
            self._kept.append(self._builder.latest(event, cut))
            return self._kept[-1]

    def thresholds(self, event: Definition) -> dict[int, float]:
        """The event's threshold at each sensitivity, before its prominence moves it."""
        return {step: base_threshold(self._profile, event, step) for step in SENSITIVITIES}

    def threshold(self, event: Definition) -> float:
        """The event's threshold at its own sensitivity, before its prominence moves it."""
        return base_threshold(self._profile, event)

    def candidates(
        self, event: Definition, find: Callable[[float], list[Hit]], threshold: float
    ) -> list[Hit]:
        """Return every hit that `matching` could accept at this threshold. `find` returns the hits above a floor."""
        hits = find(threshold)
        steps = max((steps for _, steps in self.matching(event, hits, threshold)), default=0)
        floor = threshold * prominence.easing(self._profile.prominence, steps)
        return find(floor) if steps > 0 else hits

    def matching(self, event: Definition, hits: Sequence[Hit], threshold: float) -> list[tuple[Hit, int]]:
        """Select the hits that would have matched live, each with the event's prominence then. Give them in seq
        order.
        """
        profile = self._profile if event.settings.adapt else replace(self._profile, prominence=None)
        newest = event.newest_example
        stories = [(hit.story.seq, hit.score, bool(hit.story.copy_of)) for hit in hits]
        # Tracking would have begun at the newest example, with no prominence from the stories before it.
        spans = [one for one in stories if one[0] <= newest], [one for one in stories if one[0] > newest]
        by_seq, labels = {hit.story.seq: hit.story for hit in hits}, self.model(event).labels

        def matches(neighbours: Callable[[int], Sequence[int]]) -> list[tuple[Hit, int]]:
            steps_then = (
                prominence.in_hindsight(profile, threshold, span, neighbours, labels) for span in spans
            )
            found = zip(hits, chain.from_iterable(steps_then), strict=True)
            return [(hit, steps) for hit, (steps, matched) in found if matched]

        # Neighbours are found faster in bulk, so a first pass without them shows whose are likely to be needed.
        known = self._neighbours_of(
            [hit.story for hit, _ in matches(lambda seq: ()) if hit.score < threshold]
        )
        return matches(lambda seq: (known if seq in known else self._neighbours_of([by_seq[seq]]))[seq])

    def decide_in_context(self, event: Definition, story: Weighed) -> Decision:
        """`decide` one story. If it is faint, the stories before it are decided too, to see what its neighbours say."""
        (decision,) = self.decide(event, [story])
        if (
            event.is_watch
            or decision["decision"] == "NO"
            or (decision["score"] or 0) >= self.threshold(event)
        ):
            return decision
        entries = self._weigher.store.entries(range(max(story.seq - WINDOW, 1), story.seq))
        find, base = (
            partial(self.hits, event, list(map(self._weigher.weighed, entries))),
            self.threshold(event),
        )
        matched = {hit.story.seq for hit, _ in self.matching(event, self.candidates(event, find, base), base)}
        neighbours, labels = self._neighbours_of([story])[story.seq], self.model(event).labels
        if prominence.is_supported(self._profile.prominence, neighbours, labels, matched.__contains__):
            return decision
        return self.decide(replace(event, prominence=0), [story])[0]

    def _neighbours_of(self, stories: Sequence[Weighed]) -> dict[int, list[int]]:
        with self._lock:
            if len(self._neighbours) > _NEIGHBOURS_KEPT:
                self._neighbours.clear()
            self._neighbours |= self._window.neighbours(
                [one for one in stories if one.seq not in self._neighbours]
            )
            return {story.seq: self._neighbours[story.seq] for story in stories}

    def hits(self, event: Definition, stories: Sequence[Weighed], floor: float) -> list[Hit]:
        """Return the stories that score at least `floor`, ignoring the event's rules. Their text is not needed."""
        hits = [
            Hit(part[row], score)
            for part, scores in self._scores(event, stories, floor)
            for row, score in zip(scores.story.tolist(), scores.score.tolist(), strict=True)
            if score >= floor
        ]
        return sorted(hits, key=lambda hit: hit.story.seq)

    def decide(
        self, event: Definition, stories: Sequence[Weighed], now: datetime | None = None
    ) -> list[Decision]:
        """Return a YES or a NO of the kind `backfill` for each story, in seq order. The stories need their text."""
        past = [replace(story, kind="backfill") for story in stories]
        if event.is_watch:
            analyser = Analyser.of(self._profile.analyser)
            decisions = [decide_watch(analyser, event, story, now) for story in past]
        else:
            decisions = [
                decision
                for part, scores in self._scores(event, past, None)
                for decision in decide(self._profile, part, scores, True, now)
            ]
        return sorted(decisions, key=lambda decision: decision["seq"])

    def _scores(
        self, event: Definition, stories: Sequence[Weighed], floor: float | None
    ) -> Iterator[tuple[list[Weighed], Scores]]:
        model, scorer = self.model(event), CompiledScorer(self._profile)
        for own, part in self._parts(event, model, stories):
            scorer.put(own if floor is None else own.with_threshold(floor))
            scores = scorer.score(
                part, floor is None, all_traits=past_traits(part, event, own.traits, model.anchor)
            )
            with self._lock:
                scores = separated(self._profile, self._window, part, scores)
            yield part, scores._replace(models=[model] * len(scores.models))

    def _parts(
        self, event: Definition, model: Model, stories: Sequence[Weighed]
    ) -> Iterator[tuple[Model, list[Weighed]]]:
        """Group the stories by the model that should score them: see the module's docstring."""
        warmed_up = min(model.background.cut, cuts.SIZE) if self._profile.negatives.before_examples else 0
        by_cut = defaultdict[int | None, list[Weighed]](list)
        for story in stories:
            is_early = max(model.anchor, story.seq - 1) < warmed_up
            by_cut[cuts.last_cut(max(model.anchor, story.seq - 1)) if is_early else None].append(story)
        for early_cut, part in by_cut.items():
            yield from _folds(model if early_cut is None else self.model(event, early_cut), part)


def _folds(model: Model, stories: Sequence[Weighed]) -> Iterator[tuple[Model, list[Weighed]]]:
    seqs = model.background.seqs
    first, last = (int(seqs[0]), int(seqs[-1])) if len(seqs) else (0, -1)
    parts = defaultdict[int | None, list[Weighed]](list)
    for story in stories:
        parts[story.seq % _FOLDS if first <= story.seq <= last else None].append(story)
    for fold, part in parts.items():
        ignored = np.union1d(model.ignored, np.flatnonzero(seqs % _FOLDS == fold)).astype(np.int32)
        yield dataclasses.replace(model, ignored=ignored), part
