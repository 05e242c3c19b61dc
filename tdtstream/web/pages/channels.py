"""The Channels page, on which an admin sets up the mail server and the team's channels."""

from typing import Any, TypeVar

import msgspec
from fastapi import APIRouter
from fastapi.responses import Response

from tdtstream.alerts.endpoints_file import Channel
from tdtstream.alerts.smtp import MailServer
from tdtstream.core.errors import BadInput
from tdtstream.database.subscriptions import Subscriptions
from tdtstream.desk import subscriptions
from tdtstream.web.pages.view import FormText, TheView, View, redirect
from tdtstream.web.roles import ADMIN

T = TypeVar("T")

router = APIRouter(prefix="/channels", dependencies=ADMIN)


@router.get("")
def show_channels(view: TheView) -> Response:
    return _page(view)


@router.post("/mail")
def set_mail_server(
    view: TheView,
    host: FormText = "",
    port: FormText = "",
    security: FormText = "starttls",
    user: FormText = "",
    password: FormText = "",
    sender: FormText = "",
) -> Response:
    typed = {"host": host, "port": port, "security": security, "user": user, "sender": sender}
    given = {name: value.strip() for name, value in typed.items() if value.strip()}
    try:
        view.desk.channels.set_mail_server(_converted(given | {"password": password}, MailServer))
    except BadInput as error:
        return _page(view, 400, problem=str(error), typed=typed)
    return _saved(view)


@router.post("/mail/remove")
def remove_mail_server(view: TheView) -> Response:
    view.desk.channels.set_mail_server(None)
    return redirect("/channels", done="saved")


@router.post("")
def set_channel(view: TheView, name: FormText = "", kind: FormText = "slack", url: FormText = "") -> Response:
    try:
        view.desk.channels.set_channel(
            name.strip().lstrip("#"), _converted({"type": kind, "url": url}, Channel)
        )
    except BadInput as error:
        return _page(view, 400, problem=str(error), typed={"name": name, "kind": kind})
    return _saved(view)


@router.post("/remove")
def remove_channel(view: TheView, channel: FormText) -> Response:
    subscriptions.remove_channel(view.desk, channel)
    return redirect("/channels", done="channel-removed")


def _converted(fields: dict[str, str], kind: type[T]) -> T:
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$.")
        raise BadInput(f"the {field.rstrip('`')} is not valid" if field else cause.replace("`", "")) from None


def _saved(view: View) -> Response:
    view.desk.channels.note_desk_url(str(view.request.base_url), replacing=True)
    return redirect("/channels", done="saved")


def _page(view: View, status: int = 200, **context: Any) -> Response:
    desk = view.desk
    shared: dict[str, Any] = {"counts": Subscriptions(desk.backend.database).counts(), "typed": {}}
    shared |= {"listing": desk.channels.listing(), "failing": subscriptions.failing(desk)}
    return view.page("channels.html", status, **shared | context)
