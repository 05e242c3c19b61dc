"""Decides the retained stories again, with the event as it is now."""

from datetime import UTC, datetime

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.errors import Conflict
from tdtstream.core.vectors import Weighed, time_of
from tdtstream.database.history import Change
from tdtstream.desk import history
from tdtstream.desk.desk import Desk
from tdtstream.desk.explain import arrived_after_expiry
from tdtstream.engine.rescore.backfill import past_matches


class Redecision(msgspec.Struct, frozen=True):
    """The matches that are added (`coming`) and removed (`going`) at this `version` of the event, the latest first.

    Added matches have the kind `backfill`, and alert nobody. A story with a verdict is not decided again.
    `out_of_reach` counts the `staying` matches whose stories are no longer retained.
    """

    version: int
    coming: list[Decision]
    going: list[Decision]
    staying: int
    out_of_reach: int


def plan(desk: Desk, event: Definition, since: datetime | None = None) -> Redecision:
    """What deciding again would do to the stories from `since` on. It changes nothing."""
    known = {match.story_id: match for match in desk.matches.every(event.id)}
    learned = {example.story.id for example in event.learned}
    settled = {example.story.id for example in event.stories} - learned
    settled |= {
        story_id
        for story_id, match in known.items()
        if match.judged or match.original_withdrawn or match.original_corrected
    }
    retained = desk.recent.versions([*known])

    def is_eligible(story: Weighed) -> bool:
        in_range = since is None or time_of(story) >= since
        return in_range and story.story.id not in settled and not arrived_after_expiry(event, story)

    now = datetime.now(UTC)
    found = past_matches(desk.recent, desk.rescorer, event, lambda _: not event.unfounded, is_eligible, now)
    yes = {decision["story_id"]: decision for decision in reversed(found)}
    standing = {story_id: match for story_id, match in known.items() if match.standing}
    rejected = retained.keys() - settled - yes.keys()
    going = [
        match.decision
        for story_id, match in standing.items()
        if story_id in rejected and (since is None or match.time >= since)
    ]
    coming = [decision for story_id, decision in yes.items() if story_id not in standing]
    return Redecision(
        event.version, coming, going, len(standing) - len(going), len(standing.keys() - retained)
    )


def apply(desk: Desk, event_id: str, version: int | None = None, since: datetime | None = None) -> Redecision:
    """Carry out the `plan`. Raises Conflict if a person has changed the event since `version`."""
    event = desk.registry.get(event_id)
    if version is not None and version != event.version:
        raise Conflict(f"event {event_id!r} has changed since version {version}: review the plan again")
    planned = plan(desk, event, since)
    desk.archive.discard(event_id, [decision["story_id"] for decision in planned.going])
    desk.backend.announce(planned.coming[::-1])
    outcome = f"matches added: {len(planned.coming):,}, removed: {len(planned.going):,}"
    history.record(desk.backend.database, event_id, [Change("redecided", after=outcome)])
    return planned
