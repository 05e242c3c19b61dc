"""The New event page. The form holds the whole draft, and each change to it requests the page again."""

from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query
from fastapi.responses import Response
from msgspec.structs import replace
from pydantic import BaseModel, Field

from tdtstream.core.addresses import event_path
from tdtstream.core.errors import BadInput, NotFound
from tdtstream.core.event import MAX_EXAMPLES, Event
from tdtstream.desk.desk import Desk
from tdtstream.desk.preview import preview
from tdtstream.reading import event_from
from tdtstream.web.filters import without_event
from tdtstream.web.pages import cards
from tdtstream.web.pages.view import Paged, TheView, View, redirect
from tdtstream.web.roles import EDITOR
from tdtstream.web.uploads import pasted_example

router = APIRouter(dependencies=EDITOR)

_RESULTS = 8
_SUGGESTIONS = 4
_MOST_FILTERED = 2_000
"""Copies are filtered out of up to this many search results. Filtering more would be too slow."""
_LOOK_BACK = {"day": timedelta(days=1), "week": timedelta(days=7)}


class Draft(BaseModel):
    q: str = ""
    p: int = 1
    go_to_page: int | None = None
    """Set by a paging button. It overrides `p`, the current page of results."""
    example: list[str] = Field(default=[], max_length=MAX_EXAMPLES)
    drop: str | None = None
    """Set by an example's Remove button."""
    article: str = ""
    name: str = ""
    sensitivity: int = Field(default=5, ge=1, le=9)
    look_back: Literal["none", "day", "week", "all"] = "all"
    save: bool = False

    @property
    def chosen(self) -> list[str]:
        return [story_id for story_id in dict.fromkeys(self.example) if story_id != self.drop]

    def since(self, desk: Desk) -> datetime | None:
        return desk.recent.now() - _LOOK_BACK[self.look_back] if self.look_back in _LOOK_BACK else None

    def event(self, desk: Desk) -> Event:
        examples = [*self.chosen, *([pasted_example(desk, self.article)] if self.article.strip() else [])]
        if not examples:
            raise BadInput("tick a story or paste an article first")
        return event_from(
            {"id": "draft", "name": self.name, "examples": examples, "sensitivity": self.sensitivity}
        )


@router.get("/new")
def show_draft(view: TheView, draft: Annotated[Draft, Query()]) -> Response:
    return _page(view, draft)


@router.post("/new")
def submit_draft(view: TheView, draft: Annotated[Draft, Form()]) -> Response:
    if not draft.save:
        return _page(view, draft)
    desk = view.desk
    try:
        event = draft.event(desk)
        name = draft.name.strip() or desk.registry.draft(event).examples[0].story.short_headline()
        event_id = desk.register_by_name(replace(event, name=name)).id
    except (BadInput, NotFound) as error:
        return _page(view, draft, 400, without_event(str(error)))
    found = {} if draft.look_back == "none" else {"found": len(desk.backfill(event_id, draft.since(desk)))}
    return redirect(event_path(event_id), done="registered", **found, ask=1)


def _page(view: View, draft: Draft, status: int = 200, problem: str | None = None) -> Response:
    desk, chosen = view.desk, {}
    for story_id in draft.chosen:
        try:
            chosen[story_id] = desk.story(story_id).story.short_headline(110)
        except NotFound as error:
            problem = f"{error}, so it is left out"
    draft.example = list(chosen)
    found = desk.recent.search_or_explain(draft.q)
    originals = [outline for outline in found if not outline.copy_of] if len(found) <= _MOST_FILTERED else []
    results = Paged(originals or found, draft.go_to_page or draft.p, _RESULTS)
    listed = {outline.story.id for outline in results.items}
    context: dict[str, Any] = {"similar": [], "preview": None, "suggested_name": ""}
    if chosen or draft.article.strip():
        try:
            context = _preview(desk, draft, listed | chosen.keys())
        except (BadInput, NotFound) as error:
            problem = without_event(str(error))
    context |= {
        "results": results,
        "listed": listed,
        "searched": found,
        "stories": desk.recent.count(),
    }
    context["cards"] = cards.of_outlines(desk, results.items, found.query)
    return view.page("new.html", status, draft=draft, chosen=chosen, problem=problem, **context)


def _preview(desk: Desk, draft: Draft, already_shown: set[str]) -> dict[str, Any]:
    event = desk.registry.draft(draft.event(desk))
    alike = desk.recent.like([example.vector for example in event.examples])
    fresh = (outline for outline in alike if not outline.copy_of and outline.story.id not in already_shown)
    result = preview(desk, event, draft.since(desk))
    return {
        "similar": cards.of_outlines(desk, list(islice(fresh, _SUGGESTIONS))),
        "preview": result,
        "preview_cards": cards.of_decisions(desk, result.strongest + result.weakest),
        "suggested_name": event.examples[0].story.short_headline(),
        "sensitivity": draft.sensitivity,
    }
