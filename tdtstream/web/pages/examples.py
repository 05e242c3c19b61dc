"""The tab for editing an event's examples, and the form for giving a verdict on a story."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Form
from fastapi.responses import Response

from tdtstream.core.definition import PASTED
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.query.parser import parse
from tdtstream.desk.exclusions import suggestions
from tdtstream.web.filters import without_event
from tdtstream.web.pages import cards
from tdtstream.web.pages.view import EventView, FormFlag, FormText, TheEventView, redirect
from tdtstream.web.roles import READ_OR_EDIT
from tdtstream.web.uploads import pasted_example

router = APIRouter(prefix="/events/{event_id}", dependencies=READ_OR_EDIT)

_ATTEMPTS = 5
Answer = Annotated[Literal["yes", "no", "undo"], Form()]
SeenVerdict = Annotated[Literal["yes", "no", "none"] | None, Form()]


@router.get("/examples")
def show_examples(view: TheEventView) -> Response:
    return _page(view)


@router.post("/examples")
def add_example(view: TheEventView, article: FormText = "", counter: FormFlag = False) -> Response:
    try:
        view.desk.registry.add_examples(view.event.id, [pasted_example(view.desk, article)], counter=counter)
    except (BadInput, NotFound) as error:
        return _page(view, article, without_event(str(error)))
    return view.redirect("/examples", done="example-added", changed=1)


@router.post("/examples/remove")
def remove_example(view: TheEventView, story: FormText) -> Response:
    try:
        view.desk.registry.remove_example(view.event.id, story)
    except (BadInput, NotFound) as error:
        return _page(view, problem=str(error))
    return view.redirect("/examples", done="example-removed", changed=1)


@router.post("/verdict")
def judge(
    view: TheEventView, story: FormText, answer: Answer, back: FormText, seen: SeenVerdict = None
) -> Response:
    """`seen` is the verdict that the page showed. A verdict that someone else has given since is not overwritten."""
    for _ in range(_ATTEMPTS):
        event = view.desk.registry.get(view.event.id)
        verdicts = {one.example.story.id: "yes" if one.yes else "no" for one in event.verdicts}
        stored = verdicts.get(story, "undo")
        if stored not in (answer, "undo") and seen not in (None, stored):
            raise Conflict(
                f"someone else has just said {stored.title()} to this story. Undo that if it is wrong"
            )
        with suppress(Conflict):
            if answer != stored and answer == "undo":
                view.desk.registry.undo(event.id, story, event.version)
            elif answer != stored:
                view.desk.judge(event.id, story, answer == "yes", event.version)
            return redirect(back, done=answer, judged=story)
    raise Conflict("the event keeps changing: try again")


def _page(view: EventView, article: str = "", problem: str | None = None) -> Response:
    desk, event = view.desk, view.event
    examples = {
        "Examples": event.examples,
        "Counter-examples": event.counter_examples,
        "Verdicts": tuple(verdict.example for verdict in reversed(event.verdicts)),
        "Learned from its own matches": event.learned[::-1],
    }
    marked = parse(event.settings.query) if event.is_watch else None
    groups = {
        label: [cards.card(desk, one.story, one.story.published, marked) for one in group]
        for label, group in examples.items()
    }
    status = 400 if problem else 200
    if event.is_watch:
        exclusions = suggestions(desk, event)
        return view.page(
            "narrow.html", status, groups=groups, exclusions=exclusions, article=article, problem=problem
        )
    latest = desk.recent.versions([example.story.id for example in event.stories])
    outdated = {one.story.id for one in event.stories if PASTED != one.seq < latest.get(one.story.id, 0)}
    return view.page(
        "examples.html", status, groups=groups, outdated=outdated, article=article, problem=problem
    )
