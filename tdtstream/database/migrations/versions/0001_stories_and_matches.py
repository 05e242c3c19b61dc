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
