"""Events' histories, and removed events."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0005", "0004"


def upgrade() -> None:
    op.create_table(
        "event_history",
        sa.Column("event", sa.Text, primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("removal", sa.Text, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("before", sa.Text, nullable=False),
        sa.Column("after", sa.Text, nullable=False),
    )
    op.create_table(
        "removed_events",
        sa.Column("removal", sa.Text, primary_key=True),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False, index=True),
        sa.Column("definition", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "removed_decisions",
        sa.Column("removal", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "removed_stories",
        sa.Column("removal", sa.Text, primary_key=True),
        sa.Column("story", sa.Text, primary_key=True, index=True),
    )
