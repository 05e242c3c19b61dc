"""Change counters that open pages poll, to know when to reload."""

import time
from urllib.parse import unquote

from fastapi import APIRouter, Request

from tdtstream.stores.archive import RETRACTIONS
from tdtstream.web.dependencies import TheDesk

router = APIRouter()

_TICK_SECONDS = 5


@router.get("/changes")
def read_counters(desk: TheDesk, event: str | None = None) -> dict[str, int | str]:
    """Each value changes whenever the thing that it names does. With `event`, only that event's changes count."""
    if event is None:
        matches, events = str(desk.archive.last()), str(desk.catalogue.cursor())
    else:
        newest = [*desk.archive.of(event, limit=1), *desk.archive.of(RETRACTIONS, limit=1)]
        matches = " ".join(f"{number}{decision.get('development', '')}" for number, decision in newest)
        stored = desk.store.event(event)
        events = f"{stored.registered} {stored.version}" if stored else "removed"
    clock = int(time.time()) // _TICK_SECONDS
    return {"stories": desk.store.seq(), "matches": matches, "events": events, "clock": clock}


def note_counters(request: Request, desk: TheDesk) -> None:
    """Read the counters before a page reads anything else, so that the page cannot miss a change."""
    if request.method == "GET" and request.scope["path"] not in ("/changes", "/sign-in"):
        event_id = request.path_params.get("event_id")
        request.state.counters = read_counters(desk, event_id and unquote(event_id))
