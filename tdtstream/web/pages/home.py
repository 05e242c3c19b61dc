"""The home page: the events, and whatever needs someone's attention."""

from collections.abc import Callable, Mapping
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from tdtstream.core.definition import Definition
from tdtstream.desk import matches
from tdtstream.desk.catalogue import EventSummary
from tdtstream.desk.desk import Desk
from tdtstream.desk.matches import Match
from tdtstream.desk.selection import Selection
from tdtstream.desk.timeline import Turn, news
from tdtstream.stores import losses
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.pages import charts
from tdtstream.web.pages.responses import Paged, go, is_refresh, page
from tdtstream.web.pages.visits import Visit, remember, visit_of

router = APIRouter()

_PAGE = 25
_DECISIONS_READ = 200
"""Of each event, the latest."""
_EVENTS_WITH_NEWS = 12
_TURNS_SHOWN = 4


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
    tag: str = "",
    order: Literal["active", "new", "name"] = "active",
    p: int = 1,
) -> Response:
    stories = desk.recent.count()
    is_arrival = request.scope["path"] == "/" and not (request.query_params or is_refresh(request))
    status = desk.backend.monitor.recent_status()
    problems = status.problem_details if status else []
    if is_arrival and stories and not problems and not desk.catalogue.search():
        return go("/breaking")
    latest = desk.archive.latest()
    orders: dict[str, Callable[[EventSummary], Any]] = {
        "active": lambda event: (-latest.get(event.id, 0), -event.registered),
        "new": lambda event: -event.registered,
        "name": lambda event: event.name.casefold(),
    }
    chosen = [event for event in desk.catalogue.search(q) if not tag or tag in event.tags]
    events = Paged(sorted(chosen, key=orders[order]), p, _PAGE)
    visit = visit_of(request, tag, desk.archive.last())
    now, retracted = desk.recent.now(), matches.retractions(desk.archive)
    response = page(
        request,
        "events.html",
        events=events,
        rows=[_row(desk, event, now, retracted) for event in events.items],
        q=q,
        order=order,
        stories=stories,
        now=now,
        tag=tag,
        pending=desk.pending.report(limit=6),
        visit=visit,
        news=[] if q or p > 1 else _news(desk, tag, visit.since, latest),
        events_shown=_EVENTS_WITH_NEWS,
        turns_shown=_TURNS_SHOWN,
        ailing=[feed for feed in desk.feeds.reports() if feed.problem],
        problems=problems,
        losses=losses.undismissed(desk.backend.documents),
    )
    return remember(request, response, tag, visit)


@router.post("/seen")
def mark_as_read(
    request: Request, shown: Annotated[int, Form()], tag: Annotated[str, Form()] = ""
) -> Response:
    back = go("/events", tag=tag) if tag else go("/events")
    return remember(request, back, tag, Visit(shown, shown, 0))


@router.post("/losses/dismiss")
def dismiss_on_page(desk: TheDesk) -> Response:
    losses.dismiss(desk.backend.documents)
    return go("/events")


def _news(desk: Desk, tag: str, since: int, latest: Mapping[str, int]) -> list[tuple[Definition, list[Turn]]]:
    """The most active events' turns that were filed after a number. What a backfill found is no news."""

    def is_unseen(turn: Turn) -> bool:
        return turn.lead.filed > since and turn.lead.decision["kind"] != "backfill"

    events = sorted(Selection(tag=tag).events(desk, since), key=lambda event: -latest.get(event.id, 0))
    unseen = ((event, list(filter(is_unseen, turns))) for event, turns in news(desk, events))
    return list(islice((each for each in unseen if each[1]), _EVENTS_WITH_NEWS + 1))


def _row(desk: Desk, event: EventSummary, now: datetime, retracted: Mapping[str, int]) -> EventRow:
    definition = desk.store.event(event.id)
    found = matches.of_event(desk, definition, _DECISIONS_READ, retracted) if definition else []
    standing = [match for match in found if match.standing]
    more = len(desk.archive.of(event.id, limit=_DECISIONS_READ + 1)) > _DECISIONS_READ
    chart = charts.fortnight([match.time for match in standing], now)
    return EventRow(event, next(iter(standing), None), chart, len(standing), more)
