"""Briefings: to read, to print, and to export."""

from importlib.resources import files
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import Response
from markupsafe import Markup

from tdtstream.desk.briefing import Briefing, as_markdown, briefing
from tdtstream.web.answers import TheDesk, fragment, page, record
from tdtstream.web.parameters import Selected, api_router
from tdtstream.web.records import described

router, api = APIRouter(), api_router()


def _briefing(
    desk: TheDesk,
    selection: Selected,
    first: Annotated[str, Query(alias="from", description="The first day; a week back if absent.")] = "",
    last: Annotated[str, Query(alias="to", description="The last day; the wire's today if absent.")] = "",
    time_zone: Annotated[str, Query(description="In which the days are counted.")] = "UTC",
) -> Briefing:
    return briefing(desk, selection, first, last, time_zone)


TheBriefing = Annotated[Briefing, Depends(_briefing)]


@router.get("/briefing")
def show_briefing(request: Request, desk: TheDesk, selection: Selected, whole: TheBriefing) -> Response:
    return page(request, "briefing.html", briefing=whole, selection=selection, tags=desk.catalogue.tags())


@api.get("/briefing", **described(Briefing))
def get_briefing(whole: TheBriefing, format: Literal["json", "markdown", "html"] = "json") -> Response:
    """What was new over some days: in an event, in those with a tag, or in all. Embargoed stories are left out."""
    if format == "json":
        return record(whole)
    text, suffix = (as_html(whole), "html") if format == "html" else (as_markdown(whole), "md")
    headers = {"content-disposition": f'attachment; filename="briefing-{whole.last_day}.{suffix}"'}
    return Response(text, headers=headers, media_type=f"text/{format}")


def as_html(whole: Briefing) -> str:
    """A page that needs no other file."""
    style = files(__package__).joinpath("static/briefing.css").read_text(encoding="utf-8")
    return str(fragment("briefing_file.html", briefing=whole, style=Markup(style)))
