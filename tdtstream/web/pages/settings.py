"""An event's Settings tab, with the actions that it offers: pause, backfill, decide again and remove."""

import re
from contextlib import suppress
from datetime import MAXYEAR, UTC, datetime, tzinfo
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import Response
from msgspec.structs import replace

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, Conflict
from tdtstream.core.event import Settings
from tdtstream.core.query.parser import mistake_in
from tdtstream.desk import redecision
from tdtstream.desk.explain import AFFECTS_DECISIONS
from tdtstream.desk.preview import preview
from tdtstream.engine.rescore.backfill import since_from
from tdtstream.reading import event_from
from tdtstream.reading.event_tables import split_cell
from tdtstream.web.filters import hashed
from tdtstream.web.pages import cards
from tdtstream.web.pages.view import EventView, FormFlag, FormText, TheEventView, redirect
from tdtstream.web.pages.watches import query_preview
from tdtstream.web.roles import EDITOR

router = APIRouter(prefix="/events/{event_id}", dependencies=EDITOR)

FormValues = dict[str, str]
"""The text of each field of the settings form."""

_LISTS = ("tags", "require", "exclude", "sources", "exclude_sources")
_CHECKBOXES = ("follow", "adapt")
_LISTED = 50


async def _submitted(request: Request) -> FormValues:
    """A browser sends nothing for a checkbox that is not ticked."""
    async with request.form() as form:
        given = dict.fromkeys(_CHECKBOXES, "false") | dict(form)
    return {
        name: re.sub("\r\n?", "\n", str(given.get(name, ""))).strip() for name in _as_form(Settings(), UTC)
    }


Submitted = Annotated[FormValues, Depends(_submitted)]


@router.get("/settings")
def show_settings(view: TheEventView) -> Response:
    values = _as_form(view.event.settings, view.zone)
    return _page(view, view.event.settings, values=values, seen=_hashes(values))


@router.post("/settings")
def change_settings(
    view: TheEventView, values: Submitted, seen: FormText, save: FormFlag = False
) -> Response:
    """Save only the fields that this user changed, and none if someone else has changed one of those meanwhile.

    `seen` holds a hash of each field as the form first showed it. Without `save`, the changes are only previewed.
    """
    event, stored = view.event, _as_form(view.event.settings, view.zone)
    shown = dict(zip(values, seen.split(), strict=False))
    mine = {name: text for name, text in values.items() if hashed(text) != shown.get(name)}
    clashes = [
        name for name in mine if hashed(stored[name]) != shown.get(name) and stored[name] != mine[name]
    ]
    if mistake_in(values["query"]):  # the form shows it at its place
        return _page(view, event.settings, 400 if save else 200, values=values, seen=seen)
    try:
        changes = _parsed(event, mine, view.zone)
        if save and event.is_watch and changes.get("query") == "":
            raise BadInput("a watch needs a query")
        if not save:
            return _page(view, replace(event.settings, **changes), values=values, seen=seen)
        if clashes:
            theirs = " and ".join(f"{name.replace('_', ' ')} to “{stored[name]}”" for name in clashes)
            raise Conflict(f"someone else has just changed {theirs}. Save again to replace that with yours")
        view.desk.registry.update(event.id, changes, event.version)
    except BadInput as error:
        return _page(view, event.settings, 400, values=values, seen=seen, problem=str(error))
    except Conflict as error:
        return _page(
            view, event.settings, 409, values=stored | mine, seen=_hashes(stored), problem=str(error)
        )
    if changes.keys() & AFFECTS_DECISIONS:
        return view.redirect(done="saved", changed=1)
    return view.redirect(done="saved" if changes else "unchanged")


@router.post("/pause")
def pause(view: TheEventView, paused: FormFlag) -> Response:
    view.desk.registry.update(view.event.id, {"paused": paused})
    return view.redirect() if paused else view.redirect(changed=1)


@router.post("/backfill")
def backfill(view: TheEventView, since: FormText = "") -> Response:
    found = view.desk.backfill(view.event.id, since_from(_with_zone(since, view.zone)))
    return view.redirect(done="backfill", found=len(found))


@router.get("/redecide")
def show_redecision(view: TheEventView) -> Response:
    return _redecision_page(view)


@router.post("/redecide")
def redecide(view: TheEventView, version: Annotated[int, Form()]) -> Response:
    try:
        done = redecision.apply(view.desk, view.event.id, version)
    except Conflict:
        return _redecision_page(
            view, 409, "someone has just changed the event. This is what would happen now"
        )
    return view.redirect("/matches", done="redecided", found=len(done.coming), gone=len(done.going))


@router.post("/remove")
def remove(view: TheEventView) -> Response:
    view.desk.remove(view.event.id)
    return redirect("/", done="removed")


def _redecision_page(view: EventView, status: int = 200, problem: str | None = None) -> Response:
    plan = redecision.plan(view.desk, view.event)
    shown = cards.of_decisions(view.desk, plan.coming[:_LISTED] + plan.going[:_LISTED])
    return view.page("redecide.html", status, plan=plan, cards=shown, listed=_LISTED, problem=problem)


def _page(view: EventView, previewed: Settings, status: int = 200, **form: Any) -> Response:
    if view.event.is_watch:
        return view.page("settings.html", status, **query_preview(view.desk, form["values"]["query"]), **form)
    result = preview(view.desk, replace(view.event, settings=previewed))
    form["preview_cards"] = cards.of_decisions(view.desk, result.strongest + result.weakest)
    return view.page("settings.html", status, preview=result, sensitivity=previewed.sensitivity, **form)


def _as_form(settings: Settings, zone: tzinfo) -> FormValues:
    # The year 9999 means never, and converting it to another zone can overflow.
    expires = settings.expires if settings.expires and settings.expires.year < MAXYEAR else None
    return {
        "name": settings.name.strip(),
        "note": settings.note.strip(),
        "query": settings.query.strip(),
        "sensitivity": f"{settings.sensitivity:g}",
        "expires": expires.astimezone(zone).replace(tzinfo=None).isoformat(timespec="minutes")
        if expires
        else "",
        **{name: str(getattr(settings, name)).lower() for name in _CHECKBOXES},
        **{name: "\n".join(getattr(settings, name)) for name in _LISTS},
    }


def _parsed(event: Definition, values: FormValues, zone: tzinfo) -> dict[str, Any]:
    """The form's values as settings. They are read by the same rules as an events file."""
    given = {
        name: _entries(text, getattr(event.settings, name)) if name in _LISTS else text or None
        for name, text in values.items()
    }
    if expires := values.get("expires"):
        given["expires"] = _with_zone(expires, zone)
    read = event_from({"id": event.id, "examples": ["any"], **given})
    return {name: getattr(read, name) for name in values}


def _with_zone(typed: str, zone: tzinfo) -> str:
    """Add the reader's zone to a time from a browser's field. Any other text is left for its reader to judge."""
    with suppress(ValueError):
        time = datetime.fromisoformat(typed)
        return time.replace(tzinfo=time.tzinfo or zone).isoformat()
    return typed


def _entries(text: str, stored: tuple[str, ...]) -> list[str]:
    """Each line is split like a cell of a CSV file, unless the event already has the whole line as one entry."""
    lines = [line.strip() for line in text.split("\n")]
    return [entry for line in lines for entry in ([line] if line in stored else split_cell(line))]


def _hashes(values: FormValues) -> str:
    return " ".join(map(hashed, values.values()))
