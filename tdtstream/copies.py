"""Syndicated copies: near-identical stories under different ids.

MinHash bands find the candidates in the store, and the stories themselves then decide.
"""

import re

import numpy as np
from numpy.typing import NDArray

from tdtstream.analyser import Analyser, Terms
from tdtstream.story import Story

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
    minima = np.multiply.outer(_MIX, shingles).min(axis=1)
    keys: list[int] = (minima.reshape(BANDS, ROWS) @ _MIX[:ROWS]).view(np.int64).tolist()
    return keys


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
    ids = np.array(terms, np.uint64)
    runs = ids if len(ids) < 3 else ids[:-2] * _MIX[0] + ids[1:-1] * _MIX[1] + ids[2:] * _MIX[2]
    return runs ^ (runs >> np.uint64(29))


def _headline(analyser: Analyser, story: Story) -> list[int]:
    """The title's longest part, which drops "UPDATE 2:" and " | Daily Post"."""
    return max((analyser.terms(part, story) for part in _DECORATION.split(story.title)), key=len)


def _same_title(analyser: Analyser, one: Story, other: Story) -> bool:
    """One title holds the other's headline."""
    return any(
        set(_headline(analyser, a)) <= set(analyser.terms(b.title, b))
        for a, b in ((one, other), (other, one))
    )
