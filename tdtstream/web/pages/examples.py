"""The pages that mend an event: its examples, and deciding the retained stories again."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from tdtstream.core.definition import PASTED, Definition
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.desk import redecision
from tdtstream.desk.desk import Desk
from tdtstream.web.dependencies import EventId, TheDesk
from tdtstream.web.filters import event_path, without_event
from tdtstream.web.pages import cards
from tdtstream.web.pages.matches import event_page
from tdtstream.web.pages.responses import go
from tdtstream.web.uploads import pasted

router = APIRouter(prefix="/events/{event_id}")

_LISTED = 50


@router.get("/examples")
def show_examples(request: Request, desk: TheDesk, event_id: EventId) -> Response:
    return _examples(request, desk, desk.registry.get(event_id))


@router.post("/examples")
def add_example(
    request: Request,
    desk: TheDesk,
    event_id: EventId,
    article: Annotated[str, Form()] = "",
    counter: Annotated[bool, Form()] = False,
) -> Response:
    event = desk.registry.get(event_id)
    try:
        desk.registry.add_examples(event_id, [pasted(desk, article)], counter=counter)
    except (BadInput, NotFound) as error:
        return _examples(request, desk, event, article, without_event(str(error)))
    return go(f"{event_path(event_id)}/examples", done="example-added", changed=1)


@router.post("/examples/remove")
def remove_example(
    request: Request, desk: TheDesk, event_id: EventId, story: Annotated[str, Form()]
) -> Response:
    event = desk.registry.get(event_id)
    try:
        desk.registry.remove_example(event_id, story)
    except (BadInput, NotFound) as error:
        return _examples(request, desk, event, problem=str(error))
    return go(f"{event_path(event_id)}/examples", done="example-removed", changed=1)


def _examples(
    request: Request, desk: Desk, event: Definition, article: str = "", problem: str | None = None
) -> Response:
    groups = {
        "Examples": event.examples,
        "Counter-examples": event.counter_examples,
        "Your verdicts": tuple(verdict.example for verdict in reversed(event.verdicts)),
        "Learned from its own matches": event.learned[::-1],
    }
    latest = desk.recent.versions([example.story.id for example in event.stories])
    return event_page(
        request,
        desk,
        event,
        "examples.html",
        400 if problem else 200,
        groups={
            label: [cards.card(desk, example.story, example.story.published) for example in examples]
            for label, examples in groups.items()
        },
        overtaken={one.story.id for one in event.stories if PASTED != one.seq < latest.get(one.story.id, 0)},
        article=article,
        problem=problem,
    )


@router.get("/redecide")
def show_plan(request: Request, desk: TheDesk, event_id: EventId) -> Response:
    return _plan(request, desk, event_id)


@router.post("/redecide")
def redecide(request: Request, desk: TheDesk, event_id: EventId, version: Annotated[int, Form()]) -> Response:
    try:
        done = redecision.apply(desk, event_id, version)
    except Conflict:
        return _plan(
            request, desk, event_id, "someone has just changed the event. This is what would happen now"
        )
    return go(
        f"{event_path(event_id)}/matches", done="redecided", found=len(done.coming), gone=len(done.going)
    )


def _plan(request: Request, desk: Desk, event_id: str, problem: str | None = None) -> Response:
    event = desk.registry.get(event_id)
    plan = redecision.plan(desk, event)
    shown = cards.of_decisions(desk, plan.coming[:_LISTED] + plan.going[:_LISTED])
    status = 409 if problem else 200
    return event_page(
        request, desk, event, "redecide.html", status, plan=plan, cards=shown, listed=_LISTED, problem=problem
    )
