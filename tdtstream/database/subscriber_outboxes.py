"""Queries across the outboxes of all subscribers, so that no process has to ask each outbox in turn."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import func, select, union

from tdtstream.database.base import Database
from tdtstream.database.deliveries import OF_SUBSCRIBER, deliveries
from tdtstream.database.outbox import endpoints, rate_windows

_row = deliveries.c
_WAITING = select(_row.endpoint).where(OF_SUBSCRIBER, _row.state == "waiting")


def with_alerts_due(database: Database, now: float, since: float | None = None) -> list[str]:
    """Return the names of the outboxes that have an alert due, the most overdue first.

    With `since`, an alert counts only if it first became due at that time or earlier.
    """
    query = _WAITING.where(_row.time <= now)
    query = query if since is None else query.where(_row.since <= since)
    # Grouping by an expression keeps SQLite from scanning a whole index that is in order of endpoint.
    name = _row.endpoint.concat("").label("name")
    ordered = query.with_only_columns(name).group_by("name").order_by(func.min(_row.time))
    return [name for (name,) in database.rows(ordered)]


def holders(database: Database, story_ids: Iterable[str]) -> dict[str, set[str]]:
    """For each story, the outboxes that have ever had it."""
    found = defaultdict[str, set[str]](set)
    for story_id in story_ids:
        query = select(_row.endpoint).where(OF_SUBSCRIBER, _row.story == story_id)
        found[story_id].update(name for (name,) in database.rows(query))
    return found


def every_name(database: Database) -> list[str]:
    query = union(select(_row.endpoint).where(OF_SUBSCRIBER), select(endpoints.c.endpoint))
    return [name for (name,) in database.rows(query) if name.startswith(("@", "#"))]


def delete(database: Database, name: str) -> None:
    with database.writing(f"outbox {name}") as sql:
        for table in (deliveries, endpoints, rate_windows):
            sql.execute(table.delete().where(table.c.endpoint == name))


def healths(database: Database) -> dict[str, bytes]:
    """The stored health of each outbox that has any."""
    query = select(endpoints.c.endpoint, endpoints.c.health).where(endpoints.c.health.is_not(None))
    return {row.endpoint: row.health for row in database.rows(query)}
