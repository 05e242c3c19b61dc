"""The API's routes for the mail server and the team's channels. No answer holds a secret."""

import msgspec
from fastapi import Request
from fastapi.responses import Response

from tdtstream.alerts.channels import ListedChannel, ListedMailServer
from tdtstream.alerts.endpoints_file import Channel
from tdtstream.alerts.smtp import MailServer
from tdtstream.core.errors import NotFound
from tdtstream.desk import subscriptions
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, api_router, parse_body
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.roles import ADMIN, VIEWER

router = api_router(ADMIN)


class ChannelList(msgspec.Struct):
    """`mail` says whether a mail server is set up."""

    mail: bool
    channels: list[ListedChannel]


@router.get("/channels", dependencies=VIEWER, **described(ChannelList))
def list_channels(desk: TheDesk) -> Response:
    """Where a subscription can be sent."""
    listing = desk.channels.listing()
    return as_json(ChannelList(bool(listing.mail), listing.channels))


@router.put("/channels/{name}", **described(ListedChannel, Channel))
def put_channel(request: Request, desk: TheDesk, name: str, body: Body) -> Response:
    """Add a channel, or replace its URL. One that the alerts file sets gives 409."""
    channel = parse_body(body, Channel)
    desk.channels.set_channel(name, channel)
    desk.channels.note_desk_url(str(request.base_url), replacing=False)
    return as_json(ListedChannel(name, channel.type, in_file=False))


@router.delete("/channels/{name}", **described(status=204))
def remove_channel(desk: TheDesk, name: str) -> Response:
    """Remove a channel, and every subscription to it."""
    subscriptions.remove_channel(desk, name)
    return Response(status_code=204)


@router.get("/mail-server", **described(ListedMailServer))
def get_mail_server(desk: TheDesk) -> Response:
    """The mail server's settings, without its password."""
    if (server := desk.channels.listing().mail) is None:
        raise NotFound("no mail server is set up")
    return as_json(server)


@router.put("/mail-server", **described(ListedMailServer, MailServer))
def put_mail_server(request: Request, desk: TheDesk, body: Body) -> Response:
    """Set up the mail server. If the alerts file sets one, this gives 409."""
    desk.channels.set_mail_server(parse_body(body, MailServer))
    desk.channels.note_desk_url(str(request.base_url), replacing=False)
    return get_mail_server(desk)


@router.delete("/mail-server", **described(status=204))
def remove_mail_server(desk: TheDesk) -> Response:
    """Remove the mail server. Subscriptions stay, and their alerts fail until another is set up."""
    desk.channels.set_mail_server(None)
    return Response(status_code=204)
