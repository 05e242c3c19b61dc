"""The home page: the events, and whatever needs someone's attention."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, tzinfo
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from more_itertools import unique_everseen

from tdtstream.database.decisions import NEWEST
from tdtstream.database.match import Match
from tdtstream.database.matches import Matches, Totals
from tdtstream.database.timeline import TimelineEntry
from tdtstream.desk.catalogue import EventSummary
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection
from tdtstream.stores import losses
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.pages import charts
from tdtstream.web.pages.view import FormText, Paged, TheView, redirect
from tdtstream.web.pages.visits import Visit, remember, visit_of
from tdtstream.web.roles import READ_OR_EDIT, VIEWER

router = APIRouter(dependencies=READ_OR_EDIT)

_UNSEEN_READ = 50
"""The most entries that are read for each event with news."""
_EVENTS_WITH_NEWS = 12
Order = Literal["active", "new", "name"]


class EventRow(NamedTuple):
    event: EventSummary
    latest: Match | None
    chart: charts.Chart
    totals: Totals


@router.get("/")
@router.get("/events")
def list_events(view: TheView, q: str = "", tag: str = "", order: Order = "active", p: int = 1) -> Response:
    request, desk = view.request, view.desk
    stories = desk.recent.count()
    is_arrival = request.scope["path"] == "/" and not (request.query_params or "x-refresh" in request.headers)
    status = desk.backend.monitor.recent_status()
    problems = status.problem_details if status else []
    pending = desk.pending.report(limit=6)
    if is_arrival and stories and not (problems or pending or desk.catalogue.search()):
        return redirect("/breaking")
    latest = desk.archive.latest()
    orders: dict[str, Callable[[EventSummary], Any]] = {
        "active": lambda event: (-latest.get(event.id, 0), -event.registered),
        "new": lambda event: -event.registered,
        "name": lambda event: event.name.casefold(),
    }
    chosen = [event for event in desk.catalogue.search(q) if not tag or tag in event.tags]
    events = Paged(sorted(chosen, key=orders[order]), p)
    visit = visit_of(request, tag, desk.archive.last())
    now, matches = desk.recent.now(), desk.matches
    response = view.page(
        "events.html",
        events=events,
        rows=[_row(matches, event, now, view.zone) for event in events.items],
        order=order,
        stories=stories,
        now=now,
        tag=tag,
        watches=sum(event.is_watch for event in chosen),
        pending=pending,
        visit=visit,
        news=[] if q or p > 1 else list(islice(_unseen_news(desk, tag, visit.since), _EVENTS_WITH_NEWS + 1)),
        unseen_read=_UNSEEN_READ,
        events_shown=_EVENTS_WITH_NEWS,
        failing_feeds=[feed for feed in desk.feeds.reports() if feed.problem],
        problems=problems,
        losses=losses.undismissed(desk.backend.documents),
    )
    return remember(request, response, tag, visit)


@router.post("/seen", dependencies=VIEWER)
def mark_as_read(
    request: Request, shown: Annotated[int, Form(ge=0, le=NEWEST)], tag: FormText = ""
) -> Response:
    back = redirect("/events", tag=tag) if tag else redirect("/events")
    return remember(request, back, tag, Visit(shown, shown, 0))


@router.post("/losses/dismiss")
def dismiss_losses(desk: TheDesk) -> Response:
    losses.dismiss(desk.backend.documents)
    return redirect("/events")


def _unseen_news(desk: Desk, tag: str, since: int) -> Iterator[tuple[EventSummary, list[TimelineEntry]]]:
    """Each event's entries with an archive number above `since`: major ones first, then the latest.

    The events come in the same order. A backfill is not news.
    """
    latest, matches = desk.archive.latest(), desk.matches
    events = [event for event in Selection(tag=tag).events(desk).values() if latest.get(event.id, 0) > since]
    with_major = matches.with_major_filed_after([event.id for event in events], since)
    for event in sorted(events, key=lambda event: (event.id not in with_major, -latest[event.id])):
        major = matches.major_filed_after(event.id, since, _UNSEEN_READ)
        news = matches.news_filed_after(event.id, since, _UNSEEN_READ)
        if unseen := list(unique_everseen([*major, *news], lambda entry: entry.id)):
            yield event, unseen[:_UNSEEN_READ]


def _row(matches: Matches, event: EventSummary, now: datetime, zone: tzinfo) -> EventRow:
    chart = charts.fortnight(matches.histogram(event.id, now - timedelta(days=15)), now, zone)
    return EventRow(event, matches.latest_standing(event.id), chart, matches.totals(event.id))
