"""The archive: a bounded index, by event, of each YES and each retraction."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import msgspec

from tdtstream.core.decision import FORMAT, Decision
from tdtstream.core.errors import require_format

RETRACTIONS = ""
"""They have no event, and are filed under this id, which no event can have."""

NEWEST = 2**53


class Bounds(NamedTuple):
    """Past either bound, the decisions that were filed first go."""

    per_event: int = 5_000
    total_bytes: int = 128 * 2**20


class Filed(NamedTuple):
    number: int
    """Rises with each decision that is filed."""
    decision: Decision


class Archive(Protocol):
    """Safe for threads. Any call may raise Unavailable."""

    def add(self, decisions: Iterable[Decision]) -> None:
        """File the decisions that are `worth_filing`, except those whose ids are there already."""

    def forget(self, event_id: str) -> None: ...

    def of(self, event_id: str, before: int = NEWEST, limit: int = -1) -> list[Filed]:
        """An event's decisions below a number, the last filed first."""

    def after(self, number: int, limit: int) -> list[Filed]:
        """All events' decisions above a number, in the order filed."""

    def last(self) -> int:
        """The last number given out."""

    def latest(self) -> dict[str, int]:
        """Each event's highest number."""


def worth_filing(decisions: Iterable[Decision]) -> list[tuple[str, str, bytes]]:
    """The id, the event and the JSON of each YES and retraction."""
    return [
        (decision["id"], decision["event_id"] or RETRACTIONS, msgspec.json.encode(decision))
        for decision in decisions
        if decision["decision"] == "YES" or decision["kind"] == "retraction"
    ]


def filed(number: int, packed: bytes) -> Filed:
    decision: Decision = msgspec.json.decode(packed)
    require_format("an archived decision", decision["format"], FORMAT)
    return Filed(number, decision)
