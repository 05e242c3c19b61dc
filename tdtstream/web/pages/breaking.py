"""The Breaking page, which lists the trending storylines."""

from fastapi import APIRouter
from fastapi.responses import Response

from tdtstream.desk.breaking import Breaking
from tdtstream.web.filters import event_path
from tdtstream.web.pages.view import FormText, TheView, redirect

router = APIRouter()


@router.get("/breaking")
def show_breaking(view: TheView) -> Response:
    return view.page(
        "breaking.html", ranking=Breaking(view.desk).ranked(20), stories=view.desk.recent.count()
    )


@router.post("/breaking")
def follow(view: TheView, story: FormText) -> Response:
    followed = Breaking(view.desk).follow(story)
    notice = {"done": "registered", "found": followed.filed, "ask": 1} if followed.new else {}
    return redirect(event_path(followed.event_id), **notice)
