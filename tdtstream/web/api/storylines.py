"""The API's routes for breaking storylines."""

from typing import Annotated
from urllib.parse import unquote

import msgspec
from fastapi import Path, Query
from fastapi.responses import Response

from tdtstream.core.storyline import MOST_LISTED
from tdtstream.desk.breaking import Followed, Ranking
from tdtstream.web.api.openapi import described, record
from tdtstream.web.api.parameters import Body, api_router, read
from tdtstream.web.dependencies import (
    TheBreaking,
)
from tdtstream.web.filters import event_path

router = api_router()

_SHOWN = 20


class Following(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(description="The event's name; a headline if absent")] = ""


StorylineId = Annotated[str, Path(description="A storyline's id, or that of a story in it, percent-encoded.")]


@router.get("/storylines", **described(Ranking))
def list_storylines(
    breaking: TheBreaking, limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = _SHOWN
) -> Response:
    """Breaking now: the storylines that independent sources are taking up fastest."""
    return record(breaking.ranked(limit))


@router.post("/storylines/{storyline}/follow", **described(Followed, Following, 201))
def follow_storyline(breaking: TheBreaking, storyline: StorylineId, body: Body) -> Response:
    """Make an event of a storyline and file its earlier matches (201), unless an event follows it already (200)."""
    followed = breaking.follow(unquote(storyline), read(body or b"{}", Following).name)
    return record(
        followed, 201 if followed.new else 200, {"location": f"/api{event_path(followed.event_id)}"}
    )
