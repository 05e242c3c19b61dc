"""Signing in with a password or the desk's token, accepting an invitation, and signing out."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.core.errors import BadInput, TooManyAttempts
from tdtstream.core.person import name_from
from tdtstream.database.passwords import hash_of
from tdtstream.web.access import TOKEN_USER
from tdtstream.web.dependencies import TheAccess
from tdtstream.web.pages.view import FormText, TheView, View, redirect
from tdtstream.web.roles import PUBLIC

router = APIRouter(dependencies=PUBLIC)


@router.get("/sign-in")
def show_sign_in(view: TheView, access: TheAccess, back: str = "/") -> Response:
    return redirect(back) if access.is_open() else sign_in_page(view, back)


@router.post("/sign-in")
def sign_in(
    view: TheView,
    access: TheAccess,
    address: FormText = "",
    password: FormText = "",
    token: FormText = "",
    back: FormText = "/",
) -> Response:
    if not address:
        if not (access.token_sessions and access.token_sessions.is_token(token)):
            return sign_in_page(view, back, 403, problem="that is not this desk's token")
        return access.sign_in(view.request, redirect(back), TOKEN_USER)
    try:
        person = view.desk.passwords.check(address, password)
    except TooManyAttempts as error:
        response = sign_in_page(view, back, 429, typed=address, problem=str(error))
        response.headers["retry-after"] = str(error.seconds)
        return response
    if person is None:
        return sign_in_page(view, back, 403, typed=address, problem="the address or the password is wrong")
    return access.sign_in(view.request, redirect(back), person)


@router.post("/sign-out")
def sign_out(request: Request, access: TheAccess) -> Response:
    return access.sign_out(request, redirect("/sign-in"))


@router.get("/invitation/{secret}")
def show_invitation(view: TheView, secret: str) -> Response:
    """Fetching the page does not use up the invitation, since mail scanners and chat previews fetch links."""
    person = view.desk.passwords.invitee(secret)
    return view.page("invitation.html", person=person, name=person.name)


@router.post("/invitation/{secret}")
def accept_invitation(
    view: TheView, access: TheAccess, secret: str, name: FormText = "", password: FormText = ""
) -> Response:
    person = view.desk.passwords.invitee(secret)
    try:
        name, hashed = name_from(name), hash_of(password)
    except BadInput as error:
        return view.page("invitation.html", 400, person=person, name=name, problem=str(error))
    view.desk.passwords.accept(secret, hashed)
    view.desk.people.update(person, name=name or person.name)
    return access.sign_in(view.request, redirect("/"), person)


def sign_in_page(view: View, back: str, status: int = 200, typed: str = "", **context: Any) -> Response:
    state = view.request.app.state
    ways = {"accounts": state.access.has_accounts(), "token": bool(state.token), "oidc": bool(state.oidc)}
    return view.page("sign_in.html", status, back=back, typed=typed, ways=ways, **context)
