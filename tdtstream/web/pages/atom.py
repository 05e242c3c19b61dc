"""Atom feeds of developments, and their secret addresses."""

import re
from datetime import UTC, datetime
from typing import Annotated
from uuid import NAMESPACE_URL, uuid5

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from tdtstream.desk import atom_secrets
from tdtstream.desk.briefing import item_of
from tdtstream.desk.selection import Selection
from tdtstream.desk.timeline import news
from tdtstream.web.dependencies import Selected, TheDesk, atom_url
from tdtstream.web.pages.responses import go, page
from tdtstream.web.rendering import fragment

router = APIRouter()

_ENTRIES = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@router.get("/atom/{secret}")
def show_feed(request: Request, desk: TheDesk, secret: str) -> Response:
    selection = Selection(*atom_secrets.read_by(desk.backend.documents, secret))
    title = selection.title(desk) if not selection.tag else selection.tag
    turns = [
        (event, turn) for event, turns in news(desk, selection.events(desk)) for turn in turns[:_ENTRIES]
    ]
    turns.sort(key=lambda pair: pair[1].time, reverse=True)
    entries = [(_urn(event.id, turn.id), event, item_of(turn, UTC)) for event, turn in turns[:_ENTRIES]]
    feed = fragment(
        "atom.xml",
        id=_urn(*selection),
        title=title,
        entries=entries,
        updated=turns[0][1].time if turns else datetime.now(UTC),
        desk_url=str(request.base_url).rstrip("/"),
        secret=secret,
    )
    return Response(_NOT_XML.sub("", feed), media_type="application/atom+xml; charset=utf-8")


@router.get("/subscribe")
def show_address(request: Request, desk: TheDesk, selection: Selected) -> Response:
    url = atom_url(request, desk, selection)
    return page(request, "subscribe.html", title=selection.title(desk), selection=selection, url=url)


@router.post("/subscribe")
def replace_on_page(
    desk: TheDesk, event: Annotated[str, Form()] = "", tag: Annotated[str, Form()] = ""
) -> Response:
    atom_secrets.revoke(desk.backend.documents, event, tag)
    return go("/subscribe", **Selection(event, tag).query, done="replaced")


def _urn(*parts: str) -> str:
    return uuid5(NAMESPACE_URL, f"tdtstream:{parts!a}").urn
