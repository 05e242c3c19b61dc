"""The API's routes for mailing lists and the letterhead."""

import msgspec
from fastapi.responses import Response

from tdtstream.briefing import letterhead
from tdtstream.database.mailing_lists import MailingList
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, api_router, parse_body
from tdtstream.web.dependencies import TheDesk, TheDrafting
from tdtstream.web.roles import EDITOR

router = api_router(EDITOR)


class NewMailingList(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    addresses: list[str] = []


class MailingListChange(msgspec.Struct, forbid_unknown_fields=True):
    name: str | None = None
    add: list[str] = []
    remove: list[str] = []


class AllMailingLists(msgspec.Struct):
    lists: list[MailingList]


class Letterhead(msgspec.Struct, forbid_unknown_fields=True):
    name: str = ""
    logo: bytes = b""
    """A PNG, JPEG or GIF file of up to 200 KiB, in base64."""


@router.get("/mailing-lists", **described(AllMailingLists))
def list_mailing_lists(drafting: TheDrafting) -> Response:
    """The lists to which briefings can be sent."""
    return as_json(AllMailingLists(drafting.lists.all()))


@router.post("/mailing-lists", **described(MailingList, NewMailingList, 201))
def add_mailing_list(drafting: TheDrafting, body: Body) -> Response:
    """Make a list. A name that is taken gives 409."""
    new = parse_body(body, NewMailingList)
    return as_json(drafting.lists.save(None, new.name, new.addresses), 201)


@router.get("/mailing-lists/{list_id}", **described(MailingList))
def get_mailing_list(drafting: TheDrafting, list_id: str) -> Response:
    """A list's addresses, and those who have unsubscribed."""
    return as_json(drafting.lists.get(list_id))


@router.patch("/mailing-lists/{list_id}", **described(MailingList, MailingListChange))
def change_mailing_list(drafting: TheDrafting, list_id: str, body: Body) -> Response:
    """Rename a list, or add and remove addresses. Someone who has unsubscribed stays so."""
    change = parse_body(body, MailingListChange)
    name = drafting.lists.get(list_id).name if change.name is None else change.name
    return as_json(drafting.lists.save(list_id, name, change.add, change.remove))


@router.delete("/mailing-lists/{list_id}", **described(status=204))
def remove_mailing_list(drafting: TheDrafting, list_id: str) -> Response:
    """Remove a list. Its waiting mails are cancelled."""
    drafting.lists.remove(list_id)
    return Response(status_code=204)


@router.get("/letterhead", **described(Letterhead))
def get_letterhead(desk: TheDesk) -> Response:
    """The team's name and logo, which head each briefing that an editor sends."""
    head = letterhead.read(desk.backend.documents)
    return as_json(Letterhead(head.name, letterhead.image_of(desk.backend.documents, head.logo)))


@router.put("/letterhead", **described(Letterhead, Letterhead))
def set_letterhead(desk: TheDesk, body: Body) -> Response:
    """Replace the name and the logo. Briefings that were sent keep theirs."""
    given = parse_body(body, Letterhead)
    letterhead.change(desk.backend.documents, given.name, given.logo)
    return get_letterhead(desk)
