"""The mail server and the team's channels, which an admin sets up on the desk or in the alerts file.

What is set up on the desk is stored in the database. The alerts file's secrets stay in the process that reads it,
which publishes only a listing. So any process can list the channels, but only one that delivers alerts can send.
"""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec.structs import replace

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.endpoints_file import MAX_ENDPOINTS, Channel, WatchedEndpoints
from tdtstream.alerts.smtp import MailServer, Security
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.formats import unpack
from tdtstream.database.base import Database
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.subscriptions import MAIL

FORMAT = 1
KIND = "channels"


class ListedMailServer(msgspec.Struct, frozen=True, kw_only=True):
    """A mail server's settings, without its password."""

    host: str
    sender: str
    security: Security
    port: int | None
    user: str
    has_password: bool
    in_file: bool
    """It is set in the alerts file, and can only be changed there."""


class ListedChannel(msgspec.Struct, frozen=True):
    """A channel, without its URL."""

    name: str
    type: Literal["slack", "apprise"]
    in_file: bool


class Listing(msgspec.Struct, frozen=True):
    """What alerts can be sent through. It holds no secret."""

    mail: ListedMailServer | None = None
    channels: list[ListedChannel] = []

    @property
    def names(self) -> list[str]:
        """Where a subscription can be sent."""
        return [MAIL] * bool(self.mail) + [each.name for each in self.channels]

    @staticmethod
    def of(mail: MailServer | None, channels: dict[str, Channel], *, in_file: bool) -> "Listing":
        listed = [ListedChannel(name, channel.type, in_file) for name, channel in channels.items()]
        if mail is None:
            return Listing(None, listed)
        fields = msgspec.structs.asdict(mail)
        has_password = bool(fields.pop("password"))
        return Listing(ListedMailServer(**fields, has_password=has_password, in_file=in_file), listed)


class _Saved(msgspec.Struct, frozen=True):
    format: int = FORMAT
    mail: MailServer | None = None
    channels: dict[str, Channel] = {}
    in_file: Listing = Listing()
    desk_url: str = ""


class Channels:
    """Safe for threads. Nothing is cached, so a change that any process makes holds at once. The file takes precedence.

    To send, pass the process's `endpoints`, which may come from an alerts file, and its `--desk-url`.
    """

    def __init__(self, database: Database, endpoints: Iterable[Endpoint] = (), desk_url: str = "") -> None:
        self._database, self._documents, self._desk_url = database, DatabaseDocuments(database), desk_url
        self._file = endpoints if isinstance(endpoints, WatchedEndpoints) else None

    def listing(self) -> Listing:
        saved = self._read()
        own = Listing.of(saved.mail, saved.channels, in_file=False)
        by_name = {each.name: each for each in own.channels + saved.in_file.channels}
        return Listing(saved.in_file.mail or own.mail, [by_name[name] for name in sorted(by_name)])

    # Sending

    def mail_server(self) -> MailServer | None:
        return (self._file and self._file.current().mail) or self._read().mail

    def endpoint(self, name: str) -> Endpoint | None:
        """A channel, as an endpoint that `Transport` can send to."""
        channel = (self._file and self._file.current().channels.get(name)) or self._read().channels.get(name)
        return channel.endpoint(name, self.desk_url()) if channel else None

    def desk_url(self) -> str:
        """The desk's address, for links. Unless it is configured, it is the last one given to `note_desk_url`."""
        in_file = self._file and self._file.current().desk_url
        return (in_file or self._desk_url or self._read().desk_url).rstrip("/")

    def publish_file(self) -> None:
        """Let other processes list what this one's alerts file sets up."""
        file = self._file and self._file.current()
        listing = Listing.of(file.mail, file.channels, in_file=True) if file else Listing()
        if listing != self._read().in_file:
            self._change(in_file=listing)

    # Setting up

    def set_mail_server(self, server: MailServer | None) -> None:
        """With a `user` and no `password`, the saved password is kept. Raises BadInput or Conflict.

        It is kept only for the same server, since an admin could otherwise read it by naming a server of their own.
        """
        with self._database.writing(KIND):
            saved = self._read()
            if saved.in_file.mail:
                raise Conflict("the mail server is set in the alerts file, so change it there")
            if server and server.user and not server.password:
                if not saved.mail or replace(saved.mail, sender=server.sender, password="") != server:
                    raise BadInput(
                        "give the password: a saved one is kept only if nothing but the sender changes"
                    )
                server = replace(server, password=saved.mail.password)
            self._change(mail=server)

    def set_channel(self, name: str, channel: Channel) -> None:
        """Add a channel, or replace it. Raises BadInput or Conflict."""
        try:
            channel.endpoint(name)
        except ValueError as error:
            raise BadInput(str(error)) from None
        with self._database.writing(KIND):
            channels = self._changeable(name) | {name: channel}
            if len(channels) > MAX_ENDPOINTS:
                raise BadInput(f"there can be at most {MAX_ENDPOINTS} channels")
            self._change(channels=channels)

    def remove_channel(self, name: str) -> None:
        """Raises NotFound or Conflict."""
        with self._database.writing(KIND):
            channels = self._changeable(name)
            if channels.pop(name, None) is None:
                raise NotFound(f"there is no channel {name!r}")
            self._change(channels=channels)

    def note_desk_url(self, url: str, *, replacing: bool) -> None:
        """Remember the address at which someone has reached the desk."""
        if (known := self._read().desk_url) != url and (replacing or not known):
            self._change(desk_url=url)

    def _changeable(self, name: str) -> dict[str, Channel]:
        saved = self._read()
        if any(each.name == name for each in saved.in_file.channels):
            raise Conflict(f"the channel {name} is set in the alerts file, so change it there")
        return saved.channels

    def _read(self) -> _Saved:
        stored = self._documents.get(KIND, "settings")
        return unpack(stored, _Saved, "the channels' settings", FORMAT, json=True) if stored else _Saved()

    def _change(self, **fields: object) -> None:
        with self._database.writing(KIND):
            self._documents.put(KIND, "settings", msgspec.json.encode(replace(self._read(), **fields)))
