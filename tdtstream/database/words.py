"""The full-text index: FTS5 on SQLite, and a GIN index on PostgreSQL.

Neither database analyses any text. Both get the tokens of `tdtstream.text.search`, so a query finds the same stories.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Table,
    Text,
    and_,
    cast,
    func,
    literal_column,
    not_,
    or_,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from tdtstream.database.columns import metadata

words = Table(
    "search_words",
    metadata,
    Column("rowid", BigInteger, primary_key=True, autoincrement=False),  # the story's number
    Column("tokens", Text, nullable=False),
    info={"by_dialect": True},
)

_LEXEMES: ColumnElement[str] = literal_column("search_words.lexemes")
"""On PostgreSQL, a generated tsvector of the story's distinct tokens."""
_TOO_LONG = "'¦¦'"
"""A lexeme that marks a story whose tokens did not all fit in its tsvector."""


class Phrases(NamedTuple):
    """A story must have one phrase from each `wanted` group, and none that is `unwanted`.

    A phrase is one token or more, separated by spaces. There is at least one group.
    """

    wanted: Sequence[Sequence[str]]
    unwanted: Sequence[str] = ()

    def condition(self, dialect: str) -> ColumnElement[bool]:
        return _on_sqlite(self) if dialect == "sqlite" else _on_postgres(self)


def _on_sqlite(phrases: Phrases) -> ColumnElement[bool]:
    def any_of(group: Iterable[str]) -> str:
        return "({})".format(" OR ".join('"{}"'.format(phrase.replace('"', '""')) for phrase in group))

    wanted = " AND ".join(map(any_of, phrases.wanted))
    return words.c.tokens.match(f"({wanted}) NOT {any_of(phrases.unwanted)}" if phrases.unwanted else wanted)


def _on_postgres(phrases: Phrases) -> ColumnElement[bool]:
    """A tsvector keeps no positions past 16,383, so it only finds candidates, and word order is checked in the text."""

    def has_lexemes(query: str) -> ColumnElement[bool]:
        return _LEXEMES.bool_op("@@")(cast(query, TSQUERY))

    def has(phrase: str) -> ColumnElement[bool]:
        tokens = phrase.replace("\\", "\\\\").replace("'", "''").split(" ")
        every = " & ".join(f"'{token}'" for token in tokens)
        in_text = func.strpos(" " + words.c.tokens + " ", f" {phrase} ") > 0
        if len(tokens) == 1:
            return has_lexemes(every) | (has_lexemes(_TOO_LONG) & in_text)
        return has_lexemes(f"{every} | {_TOO_LONG}") & in_text

    wanted = (or_(*map(has, group)) for group in phrases.wanted)
    return and_(*wanted, *(not_(has(phrase)) for phrase in phrases.unwanted))
