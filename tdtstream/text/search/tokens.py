"""Turn the words of stories and queries into tokens, for the matcher and for the database's full-text index alike.

A word's first token is its stem, without case or accents. Stop words are kept. A word may have further tokens:

| Token | For | Lets a query find |
|---|---|---|
| `·universities` | Every word, unstemmed | `universit*`, `"Universal"` |
| `°inund` | A word whose accents give it another stem, such as inundações | `inundação` |
| `¤¤who`, `¤may` | A short stop word that is written like a name | `WHO`, `May` |
| `§univers` | Each token of the title | `title:university` |

The source's words and the language have only tokens with their own markers. No token has a space or any ASCII
punctuation, so none can be taken for the syntax of a database.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import chain, takewhile

from tdtstream.core.normalising import normalised
from tdtstream.core.outlets import outlet_of
from tdtstream.core.query.tree import Field, Phrase
from tdtstream.core.query.words import PAUSES, pieces
from tdtstream.core.story import Story
from tdtstream.text.languages import STOP, Language, language
from tdtstream.text.words import fold, spaced

Reading = tuple[str, ...]
"""The tokens that a story must have in a row. A prefix keeps its `*`."""

END_OF_TITLE = "¬"
"""Every story has this token, and no phrase can span it."""

_MARKERS: dict[Field, str] = {"": "", "title": "§", "source": "¶", "lang": "¿"}
_UNSTEMMED, _ACCENTED_STEM, _AS_WRITTEN = "·", "°", "¤"
_SYMBOLS = {"&": "and", "＆": "and", "+": "⊕", "++": "⊕⊕", "#": "♯"} | dict.fromkeys(PAUSES, "¦")
_LONGEST_TOKEN = 200
"""PostgreSQL cannot index a token of more than 2 kB."""
_WORDS_CACHED = 100_000
_NAME_LENGTHS = range(2, 5)
_IN_NAMES = {"an", "and", "as", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with"}
"""These stop words are never taken for names when capitalised: "The Hague" is also "the Hague"."""

_UNDECLINED = {"en", "es", "fr", "it", "pt"}
"""The languages in which a name has only one form."""

_ACCENTS = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+|(?<=е)\u0308|[\u05b0-\u05c7\u064b-\u0652\u0640]")
_PLAIN_LETTERS = str.maketrans(
    dict(zip("øđðłħŧıəŋ", "oddlhtien", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
"""The letters from which Unicode cannot split off an accent."""


class Tokens:
    """A story's tokens. A *place* is the index of a word: the title's words come first, then the text's."""

    def __init__(self, story: Story, its_language: Language) -> None:
        self.story, self.language = story, its_language
        self.title, self.text = pieces(story.title), pieces(story.text)
        source = pieces(story.source or outlet_of(None, story.url))
        self.text_start = len(self.title) // 2 + 1
        self.text_end = self.text_start + len(self.text) // 2
        self.by_place: list[tuple[str, ...]] = [
            *map(_vocabulary(its_language, "title").__getitem__, self.title[1::2]),
            (END_OF_TITLE,),
            *map(_vocabulary(its_language, "").__getitem__, self.text[1::2]),
            (language_token(its_language.code),),
            *map(_vocabulary(its_language, "source").__getitem__, source[1::2]),
        ]

    @cached_property
    def distinct(self) -> set[str]:
        return set(chain.from_iterable(self.by_place))

    def places(self, token: str) -> list[int]:
        """Where a token stands, ascending. One that ends with `*` is a prefix."""
        if token[-1] != "*":
            return self._places.get(token, [])
        prefix, ordered = token[:-1], self._ordered
        later = map(ordered.__getitem__, range(bisect_left(ordered, prefix), len(ordered)))
        tokens = takewhile(lambda each: each.startswith(prefix), later)
        return sorted({place for each in tokens for place in self._places[each]})

    def has_at(self, place: int, token: str) -> bool:
        if place >= len(self.by_place):
            return False
        if token[-1] == "*":
            return any(each.startswith(token[:-1]) for each in self.by_place[place])
        return token in self.by_place[place]

    def for_database(self) -> str:
        """Every token, separated by spaces. The stems of each field are in their order, so that phrases are found."""
        stems = [tokens[0] for tokens in self.by_place]
        stems += [_MARKERS["title"] + stem for stem in stems[: self.text_start - 1]]
        return " ".join([*stems, *sorted(self.distinct.difference(stems))])

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, tokens in enumerate(self.by_place):
            for token in tokens:
                places[token].append(place)
        return places

    @cached_property
    def _ordered(self) -> list[str]:
        return sorted(self._places)


