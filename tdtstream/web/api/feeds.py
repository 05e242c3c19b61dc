"""The API's routes for feeds."""

from typing import Annotated

import msgspec
from fastapi.responses import Response

from tdtstream.core.feed import FeedSettings
from tdtstream.desk import feeds
from tdtstream.stores.feeds import FeedReport, checked_settings
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, api_router, parse_body
from tdtstream.web.dependencies import TheDesk, TheUser
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)


class NewFeed(FeedSettings, frozen=True, kw_only=True):
    url: Annotated[str, msgspec.Meta(description="The feed's address, or its site's")]


class FeedReports(msgspec.Struct):
    feeds: list[FeedReport]


@router.get("/feeds", **described(FeedReports))
def list_feeds(desk: TheDesk, user: TheUser) -> Response:
    """Every feed with its health. Those that need attention come first."""
    return as_json(FeedReports([feeds.report_for(user, report) for report in desk.feeds.reports()]))


@router.post("/feeds", **described(FeedReport, NewFeed, 201))
def add_feed(desk: TheDesk, body: Body) -> Response:
    """Poll a feed from now on. Given a site's address, it finds the feed. One that is listed gives 409."""
    given = msgspec.structs.asdict(parse_body(body, NewFeed))
    added = feeds.add_feed(desk.feeds, given.pop("url"), checked_settings(given), desk.guard)
    return as_json(added, 201, {"location": f"/api/feeds/{added.id}"})


@router.get("/feeds.opml", **described(media="text/x-opml"))
def export_feeds(desk: TheDesk, user: TheUser) -> Response:
    """The feeds as OPML."""
    headers = {"content-disposition": 'attachment; filename="feeds.opml"'}
    opml = feeds.export_feeds(desk.feeds, redact=not user.has_role("editor"))
    return Response(opml, headers=headers, media_type="text/x-opml")


@router.post("/feeds.opml", **described(feeds.Imported))
def import_feeds(desk: TheDesk, body: Body) -> Response:
    """Add the feeds of the body: OPML, whose folders become tags, or one address a line."""
    return as_json(feeds.import_feeds(desk.feeds, body, "the request"))


@router.get("/feeds/{feed_id}", **described(FeedReport))
def get_feed(desk: TheDesk, user: TheUser, feed_id: str) -> Response:
    """A feed with its health."""
    return as_json(feeds.report_for(user, desk.feeds.report(desk.feeds.get(feed_id))))


@router.patch("/feeds/{feed_id}", **described(FeedReport, FeedSettings))
def change_feed(desk: TheDesk, feed_id: str, body: Body) -> Response:
    """Change some settings. `paused: false` also polls it at once, even if it was gone."""
    return as_json(desk.feeds.report(desk.feeds.update(feed_id, parse_body(body, dict))))


@router.delete("/feeds/{feed_id}", **described(status=204))
def remove_feed(desk: TheDesk, feed_id: str) -> Response:
    """Stop polling a feed. Its stories stay."""
    desk.feeds.remove(feed_id)
    return Response(status_code=204)
