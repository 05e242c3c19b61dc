"""Deciding the retained stories that came before an event was registered."""

from datetime import datetime

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.engine.recent import Recent, time_of
from tdtstream.engine.rescoring import Rescorer
from tdtstream.reading.problems import quoted
from tdtstream.reading.times import time_from


def since_from(given: object) -> datetime | None:
    """The start of a backfill as a user wrote it. None stands for all that is retained."""
    try:
        return time_from(given)
    except ValueError as error:
        raise BadInput(f"the time {quoted(given)} cannot be read: {error}") from None


def earlier_matches(
    recent: Recent, rescorer: Rescorer, event: Definition, since: datetime | None, now: datetime | None = None
) -> list[Decision]:
    """Each YES, in the order of the stream. Live decisions are for the later seqs, so the two meet exactly."""
    model = rescorer.model(event)
    earlier = [
        story
        for story in recent.outlines()
        if story.seq <= model.registered
        and story.seq not in model.own_seqs
        and (since is None or time_of(story) >= since)
    ]
    hits = rescorer.hits(event, earlier, model.bar.threshold)
    decisions = rescorer.decide(event, recent.whole([hit.story for hit in hits]), now)
    return [decision for decision in decisions if decision["decision"] == "YES"]
