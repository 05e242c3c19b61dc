"""The API's routes for an event's history, and for removed events."""

import msgspec
from fastapi.responses import Response

from tdtstream.database.history import HistoryEntry
from tdtstream.database.removed_events import Removal
from tdtstream.desk import removal
from tdtstream.desk.catalogue import EventSummary, summary
from tdtstream.web.api.cursors import Cursor, Position, key_in, page_of
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Limit, Offset, TheEvent, api_router
from tdtstream.web.dependencies import EventId, TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)


class EventHistory(msgspec.Struct):
    total: int
    history: list[HistoryEntry]
    next: str | None


class Removals(msgspec.Struct):
    removed: list[Removal]


@router.get("/events/{event_id}/history", **described(EventHistory))
def list_history(
    desk: TheDesk, event: TheEvent, cursor: Cursor = "", offset: Offset = 0, limit: Limit = 100
) -> Response:
    """What people have changed in the event, and who they were, the latest first."""
    found = desk.history.timed_entries(event.id, key_in(cursor, Position, offset), offset, limit + 1)
    page, following = page_of(found, limit, lambda each: each[0])
    return as_json(EventHistory(desk.history.total(event.id), [entry for _, entry in page], following))


@router.get("/removed-events", **described(Removals))
def list_removed_events(desk: TheDesk) -> Response:
    """The events that were removed in the last 30 days, the latest first."""
    return as_json(Removals(removal.removals(desk.backend)))


@router.post("/events/{event_id}/restore", **described(EventSummary))
def restore_event(desk: TheDesk, event_id: EventId, removal_id: str = "") -> Response:
    """Bring back a removed event, with its matches. An id that is in use again gives 409."""
    return as_json(summary(removal.restore(desk.backend, event_id, removal_id), desk.store.seq()))
