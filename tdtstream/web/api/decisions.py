"""The API's routes for an event's decisions."""

from datetime import UTC
from typing import Annotated
from urllib.parse import quote

import msgspec
from fastapi import Query
from fastapi.responses import Response

from tdtstream.core.decision import Decision
from tdtstream.core.event import Event
from tdtstream.desk import explain, matches, preview, redecision
from tdtstream.desk.briefing import BriefingItem, item_of
from tdtstream.desk.timeline import news
from tdtstream.engine.events.questions import Question
from tdtstream.engine.rescore.backfill import since_from
from tdtstream.reading import event_from
from tdtstream.stores.archive import NEWEST
from tdtstream.web.api import csv_export
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, Limit, Offset, TheEvent, Version, api_router, parse_body
from tdtstream.web.dependencies import EventId, TheDesk

router = api_router()
Before = Annotated[int, Query(ge=0, le=NEWEST)]


class Decisions(msgspec.Struct):
    """`next` is the `before` of the following page, or null on the last."""

    decisions: list[Decision]
    next: int | None = None


class Backfill(msgspec.Struct, forbid_unknown_fields=True):
    since: Annotated[str | None, msgspec.Meta(description="A time; all that is retained if absent")] = None


class Developments(msgspec.Struct):
    total: int
    developments: list[BriefingItem]


class OpenQuestions(msgspec.Struct):
    questions: list[Question]


@router.get("/events/{event_id}/decisions", **described(Decisions))
def list_decisions(desk: TheDesk, event: TheEvent, before: Before = NEWEST, limit: Limit = 100) -> Response:
    """The event's matches and their corrections, as they were published, the latest first."""
    filed = desk.archive.of(event.id, before, limit + 1)
    following = filed[limit - 1].number if len(filed) > limit else None
    return as_json(Decisions([each.decision for each in filed[:limit]], following))


@router.get("/events/{event_id}/decisions.csv", **described(media="text/csv"))
def export_decisions(desk: TheDesk, event: TheEvent) -> Response:
    """The event's matches for a spreadsheet, with a row for each story."""
    found = matches.of_event(desk, event)
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(event.id[:80], safe='')}.csv"}
    return Response(csv_export.as_csv(found), headers=headers, media_type="text/csv")


@router.get("/events/{event_id}/near-misses", **described(Decisions))
def list_near_misses(desk: TheDesk, event: TheEvent, limit: Limit = 30) -> Response:
    """The best-scoring recent stories that have no match and no verdict. These decisions are not published."""
    return as_json(Decisions(desk.near_misses(event, limit)))


@router.get("/events/{event_id}/explanation", **described(explain.Explanation))
def explain_story(desk: TheDesk, event_id: EventId, story_id: str) -> Response:
    """A recent story's scores against the threshold, and the words for and against."""
    return as_json(explain.explain(desk, event_id, story_id))


@router.post("/events/{event_id}/backfill", **described(Decisions, Backfill))
def backfill_event(desk: TheDesk, event_id: EventId, body: Body) -> Response:
    """Decide the retained stories that came before the event, and publish its new matches. It alerts nobody."""
    since = since_from(parse_body(body or b"{}", Backfill).since)
    return as_json(Decisions(desk.backfill(event_id, since)))


@router.get("/events/{event_id}/redecision", **described(redecision.Redecision))
def plan_redecision(desk: TheDesk, event: TheEvent, since: str | None = None) -> Response:
    """The matches that would be added and removed if the retained stories were decided again. Nothing changes."""
    return as_json(redecision.plan(desk, event, since_from(since)))


@router.post("/events/{event_id}/redecision", **described(redecision.Redecision))
def redecide(desk: TheDesk, event_id: EventId, version: Version, since: str | None = None) -> Response:
    """Decide the retained stories again, with the event as it is now. It keeps verdicts, and alerts nobody."""
    return as_json(redecision.apply(desk, event_id, version, since_from(since)))


@router.post("/preview", **described(preview.Preview, Event))
def preview_event(desk: TheDesk, body: Body, since: str | None = None) -> Response:
    """What an event would have matched among the recent stories, at each sensitivity. Nothing is saved."""
    draft = desk.registry.draft(event_from({"id": "draft"} | parse_body(body, dict)))
    return as_json(preview.preview(desk, draft, since_from(since)))


@router.get("/events/{event_id}/developments", **described(Developments))
def list_developments(desk: TheDesk, event: TheEvent, offset: Offset = 0, limit: Limit = 100) -> Response:
    """The event's new developments, the latest first, with corrections applied. Embargoed stories are left out."""
    ((_, found),) = news(desk, [event])
    return as_json(
        Developments(len(found), [item_of(entry, UTC) for entry in found[offset : offset + limit]])
    )


@router.get("/events/{event_id}/questions", **described(OpenQuestions))
def list_questions(desk: TheDesk, event: TheEvent, limit: Limit = 3) -> Response:
    """The stories whose verdicts would teach the event most. It is empty once no verdict would help."""
    return as_json(OpenQuestions(desk.questions(event, limit)))
