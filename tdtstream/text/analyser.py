"""Turn a story into term counts. A term is the 32-bit hash of a word's stem."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.story import Story
from tdtstream.text.jit import compiled
from tdtstream.text.languages import CAPITAL, Language, language
from tdtstream.text.scanner import Terms

MAX_TERMS = 16_384
"""A story with more distinct terms keeps its most frequent ones."""


class TermCounts(NamedTuple):
    terms: Terms  # ascending
    tf: NDArray[np.float32]
    """Each term's count. It is negated for a name: a word that the story always capitalises."""


class Analyser(AnalyserSettings, frozen=True):
    """A profile's analyser settings, with the methods that apply them."""

    @staticmethod
    @cache
    def of(settings: AnalyserSettings) -> "Analyser":
        return Analyser(**msgspec.structs.asdict(settings))

    def language_of(self, story: Story) -> Language:
        return language(story.lang, self.language)

    def words(self, text: str, story: Story) -> Terms:
        """The terms of a text in reading order, with their `CAPITAL` bits. The story gives the language."""
        return self.language_of(story).terms(text)

    def terms(self, text: str, story: Story) -> list[int]:
        terms: list[int] = plain(self.words(text, story)).tolist()
        return terms

    def count(self, story: Story) -> TermCounts:
        return self.tally(self.words(story.title, story), self.words(story.text, story))

    def tally(self, title: Terms, text: Terms) -> TermCounts:
        parts = [title] * self.title + [text, title[: self.lead], text[: max(self.lead - len(title), 0)]]
        if self.pairs:
            parts += [_pairs(plain(part)) for part in parts]
        terms = np.concatenate(parts)
        terms.sort()
        tf = np.empty(len(terms), np.float32)
        distinct = _count_in_place(terms, tf, float(self.names))
        if distinct > MAX_TERMS:
            kept = np.sort(np.argsort(-abs(tf[:distinct]), kind="stable")[:MAX_TERMS])
            return TermCounts(terms[kept], tf[kept])
        return TermCounts(terms[:distinct], tf[:distinct])

    def spelt(self, story: Story) -> tuple[Terms, list[str]]:
        """The story's terms with their `CAPITAL` bits, and the word behind each. The title's terms come last."""
        terms, words = self.language_of(story).spelt(f"{story.text} {story.title}")
        if self.pairs:
            return np.append(terms, _pairs(plain(terms))), [*words, *map(" ".join, pairwise(words))]
        return terms, words

    def spellings(self, story: Story) -> dict[int, str]:
        """Map each term of the story to the last word that gave it."""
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
    """The terms without their `CAPITAL` bits."""
    return words & _NO_CAPITAL


def _pairs(terms: Terms) -> Terms:
    return terms[:-1] * np.uint32(0x9E3779B1) + terms[1:]
