"""Scoring retained stories for one event, after the fact.

A live story comes after the event's examples and is not in its background. A retained one may be neither, so:

- It is left out of its own negatives, along with every eighth story of the background.
- If it is older than the newest example, its age is its distance in time from the nearest example.
"""

import dataclasses
import threading
from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.score import Score
from tdtstream.scoring.base import Scores
from tdtstream.scoring.compiled.scorer import CompiledScorer
from tdtstream.scoring.decisions import decide
from tdtstream.scoring.model import Model
from tdtstream.scoring.threshold import LATEST_DAYS, threshold_of
from tdtstream.stores.base import Store
from tdtstream.stores.memory import MemoryStore

SENSITIVITIES = range(1, 10)
_FOLDS = 8
_MODELS_KEPT = 16
_OLDEST = timedelta(days=LATEST_DAYS - 1)


class Hit(NamedTuple):
    story: Weighed
    score: float


class Rescorer:
    """Safe for threads."""

    def __init__(self, store: Store, profile: Profile) -> None:
        self._profile = profile
        self._score = Score(store, profile)
        self._lock = threading.Lock()
        self._kept: deque[Model] = deque(maxlen=_MODELS_KEPT)
        """A background stays in memory only while a model holds it."""

    def prepare(self) -> None:
        """Compile the scorer."""
        Score(MemoryStore(), self._profile).prepare()

    def model(self, event: Definition) -> Model:
        with self._lock:
            self._kept.append(self._score.model(event))
            return self._kept[-1]

    def thresholds(self, event: Definition) -> dict[int, float]:
        """The event's threshold at each sensitivity."""
        return {step: threshold_of(self._profile, event, step) for step in SENSITIVITIES}

    def hits(self, event: Definition, stories: Sequence[Weighed], floor: float) -> list[Hit]:
        """The stories that score at least `floor`, whatever the event's rules say. Outlines will do."""
        hits = [
            Hit(part[row], score)
            for part, scores in self._scores(event, stories, floor)
            for row, score in zip(scores.story.tolist(), scores.score.tolist(), strict=True)
        ]
        return sorted(hits, key=lambda hit: hit.story.seq)

    def decide(
        self, event: Definition, stories: Sequence[Weighed], now: datetime | None = None
    ) -> list[Decision]:
        """A YES or a NO of the kind `backfill` for each whole story, in the order of the stream."""
        past = [replace(story, kind="backfill") for story in stories]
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
        dates = sorted(example.story.published for example in event.positives if example.story.published)
        for own, part in _parts(model, stories):
            bar = own.bar if floor is None else own.bar._replace(threshold=floor)
            scorer.put(dataclasses.replace(own, bar=bar))
            past = dates and own.registered < 0
            scores = scorer.score([_aged(story, dates) for story in part] if past else part, floor is None)
            yield part, scores._replace(models=[model] * len(scores.models))


def _parts(model: Model, stories: Sequence[Weighed]) -> Iterator[tuple[Model, list[Weighed]]]:
    """The stories in parts, each with the model that is fair to it."""
    seqs = model.background.seqs
    first, last = (int(seqs[0]), int(seqs[-1])) if len(seqs) else (0, -1)
    parts: defaultdict[tuple[int, bool], list[Weighed]] = defaultdict(list)
    for story in stories:
        fold = story.seq % _FOLDS if first <= story.seq <= last else -1
        parts[fold, story.seq > model.registered].append(story)
    for (fold, live), part in parts.items():
        ignored = np.union1d(model.ignored, np.flatnonzero(seqs % _FOLDS == fold)).astype(np.int32)
        own = dataclasses.replace(model, ignored=ignored)
        yield (
            own if live else dataclasses.replace(own, bar=own.bar._replace(registered=-1)),
            part,
        )


def _aged(weighed: Weighed, dates: Sequence[datetime]) -> Weighed:
    """The story, dated as long after the newest example as it really is from the nearest."""
    published = weighed.story.published
    if published is None or (at := bisect(dates, published)) == len(dates):
        return weighed
    distance = min(dates[at] - published, abs(published - dates[at - 1]), _OLDEST)
    moved = dates[-1] + min(distance, datetime.max.replace(tzinfo=published.tzinfo) - dates[-1])
    return replace(weighed, story=replace(weighed.story, published=moved), arrived=None)
