"""An event's timeline, which is its first page, and the questions that it asks there."""

from itertools import groupby

from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.desk import matches
from tdtstream.desk.timeline import turns
from tdtstream.web.dependencies import EventId, TheDesk
from tdtstream.web.pages import cards
from tdtstream.web.pages.matches import CARDS, event_page
from tdtstream.web.pages.responses import Paged

router = APIRouter(prefix="/events/{event_id}")

_PAGE = 30
_OTHERS_SHOWN = 30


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
