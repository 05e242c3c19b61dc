"""An event's History tab, and the page of removed events."""

from fastapi import APIRouter
from fastapi.responses import Response

from tdtstream.core.addresses import event_path
from tdtstream.desk import removal
from tdtstream.web.dependencies import EventId
from tdtstream.web.pages.view import FormText, Paged, TheEventView, TheView, redirect
from tdtstream.web.roles import EDITOR, VIEWER

router = APIRouter()

_ENTRIES = 50


@router.get("/events/{event_id}/history", dependencies=VIEWER)
def show_history(view: TheEventView, p: int = 1) -> Response:
    paged = Paged(range(view.desk.history.total(view.event.id)), p, _ENTRIES)
    entries = view.desk.history.entries(view.event.id, (paged.page - 1) * _ENTRIES, _ENTRIES)
    return view.page("history.html", paged=paged, entries=entries)


@router.get("/removed", dependencies=EDITOR)
def show_removed(view: TheView, p: int = 1) -> Response:
    return view.page("removed.html", removals=Paged(removal.removals(view.desk.backend), p))


@router.post("/events/{event_id}/restore", dependencies=EDITOR)
def restore(view: TheView, event_id: EventId, removal_id: FormText = "") -> Response:
    removal.restore(view.desk.backend, event_id, removal_id)
    return redirect(event_path(event_id), done="restored", restored=1)
