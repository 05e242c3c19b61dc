"""What both the API's routes and the pages' routes take as parameters."""

import re
from datetime import datetime
from typing import Annotated, NamedTuple
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator

from tdtstream.desk import atom_secrets
from tdtstream.desk.breaking import Breaking
from tdtstream.desk.briefing import Briefing, briefing
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection
from tdtstream.engine.rescore.backfill import since_from


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]


EventId = Annotated[str, Path(description="The event's id, percent-encoded."), AfterValidator(unquote)]


_DAY = re.compile(r"\d{4}-\d\d-\d\d")


async def _selection(
    event: Annotated[str, Query(description="An event's id.")] = "",
    tag: Annotated[str, Query(description="The events with this tag; all if neither is given.")] = "",
) -> Selection:
    return Selection(event, tag)


Selected = Annotated[Selection, Depends(_selection)]


class SearchFilters(NamedTuple):
    since: datetime | None
    until: datetime | None
    source: str
    feed: str


async def _filters(
    since: Annotated[str, Query(description="The earliest day or time.")] = "",
    until: Annotated[str, Query(description="The latest day, which is included, or time.")] = "",
    source: str = "",
    feed: Annotated[str, Query(description="A feed's id.")] = "",
) -> SearchFilters:
    end = since_from(f"{until}T23:59:59.999999" if _DAY.fullmatch(until) else until)
    return SearchFilters(since_from(since), end, source.strip(), feed)


Filtered = Annotated[SearchFilters, Depends(_filters)]


def _briefing(
    desk: TheDesk,
    selection: Selected,
    first: Annotated[str, Query(alias="from", description="The first day; a week back if absent.")] = "",
    last: Annotated[str, Query(alias="to", description="The last day; the wire's today if absent.")] = "",
    time_zone: Annotated[str, Query(description="In which the days are counted.")] = "UTC",
) -> Briefing:
    return briefing(desk, selection, first, last, time_zone)


TheBriefing = Annotated[Briefing, Depends(_briefing)]


async def _breaking(request: Request, desk: TheDesk) -> Breaking:
    state = request.app.state
    if not hasattr(state, "breaking"):
        state.breaking = Breaking(desk)
    breaking: Breaking = state.breaking
    return breaking


TheBreaking = Annotated[Breaking, Depends(_breaking)]


def atom_url(request: Request, desk: Desk, selection: Selection) -> str:
    selection.title(desk)
    return f"{request.base_url}atom/{atom_secrets.secret_of(desk.backend.documents, *selection)}"
