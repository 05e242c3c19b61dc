"""The pages for the wire: searching, reading and uploading stories, and the Breaking list of their storylines."""

from typing import Any

from fastapi import APIRouter, UploadFile
from fastapi.responses import Response

from tdtstream.core.addresses import event_path
from tdtstream.core.errors import BadInput
from tdtstream.desk.breaking import Breaking
from tdtstream.desk.mentions import expected_rate
from tdtstream.web.dependencies import Filtered
from tdtstream.web.pages import cards
from tdtstream.web.pages.view import FormText, Paged, TheView, redirect
from tdtstream.web.pages.watches import same_watch
from tdtstream.web.roles import READ_OR_EDIT
from tdtstream.web.uploads import publish_upload

router = APIRouter(dependencies=READ_OR_EDIT)


@router.get("/stories")
def list_stories(view: TheView, filters: Filtered, q: str = "", p: int = 1) -> Response:
    found = view.desk.recent.search_or_explain(q, *filters)
    paged = Paged(found, p)
    shown = cards.of_outlines(view.desk, paged.items, found.query)
    form: dict[str, Any] = {
        "filtered": any(filters),
        "sources": view.desk.recent.sources(),
        "feeds": view.desk.feeds.reports(),
    }
    if found.query and view.user and view.user.has_role("editor"):
        _, _, source, _ = filters
        form |= {
            "expected": expected_rate(view.desk, q.strip(), source),
            "watched": same_watch(view.desk, q, source),
        }
    return view.page("stories.html", found=paged, searched=found, cards=shown, **form)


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
    card = cards.article(view.desk, view.desk.story(id), whole=whole)
    latest = view.desk.archive.latest()
    events = sorted(view.desk.catalogue.search(q), key=lambda event: -latest.get(event.id, 0))
    return view.page("story.html", card=card, events=Paged(events, 1, size=12))


@router.get("/breaking")
def show_breaking(view: TheView) -> Response:
    ranking = Breaking(view.desk).ranked(limit=20)
    return view.page("breaking.html", ranking=ranking, stories=view.desk.recent.count())


@router.post("/breaking")
def follow(view: TheView, story: FormText) -> Response:
    followed = Breaking(view.desk).follow(story)
    notice = {"done": "registered", "found": followed.filed, "ask": 1} if followed.new else {}
    return redirect(event_path(followed.event_id), **notice)
