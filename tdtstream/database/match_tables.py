"""The tables that are derived from decisions, versions and verdicts, so that a page reads only what it shows."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    LargeBinary,
    Table,
    Text,
    column,
    exists,
    true,
)

from tdtstream.database.columns import AnyText, Hashed, metadata
from tdtstream.database.stories import stories


def _partial_index(name: str, columns: list[str], where: ColumnElement[bool]) -> Index:
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


# A row for each story of each event. `packed` is its `Match`, whose fields the other columns repeat for the indexes.
matches = Table(
    "event_matches",
    metadata,
    Column("story", Hashed, primary_key=True),
    Column("event", AnyText, primary_key=True),
    Column("original", Hashed, nullable=False),
    Column("development", Hashed, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("time", Double, nullable=False),  # in Unix seconds, like `embargoed`
    Column("filed", BigInteger, nullable=False),  # 0 for a backfill
    Column("embargoed", Double),
    Column("standing", Boolean, nullable=False),
    Column("leads_copies", Boolean, nullable=False),
    Column("opens_entry", Boolean, nullable=False),
    Column("opens_news", Boolean, nullable=False),
    Column("major", Boolean, nullable=False),
    Column("packed", LargeBinary, nullable=False),
    Column("told", Double, nullable=False),
    Column("told_by_date", Boolean, nullable=False),
    Column("outlet", AnyText, nullable=False),
    Index("matches_by_event", "event", "seq"),
    Index("matches_by_original", "original"),
    Index("matches_by_development", "development"),
    _partial_index("entries_by_time", ["event", "time", "seq"], column("opens_entry") == true()),
    _partial_index("news_by_time", ["event", "told", "seq"], column("opens_news") == true()),
    _partial_index("news_by_number", ["event", "filed"], column("opens_news") == true()),
    _partial_index("major_by_number", ["event", "filed"], column("major") == true()),
    _partial_index("standing_by_story", ["event", "story", "time"], column("standing") == true()),
    _partial_index("standing_by_time", ["event", "time", "outlet"], column("standing") == true()),
    _partial_index("matches_by_embargo", ["event", "embargoed"], column("embargoed").is_not(None)),
)

# A row for each story that is a match of any event. `packed` is what key moments need of its current version.
synopses = Table(
    "story_synopses",
    metadata,
    Column("story", Hashed, primary_key=True),
    Column("seq", BigInteger, nullable=False),
    Column("from_text", Boolean, nullable=False),  # else it is from a decision's headline and sentence
    Column("packed", LargeBinary, nullable=False),
)

COUNTS = ("latest", "changes", "standing", "leads", "entries", "news", "developed")

# A row for each event: see `Totals`. The row of NO_EVENT has the `latest` and the `changes` of the whole archive.
totals = Table(
    "event_totals",
    metadata,
    Column("event", AnyText, primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in COUNTS),
    Column("verdicts", LargeBinary),  # the `Verdicts` that its matches reflect
)

DATE_ONLY, QUARTER_HOUR, DAY = 0, 900, 86_400

# How many standing matches an event has in each DAY of UTC, and in each QUARTER_HOUR, which suits every time zone.
# A match with a date and no time is counted under DATE_ONLY in place of a quarter of an hour.
coverage = Table(
    "event_coverage",
    metadata,
    Column("event", AnyText, primary_key=True),
    Column("width", BigInteger, primary_key=True),
    Column("start", BigInteger, primary_key=True),  # in Unix seconds
    Column("standing", BigInteger, nullable=False),
)

# The stories of the matches of each removed event, while that event can be brought back.
removed_stories = Table(
    "removed_stories",
    metadata,
    Column("removal", Text, primary_key=True),
    Column("story", Hashed, primary_key=True, index=True),
)

OF_A_MATCH = (
    exists().where(matches.c.story == stories.c.story)
    | exists().where(matches.c.original == stories.c.story)
    | exists().where(removed_stories.c.story == stories.c.story)
)
"""True for a row of `stories` that must be kept: its story is a match, or the original of one."""
