"""An event's news at three depths: its key moments, its whole timeline, and one development."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Annotated, NamedTuple
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Query
from fastapi.responses import Response
from more_itertools import map_reduce, unique_everseen

from tdtstream.core.addresses import development_path, event_path
from tdtstream.core.days import day_from, local_day
from tdtstream.database.moments import KeyMoment
from tdtstream.database.timeline import TimelineEntry, entries_of
from tdtstream.web.pages import charts, watches
from tdtstream.web.pages.view import EventView, Paged, TheEventView, redirect
from tdtstream.web.pages.visits import remember, visit_of
from tdtstream.web.roles import READ_OR_EDIT

router = APIRouter(prefix="/events/{event_id}", dependencies=READ_OR_EDIT)

_LENGTHS = (5, 10, 20, 40)
_MOST_A_DAY = 5
_ENTRIES = 30
_LATEST = 3
_WEEK = 7


class KeyDay(NamedTuple):
    date: date | None
    moments: list[KeyMoment]
    developments: int
    """How many of the timeline's entries fall on this day."""


@router.get("")
def show_key_moments(
    view: TheEventView,
    of_watch: Annotated[watches.Choices, Depends()],
    length: Annotated[int, Query(ge=1, le=200)] = 20,
    since: Annotated[str, Query(alias="from")] = "",
    p: int = 0,
) -> Response:
    if view.event.is_watch:
        return watches.overview(view, of_watch, p)
    if p:  # a bookmark of a page of the timeline
        return view.redirect("/timeline", p=p)
    matches, event, first = view.desk.matches, view.event, day_from(since)
    subject = f"event {event.id}"
    visit = visit_of(view.request, subject, view.desk.archive.last())
    unseen, unseen_from = matches.news_since(event.id, visit.since)
    totals, coverage = matches.totals(event.id), matches.histogram(event.id)
    examples = [each.story.published for each in event.examples if each.story.published]
    days = _key_days(view, length, first, coverage)
    response = view.page(
        "moments.html",
        days=days,
        entries=matches.entries_with(event.id, [m.match for day in days for m in day.moments if m.match]),
        latest=matches.timeline(event.id, 0, _LATEST),
        chart=charts.timeline(coverage, examples, max(coverage, default=datetime.now(UTC)), view.zone),
        totals=totals,
        length=length,
        lengths=_LENGTHS,
        first=first,
        unseen=unseen,
        unseen_from=unseen_from and not first and _first_unseen_day(view, unseen_from, visit.since),
    )
    return remember(view.request, response, subject, visit, event_path(event.id))


def _first_unseen_day(view: EventView, reported: datetime, seen: int) -> date:
    """The first day of the news that was filed after the number `seen`. A story often tells of the days before it."""
    day = local_day(reported, view.zone)
    week_before = date.fromordinal(max(day.toordinal() - _WEEK, 1))
    moments = view.desk.moments(view.event, _WEEK + 1, _MOST_A_DAY, week_before, day, view.zone)
    return min(
        (each.date for each in moments if each.date and each.match and each.match.filed > seen), default=day
    )


def _key_days(
    view: EventView, length: int, first: date | None, coverage: Mapping[datetime, int]
) -> list[KeyDay]:
    """Choose up to `length` moments. If there are too few days for that, a day gets several, from different news."""
    matches, event, zone = view.desk.matches, view.event, view.zone
    covered = {day for time in coverage if (day := local_day(time, zone)) >= (first or date.min)}
    sentences = min(max(length // max(len(covered), 1), 1), _MOST_A_DAY)
    moments = view.desk.moments(event, length, sentences, first, None, zone)
    by_day = map_reduce(moments, lambda moment: moment.date)
    ranked = [
        (rank, -moment.weight, moment)
        for of_day in by_day.values()
        for rank, moment in enumerate(unique_everseen(sorted(of_day, key=lambda each: each.rank), _news_of))
    ]
    kept = [moment for *_, moment in sorted(ranked, key=lambda each: each[:2])[:length]]
    return [
        KeyDay(
            day,
            [each for each in of_day if each in kept],
            matches.count_on(event.id, day, zone) if day else 0,
        )
        for day, of_day in by_day.items()
    ]


def _news_of(moment: KeyMoment) -> str:
    """Moments with the same value tell the same news. A changed fact is news of its own."""
    return moment.story_id if moment.match is None or moment.match.new_at else moment.match.development


@router.get("/timeline")
def show_timeline(view: TheEventView, day: str = "", p: int = 1) -> Response:
    matches, event_id, chosen = view.desk.matches, view.event.id, day_from(day)
    totals = matches.totals(event_id)
    count = matches.count_on(event_id, chosen, view.zone) if chosen else totals.entries
    paged = Paged(range(count), p, size=_ENTRIES)
    entries = matches.timeline(event_id, (paged.page - 1) * _ENTRIES, _ENTRIES, chosen, view.zone)
    return view.page("timeline.html", paged=paged, days=_by_day(view, entries), chosen=chosen, totals=totals)


@router.get("/developments/{development}")
def show_development(view: TheEventView, development: str) -> Response:
    """Alerts link here, and an alert can outrun the archive. The page then waits for the development."""
    matches, event_id, development = view.desk.matches, view.event.id, unquote(development)
    found = matches.development(event_id, development)
    if not found and (moved := matches.of_stories(event_id, [development]).get(development)):
        return redirect(development_path(event_id, moved.development))
    days = _by_day(view, list(entries_of(found)))
    fallen = [match for match in found if not match.standing]
    return view.page("development.html", 200 if found else 404, days=days, fallen=fallen)


def _by_day(view: EventView, entries: Sequence[TimelineEntry]) -> list[tuple[date, list[TimelineEntry]]]:
    """The latest first."""
    entries = sorted(entries, key=lambda entry: (entry.time, entry.first.seq), reverse=True)
    days = map_reduce(entries, lambda entry: local_day(entry.time, view.zone))
    return sorted(days.items(), key=lambda pair: pair[0], reverse=True)
