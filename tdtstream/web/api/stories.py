"""The API's routes for the wire: adding and searching stories, and listing and following their storylines."""

from collections.abc import Sequence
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
from tdtstream.desk.breaking import Breaking, Followed, Ranking, Storyline
from tdtstream.desk.desk import Desk
from tdtstream.desk.records import Retained, retained
from tdtstream.web import uploads
from tdtstream.web.api.cursors import Cursor, Position, key_in, page_of
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, Limit, Offset, Words, api_router, parse_body
from tdtstream.web.dependencies import Filtered, TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)


class Stories(msgspec.Struct):
    """`unknown` lists the words of the query that no story has."""

    total: int
    stories: list[Retained]
    unknown: list[str]
    next: str | None


class Sources(msgspec.Struct):
    sources: list[str]


class StorylineStories(msgspec.Struct):
    """`stories` is a page of the storyline's stories, the latest first."""

    storyline: Storyline
    stories: list[Retained]
    next: str | None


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
    cursor: Cursor = "",
    offset: Offset = 0,
    limit: Limit = 20,
) -> Response:
    """Search the recent stories by words or id, newest first. With `like`, list similar stories, closest first."""
    if like and (q or any(filters)):
        raise BadInput("give `like` alone, with no words or filters")
    if like:
        return as_json(_similar(desk, like, cursor, offset, limit))
    found, after = desk.recent.search(q, *filters), key_in(cursor, Position, offset)
    start = offset if after is None else found.place_after(after)
    _, following = page_of(range(start, len(found)), limit, found.number_at)
    stories = retained(desk, desk.recent.whole(found[start : start + limit]), found.query)
    return as_json(Stories(len(found), stories, found.unknown, following))


def _similar(desk: Desk, like: list[str], cursor: str, offset: int, limit: int) -> Stories:
    """The cursor has a story's id, and its place for the case that the story has been withdrawn since."""
    alike = desk.recent.like([desk.story(story_id).vector for story_id in like])
    found, start = [outline for outline in alike if outline.story.id not in like], offset
    if after := key_in(cursor, tuple[str, Position], offset):
        start = next((at + 1 for at, each in enumerate(found) if each.story.id == after[0]), after[1])
    _, following = page_of(range(start, len(found)), limit, lambda at: (found[at].story.id, at))
    return Stories(len(found), _whole(desk, found[start : start + limit]), [], following)


def _whole(desk: Desk, outlines: Sequence[Weighed]) -> list[Retained]:
    return retained(desk, desk.recent.whole(outlines))


@router.get("/stories/{story_id}", **described(Retained))
def get_story(
    desk: TheDesk, story_id: Annotated[str, Path(description="The story's id, percent-encoded.")]
) -> Response:
    """A story's latest version, with its text. A story that is withdrawn gives 404."""
    return as_json(retained(desk, [desk.story(unquote(story_id))])[0])


@router.get("/sources", **described(Sources))
def list_sources(desk: TheDesk) -> Response:
    """The sources of the stories that are kept."""
    return as_json(Sources(desk.recent.sources()))


class Following(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(description="The event's name; a headline if absent")] = ""


StorylineId = Annotated[str, Path(description="A storyline's id, or that of a story in it, percent-encoded.")]


@router.get("/storylines", **described(Ranking))
def list_storylines(desk: TheDesk, limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = 20) -> Response:
    """Breaking now: the storylines that independent sources are reporting fastest."""
    return as_json(Breaking(desk).ranked(limit))


@router.get("/storylines/{storyline}", **described(StorylineStories))
def get_storyline(desk: TheDesk, storyline: StorylineId, cursor: Cursor = "", limit: Limit = 100) -> Response:
    """A storyline, with its stories. Embargoed stories are left out."""
    after = key_in(cursor, tuple[float, str])
    described_storyline, reports = Breaking(desk).one(unquote(storyline))
    keys = sorted(((report.time, report.story_id) for report in reports), reverse=True)
    page, following = page_of([key for key in keys if not after or key < after], limit, tuple)
    outlines = {each.story.id: each for each in desk.recent.named(story_id for _, story_id in page)}
    stories = _whole(desk, [outlines[story_id] for _, story_id in page if story_id in outlines])
    return as_json(StorylineStories(described_storyline, stories, following))


@router.post("/storylines/{storyline}/follow", **described(Followed, Following, 201, also=200))
def follow_storyline(desk: TheDesk, storyline: StorylineId, body: Body) -> Response:
    """Make an event of a storyline and backfill it (201), unless an event already follows it (200)."""
    followed = Breaking(desk).follow(unquote(storyline), parse_body(body or b"{}", Following).name)
    headers = {"location": f"/api{event_path(followed.event_id)}"}
    return as_json(followed, 201 if followed.new else 200, headers)
