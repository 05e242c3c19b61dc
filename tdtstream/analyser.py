"""A story to its term counts."""

from collections import Counter
from itertools import pairwise
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.languages import Language, language, primary
from tdtstream.story import Story
from tdtstream.words import split

REVISION = 1
"""Raised whenever the same settings would give a story other terms."""

MAX_TERMS = 16_384
"""A story with more distinct terms keeps its most frequent ones."""


class Counts(NamedTuple):
    terms: NDArray[np.uint32]  # ascending
    tf: NDArray[np.float32]


class Analyser(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How stories become terms. Vectors are comparable only if their analysers have the same name."""

    language: Annotated[str, msgspec.Meta(pattern="^[A-Za-z]{2,3}([-_].+)?$")] = "en"
    """For stories that state no `lang`."""
    pairs: bool = False
    """Neighbouring words also count as one term."""
    embedding: str | None = None
    """A sentence-embedding model, as a hub name or a folder."""

    @property
    def name(self) -> str:
        parts = [f"v{REVISION}", primary(self.language), self.pairs and "pairs", self.embedding]
        return "+".join(part for part in parts if part)

    def language_of(self, story: Story) -> Language:
        return language(story.lang, self.language)

    def terms(self, text: str, story: Story) -> list[int]:
        """The terms of a part of the story, in reading order."""
        return list(filter(None, map(self.language_of(story).__getitem__, split(text))))

    def count(self, story: Story) -> Counts:
        return self.tally(self.terms(story.title, story), self.terms(story.text, story))

    def tally(self, title: list[int], text: list[int]) -> Counts:
        counter = Counter(title + text)
        if self.pairs:
            counter.update(_pair(*two) for part in (title, text) for two in pairwise(part))
        kept = counter if len(counter) <= MAX_TERMS else dict(counter.most_common(MAX_TERMS))
        terms = np.fromiter(kept, np.uint32, len(kept))
        order = terms.argsort()
        return Counts(terms[order], np.fromiter(kept.values(), np.float32, len(kept))[order])

    def spellings(self, story: Story) -> dict[int, str]:
        """Each term of the story, as the story spells it."""
        words = split(f"{story.text} {story.title}")
        terms = list(map(self.language_of(story).__getitem__, words))
        spelt = dict(zip(terms, words, strict=True))
        if self.pairs:
            spelt |= {_pair(a, b): f"{spelt[a]} {spelt[b]}" for a, b in pairwise(filter(None, terms))}
        return spelt


def _pair(first: int, second: int) -> int:
    return (first * 0x9E3779B1 + second) & 0xFFFFFFFF
