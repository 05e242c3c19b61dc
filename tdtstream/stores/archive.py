"""The archive: a bounded store of each event's matches and corrections, and of retractions. The desk reads it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import msgspec

from tdtstream.core.decision import FORMAT, Decision
from tdtstream.core.errors import require_format
from tdtstream.stores.base import key

RETRACTIONS = ""
"""Retractions have no event, so they are stored under this id, which no event can have."""

NEWEST = 2**53
"""Above every decision's number."""
ALL = -1
"""The `limit` that means no limit."""

_LONGEST_TEXT = 1_000
_LONGEST_URL = 4_096


class Bounds(NamedTuple):
    """When either bound is passed, the oldest decisions are deleted.

    Deleting a decision also deletes the decisions that it superseded, which would otherwise count again: those on
    earlier versions of its story, for the same event or, if it is a retraction, for any event.
    """

    per_event: int = 5_000
    total_bytes: int = 128 * 2**20


class Filed(NamedTuple):
    number: int
    """Increases with each decision that is stored."""
    decision: Decision


class Row(NamedTuple):
    """A decision as it is stored."""

    id: str
    event: str
    story: int
    """The `key` of its story's id."""
    seq: int
    developed: int
    """1 if it has passed the develop stage, else 0."""
    packed: bytes


class Archive(Protocol):
    """Among the decisions on one story, the one with the highest seq is current.

    Safe for threads. Any call may raise Unavailable.
    """

    def add(self, decisions: Iterable[Decision]) -> None:
        """Store the decisions that are `worth_filing`, except those whose ids are stored already.

        A decision that has passed the develop stage replaces one with the same id that has not, and keeps its number.
        """

    def discard(self, decision_ids: Sequence[str]) -> None:
        """Delete these decisions, as when past stories are decided again. They can be added again later."""

    def forget(self, event_id: str) -> None: ...

    def of(self, event_id: str, before: int = NEWEST, limit: int = ALL) -> list[Filed]:
        """An event's decisions with numbers below `before`, the newest first."""

    def after(self, number: int, limit: int) -> list[Filed]:
        """All events' decisions with numbers above this one, the oldest first."""

    def last(self) -> int:
        """The last number given out."""

    def latest(self) -> dict[str, int]:
        """Each event's highest number."""


def worth_filing(decisions: Iterable[Decision]) -> list[Row]:
    """The rows for each YES, correction and retraction. A successor is left out, since it repeats an earlier match."""
    return [
        Row(
            decision["id"],
            decision["event_id"] or RETRACTIONS,
            key(decision["story_id"]),
            decision["seq"],
            int("development" in decision),
            msgspec.json.encode(_shortened(decision)),
        )
        for decision in decisions
        if decision["kind"] in ("correction", "retraction")
        or (decision["decision"] == "YES" and decision["kind"] != "successor")
    ]


def _shortened(decision: Decision) -> Decision:
    """Truncate or drop the fields that a story's sender can make long, so that one story cannot fill the archive."""
    short = decision.copy()
    short.pop("carried", None)
    short["title"] = decision["title"][:_LONGEST_TEXT]
    short["source"] = decision["source"] and decision["source"][:_LONGEST_TEXT]
    if "sentence" in decision:
        short["sentence"] = decision["sentence"][:_LONGEST_TEXT]
    if len(decision["url"] or "") > _LONGEST_URL:
        short["url"] = None
    return short


def filed(number: int, packed: bytes) -> Filed:
    decision: Decision = msgspec.json.decode(packed)
    require_format("an archived decision", decision["format"], FORMAT)
    return Filed(number, decision)
