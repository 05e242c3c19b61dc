"""Backfill: deciding the retained stories that came before an event was registered."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from more_itertools import chunked
from msgspec.structs import replace

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.query.parser import parse
from tdtstream.core.vectors import Weighed, time_of
from tdtstream.engine.rescore.recent import Recent
from tdtstream.engine.rescore.rescorer import Hit, Rescorer
from tdtstream.reading.problems import quoted
from tdtstream.reading.times import time_from

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_PART = 10_000
_TEXTS = 1_000


def since_from(given: object) -> datetime | None:
    """Parse the time from which a user wants a backfill. None means all retained stories."""
    try:
        return time_from(given)
    except ValueError as error:
        raise BadInput(f"the time {quoted(given)} cannot be read: {error}") from None


def until_from(given: object) -> datetime | None:
    """Parse the time at which a range ends. A day is included whole."""
    return since_from(f"{given}T23:59:59.999999" if _DAY.fullmatch(str(given)) else given)


def earlier_matches(
    recent: Recent, rescorer: Rescorer, event: Definition, since: datetime | None, now: datetime | None = None
) -> list[Decision]:
    """Return each YES up to the event's registration, in seq order. Live decisions begin at the very next seq."""
    own_seqs = {example.seq for example in (*event.examples, *event.counter_examples)}

    def is_earlier(story: Weighed) -> bool:
        return story.seq <= (event.registered or 0) and story.seq not in own_seqs

    return past_matches(
        recent, rescorer, event, is_earlier, lambda story: since is None or time_of(story) >= since, now
    )


def past_matches(
    recent: Recent,
    rescorer: Rescorer,
    event: Definition,
    scored: Callable[[Weighed], bool],
    wanted: Callable[[Weighed], bool],
    now: datetime | None,
) -> list[Decision]:
    """Return each YES among the `wanted` stories, at the threshold that the event would have had when it came.

    All the stories that are `scored` count towards that threshold. They are read in parts, to bound memory.
    """
    if event.is_watch:
        candidates = filter(wanted, filter(scored, recent.candidates(parse(event.settings.query))))
        parts = (rescorer.decide(event, recent.whole(part), now) for part in chunked(candidates, _TEXTS))
        return [decision for part in parts for decision in part if decision["decision"] == "YES"]

    def hits_above(floor: float) -> list[Hit]:
        parts = chunked(filter(scored, recent.outlines()), _PART)
        return [hit for part in parts for hit in rescorer.hits(event, part, floor)]

    threshold, by_steps = rescorer.threshold(event), defaultdict[int, list[Weighed]](list)
    hits = rescorer.candidates(event, hits_above, threshold)
    for hit, steps in rescorer.matching(event, hits, threshold):
        if wanted(hit.story):
            by_steps[steps].append(hit.story)
    decisions = [
        decision
        for steps, stories in by_steps.items()
        for decision in rescorer.decide(replace(event, prominence=steps), recent.whole(stories), now)
    ]
    decisions.sort(key=lambda decision: decision["seq"])
    return [decision for decision in decisions if decision["decision"] == "YES"]
