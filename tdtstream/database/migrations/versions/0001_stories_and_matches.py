"""Stories' versions, and matches."""

import sqlalchemy as sa
from alembic import op

from tdtstream.database.columns import Serial

revision, down_revision = "0001", None


def upgrade() -> None:
    op.create_table(
        "stories",
        sa.Column("number", Serial, primary_key=True),
        sa.Column("story", sa.Text, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("filed_at", sa.Double, nullable=False),
        sa.Column("version", sa.LargeBinary, nullable=False),
        sa.Column("text", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_index("stories_by_id", "stories", ["story", "seq"], unique=True)

    op.create_table(
        "decisions",
        sa.Column("number", Serial, primary_key=True, autoincrement=False),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("story", sa.Text, nullable=False),
        sa.Column("decided_at", sa.Double, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )
    op.create_index("decisions_by_event", "decisions", ["event", "number"])
    op.create_index("decisions_by_story", "decisions", ["story"])
    op.create_index("decisions_by_age", "decisions", ["decided_at"])

    op.create_table(
        "event_matches",
        sa.Column("story", sa.Text, primary_key=True),
        sa.Column("event", sa.Text, primary_key=True),
        sa.Column("original", sa.Text, nullable=False),
        sa.Column("development", sa.Text, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("filed", sa.BigInteger, nullable=False),
        sa.Column("embargoed", sa.Double),
        sa.Column("standing", sa.Boolean, nullable=False),
        sa.Column("leads_copies", sa.Boolean, nullable=False),
        sa.Column("opens_entry", sa.Boolean, nullable=False),
        sa.Column("opens_news", sa.Boolean, nullable=False),
        sa.Column("major", sa.Boolean, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
        sa.Column("told", sa.Double, nullable=False),
        sa.Column("told_by_date", sa.Boolean, nullable=False),
        sa.Column("outlet", sa.Text, nullable=False),
    )
    op.create_index("matches_by_event", "event_matches", ["event", "seq"])
    op.create_index("matches_by_original", "event_matches", ["original"])
    op.create_index("matches_by_development", "event_matches", ["development"])
    _partial_index("entries_by_time", ["event", "time", "seq"], sa.column("opens_entry") == sa.true())
    _partial_index("news_by_time", ["event", "told", "seq"], sa.column("opens_news") == sa.true())
    _partial_index("news_by_number", ["event", "filed"], sa.column("opens_news") == sa.true())
    _partial_index("matches_by_embargo", ["event", "embargoed"], sa.column("embargoed").is_not(None))
    _partial_index("major_by_number", ["event", "filed"], sa.column("major") == sa.true())
    _partial_index("standing_by_time", ["event", "time", "outlet"], sa.column("standing") == sa.true())
    _partial_index("standing_by_story", ["event", "story", "time"], sa.column("standing") == sa.true())

    op.create_table(
        "story_synopses",
        sa.Column("story", sa.Text, primary_key=True),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("from_text", sa.Boolean, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )

    counts = ("latest", "changes", "standing", "leads", "entries", "news", "developed")
    op.create_table(
        "event_totals",
        sa.Column("event", sa.Text, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
        sa.Column("verdicts", sa.LargeBinary),
    )
    op.create_table(
        "event_coverage",
        sa.Column("event", sa.Text, primary_key=True),
        sa.Column("width", sa.BigInteger, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("standing", sa.BigInteger, nullable=False),
    )


def _partial_index(name: str, columns: list[str], where: sa.ColumnElement[bool]) -> None:
    op.create_index(name, "event_matches", columns, sqlite_where=where, postgresql_where=where)
