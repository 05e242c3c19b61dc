"""Syndicated copies: near-identical stories under different ids.

MinHash bands find the candidates in the store, and the stories themselves then decide.
"""

import re

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.story import Story
from tdtstream.text.analyser import Analyser
from tdtstream.text.jit import compiled
from tdtstream.text.scanner import Terms

BANDS, ROWS = 6, 4
MIN_OVERLAP = 0.75
"""Of the two texts' runs of three terms, the share that both have."""
SHORT_TEXT = 60
"""Below this many terms a text may be a filled-in template, and the titles must agree too."""
MIN_TITLE = 3

_SAMPLED_SHINGLES = 2_000
_DECORATION = re.compile(r"\s[-–—|·•»]+\s|[|｜_]|[:：]\s?|[\[\]()【】]")
_MIX = np.array([pow(0x9E3779B97F4A7C15, power, 2**64) for power in range(1, BANDS * ROWS + 1)], np.uint64)


def bands(analyser: Analyser, story: Story, text: Terms) -> list[int]:
    """Keys that copies are likely to share, from the terms of the text or, failing that, of the title."""
    shingles = _shingles((text if len(text) else _headline(analyser, story))[:_SAMPLED_SHINGLES])
    if not len(shingles):
        return []
    keys = np.empty(BANDS, np.int64)
    _min_hash(shingles, keys)
    listed: list[int] = keys.tolist()
    return listed


def is_copy(analyser: Analyser, one: Story, other: Story) -> bool:
    first, second = (analyser.terms(story.text, story) for story in (one, other))
    if not first and not second:
        headline = _headline(analyser, one)
        return len(headline) >= MIN_TITLE and headline == _headline(analyser, other)
    if min(len(first), len(second)) < SHORT_TEXT and not _same_title(analyser, one, other):
        return False
    a, b = set(_shingles(first).tolist()), set(_shingles(second).tolist())
    return len(a & b) >= MIN_OVERLAP * len(a | b)


def _shingles(terms: Terms | list[int]) -> NDArray[np.uint64]:
    """A hash of each run of three terms. Fewer than three are one run."""
    runs = np.empty(max(len(terms) - 2, min(len(terms), 1)), np.uint64)
    _hash_runs(np.asarray(terms, np.uint32), runs)
    return runs


@compiled
def _hash_runs(terms: Terms, runs: NDArray[np.uint64]) -> None:
    for start in range(len(runs)):
        run = np.uint64(0)
        for place in range(min(3, len(terms))):
            run += terms[start + place] * _MIX[place]
        runs[start] = run ^ (run >> np.uint64(29))


@compiled
def _min_hash(shingles: NDArray[np.uint64], keys: NDArray[np.int64]) -> None:
    for band in range(BANDS):
        key = np.uint64(0)
        for row in range(ROWS):
            mix = _MIX[band * ROWS + row]
            least = shingles[0] * mix
            for at in range(len(shingles)):
                least = min(least, shingles[at] * mix)
            key += least * _MIX[row]
        keys[band] = key


def _headline(analyser: Analyser, story: Story) -> list[int]:
    """The title's longest part, which drops "UPDATE 2:" and " | Daily Post"."""
    return max((analyser.terms(part, story) for part in _DECORATION.split(story.title)), key=len)


def _same_title(analyser: Analyser, one: Story, other: Story) -> bool:
    """One title holds the other's headline."""
    return any(
        set(_headline(analyser, a)) <= set(analyser.terms(b.title, b))
        for a, b in ((one, other), (other, one))
    )
