"""The API's routes for adding and searching stories."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import msgspec
from fastapi import Query, Request
from fastapi.responses import Response

from tdtstream.core.errors import BadInput
from tdtstream.core.event import MAX_EXAMPLES
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.web import uploads
from tdtstream.web.api.openapi import described, record
from tdtstream.web.api.parameters import Body, Limit, Offset, Words, api_router
from tdtstream.web.dependencies import Filtered, TheDesk

router = api_router()


class Retained(msgspec.Struct):
    story: Story
    seq: int
    arrived_at: datetime | None
    copy_of: str | None


class Stories(msgspec.Struct):
    """`unknown` lists the words of the query that no story has."""

    total: int
    stories: list[Retained]
    unknown: list[str]


@router.post("/stories", **described(uploads.Taken, Story | list[Story], 202))
def add_stories(request: Request, body: Body, wait: bool = False) -> Response:
    """Take in stories: JSON, JSON Lines, CSV, a feed or any other input format, gzipped or not.

    It responds once the stories are stored durably or, with `wait`, once they are scored.
    """
    return record(uploads.publish_upload(request, body, "the request", wait), 202)


@router.get("/stories", **described(Stories))
def search_stories(
    desk: TheDesk,
    filters: Filtered,
    q: Words = "",
    like: Annotated[list[str] | None, Query(max_length=MAX_EXAMPLES, description="Stories' ids.")] = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> Response:
    """Search the recent stories by words or id, newest first. With `like`, list similar stories, closest first."""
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
    page = desk.recent.whole(found[offset : offset + limit])
    stories = [Retained(one.story, one.seq, one.arrived, one.copy_of) for one in page]
    return record(Stories(len(found), stories, unknown))
