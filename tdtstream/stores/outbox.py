"""What an outbox keeps for each endpoint: waiting deliveries, dead ones, and notes. It holds no policy."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.errors import require_format

FORMAT = 1


class Delivery(msgspec.Struct, frozen=True, kw_only=True):
    """One decision on its way to one endpoint. Times are Unix seconds."""

    format: int = FORMAT
    decision: Decision
    since: float
    due: float
    attempts: int = 0
    held: bool = False
    error: str | None = None

    @property
    def key(self) -> str:
        """The same when a decision is read again, and sorts in story order."""
        return f"{self.decision['seq']:015d}-{self.decision['id']}"

    @property
    def cause(self) -> str:
        """Why a dead delivery was not delivered. Only a full outbox buries one that has met no error."""
        return self.error or "the outbox was full"

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def decode(stored: str | bytes) -> "Delivery":
        fields = msgspec.json.decode(stored)
        require_format("The outbox", fields["format"], FORMAT)
        return msgspec.convert(fields, Delivery)


class Note(NamedTuple):
    """Something to remember. It replaces a note with the same key unless that has a higher version."""

    version: int
    text: str = ""


class Change(msgspec.Struct, kw_only=True):
    """Applied whole or not at all, and harmless if applied twice.

    `add` leaves alone a delivery that is already waiting, and revives a dead one. `postpone` and `bury`
    touch only deliveries that are still waiting, so a dispatcher that has lost its claim brings nothing back.
    """

    add: list[Delivery] = []
    postpone: list[Delivery] = []
    bury: list[Delivery] = []
    remove: list[Delivery] = []
    notes: dict[str, Note] = {}
    now: float | None = None
    """Given with `add`, it tells a full outbox which deliveries are held for later."""


class OutboxLimits(NamedTuple):
    """For each endpoint. Past them the delivery due first dies, and the oldest dead one or note goes.

    But while those that are not yet due fill over half of a full outbox, the one due last dies: alerts under a long
    embargo must not crowd out the live ones.
    """

    waiting: int = 10_000
    dead: int = 10_000
    notes: int = 150_000


class Sizes(NamedTuple):
    waiting: int
    dead: int
    dropped: int


class Outbox(Protocol):
    """Safe for many threads and processes. Any call may raise Unavailable."""

    limits: OutboxLimits

    def apply(self, endpoint: str, change: Change) -> None: ...

    def due(self, endpoint: str, now: float, limit: int) -> list[Delivery]:
        """Waiting deliveries whose time has come, by time and then by key."""

    def dead(self, endpoint: str) -> list[Delivery]:
        """Dead deliveries, in the order of their deaths."""

    def notes(self, endpoint: str, keys: Sequence[str]) -> dict[str, Note]:
        """Those of the notes that are still kept."""

    def sizes(self, endpoint: str) -> Sizes:
        """How many deliveries wait, how many are dead, and how many dead ones were ever dropped."""

    def claim(self, endpoint: str, owner: str, now: float, until: float) -> bool:
        """Become or remain the endpoint's only dispatcher, unless another's claim outlasts `now`."""
