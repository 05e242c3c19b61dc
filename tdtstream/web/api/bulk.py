"""The API's routes for many events or verdicts at once. Each item succeeds or fails by itself."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from fastapi import Query
from fastapi.responses import Response

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.event import Event
from tdtstream.desk.desk import Desk
from tdtstream.reading import json_records
from tdtstream.reading.streams import lines_in
from tdtstream.web.api.cursors import Cursor, key_in, page_of
from tdtstream.web.api.events import Feedback, is_unchanged
from tdtstream.web.api.examples import EventReader
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, Limit, Tag, api_router
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)

MOST_ITEMS = 1_000
_STATUS = {BadInput: 400, NotFound: 404, Conflict: 409}


class BulkResult(msgspec.Struct, omit_defaults=True):
    """`status` is the HTTP status that the item would have had alone. A failure has only that and `error`."""

    status: int
    event_id: str | None = None
    version: int | None = None
    warnings: list[str] = []
    error: str | None = None


class BulkResults(msgspec.Struct):
    """There is a result for each item, in the same order."""

    failed: int
    results: list[BulkResult]


class EventVerdict(msgspec.Struct, forbid_unknown_fields=True):
    event_id: str
    story_id: str
    yes: Annotated[bool | None, msgspec.Meta(description="Null takes the verdict back")]


class ExportedEvents(msgspec.Struct):
    events: list[Event]
    next: str | None


class ExportedVerdicts(msgspec.Struct):
    verdicts: list[EventVerdict]
    next: str | None


@router.post("/bulk/events", **described(BulkResults, list[Event]))
def add_events(
    desk: TheDesk,
    body: Body,
    replace: Annotated[
        bool, Query(description="Redefine existing events. They keep their verdicts.")
    ] = False,
) -> Response:
    """Register up to 1,000 events, from a JSON array or JSON Lines. It is safe to send again.

    An item's status is 201 if it is new, and 200 if it is unchanged or replaced. It is 409 if its id is in use for
    something else and `replace` is not set.
    """
    reader = EventReader(desk)

    def add(item: dict[str, Any]) -> BulkResult:
        event, status = reader.read(item), 200
        if (stored := desk.registry.find(event.id)) is None:
            stored, status = desk.register(event), 201
        elif replace:
            stored = desk.registry.add(event)
        elif not is_unchanged(stored, event):
            raise Conflict(f"there is already an event {event.id!r}: set `replace` to redefine it")
        return BulkResult(status, stored.id, stored.version, desk.registry.warnings(stored))

    return _each(body, "events", add)


@router.get("/bulk/events", **described(ExportedEvents))
def export_events(desk: TheDesk, tag: Tag = "", cursor: Cursor = "", limit: Limit = 100) -> Response:
    """The events in order of id, with their stories in full and their verdicts as examples. POST takes this form."""
    events, following = _events(desk, tag, cursor, limit)
    return as_json(ExportedEvents([event.export() for event in events], following))


@router.post("/bulk/feedback", **described(BulkResults, list[EventVerdict]))
def give_verdicts(desk: TheDesk, body: Body) -> Response:
    """Give or take back up to 1,000 verdicts, in order, from a JSON array or JSON Lines. It is safe to send again."""

    def judge(item: dict[str, Any]) -> BulkResult:
        given = msgspec.convert(item, EventVerdict)
        event = desk.registry.get(given.event_id)
        if given.yes is not None:
            event = desk.judge(event.id, given.story_id, given.yes)
        elif any(verdict.story_id == given.story_id for verdict in Feedback.of(event)):
            event = desk.registry.undo(event.id, given.story_id)
        return BulkResult(200, event.id, event.version)

    return _each(body, "verdicts", judge)


@router.get("/bulk/feedback", **described(ExportedVerdicts))
def export_verdicts(desk: TheDesk, tag: Tag = "", cursor: Cursor = "", limit: Limit = 100) -> Response:
    """Every verdict, in the form that POST takes. A page has those of `limit` events."""
    events, following = _events(desk, tag, cursor, limit)
    verdicts = [EventVerdict(each.id, one.story_id, one.yes) for each in events for one in Feedback.of(each)]
    return as_json(ExportedVerdicts(verdicts, following))


def _events(desk: Desk, tag: str, cursor: str, limit: int) -> tuple[list[Definition], str | None]:
    after = key_in(cursor, str) or ""
    ids = [each.id for each in desk.catalogue.search() if each.id > after and (not tag or tag in each.tags)]
    page, following = page_of(ids, limit, str)
    return [*filter(None, map(desk.registry.find, page))], following


def _each(body: bytes, plural: str, apply: Callable[[dict[str, Any]], BulkResult]) -> Response:
    results = []
    for item in _items(body, plural):
        try:
            results.append(apply(msgspec.convert(item, dict[str, Any])))
        except msgspec.ValidationError as error:
            results.append(BulkResult(400, error=str(error)))
        except (BadInput, NotFound, Conflict) as error:
            status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
            results.append(BulkResult(status, error=str(error)))
    return as_json(BulkResults(sum(result.error is not None for result in results), results))


def _items(body: bytes, plural: str) -> list[object]:
    """Read the whole body before any item is applied. A page of an export has its items under `plural`."""
    records = json_records.records_in_json(lines_in(body))
    if records is None:
        raise BadInput(f"the body must be a JSON array of {plural}, or JSON Lines")
    items: list[object] = []
    for place, value in records:
        if isinstance(value, BadInput):
            raise BadInput(f"the body, {place}: {value}")
        listed = value.get(plural) if isinstance(value, dict) else value
        items += listed if isinstance(listed, list) else [value]
        if len(items) > MOST_ITEMS:
            raise BadInput(f"a request may hold {MOST_ITEMS:,} {plural}: send them in parts")
    return items
