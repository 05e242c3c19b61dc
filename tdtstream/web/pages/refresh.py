"""How an open page learns that it is out of date: it asks for the pulse, and compares it with its own."""

import time
from urllib.parse import unquote

import msgspec
from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.desk.desk import Desk
from tdtstream.stores.archive import RETRACTIONS
from tdtstream.web.dependencies import TheDesk

router = APIRouter()

_TICK_SECONDS = 5


class Pulse(msgspec.Struct):
    """Each value changes when what it names does. For one event, `matches` and `events` are of that event alone."""

    stories: int
    matches: str
    events: str
    clock: int


@router.get("/pulse")
def show_pulse(desk: TheDesk, event: str | None = None) -> Response:
    return Response(msgspec.json.encode(_pulse(desk, event)), media_type="application/json")


def note_pulse(request: Request, desk: TheDesk) -> None:
    """Runs before a page reads anything, so that no change falls between the page and its pulse."""
    if request.method == "GET" and request.scope["path"] not in ("/pulse", "/sign-in"):
        event_id = request.path_params.get("event_id")
        request.state.pulse = msgspec.to_builtins(_pulse(desk, event_id and unquote(event_id)))


def _pulse(desk: Desk, event_id: str | None) -> Pulse:
    if event_id is None:
        matches, events = str(desk.archive.last()), str(desk.catalogue.cursor())
    else:
        newest = [*desk.archive.of(event_id, limit=1), *desk.archive.of(RETRACTIONS, limit=1)]
        matches = " ".join(f"{number}{decision.get('development', '')}" for number, decision in newest)
        event = desk.store.event(event_id)
        events = f"{event.registered} {event.version}" if event else "removed"
    return Pulse(desk.store.seq(), matches, events, int(time.time()) // _TICK_SECONDS)
