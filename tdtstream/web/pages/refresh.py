"""Change counters that open pages poll, to know when to reload."""

import time
from urllib.parse import unquote

from fastapi import APIRouter, Request

from tdtstream.core.errors import Unavailable
from tdtstream.database.decisions import NO_EVENT
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.roles import VIEWER

router = APIRouter(dependencies=VIEWER)

_TICK_SECONDS = 5


@router.get("/changes")
def read_counters(desk: TheDesk, event: str | None = None) -> dict[str, int | str]:
    """Each value changes whenever the thing that it names does. With `event`, only that event's changes count."""
    try:
        matches = str(desk.matches.totals(event or NO_EVENT).changes)
    except Unavailable:  # every page reads the counters, and some pages need no database
        matches = "unavailable"
    if event is None:
        events = str(desk.catalogue.cursor())
    else:
        stored = desk.store.event(event)
        events = f"{stored.registered} {stored.version}" if stored else "removed"
    clock = int(time.time()) // _TICK_SECONDS
    return {"stories": desk.store.seq(), "matches": matches, "events": events, "clock": clock}


def note_counters(request: Request, desk: TheDesk) -> None:
    """Read the counters before a page reads anything else, so that the page cannot miss a change."""
    if request.method == "GET" and request.scope["path"] != "/changes" and hasattr(request.state, "user"):
        event_id = request.path_params.get("event_id")
        request.state.counters = read_counters(desk, event_id and unquote(event_id))
