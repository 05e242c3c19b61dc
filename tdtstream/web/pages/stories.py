"""The pages of the wire: the recent stories, one story, and adding a file of them."""

from fastapi import APIRouter, Request, UploadFile
from fastapi.responses import Response

from tdtstream.core.errors import BadInput
from tdtstream.web import uploads
from tdtstream.web.dependencies import (
    Filtered,
    TheDesk,
)
from tdtstream.web.pages import cards
from tdtstream.web.pages.responses import Paged, go, page

router = APIRouter()

_STORIES = 25
_EVENTS = 12
_SOURCES = 500


@router.get("/stories")
def list_stories(request: Request, desk: TheDesk, filters: Filtered, q: str = "", p: int = 1) -> Response:
    found = desk.recent.search(q, *filters)
    paged = Paged(found, p, _STORIES)
    return page(
        request,
        "stories.html",
        found=paged,
        unknown=found.unknown,
        cards=cards.of_outlines(desk, paged.items, " ".join(found.words)),
        q=q,
        filtered=any(filters),
        sources=desk.recent.sources()[:_SOURCES],
        feeds=desk.feeds.reports(),
    )


@router.post("/stories")
def add_stories(request: Request, desk: TheDesk, file: UploadFile) -> Response:
    try:
        taken = uploads.take(
            desk, file.file.read(), request.app.state.fields, file.filename or "the file", wait=True
        )
    except BadInput as error:
        return page(request, "refused.html", 400, cause=str(error))
    if taken.refused:
        return page(request, "skipped.html", taken=taken)
    return go(
        "/stories", done="added", found=taken.accepted - (taken.repeats or 0), repeats=taken.repeats or 0
    )


@router.get("/story")
def show_story(request: Request, desk: TheDesk, id: str, q: str = "", whole: bool = False) -> Response:
    story, latest = desk.recent.get(id), desk.archive.latest()
    events = sorted(desk.catalogue.search(q), key=lambda event: -latest.get(event.id, 0))
    card = cards.article(desk, story, whole=whole)
    return page(request, "story.html", card=card, events=Paged(events, 1, _EVENTS), q=q)
