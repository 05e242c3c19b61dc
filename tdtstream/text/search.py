"""Turn stories and search queries into the tokens of a full-text index.

A token is a word's stem without case or accents, or one character of a script that has no spaces. Stop words are
kept.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from tdtstream.core.errors import BadInput
from tdtstream.core.normalising import normalised
from tdtstream.core.story import Story
from tdtstream.text.languages import STOP, Language, language
from tdtstream.text.words import fold, spaced

LONGEST_QUERY = 1_000

_BREAK = "¦"
"""A token that no phrase can span. Every story has one after its title."""
_AS_WRITTEN = "¤"
_LONGEST_TOKEN = 200
"""PostgreSQL cannot index a token of more than 2 kB."""
_WORDS_CACHED = 100_000
_NAME_LENGTHS = range(2, 5)
_IN_NAMES = {"an", "and", "as", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with"}
"""These stop words are never taken for names when capitalised: "The Hague" is also "the Hague"."""

_DOTTED = re.compile(r"\b(?:[A-Za-z]\.)+[A-Za-z]\b")
_ACCENTS = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+")
_QUOTES = str.maketrans(dict.fromkeys("“”„«»「」＂", '"') | dict.fromkeys("−－", "-"))
_PIECE = re.compile(r'(-?)(?:"([^"]*)"?|([^\s"]+))')


class Phrase(NamedTuple):
    """One word or more, as typed."""

    typed: str

    def readings(self, languages: Collection[Language]) -> list[str]:
        """The phrase's tokens in each language. A stop word typed as a name, such as "WHO", matches only the name."""
        words = " ".join(_words(self.typed)).strip(f"{_BREAK} ").split()
        readings = set()
        for vocabulary in map(_vocabulary, languages):
            tokens = [vocabulary[word] for word in words]
            if len(words) == 1 and words[0] in vocabulary.names:
                tokens = [vocabulary.names[words[0]]]
            readings.add(" ".join(tokens))
        return sorted(readings)


class Query(NamedTuple):
    """A story matches if it has one phrase from each `wanted` group, and no `unwanted` phrase."""

    wanted: list[list[Phrase]]
    unwanted: list[Phrase]

    @classmethod
    def parse(cls, typed: str) -> "Query":
        """Parse words, "phrases", -exclusions, OR, AND and NOT. Punctuation that stands alone is ignored."""
        if len(typed) > LONGEST_QUERY:
            raise BadInput(
                f"a search can have up to {LONGEST_QUERY:,} characters, and this has {len(typed):,}"
            )
        query, operator = cls([], []), None
        pieces = _PIECE.findall(typed.translate(_QUOTES))
        pieces = [piece for piece in pieces if spaced(piece[1] + piece[2]).strip()]
        for place, (minus, quoted, bare) in enumerate(pieces, 1):
            joins = bare == "NOT" or (bare in ("AND", "OR") and query.wanted)
            if joins and not minus and place < len(pieces):
                operator = bare
                continue
            phrase = Phrase((quoted or bare).strip())
            if minus or operator == "NOT":
                query.unwanted.append(phrase)
            elif operator == "OR":
                query.wanted[-1].append(phrase)
            else:
                query.wanted.append([phrase])
            operator = None
        return query

    def readings(self, languages: Collection[Language]) -> tuple[list[list[str]], list[str]]:
        """`wanted` and `unwanted` as tokens, for stories in any of the languages."""

        def any_of(phrases: list[Phrase]) -> list[str]:
            return [reading for phrase in phrases for reading in phrase.readings(languages)]

        return list(map(any_of, self.wanted)) or [[_BREAK]], any_of(self.unwanted)


def tokens(story: Story, its_language: Language) -> str:
    """A story's tokens, separated by spaces. Stop words that it capitalises like names get extra tokens at the end."""
    vocabulary, words = _vocabulary(its_language), [*_words(story.title), _BREAK, *_words(story.text)]
    stems = [vocabulary[word] for word in words]
    return " ".join([*stems, *sorted(map(vocabulary.names.__getitem__, vocabulary.names.keys() & words))])


def _words(text: str) -> list[str]:
    """Split a text into words, keeping their case. "U.S." becomes "US"."""
    text = _DOTTED.sub(lambda letters: letters[0].replace(".", ""), normalised("NFC", text))
    return text.translate(_SPACING).split()


class _Spacing(dict[int, str]):
    """A table for `str.translate` that spaces words out, and turns Chinese punctuation into a phrase break."""

    def __missing__(self, code: int) -> str:
        self[code] = f" {_BREAK} " if chr(code) in "，。、；：！？" else spaced(chr(code))
        return self[code]


_SPACING = _Spacing()


class _Vocabulary(dict[str, str]):
    """A cache of each word's token in one language."""

    def __init__(self, its_language: Language) -> None:
        self._language = its_language
        self.names: dict[str, str] = {}
        """The extra token of each capitalised English stop word seen so far, such as WHO, US or May."""

    def __missing__(self, word: str) -> str:
        if len(self) >= _WORDS_CACHED:
            self.clear()
        folded = fold(word)
        like_a_name = len(word) in _NAME_LENGTHS and (word.isupper() or word.istitle())
        if like_a_name and folded not in _IN_NAMES and language(None, "en").term(word) == STOP:
            self.names[word] = _AS_WRITTEN * (1 + word.isupper()) + folded
        plain = normalised("NFC", _ACCENTS.sub("", normalised("NFD", folded)))
        self[word] = token = ("".join(self._language.stems(plain)) or word)[:_LONGEST_TOKEN]
        return token


_vocabulary = lru_cache(maxsize=16)(_Vocabulary)
