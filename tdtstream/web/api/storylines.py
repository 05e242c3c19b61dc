"""The API's routes for breaking storylines."""

from typing import Annotated
from urllib.parse import unquote

import msgspec
from fastapi import Path, Query
from fastapi.responses import Response

from tdtstream.core.storyline import MOST_LISTED
from tdtstream.desk.breaking import Breaking, Followed, Ranking
from tdtstream.web.api.openapi import described, record
from tdtstream.web.api.parameters import Body, api_router, parse_body
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.filters import event_path

router = api_router()


class Following(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(description="The event's name; a headline if absent")] = ""


StorylineId = Annotated[str, Path(description="A storyline's id, or that of a story in it, percent-encoded.")]


@router.get("/storylines", **described(Ranking))
def list_storylines(desk: TheDesk, limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = 20) -> Response:
    """Breaking now: the storylines that independent sources are reporting fastest."""
    return record(Breaking(desk).ranked(limit))


@router.post("/storylines/{storyline}/follow", **described(Followed, Following, 201))
def follow_storyline(desk: TheDesk, storyline: StorylineId, body: Body) -> Response:
    """Make an event of a storyline and backfill it (201), unless an event already follows it (200)."""
    followed = Breaking(desk).follow(unquote(storyline), parse_body(body or b"{}", Following).name)
    headers = {"location": f"/api{event_path(followed.event_id)}"}
    return record(followed, 201 if followed.new else 200, headers)
