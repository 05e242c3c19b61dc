"""The learn stage: what an event takes from its own matches.

Its prominence follows their number and their scores. If it is set to `follow`, it takes confident ones as examples.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter

import msgspec
import numpy as np
from msgspec.structs import replace

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition, Example
from tdtstream.core.errors import Conflict, NotFound
from tdtstream.core.formats import unpack
from tdtstream.core.profile import Profile, Prominence
from tdtstream.core.vectors import Weighed
from tdtstream.engine.entries import vector_of
from tdtstream.engine.events.registry import Registry
from tdtstream.scoring.base import Scores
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

    def until_changed(self, stories: Sequence[Weighed], scores: Scores) -> dict[str, int]:
        """Let each event learn from its matches in turn, until one changes it. Return that story's row, by event."""
        self._forget_idle(stories[0].seq)
        reached = np.flatnonzero(scores.score >= scores.threshold)
        reached = reached[np.argsort(scores.story[reached], kind="stable")]
        models = map(scores.models.__getitem__, reached.tolist())
        pairs = zip(scores.story[reached].tolist(), models, scores.score[reached].tolist(), strict=True)
        changed: dict[str, int] = {}
        for row, own in groupby(pairs, key=itemgetter(0)):
            story = stories[row]
            if story.kind != "live" or story.copy_of:
                continue
            rules = Rules(self._analyser, story)
            for _, model, score in own:
                is_match = model.id not in changed and rules.is_due(model) and not rules.objection(model)
                if is_match and self._learn(model, story, score):
                    changed[model.id] = row
        return changed

    def _learn(self, model: Model, story: Weighed, score: float) -> bool:
        """Return whether the event changed."""
        changed, rule, settings = False, self._rule, model.settings
        if rule and settings.adapt:
            steps = self._note(rule, model.id, story.seq, score).steps(rule, model.prominence)
            changed = steps != model.prominence and self._settle(model.id)
        if settings.follow and _is_confident(self._profile, score, model.bar.threshold):
            with suppress(Conflict):
                changed |= _take_as_example(self._registry, model.id, story.story.id, story.seq)
        return changed

    def weigh_prominence(self, decisions: Iterable[Decision]) -> None:
        """For a worker, which has decisions and no scores, and changes each event once for a batch."""
        matches = [one for one in decisions if _teaches(one)]
        if not self._rule or not matches:
            return
        self._forget_idle(min(match["seq"] for match in matches))
        event_ids = [str(match["event_id"]) for match in matches]
        for event_id, match in zip(event_ids, matches, strict=True):
            self._note(self._rule, event_id, match["seq"], match["score"] or 0.0)
        for event_id in sorted(set(event_ids)):
            self._settle(event_id)

    def _forget_idle(self, seq: int) -> None:
        if self._rule and seq > self._swept + (span := FORGOTTEN * self._rule.half_life):
            self._swept = seq
            for idle in [name for name, recent in self._recent.items() if recent.seq < seq - span]:
                del self._recent[idle]
                self._mark(idle)

    def _note(self, rule: Prominence, event_id: str, seq: int, score: float) -> RecentMatches:
        multiple = score / self._profile.threshold.base
        recent = self._recent[event_id] = self._recent.get(event_id, _NONE).after(rule, seq, multiple)
        self._mark(event_id)
        return recent

    def _mark(self, event_id: str) -> None:
        if self._changed is not None:
            self._changed.add(event_id)

    def _settle(self, event_id: str) -> bool:
        """Store the event's prominence. Return False if it is gone, or keeps changing; its next match tries again."""
        rule, recent = self._rule, self._recent.get(event_id, _NONE)

        def adapt(old: Definition) -> Definition:
            steps = recent.steps(rule, old.prominence) if rule and old.settings.adapt else 0
            return replace(old, prominence=steps)

        try:
            self._registry.change(event_id, adapt)
        except (NotFound, Conflict):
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
    """Let an event take a decision's story as an example. Return whether it changed."""
    event_id, score, threshold = decision["event_id"], decision["score"], decision["threshold"]
    if event_id is None or score is None or threshold is None or not _teaches(decision):
        return False
    return _is_confident(registry.profile, score, threshold) and _take_as_example(
        registry, event_id, decision["story_id"], decision["seq"]
    )


def _teaches(decision: Decision) -> bool:
    is_match = decision["decision"] == "YES" and decision["event_id"] is not None
    return is_match and decision["kind"] == "live" and not decision["copy_of"]


def _is_confident(profile: Profile, score: float, threshold: float) -> bool:
    return score >= threshold + profile.drift.margin


def _take_as_example(registry: Registry, event_id: str, story_id: str, seq: int) -> bool:
    """The event keeps its latest matches by seq, so a decision that comes twice teaches nothing twice."""
    before = registry.store.event(event_id)
    if before is None or not before.settings.follow:
        return False
    entry = next(iter(registry.store.entries([seq])), None)
    if entry is None or entry.arrival.story.id != story_id:
        return False
    match, drift = Example(entry.arrival.story, vector_of(entry), entry.seq), registry.profile.drift

    def teach(old: Definition) -> Definition:
        if any(example.story.id == match.story.id for example in (*old.positives, *old.negatives)):
            return old
        latest = sorted((*old.learned, match), key=lambda example: example.seq)[-drift.matches :]
        return replace(old, learned=tuple(latest))

    try:
        return registry.change(event_id, teach).version != before.version
    except NotFound:
        return False
