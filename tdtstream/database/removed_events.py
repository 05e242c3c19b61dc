"""Removed events, which are kept with their matches for 30 days, so that they can be brought back."""

import secrets
from datetime import UTC, datetime, timedelta

import msgspec
from sqlalchemy import BigInteger, Column, Double, LargeBinary, Table, Text, literal, select, union

from tdtstream.core.definition import FORMAT, Definition
from tdtstream.core.errors import NotFound
from tdtstream.core.formats import unpack
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, metadata
from tdtstream.database.decisions import Filed, decisions, unpack_decision
from tdtstream.database.history import History
from tdtstream.database.match_tables import matches, removed_stories
from tdtstream.database.stories import FILING

DAYS = 30
_SECONDS = DAYS * 86_400

removals = Table(
    "removed_events",
    metadata,
    Column("removal", Text, primary_key=True),
    Column("event", AnyText, nullable=False),
    Column("name", AnyText, nullable=False),
    Column("author", AnyText, nullable=False),
    Column("time", Double, nullable=False, index=True),  # in Unix seconds
    Column("definition", LargeBinary, nullable=False),
)

removed_decisions = Table(
    "removed_decisions",
    metadata,
    Column("removal", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("packed", LargeBinary, nullable=False),
)


class Removal(msgspec.Struct, frozen=True):
    """A removed event, which can be restored up to the time `until`.

    `id` tells apart the removals of events that had the same `event_id`.
    """

    id: str
    event_id: str
    name: str
    by: str
    time: datetime
    until: datetime


class RemovedEvents:
    """Safe for threads."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def keep(self, event: Definition, author: str, now: float) -> str:
        """Copy an event and its decisions, and keep their stories from expiring. Return the removal's id."""
        removal = secrets.token_hex(8)
        row = {"removal": removal, "event": event.id, "name": event.name, "author": author, "time": now}
        decided = select(literal(removal), decisions.c.number, decisions.c.packed)
        stories = (
            select(literal(removal), column).where(matches.c.event == event.id)
            for column in (matches.c.story, matches.c.original)
        )
        with self._database.writing(FILING) as sql:
            sql.execute(removals.insert(), row | {"definition": msgspec.msgpack.encode(event)})
            copied = decided.where(decisions.c.event == event.id)
            sql.execute(removed_decisions.insert().from_select(["removal", "number", "packed"], copied))
            sql.execute(removed_stories.insert().from_select(["removal", "story"], union(*stories)))
        return removal

    def all(self, now: float) -> list[Removal]:
        """The latest first."""
        row = removals.c
        query = select(row.removal, row.event, row.name, row.author, row.time).where(
            row.time > now - _SECONDS
        )
        found = []
        for *texts, seconds in self._database.rows(query.order_by(row.time.desc())):
            removal, event_id, name, author = texts
            time = datetime.fromtimestamp(seconds, UTC)
            found.append(Removal(removal, event_id, name, author, time, time + timedelta(days=DAYS)))
        return found

    def event(self, removal: str) -> Definition:
        """Raises NotFound."""
        if not (
            packed := self._database.value(select(removals.c.definition).where(removals.c.removal == removal))
        ):
            raise NotFound("that event is no longer among the removed ones")
        return unpack(packed, Definition, "a removed event", FORMAT)

    def decisions(self, removal: str) -> list[Filed]:
        row = removed_decisions.c
        query = select(row.number, row.packed).where(row.removal == removal).order_by(row.number)
        return [Filed(number, unpack_decision(packed)) for number, packed in self._database.rows(query)]

    def delete(self, event_id: str, removal: str) -> None:
        with self._database.writing(FILING) as sql:
            for table in removals, removed_decisions, removed_stories:
                sql.execute(table.delete().where(table.c.removal == removal))
            History(self._database).delete(event_id, removal)

    def expire(self, now: float) -> None:
        due = select(removals.c.event, removals.c.removal).where(removals.c.time <= now - _SECONDS)
        for event_id, removal in self._database.rows(due):
            self.delete(event_id, removal)
