"""Deciding the retained stories again, with the event as it is now."""

from datetime import UTC, datetime

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.errors import Conflict
from tdtstream.core.vectors import Weighed
from tdtstream.desk import matches
from tdtstream.desk.desk import Desk
from tdtstream.desk.explain import came_too_late
from tdtstream.engine.rescore.backfill import past_matches
from tdtstream.engine.rescore.recent import time_of


class Redecision(msgspec.Struct, frozen=True):
    """The matches that come and go, the last to arrive first. Those that come have the kind `backfill`, and alert
    nobody. A story with a verdict keeps it. Of the matches that are `staying`, some may be `out_of_reach`: their
    stories are no longer retained. `version` is the event's.
    """

    version: int
    coming: list[Decision]
    going: list[Decision]
    staying: int
    out_of_reach: int


def plan(desk: Desk, event: Definition, since: datetime | None = None) -> Redecision:
    """What deciding again would do to the stories from `since` on. It changes nothing."""
    known = {match.story_id: match for match in matches.of_event(desk, event)}
    settled = {example.story.id for example in event.stories} - {
        example.story.id for example in event.learned
    }
    settled |= {story_id for story_id, match in known.items() if match.judged or match.original_withdrawn}
    retained = desk.recent.versions([*known])

    def is_open(story: Weighed) -> bool:
        in_range = since is None or time_of(story) >= since
        return in_range and story.story.id not in settled and not came_too_late(event, story)

    outlines = [] if event.unfounded else desk.recent.outlines()
    found = past_matches(desk.recent, desk.rescorer, event, outlines, is_open, datetime.now(UTC))
    yes = {decision["story_id"]: decision for decision in reversed(found)}
    standing = {story_id: match for story_id, match in known.items() if match.standing}
    going = [
        match.decision
        for story_id, match in standing.items()
        if story_id in retained
        and story_id not in settled
        and story_id not in yes
        and (since is None or match.time >= since)
    ]
    coming = [decision for story_id, decision in yes.items() if story_id not in standing]
    return Redecision(
        event.version, coming, going, len(standing) - len(going), len(standing.keys() - retained)
    )


def apply(desk: Desk, event_id: str, version: int | None = None, since: datetime | None = None) -> Redecision:
    """Carry out the `plan`. Raises Conflict if a person has changed the event since `version`."""
    event = desk.registry.get(event_id)
    if version is not None and not event.last_edit <= version <= event.version:
        raise Conflict(
            f"event {event_id!r} has changed since version {version}: see what would come and go again"
        )
    planned = plan(desk, event, since)
    going = {decision["story_id"] for decision in planned.going}
    desk.archive.discard(
        [filed["id"] for _, filed in desk.archive.of(event_id) if filed["story_id"] in going]
    )
    desk.backend.announce(planned.coming[::-1])
    return planned
