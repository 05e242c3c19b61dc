"""The outbox, feeds and documents."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0002", "0001"


def upgrade() -> None:
    op.create_table(
        "deliveries",
        sa.Column("endpoint", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("progress", sa.Integer, nullable=False),
        sa.Column("new", sa.Boolean, nullable=False),
        sa.Column("story", sa.Text, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("copy_of", sa.Text),
        sa.Column("development", sa.Text),
        sa.Column("outlets", sa.Integer),
        sa.Column("byline", sa.Text),
        sa.Column("gist", sa.LargeBinary, nullable=False),
        sa.Column("delivery", sa.LargeBinary),
    )
    op.create_index("deliveries_by_state", "deliveries", ["endpoint", "state", "time", "key"])
    op.create_index("deliveries_by_story", "deliveries", ["endpoint", "story"])
    op.create_index("deliveries_by_original", "deliveries", ["endpoint", "copy_of"])
    op.create_index("deliveries_by_development", "deliveries", ["endpoint", "development", "seq"])
    op.create_index("deliveries_by_byline", "deliveries", ["endpoint", "byline", "seq"])
    op.create_table(
        "endpoints",
        sa.Column("endpoint", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text),
        sa.Column("owned_until", sa.Double, nullable=False),
        sa.Column("health", sa.LargeBinary),
        sa.Column("dropped", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "rate_windows",
        sa.Column("endpoint", sa.Text, primary_key=True),
        sa.Column("event", sa.Text, primary_key=True),
        sa.Column("event_id", sa.Text, nullable=False),
        sa.Column("start", sa.Double, nullable=False),
        sa.Column("alerts", sa.Integer, nullable=False),
    )
    op.create_table(
        "watched_storylines",
        sa.Column("endpoint", sa.Text, primary_key=True),
        sa.Column("storyline", sa.Text, primary_key=True),
        sa.Column("mark", sa.Text, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
    )
    op.create_table(
        "imported_notes",
        sa.Column("endpoint", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "desk_documents",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "feed_memory",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("used", sa.Double, nullable=False, index=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
