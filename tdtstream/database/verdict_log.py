"""The verdicts that people have given or undone, in order, for the API's stream.

They take their numbers from the same sequence as the decisions, so one number says how far a client has read both.
"""

from collections.abc import Mapping
from typing import Literal, TypedDict

import msgspec
from sqlalchemy import Column, Index, LargeBinary, Table, select

from tdtstream.core.definition import Definition
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, Serial, metadata

KEPT = 1_000
"""How many of each event's latest changes stay."""

verdict_log = Table(
    "verdict_log",
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("event", AnyText, nullable=False),
    Column("packed", LargeBinary, nullable=False),  # a `VerdictChange` in JSON
    Index("verdict_log_by_event", "event", "number"),
)


class VerdictChange(TypedDict):
    """A person's Yes (true) or No (false) on a story, which also holds for its copies. It is null if it was undone."""

    kind: Literal["verdict"]
    event_id: str
    event_version: int
    tags: list[str]
    story_id: str
    verdict: bool | None


def append(database: Database, event: Definition, verdicts: Mapping[str, bool | None], last: int) -> int:
    """Log some stories' new verdicts under the numbers after `last`, and return the last number used."""
    rows = []
    for number, (story_id, verdict) in enumerate(verdicts.items(), last + 1):
        change = VerdictChange(
            kind="verdict",
            event_id=event.id,
            event_version=event.version,
            tags=[*event.settings.tags],
            story_id=story_id,
            verdict=verdict,
        )
        rows.append({"number": number, "event": event.id, "packed": msgspec.json.encode(change)})
    own = verdict_log.c.event == event.id
    too_old = select(verdict_log.c.number).where(own).order_by(verdict_log.c.number.desc()).offset(KEPT)
    if rows:
        with database.writing() as sql:
            sql.execute(verdict_log.insert(), rows)
            sql.execute(verdict_log.delete().where(verdict_log.c.number.in_(too_old)))
    return last + len(rows)


def after(database: Database, number: int, limit: int) -> list[tuple[int, VerdictChange]]:
    """Return the changes with numbers above this one, the oldest first."""
    query = select(verdict_log.c.number, verdict_log.c.packed).where(verdict_log.c.number > number)
    rows = database.rows(query.order_by(verdict_log.c.number).limit(limit))
    return [(its_number, msgspec.json.decode(packed)) for its_number, packed in rows]
