"""Build a briefing from the archive: what mattered in some events over a range of days."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo

from more_itertools import map_reduce

from tdtstream.briefing.editing import laid_out, ranked, without_repeats
from tdtstream.briefing.model import CONFIRMED, UPDATED, Briefing, BriefingItem, item_of, relevance_of
from tdtstream.core.addresses import is_web_address
from tdtstream.core.days import day_from, local_day, zone_from
from tdtstream.core.errors import BadInput
from tdtstream.core.lengths import BRIEFING_LENGTH, LONGEST_BRIEFING
from tdtstream.core.outlets import outlet_of
from tdtstream.database.matches import Days
from tdtstream.database.moments import KeyMoment
from tdtstream.database.story_state import version_in
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection

MOST_EVENTS = 100
MOST_CANDIDATES = 5_000
"""The most items to consider, shared among the events. An event over its share gives its latest items."""
_WEEK = timedelta(6)


def build_briefing(
    desk: Desk, selection: Selection, first: str, last: str, time_zone: str, length: int = BRIEFING_LENGTH
) -> Briefing:
    """Build a briefing. By default it covers the week that ends on the day of the latest story or news.

    Over more than a week, an event whose news does not all fit is summarised by its key moments.
    """
    if not 1 <= length <= LONGEST_BRIEFING:
        raise BadInput(f"a briefing's length must be from 1 to {LONGEST_BRIEFING:,} items")
    title, events, matches = selection.title(desk), selection.events(desk), desk.matches
    zone, first_day, last_day = zone_from(time_zone), day_from(first), day_from(last)
    if last_day is None:
        news_days = (entry.first.day_told(zone) for _, entry in matches.latest_news(events, 1))
        last_day = max(local_day(desk.recent.now(), zone), first_day or date.min, *news_days)
    days = Days(first_day or last_day - min(_WEEK, last_day - date.min), last_day, zone)
    if days.first > days.last:
        raise BadInput(f"the first day, {days.first}, is after the last, {days.last}")

    totals = matches.news_counts(events, days)
    busiest = sorted(totals, key=lambda event_id: (-totals[event_id], event_id))[:MOST_EVENTS]
    candidates, room = list[BriefingItem](), MOST_CANDIDATES
    while busiest:  # from the quietest event up, so that the busier ones share the room that it leaves
        share, event_id = (room - len(candidates)) // len(busiest), busiest.pop()
        candidates += (item_of(entry, zone) for entry in matches.news_of_days(event_id, days, share))
    shown = ranked(without_repeats(candidates))[:length]
    if days.last - days.first > _WEEK:
        shown = list(_with_key_moments(desk, shown, candidates, totals, days))
    names = {event_id: events[event_id].name for event_id in totals}
    return laid_out(title, (days.first, days.last), zone, shown, names, totals)


def _with_key_moments(
    desk: Desk, shown: list[BriefingItem], candidates: list[BriefingItem], totals: dict[str, int], days: Days
) -> Iterator[BriefingItem]:
    """Replace the items of each event whose news did not all fit with its key moments.

    If the event has fewer key moments than places, its own items fill the rest.
    """
    by_event = map_reduce(shown, lambda item: item.event_id)
    moments = [
        _moment_item(event_id, moment, days.zone)
        for event_id, own in by_event.items()
        if len(own) < totals[event_id]
        for moment in desk.moments(desk.registry.get(event_id), len(own), 1, *days)
    ]
    kept = {(item.event_id, item.story_id) for item in without_repeats(candidates + moments)}
    for event_id, own in by_event.items():
        chosen = [item for item in moments if item.event_id == event_id and (event_id, item.story_id) in kept]
        told = {item.development for item in chosen}
        others = (item for item in own if item.development not in told and (event_id, item.story_id) in kept)
        yield from [*chosen, *others][: len(own)]


def _moment_item(event_id: str, moment: KeyMoment, zone: tzinfo) -> BriefingItem:
    match = moment.match
    story = version_in(match.decision).story if match else moment.example
    assert story is not None
    assert moment.date is not None  # a range of days leaves out what has no date
    corrected = match is not None and match.corrected
    return BriefingItem(
        event_id=event_id,
        development=moment.development,
        time=(match.time if match else story.published) or datetime.combine(moment.date, time(), zone),
        day=moment.date,
        headline=story.headline,
        sentence=moment.sentence,
        story_id=story.id,
        seq=match.seq if match else 0,
        source=story.source,
        url=story.url if is_web_address(story.url or "") else None,
        corrected=corrected,
        outlets=list(filter(None, [outlet_of(story.source, story.url)])),
        weight=moment.weight,
        relevance=relevance_of(match.decision) if match else CONFIRMED,
        key_moment=True,
        remark=UPDATED if corrected else "",
    )
