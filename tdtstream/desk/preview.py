"""Previews what an event would have matched, at each sensitivity, before it is saved."""

from datetime import datetime, timedelta
from functools import cache, partial

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.vectors import Weighed, time_of
from tdtstream.desk.desk import Desk
from tdtstream.engine.rescore.backfill import past_matches
from tdtstream.engine.rescore.rescorer import SENSITIVITIES, Hit
from tdtstream.scoring.rules import Rules
from tdtstream.text.analyser import Analyser

_SHOWN = 4
_DAY = timedelta(days=1)


class Forecast(msgspec.Struct, frozen=True):
    """`alerts_a_day` is the daily rate of matches that are not copies, over the preview's `days`."""

    sensitivity: int
    matches: int
    alerts_a_day: float


class Preview(msgspec.Struct, frozen=True):
    """`strongest` and `weakest` are the best and the worst few matches at the event's own sensitivity."""

    stories: int
    days: float
    levels: list[Forecast]
    strongest: list[Decision]
    weakest: list[Decision]
    warnings: list[str]


def preview(desk: Desk, draft: Definition, since: datetime | None = None) -> Preview:
    """With `since`, only the stories from then on are counted, as in a backfill from that time."""
    if draft.is_watch:
        return _of_watch(desk, draft, since)
    thresholds, now = desk.rescorer.thresholds(draft), desk.recent.now()
    hits, span = _candidates(desk, draft, min(thresholds.values())), _rate_period(desk, draft, now)
    in_range = {hit.story.seq for hit in hits if not since or time_of(hit.story) >= since}
    alerting = {hit.story.seq for hit in hits if not hit.story.copy_of and now - time_of(hit.story) <= span}

    @cache
    def matching(threshold: float) -> dict[int, Hit]:
        return {hit.story.seq: hit for hit, _ in desk.rescorer.matching(draft, hits, threshold)}

    levels = []
    for sensitivity, threshold in thresholds.items():
        seqs = matching(threshold).keys()
        levels.append(
            Forecast(sensitivity, len(seqs & in_range), round(len(seqs & alerting) / (span / _DAY), 3))
        )
    own = matching(desk.rescorer.threshold(draft))
    matches = sorted((hit for seq, hit in own.items() if seq in in_range), key=lambda hit: -hit.score)
    ends = desk.decide_now(draft, matches[:_SHOWN] + matches[_SHOWN:][-_SHOWN:])
    stories, warnings = len(desk.recent.search("", since)), desk.registry.warnings(draft)
    return Preview(stories, round(span / _DAY, 2), levels, ends[:_SHOWN], ends[_SHOWN:], warnings)


def _of_watch(desk: Desk, draft: Definition, since: datetime | None) -> Preview:
    """Sensitivity does not affect a watch, so all levels are alike. Of equally salient matches, the latest leads."""
    now = desk.recent.now()
    span, times = _rate_period(desk, draft, now), dict[int, datetime]()

    def is_counted(story: Weighed) -> bool:
        times[story.seq] = time = time_of(story)
        return not since or time >= since or now - time <= span

    found = past_matches(desk.recent, desk.rescorer, draft, lambda _: True, is_counted, None)
    alerts = sum(not each["copy_of"] and now - times[each["seq"]] <= span for each in found)
    matches = [each for each in reversed(found) if not since or times[each["seq"]] >= since]
    matches.sort(key=lambda each: -(each["score"] or 0))
    levels = [Forecast(step, len(matches), round(alerts / (span / _DAY), 3)) for step in SENSITIVITIES]
    stories, warnings = len(desk.recent.search("", since)), desk.registry.warnings(draft)
    strongest, weakest = matches[:_SHOWN], matches[_SHOWN:][-_SHOWN:]
    return Preview(stories, round(span / _DAY, 2), levels, strongest, weakest, warnings)


def _candidates(desk: Desk, draft: Definition, threshold: float) -> list[Hit]:
    """The stories that could match at the threshold or above, without the examples and those that a rule excludes."""
    model, analyser = desk.rescorer.model(draft), Analyser.of(desk.profile.analyser)
    hits = desk.rescorer.candidates(draft, partial(desk.recent.hits, desk.rescorer, draft), threshold)
    stories = [hit.story for hit in hits if hit.story.seq not in model.own_seqs]
    if draft.settings.query or draft.settings.require or draft.settings.exclude:  # these rules need the text
        stories = desk.recent.whole(stories)
    allowed = {story.seq for story in stories if not Rules(analyser, story).objection(model)}
    return [hit for hit in hits if hit.story.seq in allowed]


def _rate_period(desk: Desk, draft: Definition, now: datetime) -> timedelta:
    """A week, or back to the oldest example. It is cut to the time that is retained, but is at least a day."""
    ages = [now - example.story.published for example in draft.examples if example.story.published]
    retained = desk.recent.span_until(now)
    return max(min(max([7 * _DAY, *ages]), retained), _DAY)
