"""The pages for searching the recent stories, reading one, and uploading a file of stories."""

from fastapi import APIRouter, UploadFile
from fastapi.responses import Response

from tdtstream.core.errors import BadInput
from tdtstream.web.dependencies import Filtered
from tdtstream.web.pages import cards
from tdtstream.web.pages.view import Paged, TheView, redirect
from tdtstream.web.uploads import publish_upload

router = APIRouter()


@router.get("/stories")
def list_stories(view: TheView, filters: Filtered, q: str = "", p: int = 1) -> Response:
    found = view.desk.recent.search(q, *filters)
    paged = Paged(found, p)
    shown = cards.of_outlines(view.desk, paged.items, " ".join(found.words))
    form = {
        "filtered": any(filters),
        "sources": view.desk.recent.sources(),
        "feeds": view.desk.feeds.reports(),
    }
    return view.page("stories.html", found=paged, unknown=found.unknown, cards=shown, **form)


@router.post("/stories")
def add_stories(view: TheView, file: UploadFile) -> Response:
    try:
        taken = publish_upload(view.request, file.file.read(), file.filename or "the file", wait=True)
    except BadInput as error:
        return view.page("refused.html", 400, cause=str(error))
    if taken.refused:
        return view.page("skipped.html", taken=taken)
    repeats = taken.repeats or 0
    return redirect("/stories", done="added", found=taken.accepted - repeats, repeats=repeats)


@router.get("/story")
def show_story(view: TheView, id: str, q: str = "", whole: bool = False) -> Response:
    card = cards.article(view.desk, view.desk.recent.get(id), whole=whole)
    latest = view.desk.archive.latest()
    events = sorted(view.desk.catalogue.search(q), key=lambda event: -latest.get(event.id, 0))
    return view.page("story.html", card=card, events=Paged(events, 1, size=12))
