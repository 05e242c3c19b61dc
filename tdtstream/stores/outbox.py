"""The outbox stores waiting deliveries, dead deliveries and notes for each endpoint. `alerts` holds the policy."""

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
    """It has been postponed for a digest or a briefing."""
    error: str | None = None
    reached: tuple[str, ...] = ()
    """Hashes of the recipients that already have it. A retry skips them."""

    @property
    def key(self) -> str:
        """The same when a decision is read again, and sorts in story order."""
        return f"{self.decision['seq']:015d}-{self.decision['id']}"

    @property
    def cause(self) -> str:
        """Why a dead delivery was not delivered. One without an error was pushed out of a full outbox."""
        return self.error or "the outbox was full"

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def decode(stored: str | bytes) -> "Delivery":
        fields = msgspec.json.decode(stored)
        require_format("The outbox", fields["format"], FORMAT)
        return msgspec.convert(fields, Delivery)


class Note(NamedTuple):
    """A fact stored under a key. It replaces the note with the same key unless that note has a higher version."""

    version: int
    text: str = ""


class Change(msgspec.Struct, kw_only=True):
    """Applied whole or not at all, and harmless if applied twice.

    `add` skips a delivery that is already waiting, and revives a dead one. `postpone`, and `bury`, which marks as dead,
    touch only deliveries that are still waiting, so a dispatcher that has lost its claim brings nothing back.
    """

    add: list[Delivery] = []
    postpone: list[Delivery] = []
    bury: list[Delivery] = []
    remove: list[Delivery] = []
    notes: dict[str, Note] = {}
    now: float | None = None
    """Given with `add`, so that a full outbox can tell which deliveries are not yet due."""


class OutboxLimits(NamedTuple):
    """Limits for each endpoint. Past them, the delivery due first dies, or the oldest dead delivery or note goes.

    If over half of a full outbox is not yet due, the delivery that is due last dies instead, so that alerts under a
    long embargo cannot crowd out live ones.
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
        """The notes that exist under these keys."""

    def sizes(self, endpoint: str) -> Sizes:
        """How many deliveries wait, how many are dead, and how many dead ones were ever dropped."""

    def claim(self, endpoint: str, owner: str, now: float, until: float) -> bool:
        """Become or remain the endpoint's only dispatcher, unless another's claim outlasts `now`."""
