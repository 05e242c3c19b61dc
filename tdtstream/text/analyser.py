"""A story to its term counts."""

from itertools import pairwise
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.story import Story
from tdtstream.text.jit import compiled
from tdtstream.text.languages import CAPITAL, Language, language, primary
from tdtstream.text.scanner import Terms

REVISION = 2
"""Raised whenever the same settings would give a story other terms."""

MAX_TERMS = 16_384
"""A story with more distinct terms keeps its most frequent ones."""

_Power = Annotated[float, msgspec.Meta(gt=0, le=3)]


class Counts(NamedTuple):
    terms: Terms  # ascending
    tf: NDArray[np.float32]
    """Negative for a name: a term that the story always writes with a capital."""


class Weighting(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """How counts become weights. The defaults are the paper's ltc."""

    tf: _Power | None = None
    """A power of the count, in place of 1 + log2."""
    idf: _Power = 1.0
    prior: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 0
    """Stories imagined before the first, so that a young wire's idf is calm, and puts names above other words."""


class Analyser(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How stories become terms. Vectors are comparable only if their analysers have the same name."""

    language: Annotated[str, msgspec.Meta(pattern="^[A-Za-z]{2,3}([-_].+)?$")] = "en"
    """For stories that state no `lang`."""
    pairs: bool = False
    """Neighbouring words also count as one term."""
    title: Annotated[int, msgspec.Meta(ge=1, le=10)] = 1
    """How many times the title counts."""
    lead: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 0
    """So many terms at the start of a story count once more."""
    names: Annotated[float, msgspec.Meta(ge=1, le=10)] = 1.0
    """Multiplies the count of a name."""
    weighting: Weighting = Weighting()
    embedding: str | None = None
    """A sentence-embedding model, as a hub name or a folder."""

    @property
    def name(self) -> str:
        weights = (self.title, self.lead, self.names, *msgspec.structs.astuple(self.weighting))
        weighed = ",".join(f"{weight or 0:g}" for weight in weights)
        parts = [f"v{REVISION}", primary(self.language), weighed, self.pairs and "pairs", self.embedding]
        return "+".join(part for part in parts if part)

    def language_of(self, story: Story) -> Language:
        return language(story.lang, self.language)

    def words(self, text: str, story: Story) -> Terms:
        """The terms of a part of the story in reading order, each with its `CAPITAL` bit."""
        return self.language_of(story).terms(text)

    def terms(self, text: str, story: Story) -> list[int]:
        terms: list[int] = plain(self.words(text, story)).tolist()
        return terms

    def count(self, story: Story) -> Counts:
        return self.tally(self.words(story.title, story), self.words(story.text, story))

    def tally(self, title: Terms, text: Terms) -> Counts:
        parts = [title] * self.title + [text, title[: self.lead], text[: max(self.lead - len(title), 0)]]
        if self.pairs:
            parts += [_pairs(plain(part)) for part in parts]
        terms = np.concatenate(parts)
        terms.sort()
        tf = np.empty(len(terms), np.float32)
        distinct = _count_in_place(terms, tf, float(self.names))
        if distinct > MAX_TERMS:
            kept = np.sort(np.argsort(-abs(tf[:distinct]), kind="stable")[:MAX_TERMS])
            return Counts(terms[kept], tf[kept])
        return Counts(terms[:distinct], tf[:distinct])

    def spelt(self, story: Story) -> tuple[Terms, list[str]]:
        """The story's terms, with their `CAPITAL` bits, and how it spells each. The title's come last."""
        terms, words = self.language_of(story).spelt(f"{story.text} {story.title}")
        if self.pairs:
            return np.append(terms, _pairs(plain(terms))), [*words, *map(" ".join, pairwise(words))]
        return terms, words

    def spellings(self, story: Story) -> dict[int, str]:
        """Each term of the story, as the story last spells it."""
        terms, words = self.spelt(story)
        return dict(zip(plain(terms).tolist(), words, strict=True))


@compiled
def _count_in_place(words: Terms, tf: NDArray[np.float32], names: float) -> int:
    """Turn sorted words into distinct terms and their counts. Return how many there are."""
    distinct = start = 0
    for end in range(1, len(words) + 1):
        if end == len(words) or words[end] & _NO_CAPITAL != words[start] & _NO_CAPITAL:
            always_capital = words[start] & CAPITAL  # lower case sorts first
            tf[distinct] = np.float32(end - start) * np.float32(-names if always_capital else 1)
            words[distinct] = words[start] & _NO_CAPITAL
            distinct, start = distinct + 1, end
    return distinct


_NO_CAPITAL = np.uint32(0xFFFFFFFF ^ CAPITAL)


def plain(words: Terms) -> Terms:
    return words & _NO_CAPITAL


def _pairs(terms: Terms) -> Terms:
    return terms[:-1] * np.uint32(0x9E3779B1) + terms[1:]
