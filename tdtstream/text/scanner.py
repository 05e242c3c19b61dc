"""Text to terms without making a string of each word. Only a word that is not in the cache goes to Python."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tdtstream.text.jit import compiled
from tdtstream.text.words import spaced

Terms = NDArray[np.uint32]

_CACHE_BITS = 20
_CACHE = np.zeros((2**_CACHE_BITS, 2), np.uint64)
"""Rows of a word's 64-bit hash and its term, for all languages. A word takes the row of any that was there."""

_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
_SPACE = ord(" ")


def scan(text: str, seed: int, term_of: Callable[[str], int]) -> tuple[Terms, NDArray[np.uint8]]:
    """The terms other than 0 of the words of `spaced(text)`, and those words in UTF-8 with spaces between.

    `seed` names `term_of` in the cache.
    """
    data = f"{text if text.isascii() else spaced(text)} ".encode()
    terms, words = np.empty(len(data) // 2, np.uint32), np.empty(len(data), np.uint8)
    start, end, count, size = _scan(data, 0, -1, seed, _CACHE, terms, 0, words, 0)
    while start < end:
        term = term_of(data[start:end].decode())
        start, end, count, size = _scan(data, start, term, seed, _CACHE, terms, count, words, size)
    return terms[:count], words[:size]


@compiled
def _scan(
    data: bytes,
    start: int,
    given: int,
    seed: int,
    cache: NDArray[np.uint64],
    terms: Terms,
    count: int,
    words: NDArray[np.uint8],
    size: int,
) -> tuple[int, int, int, int]:
    """Go on from `start` and stop at an unknown word, giving its span. `given` is the term of the first word, or -1."""
    digest = np.uint64(seed)
    for at in range(start, len(data)):
        if _IN_WORD[data[at]]:
            digest = (digest ^ np.uint64(data[at])) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(32)
            words[size + at - start] = data[at]
            continue
        if at > start:
            row = digest >> np.uint64(64 - _CACHE_BITS)
            if given >= 0:
                cache[row, 0], cache[row, 1], given = digest, given, -1
            if cache[row, 0] != digest:
                return start, at, count, size
            if cache[row, 1]:
                terms[count], words[size + at - start] = cache[row, 1], _SPACE
                count, size = count + 1, size + at - start + 1
        start, digest = at + 1, np.uint64(seed)
    return 0, 0, count, size
