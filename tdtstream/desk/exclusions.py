"""Learn from the No verdicts on a watch: suggest words to exclude, for a person to accept."""

from collections import Counter
from collections.abc import Collection, Iterator

import msgspec
from more_itertools import unique_everseen

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.query.lexer import OPERATORS
from tdtstream.core.query.parser import parse
from tdtstream.core.query.tree import And, Phrase, phrases
from tdtstream.core.query.words import pieces
from tdtstream.core.story import Story
from tdtstream.database.search import Filters
from tdtstream.desk.desk import Desk
from tdtstream.text.analyser import Analyser
from tdtstream.text.search.matching import Matcher

_TRIED = 24
_MOST_LOST = 0.5
"""A word that would remove a greater share of the other matches is part of the subject, and is not suggested."""


class Exclusion(msgspec.Struct, frozen=True):
    """A word or phrase to exclude.

    `rejected` counts the rejected stories that have it, and `others` the other matches that it would remove.
    """

    word: str
    rejected: int
    others: int


def suggestions(desk: Desk, event: Definition, limit: int = 3) -> list[Exclusion]:
    """The words that best tell the rejected stories from the other matches. No confirmed story has any of them."""
    if not event.is_watch:
        return []
    analyser, query = Analyser.of(desk.profile.analyser), parse(event.settings.query)
    confirmed = [Matcher(each.story, analyser.language_of(each.story)) for each in event.vouched]
    rejected, weights, spellings = [], Counter[int](), dict[int, str]()
    for example in event.negatives:
        story = Matcher(example.story, analyser.language_of(example.story))
        if story.find(query) is not None:  # else an earlier exclusion covers it
            rejected.append(story)
            weights.update(
                dict(zip(example.vector.terms.tolist(), example.vector.weights.tolist(), strict=True))
            )
            spellings |= analyser.spellings(example.story)
    if not rejected:
        return []
    index, kept = desk.recent.refresh(), desk.recent.versions(each.story.id for each in rejected)
    others = len(index.find(query, Filters(), exactly=False)) - len(kept)
    asked = {word.casefold() for phrase in phrases(query) for word in phrase.words}
    found = []
    pairs = Counter(pair for each in rejected for pair in _pairs(analyser, each.story, asked))
    heaviest = [spellings[term] for term, _ in weights.most_common() if term in spellings]
    tried = [pair for pair, _ in pairs.most_common(_TRIED)] + heaviest[:_TRIED]
    for word in unique_everseen(tried, lambda each: frozenset(analyser.spellings(Story("", text=each)))):
        phrase = Phrase(tuple(pieces(word)[1::2]), "", word)
        having = [each.story.id for each in rejected if phrase.words and each.spans(phrase)]
        if having and word not in asked and not any(each.spans(phrase) for each in confirmed):
            both = len(index.find(And((query, phrase)), Filters(), exactly=False))
            lost = max(both - len(kept.keys() & having), 0)
            if lost <= _MOST_LOST * others:
                found.append(Exclusion(word, len(having), lost))
    return sorted(found, key=lambda each: -each.rejected)[:limit]


def _pairs(analyser: Analyser, story: Story, asked: Collection[str]) -> Iterator[str]:
    """Phrases such as "Apple Pay" or "Big Apple": a word of the query with its neighbour, in most of its mentions."""
    split = pieces(f"{story.title}.\n{story.text}")
    places = [at for at in range(1, len(split), 2) if split[at].casefold() in asked]
    pairs = Counter(
        f"{split[min(at, other)]} {split[max(at, other)]}"
        for at in places[:_TRIED]
        for other in (at + 2, at - 2)
        if 0 < other < len(split)
        and split[(at + other) // 2] in (" ", "-")
        and split[other].casefold() not in asked
        and analyser.spellings(Story("", text=split[other], lang=story.lang))  # it is no stop word
    )
    return (pair for pair, count in pairs.items() if 2 * count > len(places[:_TRIED]))


def accept(desk: Desk, event_id: str, word: str, version: int | None = None) -> Definition:
    """Add an exclusion to an event's query. It applies to later stories, and to earlier ones if they are redecided."""
    event = desk.registry.get(event_id)
    if not event.settings.query:
        raise BadInput(f"event {event_id!r} has no query")
    if len(words := pieces(word)) < 2 or not all(gap.isspace() for gap in words[2:-1:2] if gap):
        raise BadInput(f"{word!r} is not a word to exclude")
    word = "".join(words[1:-1])
    # Without quotes, a phrase would be split, and a word such as "or" could be read as an operator.
    exclusion = word if word.isalnum() and word.upper() not in OPERATORS else f'"{word}"'
    query = f"{event.settings.query} -{exclusion}"
    return desk.registry.update(event_id, {"query": query}, version or event.version)
