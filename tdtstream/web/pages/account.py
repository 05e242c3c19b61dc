"""Each person's Account page: their name, their password and their API tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends
from fastapi.responses import Response

from tdtstream.core.errors import BadInput, NotFound, TooManyAttempts
from tdtstream.core.person import Person, name_from
from tdtstream.database.passwords import hash_of
from tdtstream.web.dependencies import TheAccess, TheUser
from tdtstream.web.pages.view import FormText, TheView, View, redirect
from tdtstream.web.roles import VIEWER

router = APIRouter(prefix="/account", dependencies=VIEWER)


async def _holder(user: TheUser) -> Person:
    if not user.id:
        raise NotFound("you are using the desk without an account")
    return user


Holder = Annotated[Person, Depends(_holder)]


@router.get("")
def show_account(view: TheView, user: TheUser) -> Response:
    return _page(view, user) if user.id else redirect("/people")


@router.post("/name")
def change_name(view: TheView, user: Holder, name: FormText = "") -> Response:
    try:
        view.desk.people.update(user, name=name_from(name))
    except BadInput as error:
        return _page(view, user, 400, problem=str(error))
    return redirect("/account", done="saved")


@router.post("/password")
def change_password(
    view: TheView, access: TheAccess, user: Holder, current: FormText = "", password: FormText = ""
) -> Response:
    try:
        hashed = hash_of(password)
        if view.desk.passwords.check(user.address, current) is None:
            raise BadInput("your current password is wrong")
    except (BadInput, TooManyAttempts) as error:
        return _page(view, user, 400 if isinstance(error, BadInput) else 429, problem=str(error))
    view.desk.passwords.set(user, hashed)
    return access.sign_in(view.request, redirect("/account", done="password-changed"), user)


@router.post("/sessions/end")
def end_other_sessions(view: TheView, access: TheAccess, user: Holder) -> Response:
    view.desk.credentials.revoke_all("session", user)
    return access.sign_in(view.request, redirect("/account", done="sessions-ended"), user)


@router.post("/tokens")
def add_token(view: TheView, user: Holder, name: FormText = "") -> Response:
    """The name must be new, so that reloading the page does not make a second token."""
    try:
        if any(token.name == name_from(name) for token in view.desk.credentials.tokens(user)):
            raise BadInput("you already have a token with that name")
        return _page(view, user, new_token=view.desk.credentials.new_token(user, name))
    except BadInput as error:
        return _page(view, user, 400, problem=str(error))


@router.post("/tokens/revoke")
def revoke_token(view: TheView, user: Holder, token: FormText) -> Response:
    view.desk.credentials.revoke_token(user, token)
    return redirect("/account", done="token-revoked")


def _page(view: View, user: Person, status: int = 200, new_token: str = "", **context: Any) -> Response:
    tokens, has_password = view.desk.credentials.tokens(user), bool(view.desk.people.password_hash(user))
    return view.page(
        "account.html", status, tokens=tokens, new_token=new_token, has_password=has_password, **context
    )
