"""The API's routes for an event's decisions."""

from datetime import UTC, datetime
from typing import Annotated, TypedDict
from urllib.parse import quote

import msgspec
from fastapi import Query
from fastapi.responses import Response, StreamingResponse

from tdtstream.core.days import day_from, zone_from
from tdtstream.core.decision import Decision
from tdtstream.core.event import Event, Settings
from tdtstream.database.decisions import NEWEST
from tdtstream.database.match import Match
from tdtstream.desk import explain, preview, redecision
from tdtstream.engine.events.questions import Question
from tdtstream.engine.rescore.backfill import since_from
from tdtstream.scoring.moments import Moment
from tdtstream.web.api import csv_export
from tdtstream.web.api.examples import EventReader
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, Limit, TheEvent, Version, api_router, parse_body
from tdtstream.web.dependencies import EventId, TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)
Before = Annotated[int, Query(ge=0, le=NEWEST, description="The `next` of the page before.")]


class Decisions(msgspec.Struct):
    """`next` is always null: these decisions come on one page."""

    decisions: list[Decision]
    next: int | None = None


class Current(TypedDict):
    """What holds now for a decision's story. The decision is `overtaken` if it was made on another version.

    `standing` says whether the story still counts as a match, and `title` is that of its latest version. The two
    fields that begin with `original` are for a copy, and say what has become of the story that it copied.
    """

    standing: bool
    overtaken: bool
    title: str
    corrected: bool
    withdrawn: bool
    original_corrected: bool
    original_withdrawn: bool
    verdict: bool | None


class FiledDecision(Decision):
    """A decision as it was published, with what holds now."""

    current: Current


class FiledDecisions(msgspec.Struct):
    """`next` is the `cursor` of the following page, or null on the last."""

    decisions: list[FiledDecision]
    next: int | None


class Backfill(msgspec.Struct, forbid_unknown_fields=True):
    since: Annotated[str | None, msgspec.Meta(description="A time; all that is retained if absent")] = None


class TimelineMoment(Moment, frozen=True):
    """One sentence of a timeline. `development` is null if its story is an example. `weight` is that of its day."""

    development: str | None


class Timeline(msgspec.Struct):
    """An event's key moments, in date order."""

    moments: list[TimelineMoment]


class OpenQuestions(msgspec.Struct):
    questions: list[Question]


@router.get("/events/{event_id}/decisions", **described(FiledDecisions))
def list_decisions(
    desk: TheDesk, event: TheEvent, cursor: Before = NEWEST, before: Before = NEWEST, limit: Limit = 100
) -> Response:
    """The event's matches and their corrections, as published and with what holds now, the latest first."""
    filed = desk.archive.of(event.id, min(cursor, before), limit + 1)
    following = filed[limit - 1].number if len(filed) > limit else None
    page = [each.decision for each in filed[:limit]]
    found = desk.matches.of_stories(event.id, [decision["story_id"] for decision in page])
    return as_json(
        FiledDecisions([_with_current(each, found.get(each["story_id"])) for each in page], following)
    )


def _with_current(decision: Decision, match: Match | None) -> FiledDecision:
    """A correction has no match if the decision that it corrects has been deleted."""
    match = match or Match(decision, datetime.now(UTC), decision["story_id"], corrected=True)
    current = Current(
        standing=match.standing,
        overtaken=match.withdrawn or match.seq != decision["seq"],
        title=match.decision["title"],
        corrected=match.corrected,
        withdrawn=match.withdrawn,
        original_corrected=match.original_corrected,
        original_withdrawn=match.original_withdrawn,
        verdict=match.verdict,
    )
    return {**decision, "current": current}


@router.get("/events/{event_id}/decisions.csv", **described(media="text/csv"))
def export_decisions(desk: TheDesk, event: TheEvent) -> Response:
    """The event's matches for a spreadsheet, with a row for each story."""
    found = desk.matches.every(event.id)
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(event.id[:80], safe='')}.csv"}
    return StreamingResponse(csv_export.as_csv(found), headers=headers, media_type="text/csv")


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
    draft = desk.registry.draft(EventReader(desk).read({"id": "draft"} | parse_body(body, dict)))
    return as_json(preview.preview(desk, draft, since_from(since)))


@router.post("/events/{event_id}/preview", **described(preview.Preview, Settings))
def preview_change(desk: TheDesk, event: TheEvent, body: Body, since: str | None = None) -> Response:
    """What the event would have matched with some other settings, at each sensitivity. Nothing is saved."""
    draft = desk.registry.with_settings(event, parse_body(body or b"{}", dict))
    return as_json(preview.preview(desk, draft, since_from(since)))


@router.get("/events/{event_id}/timeline", **described(Timeline))
def get_timeline(
    desk: TheDesk,
    event: TheEvent,
    days: Annotated[int, Query(ge=1, le=10_000, description="The most days to choose.")] = 20,
    sentences: Annotated[int, Query(ge=1, le=100, description="The most sentences for a day.")] = 1,
    first: Annotated[str, Query(alias="from", description="The earliest day to choose.")] = "",
    last: Annotated[str, Query(alias="to", description="The latest day to choose.")] = "",
    time_zone: Annotated[str, Query(description="The zone in which days begin and end.")] = "UTC",
) -> Response:
    """The event's key moments, from its examples and its standing matches. Embargoed stories are left out."""
    found = desk.moments(event, days, sentences, day_from(first), day_from(last), zone_from(time_zone))
    moments = [TimelineMoment(m.date, m.sentence, m.story_id, m.weight, m.rank, m.development) for m in found]
    return as_json(Timeline(moments))


@router.get("/events/{event_id}/questions", **described(OpenQuestions))
def list_questions(desk: TheDesk, event: TheEvent, limit: Limit = 3) -> Response:
    """The stories whose verdicts would teach the event most. It is empty once no verdict would help."""
    return as_json(OpenQuestions(desk.questions(event, limit)))
