"""The page that registers an event. The form holds all of the draft, and each change asks for the page again."""

from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response
from msgspec.structs import replace
from pydantic import BaseModel, Field

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, NotFound
from tdtstream.core.event import MAX_EXAMPLES, Event
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.desk.naming import free_id, suggested_name
from tdtstream.desk.preview import preview
from tdtstream.reading import event_from
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.filters import event_path, without_event
from tdtstream.web.pages import cards
from tdtstream.web.pages.responses import Paged, go, page
from tdtstream.web.uploads import pasted

router = APIRouter()

_RESULTS = 8
_OFFERED = 4
_FOLDED = 2_000
"""Copies are left out of a list of up to so many stories. A longer one would take too long to read."""
_LOOK_BACK = {"day": timedelta(days=1), "week": timedelta(days=7)}


class Draft(BaseModel):
    q: str = ""
    p: int = 1
    turn: int | None = None
    """A button's page of results, in place of `p`."""
    example: list[str] = Field(default=[], max_length=MAX_EXAMPLES)
    drop: str | None = None
    article: str = ""
    name: str = ""
    sensitivity: int = Field(default=5, ge=1, le=9)
    look_back: Literal["none", "day", "week", "all"] = "all"
    save: bool = False

    @property
    def chosen(self) -> list[str]:
        return [story_id for story_id in dict.fromkeys(self.example) if story_id != self.drop]

    def since(self, desk: Desk) -> datetime | None:
        span = _LOOK_BACK.get(self.look_back)
        return desk.recent.now() - span if span else None


@router.get("/new")
def begin(request: Request, desk: TheDesk, draft: Annotated[Draft, Query()]) -> Response:
    return _page(request, desk, draft.model_copy(update={"save": False}))


@router.post("/new")
def carry_on(request: Request, desk: TheDesk, draft: Annotated[Draft, Form()]) -> Response:
    if not draft.save:
        return _page(request, desk, draft)
    try:
        event = _event(desk, draft)
        name = draft.name.strip() or suggested_name(desk.registry.draft(event).examples[0].story)
        registered = desk.register(replace(event, id=free_id(desk, name), name=name))
    except (BadInput, NotFound) as error:
        return _page(request, desk, draft, without_event(str(error)))
    if draft.look_back == "none":
        return go(event_path(registered.id), done="registered", ask=1)
    found = desk.backfill(registered.id, draft.since(desk))
    return go(event_path(registered.id), done="registered", found=len(found), ask=1)


def _event(desk: Desk, draft: Draft) -> Event:
    examples: list[str | Story] = [*draft.chosen]
    if draft.article.strip():
        examples.append(pasted(desk, draft.article))
    if not examples:
        raise BadInput("tick a story or paste an article first")
    return event_from(
        {"id": "draft", "name": draft.name, "examples": examples, "sensitivity": draft.sensitivity}
    )


def _page(request: Request, desk: Desk, draft: Draft, problem: str | None = None) -> Response:
    chosen = {}
    for story_id in draft.chosen:
        try:
            chosen[story_id] = desk.recent.get(story_id).story
        except NotFound as error:
            problem = f"{error}, so it is left out"
    draft = draft.model_copy(update={"example": list(chosen)})
    found = desk.recent.search(draft.q)
    originals = [outline for outline in found if not outline.copy_of] if len(found) <= _FOLDED else []
    results = Paged(originals or found, draft.turn or draft.p, _RESULTS)
    listed = {outline.story.id for outline in results.items}
    context: dict[str, Any] = {"offered": [], "preview": None, "suggested": ""}
    if chosen or draft.article.strip():
        try:
            event = desk.registry.draft(_event(desk, draft))
            context = _outlook(desk, event, draft.since(desk), listed | chosen.keys())
        except (BadInput, NotFound) as error:
            problem = without_event(str(error))
    return page(
        request,
        "new.html",
        400 if draft.save else 200,
        draft=draft,
        problem=problem,
        stories=desk.recent.count(),
        results=results,
        unknown=found.unknown,
        cards=cards.of_outlines(desk, results.items, " ".join(found.words)),
        listed=listed,
        chosen={story_id: cards.headline(story, 110) for story_id, story in chosen.items()},
        sensitivity=draft.sensitivity,
        **context,
    )


def _outlook(desk: Desk, event: Definition, since: datetime | None, shown: set[str]) -> dict[str, Any]:
    alike = desk.recent.like([example.vector for example in event.examples])
    fresh = (outline for outline in alike if not outline.copy_of and outline.story.id not in shown)
    outlook = preview(desk, event, since)
    return {
        "offered": cards.of_outlines(desk, list(islice(fresh, _OFFERED))),
        "preview": outlook,
        "preview_cards": cards.of_decisions(desk, outlook.strongest + outlook.weakest),
        "suggested": suggested_name(event.examples[0].story),
    }
