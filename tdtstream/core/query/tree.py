"""A parsed query."""

from collections.abc import Iterator
from typing import Literal

import msgspec

Field = Literal["", "title", "source", "lang"]
"""The empty field stands for a story's title and text."""


class Phrase(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    """One word, or several in a row. A word that ends with `*` is a prefix."""

    words: tuple[str, ...]
    field: Field
    typed: str
    quoted: bool = False


class Near(msgspec.Struct, frozen=True, gc=False):
    """Two parts in either order, with at most `distance` words between them. Neither holds an `And` or a `Not`."""

    parts: tuple["Query", "Query"]
    distance: int


class And(msgspec.Struct, frozen=True, gc=False):
    parts: tuple["Query", ...]


class Or(msgspec.Struct, frozen=True, gc=False):
    parts: tuple["Query", ...]


class Not(msgspec.Struct, frozen=True, gc=False):
    part: "Query"


Query = Phrase | Near | And | Or | Not


def phrases(query: Query, *, wanted: bool = True) -> Iterator[Phrase]:
    """Yield the phrases that the query asks for or, with `wanted=False`, the phrases that it excludes."""
    if isinstance(query, Phrase):
        if wanted:
            yield query
    elif isinstance(query, Not):
        yield from phrases(query.part, wanted=not wanted)
    else:
        for part in query.parts:
            yield from phrases(part, wanted=wanted)
