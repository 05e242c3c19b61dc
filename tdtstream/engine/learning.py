"""The learn stage: an event that follows its story takes its own confident matches as examples."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition, Example
from tdtstream.core.errors import Conflict, NotFound
from tdtstream.core.vectors import Weighed
from tdtstream.engine.entries import vector_of
from tdtstream.engine.registry import Registry
from tdtstream.scoring.base import Scores
from tdtstream.scoring.decisions import decide


def learn(registry: Registry, decision: Decision) -> bool:
    """Let an event learn from a decision. Return whether it changed.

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


def learn_until_changed(registry: Registry, stories: Sequence[Weighed], scores: Scores) -> int:
    """Learn from each story in turn, and stop after one that changes an event. Return how many were gone through."""
    following = np.array([model.settings.follow for model in scores.models], bool)
    if following.any():
        matches = decide(registry.profile, stories, scores.where(following), False, None)
        for seq, decisions in groupby(matches, key=lambda decision: decision["seq"]):
            changed = False
            for decision in decisions:
                with suppress(Conflict):
                    changed |= learn(registry, decision)
            if changed:
                return [story.seq for story in stories].index(seq) + 1
    return len(stories)
