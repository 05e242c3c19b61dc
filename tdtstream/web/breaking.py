"""Breaking now: its page, and its part of the API."""

from typing import Annotated
from urllib.parse import unquote

import msgspec
from fastapi import APIRouter, Depends, Form, Path, Query, Request
from fastapi.responses import Response

from tdtstream.core.storyline import MOST_LISTED
from tdtstream.desk.breaking import Breaking, Followed, Ranking
from tdtstream.web.answers import TheDesk, go, page, record
from tdtstream.web.filters import event_path
from tdtstream.web.parameters import Body, api_router, read
from tdtstream.web.records import described

router, api = APIRouter(), api_router()

_SHOWN = 20


class Following(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(description="The event's name; a headline if absent")] = ""


async def _breaking(request: Request, desk: TheDesk) -> Breaking:
    state = request.app.state
    if not hasattr(state, "breaking"):
        state.breaking = Breaking(desk)
    breaking: Breaking = state.breaking
    return breaking


TheBreaking = Annotated[Breaking, Depends(_breaking)]
StorylineId = Annotated[str, Path(description="A storyline's id, or that of a story in it, percent-encoded.")]


@router.get("/breaking")
def show_breaking(request: Request, desk: TheDesk, breaking: TheBreaking) -> Response:
    return page(request, "breaking.html", ranking=breaking.ranked(_SHOWN), stories=desk.recent.count())


@router.post("/breaking")
def follow(breaking: TheBreaking, story: Annotated[str, Form()]) -> Response:
    followed = breaking.follow(story)
    if not followed.new:
        return go(event_path(followed.event_id))
    return go(event_path(followed.event_id), done="registered", found=followed.filed, ask=1)


@api.get("/storylines", **described(Ranking))
def list_storylines(
    breaking: TheBreaking, limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = _SHOWN
) -> Response:
    """Breaking now: the storylines that independent sources are taking up fastest."""
    return record(breaking.ranked(limit))


@api.post("/storylines/{storyline}/follow", **described(Followed, Following, 201))
def follow_storyline(breaking: TheBreaking, storyline: StorylineId, body: Body) -> Response:
    """Make an event of a storyline and file its earlier matches (201), unless an event follows it already (200)."""
    followed = breaking.follow(unquote(storyline), read(body or b"{}", Following).name)
    return record(
        followed, 201 if followed.new else 200, {"location": f"/api{event_path(followed.event_id)}"}
    )
