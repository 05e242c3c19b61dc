"""A compiled tokenizer that makes no Python string for a word, unless the word is missing from its cache."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tdtstream.text.jit import compiled
from tdtstream.text.words import spaced

Terms = NDArray[np.uint32]

_CACHE_BITS = 20
_CACHE = np.zeros((2**_CACHE_BITS, 2), np.uint64)
"""A direct-mapped cache for all languages. Each row holds a word's 64-bit hash and its term."""

_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
_SPACE = ord(" ")


def scan(text: str, seed: int, term_of: Callable[[str], int]) -> tuple[Terms, NDArray[np.uint8]]:
    """Return a text's terms without stop words, and the words behind them as space-separated UTF-8.

    `term_of` is called on a cache miss, and returns 0 for a stop word. `seed` keeps each language's words apart in
    the cache.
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
    """Scan from `start` to the next cache miss, and return that word's span, with the new `count` and `size`.

    `given` is the term of the word that missed last time, or -1.
    """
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
