"""What events learn from their own matches.

An event's prominence follows the number and the scores of its matches, and moves its threshold. An event that is set
to `follow` also takes its confident matches as further examples.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import msgspec
import numpy as np

from tdtstream.core.definition import Definition, Example
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.learned import FORMAT, Learned
from tdtstream.engine.stateful import Records
from tdtstream.scoring.base import Scores
from tdtstream.scoring.formulas import Indices
from tdtstream.scoring.model import Model
from tdtstream.scoring.prominence import RecentMatches, easing, is_supported
from tdtstream.scoring.rules import Rules
from tdtstream.scoring.window import Window
from tdtstream.text.analyser import Analyser

MAX_LEARNED_BYTES = 900_000
"""An event keeps only as many learned examples as fit in this, so that its record fits on any Kafka topic."""


class Lesson(NamedTuple):
    """The result of learning from some scores."""

    scores: Scores
    """The pairs that stand, each with the threshold that its event had when the story came."""
    matched: set[str]
    """The events that had a match."""
    outdated: dict[str, int]
    """The events that must be scored again, each with the row of the last story for which its scores stand."""
    new_examples: set[str]
    """Those of the outdated events that have other examples now, and so need a new model."""


class Learning:
    """Holds what each event has learned. It needs the stories in order, and is not safe for threads.

    A moving threshold needs no new score. The scorer is given each event's `floor` in place of its threshold: one step
    lower if the threshold is likely to fall soon, and otherwise the same. `learn` then applies the true threshold to
    the scorer's pairs, story by story. An event is scored again only if its threshold falls below the floor.
    """

    def __init__(self, profile: Profile, window: Window) -> None:
        self._profile, self._rule, self._window = profile, profile.prominence, window
        self._analyser = Analyser.of(profile.analyser)
        self.records = Records(Learned, "what an event has learned", FORMAT)
        self._events: dict[str, Learned] = {}
        """Every event, including those that have not learned anything and so have no record."""

    def adopt(self, event: Definition) -> None:
        """Take in an event that is new or has changed. It must already be combined `with_learning`."""
        record, adapt = self.records.values.get(event.id), event.settings.adapt
        is_own = record and record.registered in (None, event.registered)
        kept = record if record and is_own and adapt else Learned(RecentMatches())
        prominence = event.prominence if adapt else 0
        learned = Learned(
            kept.recent, event.registered, event.restarts, prominence, event.learned, kept.matched
        )
        self._events[event.id] = learned
        if record and record is not kept:
            self.records.put(event.id, learned)

    def forget(self, event_id: str) -> None:
        self._events.pop(event_id, None)
        self.records.put(event_id, None)

    def threshold(self, model: Model) -> float:
        return model.base_threshold * easing(self._rule, self._events[model.id].prominence)

    def floor(self, model: Model) -> float:
        """The lowest threshold that the event is likely to have in the next batch."""
        learned, rule = self._events[model.id], self._rule
        if not rule or not model.settings.adapt or not learned.recent.may_step(rule, learned.prominence):
            return self.threshold(model)
        return min(self.threshold(model), model.base_threshold * easing(rule, learned.prominence + 1))

    def learners_of(self, story_id: str) -> list[str]:
        """The events that have learned this story as an example."""
        return [
            event_id
            for event_id, learned in self._events.items()
            if learned.examples and any(example.story.id == story_id for example in learned.examples)
        ]

    def unlearn(self, event_id: str, story_id: str) -> None:
        learned = self._events[event_id]
        learned.examples = tuple(example for example in learned.examples if example.story.id != story_id)
        self.records.put(event_id, learned)

    def learn(self, stories: Sequence[Weighed], scores: Scores) -> Lesson:
        """Let each event learn from its matches in turn. What it learns from one story counts for the very next."""
        event_ids = [model.id for model in scores.models]
        models = dict(zip(event_ids, scores.models, strict=True))
        now = {event_id: self.threshold(model) for event_id, model in models.items()}
        thresholds, stands = (
            np.array([now[event_id] for event_id in event_ids]),
            np.ones(len(event_ids), bool),
        )
        events = np.fromiter(map(id, scores.models), np.uint64, len(event_ids))
        pairs = np.flatnonzero(scores.score >= scores.threshold)
        pairs = pairs[np.argsort(scores.story[pairs], kind="stable")]
        neighbours = self._neighbours_of_faint(stories, scores, pairs)

        lesson, rules = (
            Lesson(scores, set(), {}, set()),
            cache(lambda row: Rules(self._analyser, stories[row])),
        )
        for pair, row, score in zip(
            pairs.tolist(), scores.story[pairs].tolist(), scores.score[pairs].tolist(), strict=True
        ):
            event_id, model, story = event_ids[pair], scores.models[pair], stories[row]
            if score < now[event_id] or event_id in lesson.outdated or not rules(row).allows(model):
                continue
            if score < model.base_threshold and not self._is_supported(model, neighbours.get(story.seq, ())):
                thresholds[pair] = model.base_threshold
                continue
            self._note_match(model, story.seq)
            if story.kind != "live" or story.copy_of:
                continue
            lesson.matched.add(event_id)
            if model.settings.follow and self._take_example(event_id, story, score - now[event_id]):
                lesson.new_examples.add(event_id)
            if self._count_match(model, story.seq, score) or event_id in lesson.new_examples:
                later = (events == events[pair]) & (scores.story > row)
                thresholds[later] = now[event_id] = self.threshold(model)
                if (
                    event_id in lesson.new_examples or now[event_id] < scores.threshold[pair]
                ):  # below its floor
                    stands[later], lesson.outdated[event_id] = False, row
        return lesson._replace(scores=scores._replace(threshold=thresholds).where(stands))

    def _neighbours_of_faint(
        self, stories: Sequence[Weighed], scores: Scores, pairs: Indices
    ) -> dict[int, list[int]]:
        """By seq, the neighbours of each story that may need their support in one of these pairs."""
        if not self._rule or not self._rule.support:
            return {}
        faint = scores.score[pairs] < [scores.models[pair].base_threshold for pair in pairs.tolist()]
        return self._window.neighbours([stories[row] for row in np.unique(scores.story[pairs[faint]])])

    def _is_supported(self, model: Model, neighbours: Sequence[int]) -> bool:
        return is_supported(self._rule, neighbours, model.labels, self._events[model.id].matched.has)

    def _note_match(self, model: Model, seq: int) -> None:
        if self._rule and model.settings.adapt:
            learned = self._events[model.id]
            learned.matched = learned.matched.with_match(seq)
            self.records.put(model.id, learned)

    def _count_match(self, model: Model, seq: int, score: float) -> bool:
        """Count a match that `_note_match` has noted. Return whether the event's prominence has changed."""
        rule, learned = self._rule, self._events[model.id]
        if not rule or not model.settings.adapt:
            return False
        before = learned.prominence
        if before and not learned.recent.seq:
            learned.recent = RecentMatches.leading_to(rule, before, seq)
        learned.recent = learned.recent.after(rule, seq, score / self._profile.threshold.base)
        learned.prominence = learned.recent.steps(rule, before)
        return learned.prominence != before

    def _take_example(self, event_id: str, story: Weighed, margin: float) -> bool:
        """Keep a confident match among the event's latest learned examples. Return whether those have changed."""
        learned, drift = self._events[event_id], self._profile.drift
        if margin < drift.margin:
            return False
        examples = (*learned.examples, Example(story.story, story.vector, story.seq))
        newest_first = sorted(examples, key=lambda example: -example.seq)[: drift.matches]
        sizes = accumulate(len(msgspec.msgpack.encode(example)) for example in newest_first)
        if not (fitting := sum(size <= MAX_LEARNED_BYTES for size in sizes)):
            return False
        learned.examples = tuple(newest_first[:fitting][::-1])
        self.records.put(event_id, learned)
        return True
