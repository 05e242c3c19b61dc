"""Parse a query. From the loosest binding to the tightest:

query = any {any}
any   = all {"OR" all}
all   = term {"AND" term}
term  = {"NOT" | "-"} near
near  = atom {"NEAR/n" atom}
atom  = [field ":"] (phrase | "(" query ")")
"""

from functools import lru_cache
from typing import cast

from tdtstream.core.language import declared
from tdtstream.core.query.lexer import BadQuery, Kind, Lexeme, lexemes
from tdtstream.core.query.tree import And, Field, Near, Not, Or, Phrase, Query

LONGEST_QUERY = 5_000
DEEPEST_BRACKETS = 20
LONGEST_NEAR_CHAIN = 5


@lru_cache(maxsize=4_096)
def parse(typed: str) -> Query:
    """Raises BadQuery, with the place of the first mistake."""
    if len(typed) > LONGEST_QUERY:
        problem = f"a query can have up to {LONGEST_QUERY:,} characters, and this has {len(typed):,}"
        raise BadQuery(typed, LONGEST_QUERY, problem)
    return _Parser(typed).whole()


def mistake_in(typed: str) -> BadQuery | None:
    """The first mistake in a query. An empty text has none."""
    try:
        if typed:
            parse(typed)
    except BadQuery as mistake:
        return mistake
    return None


class _Parser:
    def __init__(self, typed: str) -> None:
        self._typed, self._rest = typed, lexemes(typed)
        self._last = self._next = next(self._rest)
        self._depth = 0
        self._exclusions: list[Lexeme] = []

    def whole(self) -> Query:
        if self._last.kind == "end":
            raise BadQuery(self._typed, 0, "it has no word to find")
        query = self._query("")
        if self._next.kind != "end":
            raise self._mistake(self._next, "this bracket was never opened")
        if _matches_empty_story(query):
            problem = "a query cannot only exclude, nor can one side of an OR. Add a word to find"
            raise self._mistake(self._exclusions[0], problem)
        return query

    def _query(self, field: Field) -> Query:
        parts = [self._any(field, is_first=True)]
        while self._next.kind not in (")", "end"):
            parts.append(self._any(field, is_first=False))
        return _joined(And, parts)

    def _any(self, field: Field, *, is_first: bool) -> Query:
        excludes, parts = self._next.kind == "NOT", [self._all(field)]
        while self._take("OR"):
            if excludes and not is_first:
                raise self._mistake(self._last, "add brackets to show what is excluded, as in NOT (a OR b)")
            parts.append(self._all(field))
        return _joined(Or, parts)

    def _all(self, field: Field) -> Query:
        parts = [self._term(field)]
        while self._take("AND"):
            parts.append(self._term(field))
        return _joined(And, parts)

    def _term(self, field: Field) -> Query:
        excluded = False
        while self._take("NOT"):
            self._exclusions.append(self._last)
            excluded = not excluded
        query = self._near(field)
        return Not(query) if excluded else query

    def _near(self, field: Field) -> Query:
        query, chain = self._atom(field), 0
        while self._take("NEAR"):
            near, chain = self._last, chain + 1
            if chain > LONGEST_NEAR_CHAIN:
                raise self._mistake(near, f"up to {LONGEST_NEAR_CHAIN} NEARs can follow one another")
            query = Near((query, self._atom(field)), int(near.text))
            if not _has_places(query):
                raise self._mistake(near, "each side of NEAR is a word, a phrase, or several joined by OR")
        return query

    def _atom(self, field: Field) -> Query:
        if self._take("field"):
            if field and field != self._last.text:
                raise self._mistake(self._last, f"a field cannot stand inside {field}:")
            field = cast(Field, self._last.text)
        if self._take("phrase"):
            return self._phrase(self._last, field)
        if self._take("("):
            return self._bracketed(self._last, field)
        raise self._missing_word()

    def _bracketed(self, opening: Lexeme, field: Field) -> Query:
        self._depth += 1
        if self._depth > DEEPEST_BRACKETS:
            raise self._mistake(opening, f"brackets can be nested up to {DEEPEST_BRACKETS} deep")
        query = self._query(field)
        if not self._take(")"):
            raise self._mistake(opening, "this bracket is never closed")
        self._depth -= 1
        return query

    def _phrase(self, phrase: Lexeme, field: Field) -> Phrase:
        if field != "lang":
            return _shared_phrase(phrase.words, field, phrase.text, phrase.quoted)
        if code := declared(phrase.text):
            return Phrase((code,), field, phrase.text)
        raise self._mistake(phrase, "lang: needs a language, such as en or German")

    def _take(self, kind: Kind) -> bool:
        if self._next.kind != kind:
            return False
        self._last, self._next = self._next, next(self._rest)
        return True

    def _missing_word(self) -> BadQuery:
        last, found = self._last, self._next
        if found.kind in ("AND", "OR", "NEAR"):
            return self._mistake(found, f"{found.kind} needs a word before it. To find it, put it in quotes")
        if last is found:
            return self._mistake(found, "this bracket was never opened")
        name = {"(": "this bracket", "field": f"{last.text}:"}.get(last.kind, last.kind)
        return self._mistake(last, f"{name} needs a word after it")

    def _mistake(self, lexeme: Lexeme, problem: str) -> BadQuery:
        return BadQuery(self._typed, lexeme.position, problem)


_shared_phrase = lru_cache(maxsize=65_536)(Phrase)
"""Many watches have the same words. Sharing them saves memory, and makes a phrase quick to look up."""


def _joined(kind: type[And] | type[Or], parts: list[Query]) -> Query:
    flat = [inner for part in parts for inner in (part.parts if isinstance(part, kind) else (part,))]
    return kind(tuple(flat)) if flat[1:] else flat[0]


def _has_places(query: Query) -> bool:
    """Whether each match of the query is a place in the title or the text."""
    if isinstance(query, Phrase):
        return query.field in ("", "title")
    return isinstance(query, Or | Near) and all(map(_has_places, query.parts))


def _matches_empty_story(query: Query) -> bool:
    if isinstance(query, Not):
        return not _matches_empty_story(query.part)
    if isinstance(query, And | Or):
        return (all if isinstance(query, And) else any)(map(_matches_empty_story, query.parts))
    return False
