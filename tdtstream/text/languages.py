"""Each language's stemmer and stop words."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import Stemmer
import xxhash
from numpy.typing import NDArray

from tdtstream.core.language import declared, primary
from tdtstream.text.scanner import Terms, scan
from tdtstream.text.stop_lists import stop_list
from tdtstream.text.words import fold, split

STOP = 0
"""The term that stands for any stop word."""

CAPITAL = 1

_LONGEST_WORD = 64


class Language:
    """Maps a word to its term, a hash of its stem. With hashing, workers need no shared vocabulary.

    The hash leaves the lowest bit free. That bit, `CAPITAL`, is set for a word that begins with a capital letter.
    """

    def __init__(self, code: str) -> None:
        self.code = code
        self._seed = xxhash.xxh64_intdigest(code.encode()) >> 2 | 1 << 62
        self.stem = _stemmer("no" if code == "nb" else code)
        self._stop = stop_list(code)

    def term(self, word: str) -> int:
        folded = fold(word)
        letter = len(folded) == 1 and folded.isascii() and folded.isalpha()
        if letter or len(word) > _LONGEST_WORD or folded in self._stop:
            return STOP
        return (xxhash.xxh32_intdigest(self.stem(folded).encode()) & ~CAPITAL or 2) | word[0].isupper()

    def scan(self, text: str) -> tuple[Terms, NDArray[np.uint8]]:
        """The text's terms, and the words behind them as space-separated UTF-8."""
        return scan(text, self._seed, self.term)

    def terms(self, text: str) -> Terms:
        """The term of each word in reading order, without the stop words."""
        return scan(text, self._seed, self.term)[0]

    def spelt(self, text: str) -> tuple[Terms, list[str]]:
        """The text's terms, and the case-folded word behind each."""
        terms, words = self.scan(text)
        return terms, fold(words.tobytes().decode()).split()

    def stems(self, text: str) -> list[str]:
        """Every word's stem, stop words too, for matching a phrase as it was typed."""
        return [self.stem(word) for word in split(text)]


def _stemmer(code: str) -> Callable[[str], str]:
    try:
        stem: Callable[[str], str] = Stemmer.Stemmer(code, 0).stemWord
    except KeyError:
        return str
    return stem


_language = lru_cache(maxsize=128)(Language)


@lru_cache(maxsize=128)
def language(tag: str | None, default: str) -> Language:
    """The Language for a tag. If it has no stemmer or stop list, its words are kept as they are."""
    return _language(declared(tag) or primary(default))
