"""A delivery is one alert on its way to one endpoint. Its row stays afterwards, as the record of what was sent."""

from enum import IntEnum
from typing import Any, Literal

import msgspec
from msgspec.structs import replace
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text, text

from tdtstream.core.decision import Decision, Kind
from tdtstream.core.errors import require_format
from tdtstream.database.columns import Hashed, metadata

FORMAT = 1
_TITLE_LENGTH = 200

State = Literal["waiting", "standby", "dead", "sent", "suppressed", "rejected", "dropped"]
"""A `standby` match is not news to its endpoint. It is sent only if its development's first alert is
`rejected` before being sent. A `dead` delivery is no longer retried, and is `dropped` once it is too old to
resend.
"""
UNSENT: tuple[State, ...] = ("waiting", "standby", "dead")
"""The states in which the whole alert is kept, since it may yet be sent."""


class Progress(IntEnum):
    """How far a delivery has got. It never goes back."""

    UNTRIED = 0
    ATTEMPTED = 1
    """The endpoint may have it, but has not acknowledged it."""
    PARTLY_DELIVERED = 2
    DELIVERED = 3


OF_SUBSCRIBER = text("substr(endpoint, 1, 1) IN ('@', '#')")
"""True for a subscriber's outbox: see `subscriptions.outbox_of`.

A query must contain this exact SQL to use the two partial indexes.
"""
_PARTIAL: dict[str, Any] = {"sqlite_where": OF_SUBSCRIBER, "postgresql_where": OF_SUBSCRIBER}

deliveries = Table(
    "deliveries",
    metadata,
    Column("endpoint", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("state", Text, nullable=False),
    # For a waiting row, `time` is when it is due. For any other, it is when the row stopped waiting.
    Column("time", Double, nullable=False),
    Column("since", Double, nullable=False),
    Column("progress", Integer, nullable=False),
    Column("new", Boolean, nullable=False),  # see `Delivery.is_news`
    Column("story", Hashed, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("copy_of", Hashed),
    Column("development", Hashed),
    Column("outlets", Integer),
    Column("byline", Hashed),
    Column("gist", LargeBinary, nullable=False),  # a `Gist` in MessagePack
    Column("delivery", LargeBinary),  # a `Delivery` in JSON, while it is UNSENT
    Index("deliveries_by_state", "endpoint", "state", "time", "key"),
    Index("deliveries_by_story", "endpoint", "story"),
    Index("deliveries_by_original", "endpoint", "copy_of"),
    Index("deliveries_by_development", "endpoint", "development", "seq"),
    Index("deliveries_by_byline", "endpoint", "byline", "seq"),
    Index("subscribers_by_time", "state", "time", **_PARTIAL),
    Index("subscribers_by_story", "story", **_PARTIAL),
)


class Delivery(msgspec.Struct, frozen=True, kw_only=True):
    """One decision on its way to one endpoint. Times are Unix seconds."""

    format: int = FORMAT
    decision: Decision
    since: float
    """When it first became due."""
    due: float
    attempts: int = 0
    held: bool = False
    """It has been postponed for a digest or a briefing."""
    kept_quiet: bool = False
    """It has been postponed to the end of quiet hours."""
    error: str | None = None
    reached: tuple[str, ...] = ()
    """Hashes of the recipients that already have it. A retry skips them."""
    only_major: bool = False
    """Its endpoint wanted only major matches when it was queued."""

    @property
    def is_news(self) -> bool:
        """Whether the match is new or, with `only_major`, major.

        Decisions of earlier releases have no `major` field, so `new` is used for them.
        """
        new = self.decision.get("new", False)
        return self.decision.get("major", new) if self.only_major else new

    def promoted(self, now: float, held: bool) -> "Delivery":
        """Return this standby delivery as the first alert of its development, due now."""
        decision: Decision = {**self.decision, "new": True}
        if self.only_major:
            decision["major"] = True
        return replace(self, decision=decision, since=now, due=now, held=held)

    @property
    def key(self) -> str:
        return delivery_key(self.decision["seq"], self.decision["id"])

    @staticmethod
    def decode(stored: str | bytes) -> "Delivery":
        fields = msgspec.json.decode(stored)
        require_format("The outbox", fields["format"], FORMAT)
        return msgspec.convert(fields, Delivery)

    def row(self, endpoint: str, state: State) -> dict[str, Any]:
        decision = self.decision
        return {
            "endpoint": endpoint,
            "key": self.key,
            "state": state,
            "time": self.due,
            "since": self.since,
            "progress": int(Progress.PARTLY_DELIVERED if self.reached else Progress.UNTRIED),
            "new": self.is_news,
            "story": decision["story_id"],
            "seq": decision["seq"],
            "copy_of": decision["copy_of"],
            "development": development_of(decision),
            "outlets": decision.get("outlets"),
            "byline": byline_of(decision),
            "gist": msgspec.msgpack.encode(Gist.of(decision)),
            "delivery": msgspec.json.encode(self) if state in UNSENT else None,
        }


class Gist(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The part of an alert that is kept after it has been sent."""

    story_id: str
    seq: int
    kind: Kind = "live"
    event_id: str | None = None
    answer: str = "YES"
    title: str = ""
    copy_of: str | None = None
    byline: str | None = None

    @classmethod
    def of(cls, decision: Decision) -> "Gist":
        return cls(
            story_id=decision["story_id"],
            seq=decision["seq"],
            kind=decision["kind"],
            event_id=decision["event_id"],
            answer=decision["decision"],
            title=decision["title"][:_TITLE_LENGTH],
            copy_of=decision["copy_of"],
            byline=byline_of(decision),
        )


class Entry(msgspec.Struct, frozen=True, gc=False):
    """What became of one delivery."""

    gist: Gist
    key: str = ""
    state: State = "suppressed"
    progress: int = Progress.UNTRIED
    new: bool = False


def delivery_key(seq: int, decision_id: str) -> str:
    """A key that sorts in story order. A decision that is read again gets the same key."""
    return f"{seq:015d}-{decision_id}"


def development_of(decision: Decision) -> str | None:
    """A key for the match's development that is unique across events."""
    development = decision.get("development")
    return development and f"{development}/{decision['event_id']}"


def byline_of(decision: Decision) -> str | None:
    """A key that an event's matches share if they come from the same source on the same day."""
    if decision["decision"] == "NO" or not (decision["source"] and decision["event_id"]):
        return None
    return "\n".join([decision["event_id"], decision["source"], (decision["published"] or "")[:10]])
