"""An event's timeline, which is its first page, and the questions that it asks there."""

from datetime import UTC
from itertools import groupby

import msgspec
from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.desk import matches
from tdtstream.desk.briefing import BriefingItem, item_of
from tdtstream.desk.timeline import news, turns
from tdtstream.engine.events.questions import Question
from tdtstream.web import cards
from tdtstream.web.answers import EventId, Paged, TheDesk, record
from tdtstream.web.following import CARDS, event_page
from tdtstream.web.parameters import Limit, Offset, api_router
from tdtstream.web.records import described

router, api = APIRouter(prefix="/events/{event_id}"), api_router()

_PAGE = 30
_OTHERS_SHOWN = 30


class Developments(msgspec.Struct):
    total: int
    developments: list[BriefingItem]


class OpenQuestions(msgspec.Struct):
    questions: list[Question]


@router.get("")
def show_timeline(request: Request, desk: TheDesk, event_id: EventId, p: int = 1) -> Response:
    event = desk.registry.get(event_id)
    found = matches.of_event(desk, event)
    paged = Paged(turns(found), p, _PAGE)
    return event_page(
        request,
        desk,
        event,
        "timeline.html",
        paged=paged,
        days=[list(of_day) for _, of_day in groupby(paged.items, key=lambda turn: turn.time.date())],
        standing=sum(match.standing for match in found),
        undeveloped=bool(found) and not any("development" in match.decision for match in found),
        others_shown=_OTHERS_SHOWN,
    )


@router.get("/questions")
def show_questions(request: Request, desk: TheDesk, event_id: EventId) -> Response:
    event = desk.registry.get(event_id)
    asked = desk.recent.named(question.story_id for question in desk.questions(event, CARDS))
    return event_page(request, desk, event, "questions.html", cards=cards.of_outlines(desk, asked))


@api.get("/events/{event_id}/developments", **described(Developments))
def list_developments(desk: TheDesk, event_id: EventId, offset: Offset = 0, limit: Limit = 100) -> Response:
    """Each new turn of the event, the latest first, as its stories now stand. Embargoed ones are left out."""
    ((_, found),) = news(desk, [desk.registry.get(event_id)])
    return record(Developments(len(found), [item_of(turn, UTC) for turn in found[offset : offset + limit]]))


@api.get("/events/{event_id}/questions", **described(OpenQuestions))
def list_questions(desk: TheDesk, event_id: EventId, limit: Limit = CARDS) -> Response:
    """The stories whose verdicts would teach the event most. There are none once it is sure."""
    return record(OpenQuestions(desk.questions(desk.registry.get(event_id), limit)))
