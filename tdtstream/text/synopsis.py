"""A story's synopsis: the dates, counts and sentences from which key moments are chosen. It is stored once."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from tdtstream.core.formats import unpack
from tdtstream.core.outlets import outlet_of
from tdtstream.core.story import Story, clipped
from tdtstream.text import facts
from tdtstream.text.analyser import Analyser, plain
from tdtstream.text.dates import Mention, mentions, reference_day
from tdtstream.text.standalone import (
    LONGEST_SENTENCE,
    Fitness,
    bare_headline,
    fitness,
    has_unnamed_subject,
    headline_fitness,
    trimmed_sentences,
)

FORMAT = 1

LEAD = 3
"""How many sentences at the start of a story tell the news of its own day."""
_CHARACTERS = 12_000
_MOST_SENTENCES = 12
_MOST_DAYS = 40
_FEWEST_TERMS = 4
_DATE_LABEL = re.compile(
    r"(?:[A-Z][a-z]+day ?,? )?(?:\d\d? [A-Z][a-z]{2,8}|[A-Z][a-z]{2,8}\.? \d\d?)"
    r"(?:(?: ?,)? \d{4}(?: ?(?:--?|[—–:]))?| ?(?:--?|[—–:])) (?=[A-Z])"
)


class Candidate(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A sentence, or a headline, that could tell a key moment."""

    text: str
    terms: bytes
    """Its distinct terms, as 32-bit integers."""
    place: int
    """-1 for the headline, below LEAD for a sentence of the lead, and LEAD or more for a later one."""
    days: tuple[int, ...]
    """The days that it tells of, written as in `Synopsis.days`."""
    passing: tuple[int, ...]
    """The days that it only mentions in passing."""
    standalone: bool
    """False for a last resort: it is kept only because the story has nothing better."""
    named: bool = True
    """False if it says "the company" or the like, where an earlier sentence gave the name."""


class Synopsis(msgspec.Struct, frozen=True, gc=False):
    """About 1 kB for an article. It does not depend on the event, on other stories, or on the reader's time zone."""

    story_id: str
    time: datetime | None
    outlet: str
    original: int
    """A hash of the lead's terms, which copies of a story share."""
    days: tuple[int, ...]
    """The days that the story refers to.

    A day is its `date.toordinal`. "Today" is 0 and "yesterday" is -1, since those depend on the time zone.
    """
    counts: tuple[tuple[str, int], ...]
    """The tolls and other counts in the lead."""
    candidates: tuple[Candidate, ...]
    format: int = FORMAT

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def unpack(cls, packed: bytes) -> "Synopsis":
        return unpack(packed, cls, "a story's synopsis", FORMAT)


class _Sentence(NamedTuple):
    text: str
    place: int
    fitness: Fitness
    mentions: list[Mention]


def synopsis_of(story: Story, analyser: Analyser, arrived: datetime | None = None) -> Synopsis:
    """Read a story, with its `lang` as ingest set it. `arrived` dates it if its own date is missing or later."""
    published = min(filter(None, (story.published, arrived)), default=None)
    today = reference_day(published)
    read = list(_sentences(story, today, analyser.language_of(story).code))

    def written(found: Iterable[Mention]) -> tuple[int, ...]:
        days = (
            (each.day - today).days if today and each.relative else each.day.toordinal() for each in found
        )
        return tuple(dict.fromkeys(days))[:_MOST_DAYS]

    def candidate(sentence: _Sentence) -> Candidate:
        terms = np.unique(plain(analyser.words(sentence.text, story)))
        return Candidate(
            text=clipped(sentence.text, LONGEST_SENTENCE),
            terms=terms.tobytes(),
            place=sentence.place,
            days=written(each for each in sentence.mentions if not each.passing),
            passing=written(each for each in sentence.mentions if each.passing),
            standalone=sentence.fitness is Fitness.STANDALONE and len(terms) >= _FEWEST_TERMS,
            named=sentence.place <= 0 or not has_unnamed_subject(sentence.text),
        )

    fit = (candidate(sentence) for sentence in read if sentence.fitness is Fitness.STANDALONE)
    candidates = tuple(islice((each for each in fit if each.standalone), _MOST_SENTENCES))
    candidates = candidates or (candidate(max(read, key=lambda each: (each.fitness, -each.place))),)
    lead = [sentence.text[:LONGEST_SENTENCE] for sentence in read if sentence.place < LEAD]
    counts = {count.kind: count.number for text in reversed(lead) for count in facts.counts(text, today)}
    first = next((each for each in candidates if each.place >= 0), candidates[0])
    return Synopsis(
        story_id=story.id,
        time=published,
        outlet=outlet_of(story.source, story.url).casefold(),
        original=xxhash.xxh3_64_intdigest(first.terms) >> 1,
        days=written(mention for sentence in read for mention in sentence.mentions),
        counts=tuple(counts.items()),
        candidates=candidates,
    )


def _sentences(story: Story, today: date | None, language: str) -> Iterator[_Sentence]:
    """The headline, the lead, and each later sentence that refers to a day. There is always at least one."""
    headline = bare_headline(story)
    if story.title:
        yield _Sentence(headline, -1, headline_fitness(headline), mentions(headline, today, language))
    place = 0
    for sentence in trimmed_sentences(story, _CHARACTERS):
        text = sentence.text
        found = mentions(text, today, language)
        if found and (label := _DATE_LABEL.match(text)):  # an entry of a chronology
            sentence, found = sentence._replace(text=text[label.end() :]), found[:1]
        if (found or place < LEAD) and (fit := fitness(sentence)) is not Fitness.FURNITURE:
            yield _Sentence(sentence.text, place, fit, found)
            place += 1
    if not (place or story.title):
        yield _Sentence(headline, -1, Fitness.FURNITURE, [])
