"""Subscriptions, people's hours, links to unsubscribe, and indexes across the subscribers' outboxes."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0008", "0007"


def upgrade() -> None:
    op.create_table(
        "subscriptions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("person", sa.Text, nullable=False, index=True),
        sa.Column("topic", sa.Text, nullable=False, index=True),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("tag", sa.Text, nullable=False),
        sa.Column("send", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False, index=True),
        sa.Column("muted_until", sa.Double, nullable=False),
    )
    op.create_table(
        "alert_hours",
        sa.Column("person", sa.Text, primary_key=True),
        sa.Column("briefing_at", sa.Text, nullable=False),
        sa.Column("quiet_from", sa.Text),
        sa.Column("quiet_until", sa.Text),
        sa.Column("time_zone", sa.Text, nullable=False),
    )
    op.create_table(
        "unsubscribe_links",
        sa.Column("person", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("subscriptions", sa.Text, nullable=False),
        sa.Column("secret", sa.Text, nullable=False, index=True),
        sa.Column("mailed", sa.Double, nullable=False),
    )
    where = sa.text("substr(endpoint, 1, 1) IN ('@', '#')")
    for name, columns in [("subscribers_by_time", ["state", "time"]), ("subscribers_by_story", ["story"])]:
        op.create_index(name, "deliveries", columns, sqlite_where=where, postgresql_where=where)
