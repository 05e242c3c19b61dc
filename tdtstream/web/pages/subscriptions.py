"""Each person's Alerts page, the buttons that subscribe, and the page that a mail's link to unsubscribe opens."""

from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import msgspec
from fastapi import APIRouter, Form
from fastapi.responses import Response

from tdtstream.core.errors import BadInput, NotFound
from tdtstream.database.subscriptions import MAIL, Hours, Send, Subscription, Subscriptions
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection
from tdtstream.desk.subscriptions import OwnAlerts, name_of
from tdtstream.web.dependencies import MyAlerts, Selected, TheUser
from tdtstream.web.pages.view import FormFlag, FormText, TheView, View, redirect
from tdtstream.web.roles import PUBLIC, VIEWER

router = APIRouter(dependencies=VIEWER)

_SENT_SHOWN = 50


class _Row(NamedTuple):
    name: str
    subscription: Subscription
    muted_until: datetime | None


@router.get("/alerts")
def show_alerts(view: TheView, user: TheUser, selection: Selected) -> Response:
    """The form for a new subscription offers the selected event or tag."""
    if not user.id:
        return view.page("alerts_need_account.html")
    return _page(view, OwnAlerts(view.desk, user), selection)


@router.post("/alerts/subscribe")
def subscribe(
    view: TheView,
    own: MyAlerts,
    send: Annotated[Send, Form()],
    topic: FormText = "",
    channel: FormText = MAIL,
    back: FormText = "/alerts",
) -> Response:
    """`topic` is a selection, written as a query."""
    chosen = dict(parse_qsl(topic))
    selection = Selection(chosen.get("event", ""), chosen.get("tag", ""))
    own.subscribe(selection, send, channel, str(view.request.base_url), str(view.zone))
    return _back(back, "subscribed")


@router.post("/alerts/unsubscribe")
def unsubscribe(own: MyAlerts, subscription: FormText, back: FormText = "/alerts") -> Response:
    own.unsubscribe([each for each in own.subscriptions() if each.id == subscription])
    return _back(back, "unsubscribed")


@router.post("/alerts/mute")
def mute(own: MyAlerts, hours: Annotated[int, Form()], subscription: FormText = "") -> Response:
    """With no `subscription`, it mutes them all."""
    own.mute([own.get(subscription)] if subscription else own.subscriptions(), hours * 3600)
    return redirect("/alerts", done="muted" if hours else "unmuted")


@router.post("/alerts/hours")
def set_hours(
    view: TheView, own: MyAlerts, briefing_at: FormText, quiet_from: FormText = "", quiet_until: FormText = ""
) -> Response:
    given = {"briefing_at": briefing_at, "quiet_from": quiet_from or None, "quiet_until": quiet_until or None}
    try:
        own.set_hours(msgspec.convert(given, Hours), str(view.zone))
    except msgspec.ValidationError as error:
        raise BadInput("write a time as HH:MM, such as 07:00" if "$." in str(error) else str(error)) from None
    return redirect("/alerts", done="saved")


@router.post("/alerts/test")
def send_test(view: TheView, own: MyAlerts, channel: FormText = MAIL, back: FormText = "/alerts") -> Response:
    tested = own.send_test(channel, str(view.request.base_url))
    if tested.state == "failed":
        return _page(view, own, Selection(), 502, problem=f"the test failed: {tested.error}")
    return _back(back, f"test-{tested.state}")


@router.post("/alerts/resend")
def resend(own: MyAlerts, channel: FormText = MAIL, back: FormText = "/alerts") -> Response:
    return _back(back, "resent" if own.resend(channel) else "unchanged")


@router.get("/unsubscribe/{secret}", dependencies=PUBLIC)
def offer_to_unsubscribe(view: TheView, secret: str) -> Response:
    """It changes nothing, because mail scanners fetch every link."""
    own, ended = _link(view.desk, secret)
    return _link_page(view, own, ended, has_ended=False)


@router.post("/unsubscribe/{secret}", dependencies=PUBLIC)
def unsubscribe_by_link(view: TheView, secret: str, everything: FormFlag = False) -> Response:
    """Mail programs post here too, and RFC 8058 forbids a redirect in answer."""
    own, ended = _link(view.desk, secret)
    ended = _by_mail(own) if everything else ended
    own.unsubscribe(ended)
    return _link_page(view, own, ended, has_ended=True)


def _link(desk: Desk, secret: str) -> tuple[OwnAlerts, list[Subscription]]:
    link = Subscriptions(desk.backend.database).link(secret)
    if not (link and (person := desk.people.get(link[0]))):
        raise NotFound("this link no longer works. To change your alerts, sign in and open the Alerts page")
    return OwnAlerts(desk, person), link[1]


def _link_page(view: View, own: OwnAlerts, ended: list[Subscription], *, has_ended: bool) -> Response:
    others = len(set(_by_mail(own)) - set(ended))
    return view.page("unsubscribe.html", rows=_rows(view.desk, ended), others=others, has_ended=has_ended)


def _by_mail(own: OwnAlerts) -> list[Subscription]:
    return [each for each in own.subscriptions() if each.channel == MAIL]


def _back(address: str, done: str) -> Response:
    path, _, query = address.partition("?")
    kept = urlencode([pair for pair in parse_qsl(query) if pair[0] != "done"])
    return redirect(f"{path}?{kept}" if kept else path, done=done)


def _rows(desk: Desk, subscriptions: list[Subscription]) -> list[_Row]:
    now = datetime.now(UTC)
    rows = [
        _Row(name_of(desk, each), each, until if until > now else None)
        for each in subscriptions
        for until in [datetime.fromtimestamp(each.muted_until, UTC)]
    ]
    return sorted(rows, key=lambda row: row.name.casefold())


def _page(view: View, own: OwnAlerts, selection: Selection, status: int = 200, **context: Any) -> Response:
    desk, rows = view.desk, _rows(view.desk, own.subscriptions())
    return view.page(
        "alerts.html",
        status,
        rows=rows,
        hours=own.hours(),
        sent=own.sent(_SENT_SHOWN),
        channels=desk.channels.listing().names,
        selection=selection,
        selection_title=selection.title(desk),
        tags=desk.catalogue.tags(),
        **context,
    )
