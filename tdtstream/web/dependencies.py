"""The parameters that both the API's routes and the pages' routes take, as FastAPI dependencies."""

from datetime import datetime
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator

from tdtstream.briefing.model import Briefing
from tdtstream.core.lengths import BRIEFING_LENGTH
from tdtstream.core.person import Person
from tdtstream.desk import atom_secrets
from tdtstream.desk.briefing import build_briefing
from tdtstream.desk.desk import Desk
from tdtstream.desk.drafts import Drafting
from tdtstream.desk.selection import Selection
from tdtstream.desk.subscriptions import OwnAlerts
from tdtstream.engine.rescore.backfill import since_from, until_from
from tdtstream.web.access import Access

MAIL_POLICY = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
}
"""The header for a mail that is shown in a browser. It has inline styles, and a page of the desk may frame it."""
SearchFilters = tuple[datetime | None, datetime | None, str, str]
"""The arguments of `KeptStories.search` after the query: since, until, source and feed."""


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


async def _access(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


async def _user(request: Request) -> Person:
    user: Person = request.state.user
    return user


async def _selection(
    event: Annotated[str, Query(description="An event's id.")] = "",
    tag: Annotated[str, Query(description="The events with this tag; all if neither is given.")] = "",
) -> Selection:
    return Selection(event, tag)


async def _filters(
    since: Annotated[str, Query(description="The earliest day or time.")] = "",
    until: Annotated[str, Query(description="The latest day or time. A day is included whole.")] = "",
    source: str = "",
    feed: Annotated[str, Query(description="A feed's id.")] = "",
) -> SearchFilters:
    return since_from(since), until_from(until), source.strip(), feed


TheDesk = Annotated[Desk, Depends(_desk)]
TheAccess = Annotated[Access, Depends(_access)]
TheUser = Annotated[Person, Depends(_user)]
"""Who sends the request. Their `id` is empty if they have no account. A PUBLIC route has no user."""
EventId = Annotated[str, Path(description="The event's id, percent-encoded."), AfterValidator(unquote)]
Selected = Annotated[Selection, Depends(_selection)]
Filtered = Annotated[SearchFilters, Depends(_filters)]


def _briefing(
    desk: TheDesk,
    selection: Selected,
    first: Annotated[str, Query(alias="from", description="The first day; a week back if absent.")] = "",
    last: Annotated[str, Query(alias="to", description="The last day; the latest story's if absent.")] = "",
    time_zone: Annotated[str, Query(description="The zone in which days begin and end.")] = "UTC",
    length: Annotated[int, Query(description="The most items to show.")] = BRIEFING_LENGTH,
) -> Briefing:
    return build_briefing(desk, selection, first, last, time_zone, length)


TheBriefing = Annotated[Briefing, Depends(_briefing)]


async def _drafting(desk: TheDesk, user: TheUser) -> Drafting:
    return Drafting(desk, user)


TheDrafting = Annotated[Drafting, Depends(_drafting)]


async def _own_alerts(desk: TheDesk, user: TheUser) -> OwnAlerts:
    return OwnAlerts(desk, user)


MyAlerts = Annotated[OwnAlerts, Depends(_own_alerts)]


def atom_url(request: Request, desk: Desk, selection: Selection) -> str:
    selection.title(desk)  # raises if there is no such event or tag
    secret = atom_secrets.secret_of(desk.backend.documents, request.state.user.id, *selection)
    return f"{request.base_url}atom/{secret}"


def invitation_url(request: Request, desk: Desk, person: Person) -> str:
    """Make a new invitation, in place of any earlier one."""
    return f"{request.base_url}invitation/{desk.credentials.new_invitation(person)}"
