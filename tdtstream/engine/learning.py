"""The learn stage: what an event takes from its own matches.

Its prominence follows how many it has had lately. If it is set to `follow`, it takes confident ones as examples.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby

import msgspec
import numpy as np
from msgspec.structs import replace

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition, Example
from tdtstream.core.errors import Conflict, NotFound
from tdtstream.core.formats import unpack
from tdtstream.core.vectors import Weighed
from tdtstream.engine.entries import vector_of
from tdtstream.engine.registry import Registry
from tdtstream.scoring.base import Scores
from tdtstream.scoring.decisions import decide
from tdtstream.scoring.model import Model
from tdtstream.scoring.prominence import FORGOTTEN, RecentMatches
from tdtstream.scoring.rules import Rules
from tdtstream.text.analyser import Analyser

FORMAT = 1

_NONE = RecentMatches()


class _Saved(msgspec.Struct):
    recent: RecentMatches
    format: int = FORMAT


class Learn:
    """`Stateful`, with a record for each event that has had a match lately. Not safe for threads."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._profile = registry, registry.profile
        self._rule, self._analyser = self._profile.prominence, Analyser.of(self._profile.analyser)
        self._recent: dict[str, RecentMatches] = {}
        self._changed: set[str] | None = None
        self._swept = 0

    def until_changed(self, stories: Sequence[Weighed], scores: Scores) -> int:
        """Learn from each story in turn, and stop after one that changes an event. Return how many were taken."""
        following = np.array([model.settings.follow for model in scores.models], bool)
        to_follow = defaultdict[int, list[Decision]](list)
        for decision in (
            decide(self._profile, stories, scores.where(following), False, None) if following.any() else ()
        ):
            to_follow[decision["seq"]].append(decision)
        reached = np.flatnonzero(scores.score >= scores.threshold)
        reached = reached[np.argsort(scores.story[reached], kind="stable")]
        pairs = zip(
            scores.story[reached].tolist(), reached.tolist(), scores.score[reached].tolist(), strict=True
        )
        for row, own in groupby(pairs, key=lambda pair: pair[0]):
            changed = self._count(stories[row], ((scores.models[pair], score) for _, pair, score in own))
            for decision in to_follow[stories[row].seq]:
                with suppress(Conflict):
                    changed |= follow(self._registry, decision)
            if changed:
                return int(row) + 1
        return len(stories)

    def weigh_prominence(self, decisions: Iterable[Decision]) -> None:
        """For a worker, which has decisions and no scores, and changes each event once for a batch."""
        matched = set()
        for each in decisions if self._rule else ():
            if (
                each["event_id"]
                and each["decision"] == "YES"
                and each["kind"] == "live"
                and not each["copy_of"]
            ):
                self._note(each["event_id"], each["seq"], each["score"] or 0.0)
                matched.add(each["event_id"])
        for event_id in sorted(matched):
            self._settle(event_id)

    def _count(self, story: Weighed, reached: Iterable[tuple[Model, float]]) -> bool:
        """Return whether an event changed."""
        if self._rule is None or story.kind != "live" or story.copy_of:
            return False
        changed, rules = False, Rules(self._analyser, story)
        for model, score in reached:
            if model.settings.adapt and rules.is_due(model) and not rules.objection(model):
                recent = self._note(model.id, story.seq, score)
                if recent.steps(self._rule, model.prominence) != model.prominence:
                    with suppress(Conflict):
                        changed |= self._settle(model.id)
        return changed

    def _note(self, event_id: str, seq: int, score: float) -> RecentMatches:
        assert self._rule
        if seq > self._swept + (span := FORGOTTEN * self._rule.half_life):
            self._swept = seq
            for idle in [name for name, recent in self._recent.items() if recent.seq < seq - span]:
                del self._recent[idle]
                self._mark(idle)
        counts = score >= self._profile.threshold.base
        recent = self._recent[event_id] = self._recent.get(event_id, _NONE).after(self._rule, seq, counts)
        self._mark(event_id)
        return recent

    def _mark(self, event_id: str) -> None:
        if self._changed is not None:
            self._changed.add(event_id)

    def _settle(self, event_id: str) -> bool:
        """Return whether the event is still there."""
        rule, recent = self._rule, self._recent.get(event_id, _NONE)

        def adapt(old: Definition) -> Definition:
            steps = recent.steps(rule, old.prominence) if rule and old.settings.adapt else 0
            return replace(old, prominence=steps)

        try:
            self._registry.change(event_id, adapt)
        except NotFound:
            return False
        return True

    def restore(self, records: Mapping[str, bytes], *, noting: bool = True) -> None:
        what = "an event's recent matches"
        self._recent = {name: unpack(record, _Saved, what, FORMAT).recent for name, record in records.items()}
        self._changed = set() if noting else None

    def take_changes(self) -> dict[str, bytes | None]:
        changed, self._changed = self._changed or (), set()
        return {name: self._packed(name) if name in self._recent else None for name in changed}

    def records(self) -> dict[str, bytes]:
        return {name: self._packed(name) for name in self._recent}

    def _packed(self, event_id: str) -> bytes:
        return msgspec.msgpack.encode(_Saved(self._recent[event_id]))


def follow(registry: Registry, decision: Decision) -> bool:
    """Let an event take a decision's story as an example. Return whether it changed.

    The event keeps its latest matches by seq, so a decision that comes twice teaches nothing twice.
    """
    event_id, score, threshold = decision["event_id"], decision["score"], decision["threshold"]
    if event_id is None or score is None or threshold is None or decision["decision"] != "YES":
        return False
    drift = registry.profile.drift
    if decision["kind"] != "live" or decision["copy_of"] or score < threshold + drift.margin:
        return False
    before = registry.store.event(event_id)
    if before is None or not before.settings.follow:
        return False
    entry = next(iter(registry.store.entries([decision["seq"]])), None)
    if entry is None or entry.arrival.story.id != decision["story_id"]:
        return False
    match = Example(entry.arrival.story, vector_of(entry), entry.seq)

    def teach(old: Definition) -> Definition:
        if any(example.story.id == match.story.id for example in (*old.positives, *old.negatives)):
            return old
        latest = sorted((*old.learned, match), key=lambda example: example.seq)[-drift.matches :]
        return replace(old, learned=tuple(latest))

    try:
        return registry.change(event_id, teach).version != before.version
    except NotFound:
        return False
