"""The API's routes for briefings and Atom feeds."""

from typing import Literal

import msgspec
from fastapi import Request
from fastapi.responses import Response

from tdtstream.briefing.model import Briefing
from tdtstream.briefing.writing import as_html, as_markdown
from tdtstream.desk import atom_secrets
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import api_router
from tdtstream.web.dependencies import Selected, TheBriefing, TheDesk, TheUser, atom_url
from tdtstream.web.roles import READ_OR_EDIT, VIEWER

router = api_router(READ_OR_EDIT)


@router.get("/briefing", **described(Briefing, media="text/markdown text/html"))
def get_briefing(
    request: Request, briefing: TheBriefing, format: Literal["json", "markdown", "html"] = "json"
) -> Response:
    """What mattered over some days: in an event, in those with a tag, or in all. Embargoed stories are left out."""
    if format == "json":
        return as_json(briefing)
    write, suffix = (as_html, "html") if format == "html" else (as_markdown, "md")
    text = write(briefing, str(request.base_url).rstrip("/"))
    headers = {"content-disposition": f'attachment; filename="briefing-{briefing.last_day}.{suffix}"'}
    return Response(text, headers=headers, media_type=f"text/{format}")


class AtomAddress(msgspec.Struct):
    """Anyone who has this address can read that one feed without a token."""

    url: str


@router.get("/atom", **described(AtomAddress))
def get_atom_address(request: Request, desk: TheDesk, selection: Selected) -> Response:
    """Your secret address for the Atom feed of an event's developments, or of a tag's."""
    return as_json(AtomAddress(atom_url(request, desk, selection)))


@router.post("/atom", dependencies=VIEWER, **described(AtomAddress))
def replace_atom_address(request: Request, desk: TheDesk, user: TheUser, selection: Selected) -> Response:
    """Give an Atom feed a new address. The old one stops working."""
    atom_secrets.revoke(desk.backend.documents, user.id, *selection)
    return as_json(AtomAddress(atom_url(request, desk, selection)))
