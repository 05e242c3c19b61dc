"""The People page, on which an admin adds and removes people and changes their roles."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form
from fastapi.responses import Response

from tdtstream.core.errors import BadInput, Conflict
from tdtstream.core.person import ROLES, Person, Role
from tdtstream.database.credentials import INVITATION_DAYS
from tdtstream.database.passwords import hash_of
from tdtstream.desk import atom_secrets
from tdtstream.web.access import LOCAL_USER
from tdtstream.web.dependencies import TheAccess, TheUser, invitation_url
from tdtstream.web.pages.view import FormText, TheView, View, redirect
from tdtstream.web.roles import ADMIN

router = APIRouter(prefix="/people", dependencies=ADMIN)

FormRole = Annotated[Role, Form()]


@router.get("")
def show_people(view: TheView) -> Response:
    return _page(view)


@router.post("")
def add_person(
    view: TheView,
    access: TheAccess,
    role: FormRole,
    address: FormText = "",
    name: FormText = "",
    password: FormText = "",
) -> Response:
    """The first account closes an open desk, so it is its maker's own: an admin's, with a password."""
    try:
        if view.user != LOCAL_USER:
            return _invited(view, view.desk.people.add(address, role, name))
        hashed = hash_of(password)
        person = view.desk.people.add(address, "admin", name)
    except (BadInput, Conflict) as error:
        return _page(view, 400, problem=str(error), typed={"address": address, "name": name, "role": role})
    view.desk.passwords.set(person, hashed)
    return access.sign_in(view.request, redirect("/people", done="account-made"), person)


@router.post("/role")
def change_role(view: TheView, user: TheUser, address: FormText, role: FormRole) -> Response:
    person = view.desk.people.require(address)
    try:
        view.desk.people.set_role(person, role, by=user)
    except Conflict as error:
        return _page(view, 409, problem=str(error))
    return redirect("/account" if person.id == user.id else "/people", done="saved")


@router.post("/invite")
def invite_again(view: TheView, address: FormText) -> Response:
    return _invited(view, view.desk.people.require(address))


@router.post("/remove")
def remove_person(view: TheView, user: TheUser, address: FormText) -> Response:
    try:
        view.desk.people.remove(view.desk.people.require(address), by=user)
    except Conflict as error:
        return _page(view, 409, problem=str(error))
    return redirect("/people", done="person-removed")


@router.post("/shared-feeds/revoke")
def revoke_shared_feeds(view: TheView) -> Response:
    atom_secrets.revoke_all(view.desk.backend.documents, lambda feed: not feed.person)
    return redirect("/people", done="feeds-revoked")


def _invited(view: View, person: Person) -> Response:
    link = invitation_url(view.request, view.desk, person)
    return _page(view, invitation={"person": person, "url": link, "days": INVITATION_DAYS})


def _page(view: View, status: int = 200, **context: Any) -> Response:
    desk = view.desk
    shown = {
        "accounts": [
            (person, last and datetime.fromtimestamp(last, UTC)) for person, last in desk.people.accounts()
        ],
        "invited": desk.credentials.invited(),
        "shared_feeds": sum(not feed.person for feed in atom_secrets.every(desk.backend.documents)),
        "is_open": view.user == LOCAL_USER,
        "has_oidc": bool(view.request.app.state.oidc),
        "roles": ROLES,
        "typed": {},
        "invitation": None,
    }
    return view.page("people.html", status, **shown | context)
