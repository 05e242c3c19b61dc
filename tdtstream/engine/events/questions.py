"""Active learning: choosing the stories whose verdicts would teach an event most about its threshold."""

import math
import threading
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, islice, zip_longest

import msgspec
import numpy as np
from msgspec.structs import replace

from tdtstream.core.breadth import Breadth
from tdtstream.core.decision import iso
from tdtstream.core.definition import Definition
from tdtstream.core.errors import NotFound
from tdtstream.core.event import MAX_VERDICTS
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.rescore.recent import Recent
from tdtstream.engine.rescore.rescorer import Hit, Rescorer
from tdtstream.engine.score.stage import Score
from tdtstream.scoring import breadth
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.rules import Rules
from tdtstream.scoring.threshold import threshold_of
from tdtstream.text.analyser import Analyser

WORTH_ASKING = 0.05
"""A question is asked only if its answer is expected to give at least this many bits of information."""
LOOK_BACK = 20_000
"""Questions are chosen from at most this many of the latest stories."""

_NEAR = 0.5
"""A story that scores less than this share of the threshold is never asked about."""
_STILL_NEAR = 0.6
"""Cached candidates are dropped once the threshold falls below this share of what it was when they were found."""
_CANDIDATES = 200
_WIDEST_MARGIN = 3.0


class Question(msgspec.Struct, frozen=True):
    """A story on which a verdict is wanted. The score and the threshold are those of the event as it is now."""

    event_id: str
    story_id: str
    title: str
    source: str | None
    published: str | None
    score: float
    threshold: float


@dataclass
class _Candidates:
    """A cache of the stories up to `seq` that score nearest to an event's threshold."""

    seq: int = 0
    version: int = 0
    positives: Sequence[int] = ()
    """The seqs of the event's positive examples, which learning changes without a new version."""
    hits: list[Hit] = field(default_factory=list)
    threshold: float = 0.0
    """The highest threshold that the event has had while these stories were collected."""


