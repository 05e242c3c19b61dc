"""The home page: the events, and whatever needs someone's attention."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.desk import matches
from tdtstream.desk.catalogue import EventSummary
from tdtstream.desk.desk import Desk
from tdtstream.desk.matches import Match
from tdtstream.web import charts
from tdtstream.web.answers import Paged, TheDesk, go, is_refresh, page

router = APIRouter()

_PAGE = 25
_DECISIONS_READ = 200
"""Of each event, the latest."""


class EventRow(NamedTuple):
    event: EventSummary
    latest: Match | None
    chart: charts.Chart
    matches: int
    more: bool


@router.get("/")
@router.get("/events")
def list_events(
    request: Request,
    desk: TheDesk,
    q: str = "",
    order: Literal["active", "new", "name"] = "active",
    p: int = 1,
) -> Response:
    stories = desk.recent.count()
    is_arrival = request.scope["path"] == "/" and not (request.query_params or is_refresh(request))
    if (
        is_arrival
        and stories
        and not desk.catalogue.search()
        and "/breaking" in dict(request.app.state.links)
    ):
        return go("/breaking")
    latest = desk.archive.latest()
    orders: dict[str, Callable[[EventSummary], Any]] = {
        "active": lambda event: (-latest.get(event.id, 0), -event.registered),
        "new": lambda event: -event.registered,
        "name": lambda event: event.name.casefold(),
    }
    events = Paged(sorted(desk.catalogue.search(q), key=orders[order]), p, _PAGE)
    now, retracted = desk.recent.now(), matches.retractions(desk.archive)
    return page(
        request,
        "events.html",
        events=events,
        rows=[_row(desk, event, now, retracted) for event in events.items],
        q=q,
        order=order,
        stories=stories,
        sections=[part(request, desk) for part in request.app.state.home_parts],
        now=now,
    )


def _row(desk: Desk, event: EventSummary, now: datetime, retracted: Mapping[str, int]) -> EventRow:
    definition = desk.store.event(event.id)
    found = matches.of_event(desk, definition, _DECISIONS_READ, retracted) if definition else []
    standing = [match for match in found if match.standing]
    more = len(desk.archive.of(event.id, limit=_DECISIONS_READ + 1)) > _DECISIONS_READ
    chart = charts.fortnight([match.time for match in standing], now)
    return EventRow(event, next(iter(standing), None), chart, len(standing), more)
