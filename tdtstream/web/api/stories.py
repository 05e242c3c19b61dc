"""The API's routes for adding and searching stories."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query, Request
from fastapi.responses import Response

from tdtstream.core.errors import BadInput
from tdtstream.core.event import MAX_EXAMPLES
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.web import uploads
from tdtstream.web.api import schemas
from tdtstream.web.api.openapi import described, record
from tdtstream.web.api.parameters import Body, Limit, Offset, Words, api_router
from tdtstream.web.dependencies import Filtered, TheDesk

router = api_router()


@router.post("/stories", **described(uploads.Taken, Story | list[Story], 202))
def add_stories(request: Request, desk: TheDesk, body: Body, wait: bool = False) -> Response:
    """Take in stories: JSON, JSON Lines, CSV, a feed or any other input format, gzipped or not.

    It answers once no kill can lose them or, with `wait`, once they are scored.
    """
    return record(uploads.take(desk, body, request.app.state.fields, "the request", wait), 202)


@router.get("/stories", **described(schemas.Stories))
def search_stories(
    desk: TheDesk,
    filters: Filtered,
    q: Words = "",
    like: Annotated[list[str] | None, Query(max_length=MAX_EXAMPLES, description="Stories' ids.")] = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> Response:
    """The recent stories: all, or those with an id or some words, newest first; or those `like` some, closest first."""
    if like and (q or any(filters)):
        raise BadInput("give `like` alone, with no words or filters")
    found: Sequence[Weighed]
    unknown: list[str] = []
    if like:
        alike = desk.recent.like([desk.recent.get(story_id).vector for story_id in like])
        found = [outline for outline in alike if outline.story.id not in like]
    else:
        found = searched = desk.recent.search(q, *filters)
        unknown = searched.unknown
    stories = desk.recent.whole(found[offset : offset + limit])
    return record(
        schemas.Stories(
            len(found), [schemas.Retained(s.story, s.seq, s.arrived, s.copy_of) for s in stories], unknown
        )
    )
