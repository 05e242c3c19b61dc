"""Split a typed or pasted query into operators, brackets, fields and phrases."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from tdtstream.core.errors import BadInput
from tdtstream.core.query.words import PAUSES, pieces

SHORTEST_PREFIX = 2
FARTHEST_NEAR = 100
_BOOLEAN_OPERATORS = ("AND", "OR", "NOT")
OPERATORS = (*_BOOLEAN_OPERATORS, "NEAR")

Kind = Literal["(", ")", "AND", "OR", "NOT", "NEAR", "field", "phrase", "end"]

_EXCERPT = 24
_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("“”„‟«»「」『』＂″", '"')
    | dict.fromkeys("‘’‚", "'")
    | dict.fromkeys("−－–—‐‑", "-")
    | dict.fromkeys("\u200b\ufeff", " ")
    | {"（": "(", "）": ")", "＊": "*"}
)
_FIELDS = {
    "title": "title",
    "intitle": "title",
    "headline": "title",
    "source": "source",
    "lang": "lang",
    "language": "lang",
}
_SYMBOLS: dict[str, Kind] = {"&&": "AND", "||": "OR", "|": "OR"}
_LEXEME = re.compile(
    rf"""(?P<bracket>[()])
    | (?P<minus>[-!])(?=\.?[\w"'(\#@$])
    | \+(?=[\w"'(])                                   # other tools mark a required word so
    | (?P<symbol>&&|\|\|?)
    | (?P<field>(?i:{"|".join(_FIELDS)})):
    | "(?P<quoted>[^"]*)(?P<closed>"\*?)?
    | '(?P<single>\w[^'"()]*)'(?!\w)
    | (?P<bare>[^\s"()|]+)""",
    re.VERBOSE,
)
_NEAR = re.compile(r"NEAR(?:/(?P<distance>.*))?|(?i:near/)(?P<lower>\d+)")
_OTHER_FIELD = re.compile(r"[A-Za-z_]{2,}:(?=[\w\"(\[])")
_OTHER_OPERATOR = re.compile(r"(?:[~^][\d.]+|(?<!\S)(?i:w|pre|onear|adj)/\d+|(?<!\S)AROUND(?=\())(?![^\s()])")


class BadQuery(BadInput):
    """A mistake in a query. `position` is the index of the character at which it begins."""

    def __init__(self, typed: str, position: int, problem: str) -> None:
        before, after = typed[:position], typed[position:]
        line, column = before.count("\n") + 1, position - before.rfind("\n")
        place = f"line {line}, character {column}" if "\n" in typed.strip() else f"character {position + 1}"
        excerpt = (
            f"{'…' * (len(before) > _EXCERPT)}{before[-_EXCERPT:]}▶"
            f"{after[:_EXCERPT]}{'…' * (len(after) > _EXCERPT)}"
        )
        shown = " ".join("".join(char if char.isprintable() else " " for char in excerpt).split())
        super().__init__(f"the query has a mistake at {place} ({shown}): {problem}")
        self.typed, self.position, self.place, self.problem = typed, position, place, problem


class Lexeme(NamedTuple):
    kind: Kind
    position: int
    text: str = ""
    """A phrase as it was typed, a field's name, or the distance of a NEAR."""
    words: tuple[str, ...] = ()
    quoted: bool = False


def lexemes(typed: str) -> Iterator[Lexeme]:
    """Yield the lexemes, and then an `end`. Punctuation that stands alone is left out. Raises BadQuery."""
    text = typed.translate(_LOOK_ALIKES)
    matches = list(_LEXEME.finditer(text))
    any_case = _has_operators_in_any_case(matches)
    for found in matches:
        at, bare = found.start(), found["bare"]
        if found["bracket"]:
            yield Lexeme(cast(Kind, found[0]), at)
        elif found["minus"]:
            yield Lexeme("NOT", at)
        elif found["symbol"]:
            yield Lexeme(_SYMBOLS[found[0]], at)
        elif found["field"]:
            yield Lexeme("field", at, _FIELDS[found["field"].lower()])
        elif found["quoted"] is not None or found["single"]:
            yield _quoted(typed, found)
        elif bare and (operator := bare.upper() if any_case else bare) in _BOOLEAN_OPERATORS:
            yield Lexeme(cast(Kind, operator), at)
        elif bare and (near := _NEAR.fullmatch(bare)):
            yield _near(typed, at, near["distance"] or near["lower"] or "")
        elif bare:
            _refuse_other_syntax(typed, text, found)
            if words := _words(typed, bare, at, quoted=False):
                yield Lexeme("phrase", at, bare, words)
    yield Lexeme("end", len(typed.rstrip()))


def _has_operators_in_any_case(matches: list[re.Match[str]]) -> bool:
    """Whether a lower-case "and", "or" or "not" is an operator. In a pasted headline, it is just a word.

    It is an operator if the query has brackets or a quoted phrase, and no operator in capitals. An excluded phrase
    does not count, so adding one never changes what the rest of a query means.
    """
    if any(found["bare"] in _BOOLEAN_OPERATORS for found in matches):
        return False
    return any(
        found["bracket"] == "(" or (found["quoted"] is not None and not (before and before["minus"]))
        for before, found in zip([None, *matches], matches, strict=False)
    )


def _quoted(typed: str, found: re.Match[str]) -> Lexeme:
    at, inside = found.start(), found["single"] or found["quoted"]
    if not found["single"] and not found["closed"]:
        raise BadQuery(typed, at, "this quotation mark is never closed")
    inside += (found["closed"] or "")[1:]
    if not (words := _words(typed, inside, at + 1, quoted=True)):
        raise BadQuery(typed, at, "these quotation marks hold no word")
    return Lexeme("phrase", at, " ".join(inside.split()), words, quoted=True)


def _near(typed: str, at: int, distance: str) -> Lexeme:
    if not re.fullmatch("[0-9]{1,3}", distance) or int(distance) > FARTHEST_NEAR:
        raise BadQuery(typed, at, f"NEAR needs a number of words up to {FARTHEST_NEAR}, as in NEAR/5")
    return Lexeme("NEAR", at, distance)


def _refuse_other_syntax(typed: str, text: str, bare: re.Match[str]) -> None:
    """Raise BadQuery for another tool's field or operator, which as plain words would find nothing."""
    if field := _OTHER_FIELD.match(text, bare.start()):
        problem = (
            f"{field[0]} is not one of the fields title:, source: and lang:. If it is text, put it in quotes"
        )
        raise BadQuery(typed, bare.start(), problem)
    if operator := _OTHER_OPERATOR.search(text, bare.start(), bare.end() + 1):
        problem = (
            f"{operator[0]} is not an operator here. For words close together, write NEAR/5 between them"
        )
        raise BadQuery(typed, operator.start(), problem)


def _words(typed: str, phrase: str, at: int, *, quoted: bool) -> tuple[str, ...]:
    """The words of a phrase that begins at index `at`, each prefix with its `*`."""
    split, words = pieces(phrase), list[str]()
    for index in range(0, len(split), 2):
        gap, following = split[index], split[index + 1 : index + 2]
        is_trailing = bool(words) and gap.startswith("*") and (gap != "*" or not following)
        if is_trailing and words[-1].isascii() and len(words[-1]) < SHORTEST_PREFIX:
            if not quoted:
                raise BadQuery(typed, at, f"a * needs at least {SHORTEST_PREFIX} letters before it")
        elif is_trailing:
            words[-1] += "*"
        elif "*" in gap and not (quoted and gap == "*" and words):  # "M*A*S*H" is a name
            raise BadQuery(typed, at + gap.index("*"), "a * can only end a word, as in vaccin*")
        words += following
        at += len(gap) + sum(map(len, following))
    meaningful = [index for index, word in enumerate(words) if word not in f"&＆{PAUSES}"]
    return tuple(words[meaningful[0] : meaningful[-1] + 1]) if meaningful else ()
