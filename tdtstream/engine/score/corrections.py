"""Corrections: whoever got a match is told of each later version of its story, even if that no longer matches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache

from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.decision import EXPIRED, PAUSED, REJECTED, UNFOUNDED, Decision, decision_id
from tdtstream.core.definition import Definition
from tdtstream.core.vectors import Weighed, is_after
from tdtstream.stores.base import Matches, Store


class Corrections:
    """Adds corrections to decisions. `event` looks up a definition, and `holds` selects the events of one shard.

    The store remembers, for each story, the first seq at which each event matched it.
    """

    def __init__(
        self, store: Store, event: Callable[[str], Definition | None], holds: Callable[[str], bool]
    ) -> None:
        self._store, self._event, self._holds = store, event, holds
        self.forgotten = 0
        """How many stories' matches the store has forgotten early, for lack of room."""
        self.uncommitted: dict[str, Matches] | None = None
        """Set it to a dictionary if the store cannot be rolled back with a failed batch. New matches then collect
        there, by story id. Pass them to `remember` once their decisions have been published.
        """

    def remember(self, matches: Mapping[str, Matches]) -> None:
        self.forgotten += self._store.note_matches(matches)

    def process(
        self, stories: Sequence[Weighed], decisions: list[Decision], now: datetime | None = None
    ) -> list[Decision]:
        """Return the decisions in story order, with each story's corrections after its other decisions."""
        if self.uncommitted is None:
            self.remember(_add_matches({}, decisions))
        else:
            _add_matches(self.uncommitted, decisions)
        versions = [weighed for weighed in stories if weighed.kind in ("update", "retraction")]
        if not versions:
            return decisions
        story_ids = list({weighed.story.id for weighed in versions})
        matches = dict(zip(story_ids, self._store.matches(story_ids), strict=True))
        # Note them again, so that they are remembered for as long as the story keeps changing.
        self.remember({story_id: events for story_id, events in matches.items() if events})
        uncommitted = self.uncommitted or {}
        matches = {story_id: uncommitted.get(story_id, {}) | events for story_id, events in matches.items()}

        by_seq = defaultdict[int, list[Decision]](list)
        for decision in decisions:
            by_seq[decision["seq"]].append(decision)
        event = cache(self._event)
        for weighed in (version for version in versions if version.kind == "update"):
            own = by_seq[weighed.seq]
            told = {decision["event_id"] for decision in own if decision["decision"] == "YES"}
            for event_id, first in sorted(matches[weighed.story.id].items()):
                due = first < weighed.seq and event_id not in told and self._holds(event_id)
                if due and (definition := event(event_id)):
                    own.append(correction_of(weighed, definition, now))
        return [decision for weighed in stories for decision in by_seq.pop(weighed.seq, ())]


def note_matches(store: Store, decisions: Iterable[Decision]) -> int:
    """See `Store.note_matches`. Call it for decisions made outside the stream, as in a backfill."""
    return store.note_matches(_add_matches({}, decisions))


def _add_matches(matches: dict[str, Matches], decisions: Iterable[Decision]) -> dict[str, Matches]:
    for decision in decisions:
        if decision["decision"] == "YES" and (event_id := decision["event_id"]):
            matches.setdefault(decision["story_id"], {}).setdefault(event_id, decision["seq"])
    return matches


def correction_of(weighed: Weighed, event: Definition, now: datetime | None) -> Decision:
    story = weighed.story
    return {
        **blank_decision(weighed, now),
        "id": decision_id(event.id, story.id, weighed.edition or story.content, "correction"),
        "kind": "correction",
        "event_id": event.id,
        "event_version": event.version,
        "event_name": event.name,
        "tags": [*event.settings.tags],
        "ruled_out": _reason(weighed, event),
    }


def _reason(weighed: Weighed, event: Definition) -> str:
    if is_after(weighed, event.settings.expires):
        return EXPIRED
    if event.settings.paused:
        return PAUSED
    if any(each.story.id in (weighed.story.id, weighed.copy_of) for each in event.negatives):
        return REJECTED
    return UNFOUNDED if event.unfounded else "this version does not match"