class Questions:
    """Asks questions and takes their answers. Each event's candidates are cached, so asking is cheap. Safe for
    threads.
    """

    def __init__(self, registry: Registry, recent: Recent, rescorer: Rescorer) -> None:
        self._registry, self._recent, self._rescorer = registry, recent, rescorer
        self._profile = registry.profile
        self._analyser = Analyser.of(self._profile.analyser)
        self._rule = self._profile.breadth or Breadth()
        self._candidates: dict[str, _Candidates] = {}
        self._lock = threading.RLock()

    def of(self, event: Definition, limit: int) -> list[Question]:
        """Return the most informative questions, alternately above and below the threshold. A sure event has none."""
        if event.is_watch:
            return []
        threshold = threshold_of(self._profile, event)
        if event.idle or len(event.verdicts) >= MAX_VERDICTS or threshold <= 0:
            return []
        with self._lock:
            hits = self._caught_up(event, threshold)
        since = _worth_asking_since(event)
        hits = [hit for hit in hits if hit.story.seq > since]
        bits = breadth.information(
            self._rule, event.verdicts, self._margins(event, [hit.score for hit in hits])
        )
        best = [hits[at] for at in np.argsort(-bits, kind="stable").tolist() if bits[at] >= WORTH_ASKING]
        sides = ([hit for hit in best if (hit.score >= threshold) == side] for side in (True, False))
        first, second = sorted(sides, key=lambda side: best.index(side[0]) if side else len(best))
        in_turn = filter(None, chain.from_iterable(zip_longest(first, second)))
        return list(islice(self._askable(event, in_turn), limit))

    def one_for_each(self, score: Score, but: Container[str] = ()) -> list[Question]:
        """Return at most one question for each event. The live `score` stage scores new stories for all at once."""
        with self._lock:
            events = [event for event in self._registry.all() if not event.idle and event.id not in but]
            known = {event.id: self._candidates[event.id] for event in events if event.id in self._candidates}
            self._candidates = known
            stories = self._after(min(kept.seq for kept in known.values())) if known else ()
            if stories:
                scores = score.near_threshold(stories, _NEAR)
                for row, model, value in zip(scores.story, scores.models, scores.score, strict=True):
                    if model.id in known and stories[row].seq > known[model.id].seq:
                        known[model.id].hits.append(Hit(stories[row], float(value)))
                for kept in known.values():
                    kept.seq = stories[-1].seq
            return [question for event in events for question in self.of(event, 1)]

    def answer(self, event_id: str, story_id: str, yes: bool, version: int | None = None) -> Definition:
        """Record a verdict, asked for or not, with how far the story scored from the threshold before that verdict."""
        event, margin = self._registry.get(event_id), None
        if self._profile.breadth and not event.is_watch:
            with suppress(NotFound):  # a story that is no longer retained teaches as an example alone
                before = _without_story(event, story_id)
                for decision in self._rescorer.decide(before, [self._recent.get(story_id)]):
                    if not decision["ruled_out"]:
                        margin = float(self._margins(event, [decision["score"] or 0.0])[0])
        return self._registry.feedback(event_id, story_id, yes, version, margin)

    def _caught_up(self, event: Definition, threshold: float) -> list[Hit]:
        kept = self._candidates.get(event.id, _Candidates())
        if kept.version > event.version or kept.seq < (event.registered or 0):
            kept = _Candidates()  # it may be another event under the same id
        if threshold < _STILL_NEAR * kept.threshold:
            kept = _Candidates()
        stories, hits = self._after(kept.seq), kept.hits
        seq = stories[-1].seq if stories else kept.seq
        positives = [example.seq for example in event.positives]
        if (kept.version, kept.positives) != (event.version, positives):
            stories, hits = [*(hit.story for hit in hits), *stories], []
        if stories:
            hits = hits + self._rescorer.hits(event, stories, _NEAR * threshold)
        held = {example.story.id for example in event.stories}
        hits = [hit for hit in hits if hit.story.story.id not in held and not hit.story.copy_of]
        hits.sort(key=lambda hit: abs(math.log(hit.score / threshold)))
        self._candidates[event.id] = _Candidates(
            seq, event.version, positives, hits[:_CANDIDATES], max(threshold, kept.threshold)
        )
        return hits[:_CANDIDATES]

    def _after(self, seq: int) -> Sequence[Weighed]:
        return self._recent.outlines(after=seq)[-LOOK_BACK:]

    def _margins(self, event: Definition, scores: Sequence[float]) -> Floats:
        """Return the logarithm of each score over the threshold that the event would have with no verdicts."""
        ratios = np.array(scores, float) / threshold_of(self._profile, replace(event, verdicts=()))
        margins: Floats = np.log(ratios.clip(math.exp(-_WIDEST_MARGIN), math.exp(_WIDEST_MARGIN)))
        return margins

    def _askable(self, event: Definition, hits: Iterator[Hit]) -> Iterator[Question]:
        """Skip stories that are gone, outdated or embargoed, and those that the event's own rules exclude."""
        for hit in hits:
            with suppress(NotFound):
                story = self._recent.get(hit.story.story.id)
                current = story.seq == hit.story.seq and not _is_embargoed(story)
                if current and not any(Rules(self._analyser, story).by_settings(event.settings)):
                    yield _question(event, story.story, hit.score, threshold_of(self._profile, event))


def _worth_asking_since(event: Definition) -> int:
    """Return the seq after which stories are worth asking about.

    If most answers on the stories before the first example are No, the event had not begun by then. More such answers
    would only raise the threshold, and say nothing about how broad the event is.
    """
    first = min(example.seq for example in event.examples)
    earlier = [verdict.yes for verdict in event.verdicts if verdict.example.seq < first]
    return first if 2 * sum(earlier) < len(earlier) else 0


def _question(event: Definition, story: Story, score: float, threshold: float) -> Question:
    numbers = round(score, 6), round(threshold, 6)
    return Question(event.id, story.id, story.headline, story.source, iso(story.published), *numbers)


def _is_embargoed(weighed: Weighed) -> bool:
    return weighed.story.embargoed is not None and weighed.story.embargoed > datetime.now(UTC)


def _without_story(event: Definition, story_id: str) -> Definition:
    return replace(
        event,
        verdicts=tuple(verdict for verdict in event.verdicts if verdict.example.story.id != story_id),
        learned=tuple(example for example in event.learned if example.story.id != story_id),
    )
