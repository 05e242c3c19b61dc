"""The full-text index: FTS5 on SQLite, and a GIN index on PostgreSQL.

Neither database analyses any text. Both get the tokens of `tdtstream.text.search`, so a query finds the same stories.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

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

from tdtstream.core.query.tree import Near, Not, Or, Phrase, Query
from tdtstream.database.columns import metadata
from tdtstream.text.languages import Language
from tdtstream.text.search.tokens import END_OF_TITLE, acronyms_in, language_token, readings_of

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
_DEEPEST = 12
"""FTS5 cannot parse a query that is nested much deeper."""


class _Group(NamedTuple):
    operator: Literal["AND", "OR", "NOT"]
    parts: tuple["_Expression", ...]


_Expression = str | _Group
"""A string is a phrase: tokens separated by spaces, or one prefix with its `*`."""
_ALWAYS = END_OF_TITLE
_NEVER = _Group("NOT", (_ALWAYS,))


def conditions(query: Query, languages: Iterable[Language], dialect: str) -> Iterator[ColumnElement[bool]]:
    """Yield a SQL condition for each distinct way in which the languages tokenise a query.

    Every story that matches the query meets one of the conditions. Unless the query `is_exact`, other stories
    may meet one too.
    """
    readers = defaultdict(list)
    for language in languages:
        readers[_expression(query, language)].append(language_token(language.code))
    for expression, tokens in readers.items():
        whole = _Group("AND", (expression, _Group("OR", tuple(tokens)))) if len(readers) > 1 else expression
        yield words.c.tokens.match(_for_sqlite(whole)) if dialect == "sqlite" else _for_postgres(whole)


def is_exact(query: Query, depth: int = 0) -> bool:
    """Whether the index alone can answer a query.

    It cannot tell distances, nor where a prefix or an acronym such as WHO stands in a phrase.
    """
    if depth > _DEEPEST or isinstance(query, Near):
        return False
    if isinstance(query, Phrase):
        return len(query.words) == 1 or not (
            acronyms_in(query) or any(word.endswith("*") for word in query.words)
        )
    parts = (query.part,) if isinstance(query, Not) else query.parts
    return all(is_exact(part, depth + 1) for part in parts)


def _expression(query: Query, language: Language, depth: int = 0, excluded: bool = False) -> _Expression:
    """Translate a query into an expression for the index, which must miss no matching story.

    A part that the index cannot answer exactly is widened or, if the part is `excluded`, narrowed.
    """
    if depth > _DEEPEST or (excluded and isinstance(query, Near | Phrase) and not is_exact(query)):
        return _NEVER if excluded else _ALWAYS
    if isinstance(query, Phrase):
        first, *others = (
            " ".join(tokens) if is_exact(query) else _Group("AND", tokens)
            for tokens in readings_of(query, language)
        )
        return _Group("OR", (first, *others)) if others else first
    if isinstance(query, Not):
        return _Group("NOT", (_expression(query.part, language, depth + 1, not excluded),))
    parts = tuple(_expression(part, language, depth + 1, excluded) for part in query.parts)
    return _Group("OR" if isinstance(query, Or) else "AND", parts)


def _for_sqlite(expression: _Expression) -> str:
    """Write an expression in FTS5's syntax, in which NOT needs an operand on its left."""
    if isinstance(expression, str):
        return '"{}"{}'.format(expression.rstrip("*").replace('"', '""'), "*" * expression.endswith("*"))
    if expression.operator == "OR":
        return f"({' OR '.join(map(_for_sqlite, expression.parts))})"
    wanted, unwanted = [], list[_Expression]()
    for part in expression.parts if expression.operator == "AND" else [expression]:
        if isinstance(part, _Group) and part.operator == "NOT":
            unwanted += part.parts
        else:
            wanted.append(part)
    every = f"({' AND '.join(map(_for_sqlite, wanted or [_ALWAYS]))})"
    return f"({every} NOT {_for_sqlite(_Group('OR', tuple(unwanted)))})" if unwanted else every


def _for_postgres(expression: _Expression) -> ColumnElement[bool]:
    """A tsvector keeps no positions past 16,383, so it only finds candidates, and word order is checked in the text."""
    if isinstance(expression, _Group):
        parts = list(map(_for_postgres, expression.parts))
        if expression.operator == "NOT":
            return not_(parts[0])
        return and_(*parts) if expression.operator == "AND" else or_(*parts)

    def has_lexemes(query: str) -> ColumnElement[bool]:
        return _LEXEMES.bool_op("@@")(cast(query, TSQUERY))

    phrase, is_prefix = expression.rstrip("*"), expression.endswith("*")
    tokens = phrase.replace("\\", "\\\\").replace("'", "''").split(" ")
    every = " & ".join(f"'{token}'" for token in tokens) + ":*" * is_prefix
    in_text = func.strpos(" " + words.c.tokens + " ", f" {phrase}" if is_prefix else f" {phrase} ") > 0
    if len(tokens) == 1:
        return has_lexemes(every) | (has_lexemes(_TOO_LONG) & in_text)
    return has_lexemes(f"{every} | {_TOO_LONG}") & in_text
