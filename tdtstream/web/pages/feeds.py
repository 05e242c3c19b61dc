"""The feeds: their page, and their part of the API."""

from collections import Counter
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.responses import Response

from tdtstream.core.errors import BadInput, Conflict
from tdtstream.desk import feeds
from tdtstream.desk.desk import Desk
from tdtstream.reading.event_tables import split_cell
from tdtstream.stores.feeds import checked_settings
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.pages.responses import Paged, go, page

router = APIRouter()

Text = Annotated[str, Form()]

_PAGE = 50


@router.get("/feeds")
def show_feeds(request: Request, desk: TheDesk, q: str = "", p: int = 1) -> Response:
    return _page(request, desk, q, p)


@router.post("/feeds")
def add_on_page(request: Request, desk: TheDesk, address: Text = "", tags: Text = "") -> Response:
    try:
        feeds.add_feed(desk.feeds, address, checked_settings({"tags": split_cell(tags)}), desk.guard)
    except (BadInput, Conflict) as error:
        return _page(request, desk, problems=[str(error)], typed=(address, tags))
    return go("/feeds", done="feeds-added", found=1)


@router.post("/feeds/import")
def import_on_page(request: Request, desk: TheDesk, file: UploadFile) -> Response:
    try:
        done = feeds.import_feeds(desk.feeds, file.file.read(), file.filename or "the file")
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
