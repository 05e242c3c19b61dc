"""The API's routes for an event's decisions."""

from datetime import UTC
from typing import Annotated
from urllib.parse import quote

import msgspec
from fastapi import Query
from fastapi.responses import Response

from tdtstream.core.event import Event
from tdtstream.desk import explain, matches, preview, redecision
from tdtstream.desk.briefing import BriefingItem, item_of
from tdtstream.desk.timeline import news
from tdtstream.engine.events.questions import Question
from tdtstream.engine.rescore.backfill import since_from
from tdtstream.reading import event_from
from tdtstream.stores.archive import NEWEST
from tdtstream.web.api import csv_export, schemas
from tdtstream.web.api.openapi import described, record
from tdtstream.web.api.parameters import Body, IfMatch, Limit, Offset, api_router, read, version_in
from tdtstream.web.dependencies import EventId, TheDesk

router = api_router()


class Developments(msgspec.Struct):
    total: int
    developments: list[BriefingItem]


class OpenQuestions(msgspec.Struct):
    questions: list[Question]


@router.get("/events/{event_id}/decisions", **described(schemas.Decisions))
def list_decisions(
    desk: TheDesk,
    event_id: EventId,
    before: Annotated[int, Query(ge=0, le=NEWEST)] = NEWEST,
    limit: Limit = 100,
) -> Response:
    """The event's matches and their corrections, as they were published, the last filed first."""
    filed = desk.archive.of(desk.registry.get(event_id).id, before, limit + 1)
    following = filed[limit - 1].number if len(filed) > limit else None
    return record(schemas.Decisions([each.decision for each in filed[:limit]], following))


@router.get("/events/{event_id}/decisions.csv", **described(media="text/csv"))
def export_decisions(desk: TheDesk, event_id: EventId) -> Response:
    """The event's matches for a spreadsheet, one row a story."""
    found = matches.of_event(desk, desk.registry.get(event_id))
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(event_id[:80], safe='')}.csv"}
    return Response(csv_export.as_csv(found), headers=headers, media_type="text/csv")


@router.get("/events/{event_id}/near-misses", **described(schemas.Decisions))
def list_near_misses(desk: TheDesk, event_id: EventId, limit: Limit = 30) -> Response:
    """The best-scoring recent stories with no match and no verdict, decided now and not published."""
    return record(schemas.Decisions(desk.near_misses(desk.registry.get(event_id), limit)))


@router.get("/events/{event_id}/explanation", **described(explain.Explanation))
def explain_story(desk: TheDesk, event_id: EventId, story_id: str) -> Response:
    """A recent story's scores against the threshold, and the words for and against."""
    return record(explain.explain(desk, event_id, story_id))


@router.post("/events/{event_id}/backfill", **described(schemas.Decisions, schemas.Backfill))
def backfill_event(desk: TheDesk, event_id: EventId, body: Body) -> Response:
    """Decide the retained stories that came before the event, and publish its new matches. It alerts nobody."""
    return record(
        schemas.Decisions(desk.backfill(event_id, since_from(read(body or b"{}", schemas.Backfill).since)))
    )


@router.get("/events/{event_id}/redecision", **described(redecision.Redecision))
def plan_redecision(desk: TheDesk, event_id: EventId, since: str | None = None) -> Response:
    """The matches that would come and go if the retained stories were decided again. Nothing changes."""
    return record(redecision.plan(desk, desk.registry.get(event_id), since_from(since)))


@router.post("/events/{event_id}/redecision", **described(redecision.Redecision))
def redecide(
    desk: TheDesk, event_id: EventId, since: str | None = None, if_match: IfMatch = None
) -> Response:
    """Decide the retained stories again, with the event as it is now. It keeps verdicts, and alerts nobody."""
    return record(redecision.apply(desk, event_id, version_in(if_match), since_from(since)))


@router.post("/preview", **described(preview.Preview, Event))
def preview_event(desk: TheDesk, body: Body, since: str | None = None) -> Response:
    """What an event would have matched among the recent stories, at each sensitivity. Nothing is saved."""
    draft = desk.registry.draft(event_from({"id": "draft"} | read(body, dict)))
    return record(preview.preview(desk, draft, since_from(since)))


@router.get("/events/{event_id}/developments", **described(Developments))
def list_developments(desk: TheDesk, event_id: EventId, offset: Offset = 0, limit: Limit = 100) -> Response:
    """Each new turn of the event, the latest first, as its stories now stand. Embargoed ones are left out."""
    ((_, found),) = news(desk, [desk.registry.get(event_id)])
    return record(Developments(len(found), [item_of(turn, UTC) for turn in found[offset : offset + limit]]))


@router.get("/events/{event_id}/questions", **described(OpenQuestions))
def list_questions(desk: TheDesk, event_id: EventId, limit: Limit = 3) -> Response:
    """The stories whose verdicts would teach the event most. There are none once it is sure."""
    return record(OpenQuestions(desk.questions(desk.registry.get(event_id), limit)))
