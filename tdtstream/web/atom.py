"""Atom feeds of developments, and their secret addresses."""

import re
from datetime import UTC, datetime
from typing import Annotated
from uuid import NAMESPACE_URL, uuid5

import msgspec
from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from tdtstream.desk import subscriptions
from tdtstream.desk.briefing import item_of
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection
from tdtstream.desk.timeline import news
from tdtstream.web.answers import TheDesk, fragment, go, page, record
from tdtstream.web.parameters import Selected, api_router
from tdtstream.web.records import described

router, api = APIRouter(), api_router()

_ENTRIES = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class AtomAddress(msgspec.Struct):
    """Whoever has it can read that one feed, with no token."""

    url: str


@router.get("/atom/{secret}")
def show_feed(request: Request, desk: TheDesk, secret: str) -> Response:
    selection = Selection(*subscriptions.read_by(desk.backend.documents, secret))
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
    url = _address(request, desk, selection).url
    return page(request, "subscribe.html", title=selection.title(desk), selection=selection, url=url)


@router.post("/subscribe")
def replace_on_page(
    desk: TheDesk, event: Annotated[str, Form()] = "", tag: Annotated[str, Form()] = ""
) -> Response:
    subscriptions.revoke(desk.backend.documents, event, tag)
    return go("/subscribe", **Selection(event, tag).query, done="replaced")


@api.get("/atom", **described(AtomAddress))
def get_atom_address(request: Request, desk: TheDesk, selection: Selected) -> Response:
    """The secret address of the Atom feed of an event's developments, or of a tag's."""
    return record(_address(request, desk, selection))


@api.post("/atom", **described(AtomAddress))
def replace_atom_address(request: Request, desk: TheDesk, selection: Selected) -> Response:
    """Give an Atom feed a new address. The old one stops working."""
    subscriptions.revoke(desk.backend.documents, *selection)
    return record(_address(request, desk, selection))


def _address(request: Request, desk: Desk, selection: Selection) -> AtomAddress:
    selection.title(desk)
    return AtomAddress(
        f"{request.base_url}atom/{subscriptions.secret_of(desk.backend.documents, *selection)}"
    )


def _urn(*parts: str) -> str:
    return uuid5(NAMESPACE_URL, f"tdtstream:{parts!a}").urn
