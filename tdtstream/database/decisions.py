"""The decisions on file, as they were published: each match, correction and retraction."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import Column, Double, Index, LargeBinary, Select, Table, select

from tdtstream.core.decision import FORMAT, Decision
from tdtstream.core.errors import require_format
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, Hashed, Serial, metadata

NO_EVENT = ""
"""Retractions have no event, so they are stored under this id, which no event can have."""
NEWEST = 2**53
"""A number higher than that of any decision."""

_LONGEST_TEXT = 1_000
_LONGEST_URL = 4_096

decisions = Table(
    "decisions",
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("event", AnyText, nullable=False),
    Column("story", Hashed, nullable=False),
    Column("decided_at", Double, nullable=False),  # in Unix seconds
    Column("packed", LargeBinary, nullable=False),  # in JSON
    Index("decisions_by_event", "event", "number"),
    Index("decisions_by_story", "story"),
    Index("decisions_by_age", "decided_at"),
)


class Filed(NamedTuple):
    number: int
    """Increases with each decision that is filed."""
    decision: Decision


def shortened(decision: Decision) -> Decision:
    """Truncate or drop the fields that a story's sender can make long. The table `stories` has the story in full."""
    short = decision.copy()
    short.pop("carried", None)
    short["title"] = decision["title"][:_LONGEST_TEXT]
    short["source"] = decision["source"] and decision["source"][:_LONGEST_TEXT]
    if "sentence" in decision:
        short["sentence"] = decision["sentence"][:_LONGEST_TEXT]
    if len(decision["url"] or "") > _LONGEST_URL:
        short["url"] = None
    return short


def unpack_decision(packed: bytes) -> Decision:
    decision: Decision = msgspec.json.decode(packed)
    require_format("an archived decision", decision["format"], FORMAT)
    return decision


def of_event(database: Database, event_id: str, before: int, limit: int | None) -> list[Filed]:
    query = _ALL.where(decisions.c.event == event_id, decisions.c.number < before)
    return _read(database, query.order_by(decisions.c.number.desc()).limit(limit))


def after(database: Database, number: int, limit: int) -> list[Filed]:
    return _read(database, _ALL.where(decisions.c.number > number).order_by(decisions.c.number).limit(limit))


def before_time(database: Database, time: float, limit: int) -> list[Filed]:
    query = _ALL.where(decisions.c.decided_at < time).order_by(decisions.c.decided_at)
    return _read(database, query.limit(limit))


def by_story(database: Database, story_ids: Iterable[str]) -> dict[str, list[Filed]]:
    """Return every event's decisions on these stories."""
    found: dict[str, list[Filed]] = {story_id: [] for story_id in story_ids}
    for each in _read(database, _ALL.where(database.among(decisions.c.story, found))) if found else ():
        found[each.decision["story_id"]].append(each)
    return found


_ALL = select(decisions.c.number, decisions.c.packed)


def _read(database: Database, query: Select[int, bytes]) -> list[Filed]:
    return [Filed(number, unpack_decision(packed)) for number, packed in database.rows(query)]
