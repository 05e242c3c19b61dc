"""The archive: a bounded index, by event, of each YES, correction and retraction."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import msgspec

from tdtstream.core.decision import FORMAT, Decision
from tdtstream.core.errors import require_format
from tdtstream.stores.base import key

RETRACTIONS = ""
"""They have no event, and are filed under this id, which no event can have."""

NEWEST = 2**53
"""Above every decision's number."""
ALL = -1
"""As a limit."""

_LONGEST_TEXT = 1_000
_LONGEST_URL = 4_096


class Bounds(NamedTuple):
    """Past either bound, the decisions that were filed first go.

    Each takes with it those that it overtook, which would otherwise stand again: the ones on earlier versions of
    its story, for its own event or, if it is a retraction, for any.
    """

    per_event: int = 5_000
    total_bytes: int = 128 * 2**20


class Filed(NamedTuple):
    number: int
    """Rises with each decision that is filed."""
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
    """Of the decisions on one story, the one with the highest seq rules.

    Safe for threads. Any call may raise Unavailable.
    """

    def add(self, decisions: Iterable[Decision]) -> None:
        """File the decisions that are `worth_filing`, except those whose ids are there already.

        A developed decision takes the place, and the number, of a plain one with its id.
        """

    def discard(self, decision_ids: Sequence[str]) -> None:
        """Unfile these decisions, as when the past is decided again. They can be filed anew."""

    def forget(self, event_id: str) -> None: ...

    def of(self, event_id: str, before: int = NEWEST, limit: int = ALL) -> list[Filed]:
        """An event's decisions below a number, the last filed first."""

    def after(self, number: int, limit: int) -> list[Filed]:
        """All events' decisions above a number, in the order filed."""

    def last(self) -> int:
        """The last number given out."""

    def latest(self) -> dict[str, int]:
        """Each event's highest number."""


def worth_filing(decisions: Iterable[Decision]) -> list[Row]:
    """Each YES, correction and retraction. A successor only repeats an earlier match."""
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
    """Whatever a story's sender can make long is cut or left out, so that one story cannot fill the archive."""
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
