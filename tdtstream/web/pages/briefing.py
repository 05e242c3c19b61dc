"""Briefings: to read, to print, and to export."""

from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.web.dependencies import Selected, TheBriefing, TheDesk
from tdtstream.web.pages.responses import page

router = APIRouter()


@router.get("/briefing")
def show_briefing(request: Request, desk: TheDesk, selection: Selected, whole: TheBriefing) -> Response:
    return page(request, "briefing.html", briefing=whole, selection=selection, tags=desk.catalogue.tags())
