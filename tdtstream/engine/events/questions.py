"""Verdicts that teach an event its breadth, and the stories whose verdicts would teach it most."""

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
"""The least that an answer must be expected to tell, in bits. Below it the tracker is sure enough."""
LOOK_BACK = 20_000
"""Questions are about the latest stories, so many at most."""

_NEAR = 0.5
"""A story that scores less than this share of the threshold is never asked about."""
_STILL_NEAR = 0.6
_CANDIDATES = 200
_WIDEST_MARGIN = 3.0


class Question(msgspec.Struct, frozen=True):
    """Is this story on this event? The score and the threshold are the event's as it is now."""

    event_id: str
    story_id: str
    title: str
    source: str | None
    published: str | None
    score: float
    threshold: float


@dataclass
class _Candidates:
    """The stories up to `seq` that lie nearest to the threshold of one version of an event."""

    seq: int = 0
    version: int = 0
    hits: list[Hit] = field(default_factory=list)
    threshold: float = 0.0
    """The highest at which any were gathered. Far below it, the nearest stories are not among them."""


class Questions:
    """Asking often is cheap: an event's candidates are kept, and only new stories are scored. Safe for threads."""

    def __init__(self, registry: Registry, recent: Recent, rescorer: Rescorer) -> None:
        self._registry, self._recent, self._rescorer = registry, recent, rescorer
        self._profile = registry.profile
        self._analyser = Analyser.of(self._profile.analyser)
        self._rule = self._profile.breadth or Breadth()
        self._candidates: dict[str, _Candidates] = {}
        self._lock = threading.RLock()

    def of(self, event: Definition, limit: int) -> list[Question]:
        """The most telling first, from each side of the threshold in turn. None once the event is sure."""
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
        """At most one for each event, by id. The live `score` stage looks at new stories for all events at once."""
        with self._lock:
            events = [event for event in self._registry.all() if not event.idle and event.id not in but]
            known = {event.id: self._candidates[event.id] for event in events if event.id in self._candidates}
            self._candidates = known
            stories = self._after(min(kept.seq for kept in known.values())) if known else ()
            for part, scores in score.scores(stories, share=_NEAR):
                for row, model, value in zip(scores.story, scores.models, scores.score, strict=True):
                    if model.id in known and part[row].seq > known[model.id].seq:
                        known[model.id].hits.append(Hit(part[row], float(value)))
            for kept in known.values() if stories else ():
                kept.seq = stories[-1].seq
            return [question for event in events for question in self.of(event, 1)]

    def answer(self, event_id: str, story_id: str, yes: bool, version: int | None = None) -> Definition:
        """Give a verdict, asked for or not, together with where the story stood against the threshold without it."""
        event, margin = self._registry.get(event_id), None
        if self._profile.breadth:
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
        if kept.version != event.version:
            stories, hits = [*(hit.story for hit in hits), *stories], []
        if stories:
            hits = hits + self._rescorer.hits(event, stories, _NEAR * threshold)
        held = {example.story.id for example in event.stories}
        hits = [hit for hit in hits if hit.story.story.id not in held and not hit.story.copy_of]
        hits.sort(key=lambda hit: abs(math.log(hit.score / threshold)))
        self._candidates[event.id] = _Candidates(
            seq, event.version, hits[:_CANDIDATES], max(threshold, kept.threshold)
        )
        return hits[:_CANDIDATES]

    def _after(self, seq: int) -> Sequence[Weighed]:
        return self._recent.outlines(after=seq)[-LOOK_BACK:]

    def _margins(self, event: Definition, scores: Sequence[float]) -> Floats:
        """Against the threshold that the event would have with no verdict."""
        ratios = np.array(scores, float) / threshold_of(self._profile, replace(event, verdicts=()))
        margins: Floats = np.log(ratios.clip(math.exp(-_WIDEST_MARGIN), math.exp(_WIDEST_MARGIN)))
        return margins

    def _askable(self, event: Definition, hits: Iterator[Hit]) -> Iterator[Question]:
        """Not a story that is gone, overtaken or embargoed, nor one that the event's own rules decide."""
        for hit in hits:
            with suppress(NotFound):
                story = self._recent.get(hit.story.story.id)
                current = story.seq == hit.story.seq and not _is_embargoed(story)
                if current and not any(Rules(self._analyser, story).by_settings(event.settings)):
                    yield _question(event, story.story, hit.score, threshold_of(self._profile, event))


def _worth_asking_since(event: Definition) -> int:
    """A seq. Once most answers on the stories before the first example are No, the event had not begun by then.

    More of them would only raise the threshold, and say nothing of how broad the event is now that it has.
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
