"""What an event would have matched, at each sensitivity, before it is saved."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.vectors import Weighed
from tdtstream.desk.desk import Desk
from tdtstream.engine.rescore.recent import time_of
from tdtstream.engine.rescore.rescorer import Hit
from tdtstream.scoring.rules import Rules
from tdtstream.text.analyser import Analyser

SHOWN = 4
_DAY = timedelta(days=1)
_WEEK = 7 * _DAY


class Forecast(msgspec.Struct, frozen=True):
    """`alerts_a_day` counts the matches of the last `days` that are not copies."""

    sensitivity: int
    matches: int
    alerts_a_day: float


class Preview(msgspec.Struct, frozen=True):
    """`strongest` and `weakest` are the two ends of what matches at the event's own sensitivity."""

    stories: int
    days: float
    levels: list[Forecast]
    strongest: list[Decision]
    weakest: list[Decision]
    warnings: list[str]


def preview(desk: Desk, draft: Definition, since: datetime | None = None) -> Preview:
    """With `since`, the stories and matches are those from then on, which a backfill from then would file."""
    stories, thresholds = desk.recent.outlines(), desk.rescorer.thresholds(draft)
    model, settings = desk.rescorer.model(draft), draft.settings
    find = partial(desk.recent.hits, desk.rescorer, draft)
    hits = desk.rescorer.candidates(draft, find, min(thresholds.values()))
    worded = desk.recent.whole([hit.story for hit in hits]) if settings.require or settings.exclude else []
    whole = {story.seq: story for story in worded}
    hits = [
        hit
        for hit in hits
        if hit.story.seq not in model.own_seqs
        and not Rules(Analyser.of(desk.profile.analyser), whole.get(hit.story.seq, hit.story)).objection(
            model
        )
    ]
    now = desk.recent.now()
    span = _span(draft, stories, now)

    def matching(threshold: float) -> list[Hit]:
        return [hit for hit, _ in desk.rescorer.matching(draft, hits, threshold)]

    def in_range(found: list[Hit]) -> list[Hit]:
        return [hit for hit in found if time_of(hit.story) >= since] if since else found

    levels = []
    for sensitivity, threshold in thresholds.items():
        found = matching(threshold)
        alerts = sum(not hit.story.copy_of and now - time_of(hit.story) <= span for hit in found)
        levels.append(Forecast(sensitivity, len(in_range(found)), round(alerts / (span / _DAY), 3)))
    matches = sorted(in_range(matching(desk.rescorer.threshold(draft))), key=lambda hit: -hit.score)
    ends = _decided(desk, draft, matches[:SHOWN] + matches[SHOWN:][-SHOWN:])
    return Preview(
        len(desk.recent.search("", since)),
        round(span / _DAY, 2),
        levels,
        ends[:SHOWN],
        ends[SHOWN:],
        desk.registry.warnings(draft),
    )


def _span(draft: Definition, stories: Sequence[Weighed], now: datetime) -> timedelta:
    """The last week, or back to the oldest example; no longer than the wire is retained, and at least a day."""
    dates = [example.story.published for example in draft.examples if example.story.published]
    retained = now - min(map(time_of, stories[:100]), default=now)
    return max(min(max([_WEEK, *(now - date for date in dates)]), retained), _DAY)


def _decided(desk: Desk, draft: Definition, hits: Sequence[Hit]) -> list[Decision]:
    decisions = desk.rescorer.decide(draft, desk.recent.whole([hit.story for hit in hits]))
    return sorted(decisions, key=lambda decision: -(decision["score"] or 0))
