"""The feeds: their page, and their part of the API."""

from collections import Counter
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.responses import Response

from tdtstream.core.errors import BadInput, Conflict
from tdtstream.core.feed import FeedSettings
from tdtstream.desk import sources
from tdtstream.desk.desk import Desk
from tdtstream.reading.event_tables import split_cell
from tdtstream.stores.feeds import FeedReport, checked_settings
from tdtstream.web.answers import Paged, TheDesk, go, page, record
from tdtstream.web.parameters import Body, api_router, read
from tdtstream.web.records import described

router, api = APIRouter(), api_router()

Text = Annotated[str, Form()]

_PAGE = 50


class NewFeed(FeedSettings, frozen=True, kw_only=True):
    url: Annotated[str, msgspec.Meta(description="The feed's address, or its site's")]


class FeedReports(msgspec.Struct):
    feeds: list[FeedReport]


@router.get("/feeds")
def show_feeds(request: Request, desk: TheDesk, q: str = "", p: int = 1) -> Response:
    return _page(request, desk, q, p)


@router.post("/feeds")
def add_on_page(request: Request, desk: TheDesk, address: Text = "", tags: Text = "") -> Response:
    try:
        sources.add_feed(desk.feeds, address, checked_settings({"tags": split_cell(tags)}), desk.guard)
    except (BadInput, Conflict) as error:
        return _page(request, desk, problems=[str(error)], typed=(address, tags))
    return go("/feeds", done="feeds-added", found=1)


@router.post("/feeds/import")
def import_on_page(request: Request, desk: TheDesk, file: UploadFile) -> Response:
    try:
        done = sources.import_feeds(desk.feeds, file.file.read(), file.filename or "the file")
    except BadInput as error:
        return _page(request, desk, problems=[str(error)])
    if done.skipped:
        summary = f"feeds added: {done.added:,}. Skipped: {len(done.skipped):,}"
        return _page(request, desk, problems=[summary, *done.skipped[:20]])
    return go("/feeds", done="feeds-added", found=done.added, repeats=done.listed)


@router.post("/feeds/{feed_id}")
def change_on_page(
    desk: TheDesk,
    feed_id: str,
    action: Annotated[Literal["pause", "resume", "remove", "save"], Form()],
    back: Text = "/feeds",
    title: Text = "",
    tags: Text = "",
    language: Text = "",
    articles: Text = "auto",
) -> Response:
    if action == "remove":
        desk.feeds.remove(feed_id)
        return go(back, done="feed-removed")
    typed = {"title": title, "tags": split_cell(tags), "language": language, "articles": articles}
    desk.feeds.update(feed_id, typed if action == "save" else {"paused": action == "pause"})
    return go(back, done="saved")


def _page(
    request: Request,
    desk: Desk,
    q: str = "",
    p: int = 1,
    problems: list[str] | None = None,
    typed: tuple[str, str] = ("", ""),
) -> Response:
    found = reports = desk.feeds.reports()
    for word in q.casefold().split():
        found = [
            one for one in found if word in " ".join((one.name, one.url, one.state, *one.tags)).casefold()
        ]
    return page(
        request,
        "feeds.html",
        400 if problems else 200,
        feeds=Paged(found, p, _PAGE),
        states=Counter(report.state for report in reports),
        q=q,
        problems=problems,
        typed=typed,
    )


@api.get("/feeds", **described(FeedReports))
def list_feeds(desk: TheDesk) -> Response:
    """Every feed with its health. Those that need attention come first."""
    return record(FeedReports(desk.feeds.reports()))


@api.post("/feeds", **described(FeedReport, NewFeed, 201))
def add_feed(desk: TheDesk, body: Body) -> Response:
    """Poll a feed from now on. Given a site's address, it finds the feed. One that is listed gives 409."""
    given = msgspec.structs.asdict(read(body, NewFeed))
    added = sources.add_feed(desk.feeds, given.pop("url"), checked_settings(given), desk.guard)
    return record(added, 201, {"location": f"/api/feeds/{added.id}"})


@api.get("/feeds.opml", **described(media="text/x-opml"))
def export_feeds(desk: TheDesk) -> Response:
    """The feeds as OPML."""
    headers = {"content-disposition": 'attachment; filename="feeds.opml"'}
    return Response(sources.export_feeds(desk.feeds), headers=headers, media_type="text/x-opml")


@api.post("/feeds.opml", **described(sources.Imported))
def import_feeds(desk: TheDesk, body: Body) -> Response:
    """Add the feeds of the body: OPML, whose folders become tags, or one address a line."""
    return record(sources.import_feeds(desk.feeds, body, "the request"))


@api.get("/feeds/{feed_id}", **described(FeedReport))
def get_feed(desk: TheDesk, feed_id: str) -> Response:
    """A feed with its health."""
    return record(desk.feeds.report(desk.feeds.get(feed_id)))


@api.patch("/feeds/{feed_id}", **described(FeedReport, FeedSettings))
def change_feed(desk: TheDesk, feed_id: str, body: Body) -> Response:
    """Change some settings. `paused: false` also polls it at once, even if it was gone."""
    return record(desk.feeds.report(desk.feeds.update(feed_id, read(body, dict))))


@api.delete("/feeds/{feed_id}", **described(status=204))
def remove_feed(desk: TheDesk, feed_id: str) -> Response:
    """Stop polling a feed. Its stories stay."""
    desk.feeds.remove(feed_id)
    return Response(status_code=204)
