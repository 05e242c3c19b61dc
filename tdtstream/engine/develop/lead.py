"""What a story says in its opening: its gist, its facts, and the sentence that best says what is new."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import xxhash

from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector
from tdtstream.scoring.compiled.gists import cosines, gist, heaviest_of_sum
from tdtstream.text import facts
from tdtstream.text.analyser import Analyser, plain
from tdtstream.text.dates import mentions, reference_day
from tdtstream.text.scanner import Terms
from tdtstream.text.standalone import (
    LONGEST_SENTENCE,
    Fitness,
    Sentence,
    bare_headline,
    fitness,
    has_unnamed_subject,
    headline_fitness,
    trimmed_sentences,
)

GIST_TERMS = 96

_SENTENCES = 10
_CANDIDATES = 3
_SENTENCES_WITH_FACTS = 3
_MOST_FACTS = 8
_KNOWN_TERM = 0.3
"""When sentences are ranked, a term that the event has had before counts this much of a new term."""
_FEWEST_TERMS = 4
_SHORT = 12
"""When sentences are ranked, a shorter sentence counts as having this many terms."""
_ARTICLE_TERMS = 100
_SHORTEST_ARTICLE = 0.15
_RECENT_DAYS = 2
_MENTION = 0.1
"""The factor on the weight of a watch's own words."""


class Fact(NamedTuple):
    """A count, such as a death toll, or a name. For a name, `kind` is NAME and `number` is the term of its last
    word.
    """

    kind: str
    number: int
    revised: bool
    sentence: str


class Wording(NamedTuple):
    """What is kept of a story, to see whether its next version takes it back."""

    headline: int
    """A hash of the stems of the headline's words, less any "not"."""
    is_negated: bool
    is_correction: bool

    def is_reversed_by(self, later: "Wording") -> bool:
        """The same headline has gained or lost a "not", or the story has a new headline and says it is corrected."""
        if later.headline == self.headline:
            return later.is_negated != self.is_negated
        return later.is_correction and not self.is_correction


NAME = "name"
DEAD = "dead"


class Lead:
    """A story's opening, parsed once for all the events that the story matches."""

    def __init__(self, analyser: Analyser, story: Story, vector: Vector) -> None:
        self._analyser, self._story, self._vector = analyser, story, vector
        self._today = reference_day(story.published)
        self._rest = trimmed_sentences(story)
        self._opening = list(islice(self._rest, _SENTENCES_WITH_FACTS))
        self._stating: dict[str, Sentence] = {each.text: each for each in self._opening}
        self._headline = self._terms(story.headline)

    def _terms(self, text: str) -> Terms:
        return plain(self._analyser.words(text, self._story))

    @cached_property
    def _later(self) -> list[Sentence]:
        """The sentences after the opening. They are split off only if none of the opening is fit to show."""
        return list(islice(self._rest, _SENTENCES - _SENTENCES_WITH_FACTS))

    @property
    def articles(self) -> float:
        """How much coverage the story is: 1 for an article, and less for a brief, a post or a bare headline."""
        return min(max(len(self._vector) / _ARTICLE_TERMS, _SHORTEST_ARTICLE), 1)

    @cached_property
    def is_presentable(self) -> bool:
        """Whether it has a headline or an opening sentence that would make an alert on its own."""
        if self._story.title and headline_fitness(bare_headline(self._story)) is Fitness.STANDALONE:
            return True
        return len(self._vector) >= _FEWEST_TERMS and Fitness.STANDALONE in map(fitness, self._opening)

    @cached_property
    def is_dated(self) -> bool:
        """Whether the opening reports what happened on one of the last days, as in "said on Tuesday"."""
        today, language = self._today, self._analyser.language_of(self._story).code
        return today is not None and any(
            -1 <= (today - mention.day).days <= _RECENT_DAYS and not mention.passing and fitness(sentence)
            for sentence in self._opening
            for mention in mentions(sentence.text, today, language)
        )

    @cached_property
    def gist(self) -> Vector:
        return gist(self._vector, self._headline, GIST_TERMS)

    def gist_for_watch(self, mentions: Sequence[str]) -> Vector:
        """The gist with less weight on the words of the mentions, since all of a watch's matches have those."""
        vector = self._vector
        weights = (
            np.where(np.isin(vector.terms, self._terms(" ".join(mentions))), _MENTION, 1) * vector.weights
        )
        return gist(
            Vector(vector.packed_terms, weights.astype(np.float32).tobytes()), self._headline, GIST_TERMS
        )

    @cached_property
    def wording(self) -> Wording:
        story = self._story
        affirmed, is_negated = facts.without_negation(story.headline)
        stems = " ".join(self._analyser.language_of(story).stems(affirmed))
        return Wording(
            xxhash.xxh32_intdigest(stems.encode()), is_negated, facts.is_correction(story.title, story.text)
        )

    @cached_property
    def facts(self) -> list[Fact]:
        """The names, and the first count of each kind. Later counts tend to be background."""
        found: dict[str | int, Fact] = {}
        for sentence in (self._story.title[:LONGEST_SENTENCE], *self._stating):
            if len(sentence) > 2 * LONGEST_SENTENCE:
                continue
            stated = [Fact(*count, sentence) for count in facts.counts(sentence, self._today)]
            for name in facts.named(sentence):
                stated += [Fact(NAME, term, False, sentence) for term in self._terms(name)[-1:].tolist()]
            fit = fitness(self._stating[sentence]) if stated and sentence in self._stating else None
            for fact in stated if fit is not Fitness.FURNITURE else ():
                first = found.setdefault(slot := fact.number if fact.kind == NAME else fact.kind, fact)
                is_fuller = first.number == fact.number and self._story.title.startswith(first.sentence)
                if is_fuller and fit is Fitness.STANDALONE:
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
        if changed and changed.sentence in self._stating and len(changed.sentence) <= LONGEST_SENTENCE:
            return changed.sentence
        most = _CANDIDATES if new else 1
        candidates = list(islice(self._candidates(self._opening, known), most))
        candidates = candidates or list(islice(self._candidates(self._later, known), 1))
        if len(candidates) < 2:
            return candidates[0][0] if candidates else self._last_resort()
        weights = dict(zip(self._vector.terms.tolist(), self._vector.weights.tolist(), strict=True))

        def worth(place: int) -> float:
            sentence, terms = candidates[place]
            news = sum(weights.get(term, 0) * (_KNOWN_TERM if term in known else 1) for term in terms)
            named = 0.5 if place and has_unnamed_subject(sentence) else 1
            return float(news * named / (1 + place / 2) / max(len(terms), _SHORT) ** 0.5)

        return candidates[max(range(len(candidates)), key=worth)][0]

    def _candidates(
        self, sentences: list[Sentence], known: Collection[int]
    ) -> Iterator[tuple[str, set[int]]]:
        """Yield each sentence that can stand alone and shares words with the headline or the event, with its terms."""
        headline = self._headline.tolist()
        for sentence in sentences:
            if fitness(sentence) is Fitness.STANDALONE:
                terms = set(self._terms(sentence.text).tolist())
                if (
                    len(terms) >= _FEWEST_TERMS
                    and len(terms.intersection(headline) | terms.intersection(known)) >= 2
                ):
                    yield sentence.text, terms

    def _last_resort(self) -> str:
        """The headline or, for a story with no title, the least unfit of its sentences."""
        if not self._story.title:
            whole = [
                each
                for each in (*self._opening, *self._later)
                if len(each.text) <= LONGEST_SENTENCE and fitness(each)
            ]
            if whole:
                return max(whole, key=fitness).text
        return bare_headline(self._story)
