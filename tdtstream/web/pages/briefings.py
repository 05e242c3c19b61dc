"""The Briefing page, the Atom feeds, and the page that gives an Atom feed's secret address."""

import re
from datetime import UTC, datetime
from uuid import NAMESPACE_URL, uuid5

from fastapi import APIRouter
from fastapi.responses import Response

from tdtstream.desk import atom_secrets
from tdtstream.desk.briefing import item_of
from tdtstream.desk.selection import Selection
from tdtstream.web.dependencies import Selected, TheBriefing, TheUser, atom_url
from tdtstream.web.pages.view import FormText, TheView, redirect
from tdtstream.web.rendering import render
from tdtstream.web.roles import PUBLIC, READ_OR_EDIT, VIEWER

router = APIRouter(dependencies=READ_OR_EDIT)

_ENTRIES = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@router.get("/briefing")
def show_briefing(view: TheView, selection: Selected, briefing: TheBriefing) -> Response:
    return view.page("briefing.html", briefing=briefing, selection=selection, tags=view.desk.catalogue.tags())


@router.get("/atom/{secret}", dependencies=PUBLIC)
def show_atom_feed(view: TheView, secret: str) -> Response:
    desk, desk_url = view.desk, str(view.request.base_url).rstrip("/")
    selection = Selection(*atom_secrets.look_up(desk.backend.documents, desk.people, secret))
    events = selection.events(desk)
    found = desk.matches.latest_news(events, _ENTRIES)
    entries = [(_urn(event_id, entry.id), events[event_id], item_of(entry, UTC)) for event_id, entry in found]
    updated = found[0][1].time if found else datetime.now(UTC)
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
