"""The words that speak for and against a match."""

from collections.abc import Mapping

import msgspec

from tdtstream.core.definition import Definition
from tdtstream.core.query.parser import parse
from tdtstream.core.query.tree import Query, phrases
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.engine.rescore.rescorer import Rescorer
from tdtstream.text.analyser import Analyser
from tdtstream.text.search.matching import Matcher

WORDS = 8


class Word(msgspec.Struct, frozen=True):
    word: str
    weight: float


def evidence(
    analyser: Analyser, event: Definition, rescorer: Rescorer, story: Weighed
) -> dict[str, list[Word]]:
    """Return three lists of words, the heaviest first.

    - `words_for` are shared with the examples. A word's weight is what it adds to the cosine with their centroid.
    - `words_against` are the story's words that no example has, each weighted by its share of the story's vector.
    - `words_missing` are the examples' words that the story lacks, each weighted by its share of their centroid.

    For a watch they are the query's phrases: those found, those excluded but found, and those not found.
    """
    if event.is_watch:
        return _of_query(parse(event.settings.query), Matcher(story.story, analyser.language_of(story.story)))
    spellings: dict[int, str] = {}
    for each in (*(example.story for example in event.positives), story.story):
        spellings |= analyser.spellings(each)
    own, mean = _weights(story.vector), _weights(rescorer.model(event).centroid)
    return {
        "words_for": _heaviest({term: own[term] * mean[term] for term in own if term in mean}, spellings),
        "words_against": _heaviest(_shares(own, without=mean), spellings),
        "words_missing": _heaviest(_shares(mean, without=own), spellings),
    }


def _of_query(query: Query, story: Matcher) -> dict[str, list[Word]]:
    def words(*, wanted: bool, found: bool) -> list[Word]:
        chosen = (each for each in phrases(query, wanted=wanted) if bool(story.spans(each)) == found)
        typed = dict.fromkeys(f"{each.field}:{each.typed}" if each.field else each.typed for each in chosen)
        return [Word(each, 1.0) for each in typed][:WORDS]

    return {
        "words_for": words(wanted=True, found=True),
        "words_against": words(wanted=False, found=True),
        "words_missing": words(wanted=True, found=False),
    }


def _weights(vector: Vector) -> dict[int, float]:
    return dict(zip(vector.terms.tolist(), vector.weights.tolist(), strict=True))


def _shares(weights: Mapping[int, float], without: Mapping[int, float]) -> dict[int, float]:
    total = sum(weight**2 for weight in weights.values())
    return {term: weight**2 / total for term, weight in weights.items() if weight and term not in without}


def _heaviest(weights: Mapping[int, float], spellings: Mapping[int, str]) -> list[Word]:
    terms = sorted(weights.keys() & spellings.keys(), key=lambda term: (-weights[term], term))
    return [Word(spellings[term], round(weights[term], 4)) for term in terms[:WORDS]]
