"""The pages for following an event: its matches, its near misses, and the reasons for each."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.core.definition import Definition
from tdtstream.desk import matches
from tdtstream.desk.catalogue import summary
from tdtstream.desk.desk import Desk
from tdtstream.desk.explain import explain, story_of
from tdtstream.web.dependencies import EventId, TheDesk
from tdtstream.web.filters import anchor
from tdtstream.web.pages import cards, charts
from tdtstream.web.pages.responses import Paged, page

router = APIRouter(prefix="/events/{event_id}")

_PAGE = 25
_COPIES_SHOWN = 20
CARDS = 3
"""How many questions are asked at a time."""


@router.get("/matches")
def show_matches(request: Request, desk: TheDesk, event_id: EventId, p: int = 1) -> Response:
    event = desk.registry.get(event_id)
    found = matches.of_event(desk, event)
    standing = [match.time for match in found if match.standing]
    examples = [example.story.published for example in event.examples if example.story.published]
    heads = matches.folded(found)
    paged = Paged(heads, p, _PAGE)
    # The row that has the reader's focus stays on the page, however many have come since.
    focus, first = request.headers.get("x-keep"), (paged.page - 1) * _PAGE
    rows = [
        head
        for at, head in enumerate(heads)
        if 0 <= at - first < _PAGE or focus == f"s{anchor(head.story_id)}"
    ]
    shown = [each.decision for head in rows for each in (head, *head.copies[:_COPIES_SHOWN])]
    return event_page(
        request,
        desk,
        event,
        "matches.html",
        paged=paged,
        rows=rows,
        standing=len(standing),
        copies_shown=_COPIES_SHOWN,
        cards=cards.of_decisions(desk, shown),
        chart=charts.timeline(standing, examples, desk.recent.now()),
    )


@router.get("/near-misses")
def show_near_misses(request: Request, desk: TheDesk, event_id: EventId) -> Response:
    event = desk.registry.get(event_id)
    misses = desk.near_misses(event, _PAGE)
    return event_page(
        request, desk, event, "near_misses.html", misses=misses, cards=cards.of_decisions(desk, misses)
    )


@router.get("/why")
def show_why(
    request: Request,
    desk: TheDesk,
    event_id: EventId,
    story: str = "",
    q: str = "",
    p: int = 1,
    whole: bool = False,
) -> Response:
    event = desk.registry.get(event_id)
    if not story:
        found = Paged(desk.recent.search(q), p, _PAGE)
        return event_page(
            request,
            desk,
            event,
            "why_search.html",
            found=found,
            cards=cards.of_outlines(desk, found.items, q),
            q=q,
        )
    why = explain(desk, event_id, story)
    card = cards.article(desk, story_of(desk, event, story), [word.word for word in why.words_for], whole)
    return event_page(request, desk, event, "why.html", why=why, card=card)


def event_page(
    request: Request, desk: Desk, event: Definition, template: str, status: int = 200, **context: Any
) -> Response:
    """A page under the event's heading and tabs."""
    shared = {
        "event": event,
        "brief": summary(event, desk.store.seq()),
        "verdicts": {verdict.example.story.id: verdict.yes for verdict in event.verdicts},
        "own": {example.story.id for example in (*event.examples, *event.counter_examples)},
        "warnings": desk.registry.warnings(event),
        "questions": len(desk.questions(event, CARDS)) if "ask" in request.query_params else 0,
    }
    return page(request, template, status, **shared | context)
