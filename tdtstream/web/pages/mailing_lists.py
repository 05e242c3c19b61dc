"""The pages for mailing lists and the letterhead, and the public page on which a recipient unsubscribes."""

from typing import Annotated

from fastapi import APIRouter, Form, UploadFile
from fastapi.responses import Response

from tdtstream.briefing import letterhead
from tdtstream.core.addresses import leave_list_path
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.database.mailing_lists import MailingLists, addresses_in
from tdtstream.web.dependencies import TheDesk, TheDrafting
from tdtstream.web.pages.view import FormFlag, FormText, TheView, View, redirect
from tdtstream.web.roles import EDITOR, PUBLIC

router = APIRouter(dependencies=EDITOR)


@router.get("/briefing/lists")
def show_lists(view: TheView, drafting: TheDrafting) -> Response:
    return view.page("mailing_lists.html", lists=drafting.lists.all(), typed={})


@router.post("/briefing/lists")
def save_list(
    view: TheView,
    drafting: TheDrafting,
    list_id: FormText = "",
    name: FormText = "",
    addresses: FormText = "",
    before: FormText = "",
) -> Response:
    """Only the differences from `before` are applied, so two editors' changes to a list both hold."""
    try:
        now, then = set(addresses_in(addresses)), set(before.split())
        drafting.lists.save(list_id or None, name, now - then, then - now)
    except (BadInput, Conflict) as error:
        typed = {list_id: {"name": name, "addresses": addresses, "before": before}}
        return view.page(
            "mailing_lists.html", 400, lists=drafting.lists.all(), typed=typed, problem=str(error)
        )
    return redirect("/briefing/lists", done="saved")


@router.post("/briefing/lists/remove")
def remove_list(drafting: TheDrafting, list_id: Annotated[str, Form()]) -> Response:
    drafting.lists.remove(list_id)
    return redirect("/briefing/lists", done="list-removed")


@router.get("/briefing/letterhead")
def show_letterhead(view: TheView) -> Response:
    head = letterhead.read(view.desk.backend.documents)
    return view.page("letterhead.html", name=head.name, logo=head.logo)


@router.post("/briefing/letterhead")
def save_letterhead(
    view: TheView, name: FormText = "", logo: UploadFile | None = None, no_logo: FormFlag = False
) -> Response:
    documents = view.desk.backend.documents
    image = logo.file.read(letterhead.LARGEST_LOGO + 1) if logo else b""
    try:
        letterhead.change(documents, name, image or (b"" if no_logo else None))
    except BadInput as error:
        return view.page(
            "letterhead.html", 400, name=name, logo=letterhead.read(documents).logo, problem=str(error)
        )
    return redirect("/briefing/letterhead", done="saved")


@router.get("/briefing/letterhead/logo")
def show_logo(desk: TheDesk) -> Response:
    documents = desk.backend.documents
    if not (image := letterhead.image_of(documents, letterhead.read(documents).logo)):
        raise NotFound("the letterhead has no logo")
    return Response(image, media_type=f"image/{letterhead.image_type(image)}")


@router.get(leave_list_path("{token}"), dependencies=PUBLIC)
def offer_to_unsubscribe(view: TheView, token: str) -> Response:
    """Fetching the link changes nothing, since mail scanners fetch every link."""
    return _subscription(view, token)


@router.post(leave_list_path("{token}"), dependencies=PUBLIC)
def unsubscribe_from_list(view: TheView, token: str, undo: FormFlag = False) -> Response:
    """A mail reader's own button posts here too, and must not be redirected (RFC 8058)."""
    MailingLists(view.desk.backend.database).set_unsubscribed(token, not undo)
    return _subscription(view, token, undone=undo)


def _subscription(view: View, token: str, undone: bool = False) -> Response:
    recipient = MailingLists(view.desk.backend.database).with_token(token)
    team = letterhead.read(view.desk.backend.documents).name
    return view.page("leave_list.html", recipient=recipient, team=team, undone=undone)
