"""The search index, and the retention of stories."""

import sqlalchemy as sa
from alembic import op

from tdtstream.database.columns import Serial

revision, down_revision = "0003", "0002"

_WORDS_ON_SQLITE = ["CREATE VIRTUAL TABLE search_words USING fts5 (tokens, tokenize = ascii, columnsize = 0)"]
_WORDS_ON_POSTGRES = [
    # A tsvector holds under 1 MB, so that of a longer story has only a mark, and its text is always read.
    """CREATE TABLE search_words (
        rowid bigint PRIMARY KEY,
        tokens text NOT NULL,
        lexemes tsvector GENERATED ALWAYS AS (array_to_tsvector(array_remove(string_to_array(
            CASE WHEN octet_length(tokens) > 800000 THEN '¦¦' ELSE tokens END, ' '), ''))) STORED)""",
    "ALTER TABLE search_words ALTER lexemes SET STORAGE MAIN",
    "CREATE INDEX search_words_by_lexeme ON search_words USING gin (lexemes)",
]


def upgrade() -> None:
    def key(name: str = "number") -> sa.Column[int]:
        return sa.Column(name, Serial, primary_key=True, autoincrement=False)

    op.create_table(
        "search",
        key(),
        sa.Column("story", sa.Text, nullable=False, index=True, unique=True),
        sa.Column("seq", sa.BigInteger, nullable=False, index=True),
        sa.Column("time", sa.Double, nullable=False, index=True),
        sa.Column("dated", sa.Boolean, nullable=False),
        sa.Column("source", sa.Text, index=True),
        sa.Column("feed", sa.Text, index=True),
        sa.Column("lang", sa.Text, index=True),
        sa.Column("analyser", sa.Text, nullable=False, index=True),
    )
    op.create_table("search_outlines", key(), sa.Column("outline", sa.LargeBinary, nullable=False))
    op.create_table("search_blocks", key("block"), sa.Column("vectors", sa.LargeBinary, nullable=False))
    op.create_table("story_sizes", key(), sa.Column("size", sa.BigInteger, nullable=False))
    op.create_table(
        "story_retention",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    for statement in _WORDS_ON_SQLITE if op.get_bind().dialect.name == "sqlite" else _WORDS_ON_POSTGRES:
        op.execute(statement)
