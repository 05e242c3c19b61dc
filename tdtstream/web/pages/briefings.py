"""The Briefing page, the Atom feeds, and the page that gives an Atom feed's secret address."""

import re
from datetime import UTC, datetime
from typing import Annotated
from uuid import NAMESPACE_URL, uuid5

from fastapi import APIRouter, Query
from fastapi.responses import Response

from tdtstream.briefing.model import item_of
from tdtstream.briefing.writing import as_article, style_sheet
from tdtstream.core.addresses import development_path
from tdtstream.core.lengths import BRIEFING_LENGTH
from tdtstream.desk import atom_secrets
from tdtstream.desk.briefing import build_briefing
from tdtstream.desk.selection import Selection
from tdtstream.web.dependencies import Selected, TheUser, atom_url
from tdtstream.web.pages.view import FormText, TheView, redirect
from tdtstream.web.rendering import render
from tdtstream.web.roles import PUBLIC, READ_OR_EDIT, VIEWER

router = APIRouter(dependencies=READ_OR_EDIT)

_ENTRIES = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@router.get("/briefing")
def show_briefing(
    view: TheView,
    selection: Selected,
    first: Annotated[str, Query(alias="from")] = "",
    last: Annotated[str, Query(alias="to")] = "",
    time_zone: str = "",
    length: int = BRIEFING_LENGTH,
) -> Response:
    briefing = build_briefing(view.desk, selection, first, last, time_zone or str(view.zone), length)
    shown = {"briefing": briefing, "article": as_article(briefing), "length": length}
    return view.page("briefing.html", selection=selection, tags=view.desk.catalogue.tags(), **shown)


@router.get("/briefing.css")
def show_briefing_style() -> Response:
    return Response(style_sheet(), media_type="text/css")


@router.get("/atom/{secret}", dependencies=PUBLIC)
def show_atom_feed(view: TheView, secret: str) -> Response:
    desk, desk_url = view.desk, str(view.request.base_url).rstrip("/")
    selection = Selection(*atom_secrets.look_up(desk.backend.documents, desk.people, secret))
    events = selection.events(desk)
    found = desk.matches.latest_news(events, _ENTRIES)
    entries = [
        {
            "id": _urn(event_id, entry.id),
            "event": events[event_id],
            "item": item_of(entry, UTC),
            "updated": entry.first.told,
            "path": development_path(event_id, entry.lead.development),
        }
        for event_id, entry in found
    ]
    updated = found[0][1].first.told if found else datetime.now(UTC)
    heading = {"id": _urn(*selection), "title": selection.tag or selection.title(desk), "updated": updated}
    feed = render("atom.xml", entries=entries, desk_url=desk_url, secret=secret, **heading)
    return Response(_NOT_XML.sub("", feed), media_type="application/atom+xml; charset=utf-8")


@router.get("/subscribe")
def show_atom_address(view: TheView, selection: Selected) -> Response:
    url = atom_url(view.request, view.desk, selection)
    return view.page("subscribe.html", title=selection.title(view.desk), selection=selection, url=url)


@router.post("/subscribe", dependencies=VIEWER)
def replace_atom_address(view: TheView, user: TheUser, event: FormText = "", tag: FormText = "") -> Response:
    atom_secrets.revoke(view.desk.backend.documents, user.id, event, tag)
    return redirect("/subscribe", **Selection(event, tag).query, done="replaced")


def _urn(*parts: str) -> str:
    return uuid5(NAMESPACE_URL, f"tdtstream:{parts!a}").urn
