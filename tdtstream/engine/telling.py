"""What a story says in its opening: its gist, its facts, and the sentence that best tells what is new."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector
from tdtstream.text import facts
from tdtstream.text.analyser import Analyser, plain
from tdtstream.text.scanner import Terms
from tdtstream.text.sentences import opening_sentences

GIST_TERMS = 96
LONGEST_SENTENCE = 400

_SENTENCES = 7
_SENTENCES_WITH_FACTS = 4
_MOST_FACTS = 8
_KNOWN_TERM = 0.3
"""What a term that the event has had before is worth in a sentence, beside a new one."""
_LEANS_ON_CONTEXT = re.compile(
    r"""[^\w“"'‘`]|[a-z]|[“"'‘`]|(?:He|She|It|They|We|I|You|His|Her|Its|Their|This|That|These|Those|There"""
    r"|But|And|Yet|So|Also|However|Meanwhile|Instead|Still|If|Here)\b|[他她它这這那但而其]"
)
_FURNITURE = re.compile(
    r"\b(?:[Pp]hoto(?:graph)?s?|[Vv]ideo|Getty|[Cc]lick|[Ss]ubscribe|[Cc]ookies|[Nn]ewsletter|Copyright)\b"
    r"|[|©]|/(?:AP|AFP|EPA|Reuters)|REUTERS|https?:|\d ?, 20\d\d\b|^\w+\.? \d\d? ?:|图片|来源[:：]|原标题|点击|编辑[:：]"
)
"""Captions, credits and a web page's own words."""


class Fact(NamedTuple):
    """A count, or a name. For a name `kind` is NAME, and `number` the term of its last word."""

    kind: str
    number: int
    revised: bool
    sentence: str


NAME = "name"


class Telling:
    """One story, read once for all the events that it matches."""

    def __init__(self, analyser: Analyser, story: Story, vector: Vector) -> None:
        self._analyser, self._story, self._vector = analyser, story, vector
        self._sentences = [each for each in opening_sentences(story, _SENTENCES) if each != story.title]

    def _terms(self, text: str) -> Terms:
        return plain(self._analyser.words(text, self._story))

    @cached_property
    def gist(self) -> Vector:
        """A unit vector, half of it the story's heaviest terms and half those of its headline, kept apart.

        The cosine of two gists is thus the mean of the stories' cosine and the headlines'.
        """
        terms, weights = self._vector.terms, self._vector.weights
        if not len(terms):
            return Vector(b"", b"")
        body = np.argsort(-weights, kind="stable")[:GIST_TERMS]
        wanted = np.unique(self._terms(self._story.headline)[:GIST_TERMS])
        places = np.minimum(terms.searchsorted(wanted), len(terms) - 1)
        head = places[terms[places] == wanted]
        halves = [half / (float(half @ half) ** 0.5 or 1.0) for half in (weights[body], weights[head])]
        both = np.concatenate((terms[body], terms[head] ^ np.uint32(1)))  # no word's term is odd
        order = both.argsort(kind="stable")
        weighed = np.concatenate(halves)[order] * np.float32(0.5**0.5 if len(head) else 1)
        return Vector(both[order].tobytes(), weighed.tobytes())

    @cached_property
    def facts(self) -> list[Fact]:
        """The names, and for each kind of count the first that is given: later ones tend to be background."""
        found: dict[str | int, Fact] = {}
        for sentence in (self._story.title[:LONGEST_SENTENCE], *self._sentences[:_SENTENCES_WITH_FACTS]):
            if len(sentence) > 2 * LONGEST_SENTENCE:
                continue
            stated = [Fact(*count, sentence) for count in facts.counts(sentence)]
            for name in facts.named(sentence):
                stated += [Fact(NAME, term, False, sentence) for term in self._terms(name)[-1:].tolist()]
            for fact in stated:
                first = found.setdefault(slot := fact.number if fact.kind == NAME else fact.kind, fact)
                is_fuller = first.number == fact.number and self._story.title.startswith(first.sentence)
                if is_fuller and len(sentence) <= LONGEST_SENTENCE:
                    found[slot] = fact
        return list(found.values())[:_MOST_FACTS]

    @cached_property
    def _candidates(self) -> list[tuple[str, float, dict[int, float]]]:
        """The sentences that could stand alone, each with how well, and the weights of its terms."""
        terms, weights = self._vector.terms.tolist(), self._vector.weights.tolist()
        weight_of, candidates = dict(zip(terms, weights, strict=True)), []
        place = 0
        for sentence in self._sentences:
            own = {
                term: weight_of.get(term, 0.0) for term in self._terms(sentence[:LONGEST_SENTENCE]).tolist()
            }
            if len(own) < 4 or len(sentence) > LONGEST_SENTENCE:
                continue
            is_statement = sentence.rstrip("”’\"')」 ").endswith((".", "。", "।", "！"))
            fit = (1 if is_statement else 0.3) * (0.2 if _FURNITURE.search(sentence) else 1)
            alone = 0.5 if _LEANS_ON_CONTEXT.match(sentence) else 1
            candidates.append((sentence, fit * alone / (1 + place / 3) / max(len(own), 12) ** 0.5, own))
            place += fit == 1
        return candidates

    def sentence(self, known: Collection[int], changed: Fact | None = None) -> str:
        """The sentence with a changed fact, or the early one with the most weight in terms that are not `known`."""
        if changed and len(changed.sentence) <= LONGEST_SENTENCE:
            return changed.sentence
        best, highest = self._story.headline, 0.0
        for sentence, fit, weights in self._candidates:
            worth = fit * sum(
                weight * (_KNOWN_TERM if term in known else 1) for term, weight in weights.items()
            )
            if worth > highest:
                best, highest = sentence, worth
        return best
