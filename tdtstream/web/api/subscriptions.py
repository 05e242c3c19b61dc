"""The API's routes for a person's own alerts."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
from fastapi import Request
from fastapi.responses import Response

from tdtstream.database.subscriptions import MAIL, Hours, Send, Subscription
from tdtstream.desk.selection import Selection
from tdtstream.desk.subscriptions import LONGEST_MUTE_SECONDS, SentAlert, Tested
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, Limit, api_router, parse_body
from tdtstream.web.dependencies import MyAlerts
from tdtstream.web.roles import VIEWER

router = api_router(VIEWER)


class ChannelChoice(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """`channel` is the name of one of the team's channels, or `mail` for your own address."""

    channel: str = MAIL


class NewSubscription(ChannelChoice, kw_only=True):
    """Give an `event`, which may be a watch, or a `tag`. With neither, it covers all events."""

    send: Send
    event: str = ""
    tag: str = ""


class OwnSubscription(NewSubscription, kw_only=True):
    id: str
    muted_until: datetime | None


class SubscriptionList(msgspec.Struct):
    subscriptions: list[OwnSubscription]


class Mute(msgspec.Struct, forbid_unknown_fields=True):
    """0 ends a mute."""

    mute_seconds: Annotated[float, msgspec.Meta(ge=0, le=LONGEST_MUTE_SECONDS)]


class SentAlertList(msgspec.Struct):
    alerts: list[SentAlert]


class Resent(msgspec.Struct):
    count: int


def _shown(each: Subscription) -> OwnSubscription:
    until = datetime.fromtimestamp(each.muted_until, UTC)
    return OwnSubscription(
        id=each.id,
        event=each.event,
        tag=each.tag,
        send=each.send,
        channel=each.channel,
        muted_until=until if until > datetime.now(UTC) else None,
    )


@router.get("/subscriptions", **described(SubscriptionList))
def list_subscriptions(own: MyAlerts) -> Response:
    """Your subscriptions. These routes give 409 to someone who has no account."""
    return as_json(SubscriptionList([*map(_shown, own.subscriptions())]))


@router.post("/subscriptions", **described(OwnSubscription, NewSubscription, 201))
def add_subscription(request: Request, own: MyAlerts, body: Body) -> Response:
    """Subscribe. Doing so again changes nothing. Mail gives 409 until a mail server is set up."""
    given = parse_body(body, NewSubscription)
    added = own.subscribe(Selection(given.event, given.tag), given.send, given.channel, str(request.base_url))
    return as_json(_shown(added), 201)


@router.patch("/subscriptions/{subscription_id}", **described(OwnSubscription, Mute))
def mute_subscription(own: MyAlerts, subscription_id: str, body: Body) -> Response:
    """Mute one of your subscriptions for a while."""
    own.mute([own.get(subscription_id)], parse_body(body, Mute).mute_seconds)
    return as_json(_shown(own.get(subscription_id)))


@router.delete("/subscriptions/{subscription_id}", **described(status=204))
def remove_subscription(own: MyAlerts, subscription_id: str) -> Response:
    """Unsubscribe. The subscription's waiting alerts are not sent."""
    own.unsubscribe([own.get(subscription_id)])
    return Response(status_code=204)


@router.get("/alerts/hours", **described(Hours))
def get_alert_hours(own: MyAlerts) -> Response:
    """The hour of your briefing, your quiet hours, and your time zone."""
    return as_json(own.hours())


@router.put("/alerts/hours", **described(Hours, Hours))
def put_alert_hours(own: MyAlerts, body: Body) -> Response:
    """Replace your hours. With no `time_zone`, yours stays as it is."""
    own.set_hours(parse_body(body, Hours))
    return as_json(own.hours())


@router.get("/alerts/sent", **described(SentAlertList))
def list_sent_alerts(own: MyAlerts, limit: Limit = 100) -> Response:
    """What was sent to you and to the channels of your subscriptions, and what failed and why. The latest is first."""
    return as_json(SentAlertList(own.sent(limit)))


@router.post("/alerts/test", **described(Tested, ChannelChoice))
def send_test_alert(request: Request, own: MyAlerts, body: Body) -> Response:
    """Send a test alert, and wait up to ten seconds for its outcome."""
    return as_json(own.send_test(parse_body(body or b"{}", ChannelChoice).channel, str(request.base_url)))


@router.post("/alerts/resend", **described(Resent, ChannelChoice))
def resend_alerts(own: MyAlerts, body: Body) -> Response:
    """Queue your failed alerts again. An admin may also do so for a channel."""
    return as_json(Resent(own.resend(parse_body(body or b"{}", ChannelChoice).channel)))
