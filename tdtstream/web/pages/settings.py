"""The forms that change an event."""

import re
from contextlib import suppress
from datetime import MAXYEAR, UTC, datetime
from typing import Annotated, Any, Literal

import msgspec
import xxhash
from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import Response

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, Conflict
from tdtstream.core.event import Settings
from tdtstream.desk.desk import Desk
from tdtstream.desk.explain import DECIDING
from tdtstream.desk.preview import preview
from tdtstream.engine.rescore.backfill import since_from
from tdtstream.reading import event_from
from tdtstream.reading.event_tables import split_cell
from tdtstream.web.dependencies import EventId, TheDesk
from tdtstream.web.filters import event_path
from tdtstream.web.pages import cards
from tdtstream.web.pages.matches import event_page
from tdtstream.web.pages.responses import go

router = APIRouter(prefix="/events/{event_id}")

Text = Annotated[str, Form()]
Typed = dict[str, str]

_ATTEMPTS = 5
_LISTS = ("tags", "require", "exclude", "sources", "exclude_sources")


async def _typed(request: Request) -> Typed:
    async with request.form() as form:
        return {
            name: re.sub("\r\n?", "\n", str(form.get(name, ""))).strip() for name in _as_typed(Settings())
        }


@router.post("/verdict")
def judge(
    desk: TheDesk,
    event_id: EventId,
    story: Text,
    answer: Annotated[Literal["yes", "no", "undo"], Form()],
    back: Text,
    seen: Annotated[Literal["yes", "no", "none"] | None, Form()] = None,
) -> Response:
    """`seen` is the verdict that the page showed. One that someone else has given since is not overwritten."""
    for _ in range(_ATTEMPTS):
        event = desk.registry.get(event_id)
        given = next((one for one in event.verdicts if one.example.story.id == story), None)
        stored = "none" if given is None else "yes" if given.yes else "no"
        if stored == ("none" if answer == "undo" else answer):
            break
        if seen not in (None, stored) and given:
            raise Conflict(
                f"someone else has just said {stored.title()} to this story. Undo that first, if it is wrong"
            )
        with suppress(Conflict):
            if answer == "undo":
                desk.registry.undo(event_id, story, event.version)
            else:
                desk.judge(event_id, story, answer == "yes", event.version)
            break
    else:
        raise Conflict("the event keeps changing: try again")
    return go(back, done=answer, judged=story)


@router.post("/pause")
def pause(desk: TheDesk, event_id: EventId, paused: Annotated[bool, Form()]) -> Response:
    desk.registry.update(event_id, {"paused": paused})
    return go(event_path(event_id)) if paused else go(event_path(event_id), changed=1)


@router.post("/backfill")
def backfill(desk: TheDesk, event_id: EventId, since: Text = "") -> Response:
    return go(event_path(event_id), done="backfill", found=len(desk.backfill(event_id, since_from(since))))


@router.post("/remove")
def remove(desk: TheDesk, event_id: EventId) -> Response:
    desk.remove(event_id)
    return go("/", done="removed")


@router.get("/settings")
def show_settings(request: Request, desk: TheDesk, event_id: EventId) -> Response:
    event = desk.registry.get(event_id)
    typed = _as_typed(event.settings)
    return _form(request, desk, event, typed, _digests(typed))


@router.post("/settings")
def change_settings(
    request: Request,
    desk: TheDesk,
    event_id: EventId,
    typed: Annotated[Typed, Depends(_typed)],
    seen: Text,
    save: Annotated[bool, Form()] = False,
) -> Response:
    """Only the fields that this user changed are saved, and none if someone else has changed one of those."""
    event = desk.registry.get(event_id)
    stored, before = _as_typed(event.settings), dict(zip(typed, seen.split(), strict=False))
    mine = {name: text for name, text in typed.items() if _digest(text) != before.get(name)}
    clashes = [
        name for name in mine if _digest(stored[name]) != before.get(name) and stored[name] != mine[name]
    ]
    try:
        changes = _changes(event, mine)
        if not save:
            return _form(request, desk, event, typed, seen, changes)
        if clashes:
            theirs = " and ".join(f"{name.replace('_', ' ')} to “{stored[name]}”" for name in clashes)
            raise Conflict(f"someone else has just changed {theirs}. Save again to replace that with yours")
        desk.registry.update(event_id, changes, event.version)
    except BadInput as error:
        return _form(request, desk, event, typed, seen, status=400, problem=str(error))
    except Conflict as error:
        return _form(request, desk, event, stored | mine, _digests(stored), status=409, problem=str(error))
    if changes.keys() & DECIDING:
        return go(event_path(event_id), done="saved", changed=1)
    return go(event_path(event_id), done="saved" if changes else "unchanged")


def _form(
    request: Request,
    desk: Desk,
    event: Definition,
    typed: Typed,
    seen: str,
    changes: dict[str, Any] | None = None,
    status: int = 200,
    problem: str | None = None,
) -> Response:
    settings = msgspec.structs.replace(event.settings, **changes or {})
    outlook = preview(desk, msgspec.structs.replace(event, settings=settings))
    return event_page(
        request,
        desk,
        event,
        "settings.html",
        status,
        typed=typed,
        seen=seen,
        problem=problem,
        preview=outlook,
        sensitivity=settings.sensitivity,
        preview_cards=cards.of_decisions(desk, outlook.strongest + outlook.weakest),
    )


def _as_typed(settings: Settings) -> Typed:
    return {
        "name": settings.name.strip(),
        "note": settings.note.strip(),
        "sensitivity": f"{settings.sensitivity:g}",
        "follow": "true" if settings.follow else "",
        "adapt": "true" if settings.adapt else "",
        "expires": _as_field(settings.expires),
        **{name: "\n".join(getattr(settings, name)) for name in _LISTS},
    }


def _as_field(time: datetime | None) -> str:
    """The year 9999 stands for never, and UTC may have no room for it."""
    if time is None or time.year == MAXYEAR:
        return ""
    return time.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="minutes")


def _changes(event: Definition, typed: Typed) -> dict[str, Any]:
    """The typed fields as settings, read as those of an events file are."""
    given = {
        name: _entries(text, getattr(event.settings, name)) if name in _LISTS else text or None
        for name, text in typed.items()
    }
    if "adapt" in typed:
        given["adapt"] = typed["adapt"] or "false"  # a box that is not ticked sends nothing
    read = event_from({"id": event.id, "examples": ["any"], **given})
    return {name: getattr(read, name) for name in typed}


def _entries(text: str, stored: tuple[str, ...]) -> list[str]:
    """A line is split as a cell of a CSV file is, unless the event already has it as one entry."""
    lines = [line.strip() for line in text.split("\n")]
    return [entry for line in lines for entry in ([line] if line in stored else split_cell(line))]


def _digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


def _digests(typed: Typed) -> str:
    return " ".join(map(_digest, typed.values()))