def readings_of(phrase: Phrase, its_language: Language) -> tuple[Reading, ...]:
    """A story in this language has the phrase if it has any of these readings. They are all of one length."""
    words, marker = phrase.words, _MARKERS[phrase.field]
    if phrase.field == "lang":
        return ((language_token(words[0]),),)
    if phrase.field == "source":
        return (tuple(marker + _plain(word.rstrip("*")) + "*" * word.endswith("*") for word in words),)
    if len(words) == 1:
        return tuple((marker + token,) for token in _tokens_alone(words[0], phrase.quoted, its_language))
    acronyms = acronyms_in(phrase)
    return (tuple(marker + (acronyms.get(word) or _token_in_phrase(word, its_language)) for word in words),)


def acronyms_in(phrase: Phrase) -> dict[str, str]:
    """The token of each word such as WHO or US. In a phrase that is all in capitals, those are ordinary words."""
    if all(word == word.upper() for word in phrase.words):
        return {}
    return {
        word: token for word in phrase.words if word.isupper() and word != "AM" and (token := _as_name(word))
    }


def _token_in_phrase(word: str, its_language: Language) -> str:
    return f"{_UNSTEMMED}{_plain(word[:-1])}*" if word[-1] == "*" else _vocabulary(its_language, "")[word][0]


def _tokens_alone(word: str, quoted: bool, its_language: Language) -> list[str]:
    """The tokens that match a query's single word. A story needs any one of them."""
    token = _token_in_phrase(word, its_language)
    if word[-1] == "*":
        return [token]
    if name := _as_name(word):
        return [name]
    is_acronym = word.isupper() and len(word) in _NAME_LENGTHS and token != _plain(word)  # UPS is not "up"
    is_quoted_name = quoted and word != word.lower() and its_language.code in _UNDECLINED
    if is_quoted_name or is_acronym:
        return [_UNSTEMMED + _plain(word)]
    if (accented := _accented_stem(word, its_language)) is None:
        return [token]
    return [*dict.fromkeys([token, accented]), _ACCENTED_STEM + accented]


def _accented_stem(word: str, its_language: Language) -> str | None:
    """Stem a word before it loses its accents, which mark many endings. For English, return None."""
    if its_language.code == "en":
        return None
    return _plain(its_language.stem(fold(normalised("NFC", word[: 2 * _LONGEST_TOKEN]))) or word)


def language_token(code: str) -> str:
    return _MARKERS["lang"] + code


def _plain(word: str) -> str:
    """A word without case, accents or invisible characters."""
    if word.isascii() and word.isalnum():
        return word.lower()[:_LONGEST_TOKEN]
    if word in _SYMBOLS:
        return _SYMBOLS[word]
    letters = "".join(spaced(fold(spaced(word[: 2 * _LONGEST_TOKEN]))).split())
    plain = normalised("NFC", _ACCENTS.sub("", normalised("NFD", letters).translate(_PLAIN_LETTERS)))
    return plain[:_LONGEST_TOKEN] or "¦"


def _as_name(word: str) -> str | None:
    """The token of a capitalised English stop word, such as WHO, U.S. or May."""
    word = word.replace(".", "")
    if len(word) in _NAME_LENGTHS and word.isascii() and (word.isupper() or word.istitle()):
        folded = word.lower()
        if folded not in _IN_NAMES and language(None, "en").term(word) == STOP:
            return _AS_WRITTEN * (1 + word.isupper()) + folded
    return None


class _Vocabulary(dict[str, tuple[str, ...]]):
    """A cache of each word's tokens, for one language and one field of a story."""

    def __init__(self, its_language: Language, field: Field) -> None:
        self._language, self._field = its_language, field

    def __missing__(self, word: str) -> tuple[str, ...]:
        if len(self) >= _WORDS_CACHED:
            self.clear()
        plain, marker = _plain(word), _MARKERS[self._field]
        if self._field == "source":  # Time is not the Times
            tokens = [marker + plain]
        else:
            stem = self._language.stem(plain) or plain
            tokens = [stem, _UNSTEMMED + plain]
            if (accented := _accented_stem(word, self._language)) not in (None, stem):
                tokens.append(f"{_ACCENTED_STEM}{accented}")
            tokens += filter(None, [_as_name(word)])
            tokens += [marker + token for token in tokens if marker]
        self[word] = found = tuple(tokens)
        return found


class _Readings(dict[Phrase, tuple[Reading, ...]]):
    """A cache of each phrase's readings in one language."""

    def __init__(self, its_language: Language) -> None:
        self._language = its_language

    def __missing__(self, phrase: Phrase) -> tuple[Reading, ...]:
        if len(self) >= _WORDS_CACHED:
            self.clear()
        self[phrase] = found = readings_of(phrase, self._language)
        return found


readings = lru_cache(maxsize=16)(_Readings)
_vocabulary = lru_cache(maxsize=48)(_Vocabulary)
