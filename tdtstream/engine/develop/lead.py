"""What a story says in its opening: its gist, its facts, and the sentence that best says what is new."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector
from tdtstream.scoring.compiled.gists import cosines, gist, heaviest_of_sum
from tdtstream.text import facts
from tdtstream.text.analyser import Analyser, plain
from tdtstream.text.scanner import Terms
from tdtstream.text.sentences import opening_sentences, word_set

GIST_TERMS = 96
LONGEST_SENTENCE = 400

_SENTENCES = 7
_CANDIDATES = 3
_SENTENCES_WITH_FACTS = 3
_MOST_FACTS = 8
_KNOWN_TERM = 0.3
"""When sentences are ranked, a term that the event has had before counts this much of a new term."""
_SHORT = 12
"""When sentences are ranked, a shorter sentence counts as having this many terms."""
_FULL_STOPS = (".", "。", "।", "！")
_NEEDS_CONTEXT = re.compile(
    r"""[^\w“"'‘`]|[a-z]|[“"'‘`]|(?:He|She|It|They|We|I|You|His|Her|Its|Their|This|That|These|Those|There"""
    r"|But|And|Yet|So|Also|However|Meanwhile|Instead|Still|If|Here)\b|[他她它这這那但而其]"
)
_RUN_ON = re.compile(r" (?<=[a-z] )(?:The|An?|In|On|As|This|So|But|He|She|It|By) |, (?:left|right) ?,")
"""A heading or a caption that has run into the next sentence."""
_BOILERPLATE = word_set(
    "Photo photo: Video Getty Click Subscri subscribe cookies newsletter Newsletter Copyright REUTERS http | ©"
    " /AP /AFP /EPA /Reuters 图片 来源： 来源: 原标题 点击 编辑： 编辑:"
)
"""Words that mark a caption, a credit or a web page's navigation."""


class Fact(NamedTuple):
    """A count, such as a death toll, or a name. For a name, `kind` is NAME and `number` is the term of its last
    word.
    """

    kind: str
    number: int
    revised: bool
    sentence: str


NAME = "name"


class Lead:
    """A story's opening, parsed once for all the events that the story matches."""

    def __init__(self, analyser: Analyser, story: Story, vector: Vector) -> None:
        self._analyser, self._story, self._vector = analyser, story, vector
        self._sentences = [each for each in opening_sentences(story, _SENTENCES) if each != story.title]
        self._headline = self._terms(story.headline)

    def _terms(self, text: str) -> Terms:
        return plain(self._analyser.words(text, self._story))

    @cached_property
    def gist(self) -> Vector:
        return gist(self._vector, self._headline, GIST_TERMS)

    @cached_property
    def facts(self) -> list[Fact]:
        """The names, and the first count of each kind. Later counts tend to be background."""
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
        for step in facts.steps(title := self._story.title[:LONGEST_SENTENCE]):
            found.setdefault(step.kind, Fact(*step, title))
        return list(found.values())[:_MOST_FACTS]

    def compile(self) -> None:
        """Call each compiled function that the stage uses, so that it is loaded."""
        cosines(self.gist, [heaviest_of_sum(self.gist, self.gist, 1)])

    def sentence(self, known: Collection[int], new: bool, changed: Fact | None = None) -> str:
        """Choose the sentence to show for the story, or its headline if no sentence is fit.

        For a `new` match it is the sentence with the `changed` fact, or else the early sentence with most new terms.
        For any other match it is the first. `known` holds the story's terms that the event has had before.
        """
        if changed and len(changed.sentence) <= LONGEST_SENTENCE and changed.sentence != self._story.title:
            return changed.sentence
        candidates = list(islice(self._candidates(known), _CANDIDATES if new else 1))
        if len(candidates) < 2:
            return candidates[0][0] if candidates else self._story.headline
        weights = dict(zip(self._vector.terms.tolist(), self._vector.weights.tolist(), strict=True))

        def worth(place: int) -> float:
            sentence, terms = candidates[place]
            news = sum(weights.get(term, 0) * (_KNOWN_TERM if term in known else 1) for term in terms)
            alone = (0.5 if _NEEDS_CONTEXT.match(sentence) else 1) * (0.3 if _RUN_ON.search(sentence) else 1)
            return float(news * alone / (1 + place / 2) / max(len(terms), _SHORT) ** 0.5)

        return candidates[max(range(len(candidates)), key=worth)][0]

    def _candidates(self, known: Collection[int]) -> Iterator[tuple[str, set[int]]]:
        """Yield each full sentence that shares words with the headline or the event, with its terms."""
        headline = self._headline.tolist()
        for sentence in self._sentences:
            is_statement = sentence.rstrip("”’\"')」 ").endswith(_FULL_STOPS) or sentence == self._story.text
            if is_statement and len(sentence) <= LONGEST_SENTENCE and not _is_boilerplate(sentence):
                terms = set(self._terms(sentence).tolist())
                if len(terms) >= 4 and len(terms.intersection(headline) | terms.intersection(known)) >= 2:
                    yield sentence, terms


def _is_boilerplate(sentence: str) -> bool:
    return any(map(sentence.__contains__, _BOILERPLATE))
