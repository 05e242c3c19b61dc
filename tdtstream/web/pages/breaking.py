"""Breaking now: its page, and its part of the API."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from tdtstream.web.dependencies import TheBreaking, TheDesk
from tdtstream.web.filters import event_path
from tdtstream.web.pages.responses import go, page

router = APIRouter()

_SHOWN = 20


@router.get("/breaking")
def show_breaking(request: Request, desk: TheDesk, breaking: TheBreaking) -> Response:
    return page(request, "breaking.html", ranking=breaking.ranked(_SHOWN), stories=desk.recent.count())


@router.post("/breaking")
def follow(breaking: TheBreaking, story: Annotated[str, Form()]) -> Response:
    followed = breaking.follow(story)
    if not followed.new:
        return go(event_path(followed.event_id))
    return go(event_path(followed.event_id), done="registered", found=followed.filed, ask=1)
