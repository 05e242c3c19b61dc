"""Each event's history: what people have changed, and who they were."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, ColumnElement, Table, Text, func, select

from tdtstream.core.person import Person
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, Hashed, metadata

KEPT = 2_000
"""How many of an event's latest changes are kept."""
LIVE = ""

Action = Literal[
    "registered",
    "removed",
    "restored",
    "redecided",
    "set",
    "example",
    "counter-example",
    "example-removed",
    "yes",
    "no",
    "undo",
]

history = Table(
    "event_history",
    metadata,
    Column("event", Hashed, primary_key=True),
    Column("time", BigInteger, primary_key=True),  # in nanoseconds since 1970
    Column("removal", Text, nullable=False),  # LIVE, or the id of the removal while the event is removed
    Column("address", AnyText, nullable=False),
    Column("name", AnyText, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", AnyText, nullable=False),
    Column("before", AnyText, nullable=False),
    Column("after", AnyText, nullable=False),
)


class Change(NamedTuple):
    action: Action
    subject: str = ""
    before: str = ""
    after: str = ""


class HistoryEntry(msgspec.Struct, frozen=True):
    """`name` and `address` are the author's at the time. Someone with no account has no address.

    For the action `set`, `subject` names a setting, with its values `before` and `after`. For an example or a verdict,
    `subject` is the story's id, and `after` is its headline.
    """

    time: datetime
    address: str
    name: str
    action: Action
    subject: str
    before: str
    after: str


class History:
    """Safe for threads."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, event_id: str, author: Person, changes: Sequence[Change]) -> None:
        shared = {"event": event_id, "removal": LIVE, "address": author.address, "name": author.label}
        times = select(history.c.time).where(_of(event_id)).order_by(history.c.time.desc())
        with self._database.writing("history") as sql:
            latest = sql.scalar(select(func.max(history.c.time)).where(history.c.event == event_id)) or 0
            first = max(time.time_ns(), latest + 1)  # the clocks of two desks may differ
            rows = [shared | change._asdict() | {"time": at} for at, change in enumerate(changes, first)]
            sql.execute(history.insert(), rows)
            if latest and (too_old := sql.scalar(times.offset(KEPT).limit(1))):
                sql.execute(history.delete().where(_of(event_id), history.c.time <= too_old))

    def total(self, event_id: str) -> int:
        return int(self._database.value(select(func.count()).where(_of(event_id))))

    def entries(self, event_id: str, offset: int = 0, limit: int = KEPT) -> list[HistoryEntry]:
        """The latest first."""
        return [entry for _, entry in self.timed_entries(event_id, None, offset, limit)]

    def timed_entries(
        self, event_id: str, before: int | None, offset: int, limit: int
    ) -> list[tuple[int, HistoryEntry]]:
        """As `entries`, but only before a time in nanoseconds. Each entry comes with its unique time."""
        query = select(*(history.c[name] for name in HistoryEntry.__struct_fields__)).where(_of(event_id))
        query = query.where(history.c.time < before) if before else query
        rows = self._database.rows(
            query.order_by(history.c.time.desc()).offset(min(offset, KEPT)).limit(limit)
        )
        return [(at, HistoryEntry(datetime.fromtimestamp(at / 1e9, UTC), *rest)) for at, *rest in rows]

    def authors(self, event_id: str) -> dict[tuple[Action, str], str]:
        """For each action and subject, the name of whoever did that last."""
        query = select(history.c.action, history.c.subject, history.c.name).where(_of(event_id))
        return {
            (row.action, row.subject): row.name for row in self._database.rows(query.order_by(history.c.time))
        }

    def move(self, event_id: str, old: str, new: str) -> None:
        """Move an event's entries from one `removal` value to another, to hide them or to restore them.

        A new event that takes the id of a removed event thus begins with an empty history.
        """
        with self._database.writing("history") as sql:
            sql.execute(history.update().where(_of(event_id, old)), {"removal": new})

    def delete(self, event_id: str, removal: str) -> None:
        with self._database.writing() as sql:
            sql.execute(history.delete().where(_of(event_id, removal)))


def _of(event_id: str, removal: str = LIVE) -> ColumnElement[bool]:
    return (history.c.event == event_id) & (history.c.removal == removal)
