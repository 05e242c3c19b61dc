"""The API's routes for the wire: adding and searching stories, and listing and following their storylines."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated
from urllib.parse import unquote

import msgspec
from fastapi import Path, Query, Request
from fastapi.responses import Response

from tdtstream.core.addresses import event_path
from tdtstream.core.errors import BadInput
from tdtstream.core.event import MAX_EXAMPLES
from tdtstream.core.story import Story
from tdtstream.core.storyline import MOST_LISTED
from tdtstream.core.vectors import Weighed
from tdtstream.database.story_state import story_states
from tdtstream.desk.breaking import Breaking, Followed, Ranking
from tdtstream.web import uploads
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, Limit, Offset, Words, api_router, parse_body
from tdtstream.web.dependencies import Filtered, TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)


class Retained(msgspec.Struct):
    story: Story
    seq: int
    arrived_at: datetime | None
    copy_of: str | None
    original_corrected: bool = False
    original_withdrawn: bool = False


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
    return as_json(uploads.publish_upload(request, body, "the request", wait), 202)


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
        alike = desk.recent.like([desk.story(story_id).vector for story_id in like])
        found = [outline for outline in alike if outline.story.id not in like]
    else:
        found = searched = desk.recent.search(q, *filters)
        unknown = searched.unknown
    page = desk.recent.whole(found[offset : offset + limit])
    stories = [Retained(one.story, one.seq, one.arrived, one.copy_of) for one in page]
    states = story_states(desk.backend.database, [one.story.id for one in page if one.copy_of])
    for one in stories:
        if state := states.get(one.story.id):
            one.original_corrected, one.original_withdrawn = (
                state.original_corrected,
                state.original_withdrawn,
            )
    return as_json(Stories(len(found), stories, unknown))


class Following(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(description="The event's name; a headline if absent")] = ""


StorylineId = Annotated[str, Path(description="A storyline's id, or that of a story in it, percent-encoded.")]


@router.get("/storylines", **described(Ranking))
def list_storylines(desk: TheDesk, limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = 20) -> Response:
    """Breaking now: the storylines that independent sources are reporting fastest."""
    return as_json(Breaking(desk).ranked(limit))


@router.post("/storylines/{storyline}/follow", **described(Followed, Following, 201))
def follow_storyline(desk: TheDesk, storyline: StorylineId, body: Body) -> Response:
    """Make an event of a storyline and backfill it (201), unless an event already follows it (200)."""
    followed = Breaking(desk).follow(unquote(storyline), parse_body(body or b"{}", Following).name)
    headers = {"location": f"/api{event_path(followed.event_id)}"}
    return as_json(followed, 201 if followed.new else 200, headers)
