"""Key moments: the days of an event that mattered most, each told in a few of its stories' own sentences.

docs/timelines.md explains the method. This module reads only digests, so it needs no store and no story's text.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, tzinfo
from math import log2
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.days import local_day
from tdtstream.core.errors import BadInput
from tdtstream.text.digest import LEAD, Candidate, Digest
from tdtstream.text.standalone import has_unnamed_subject

UPTAKE = 0.25
"""What a story adds to the day on which it was published. A reference to a day adds 1 or more."""
CHANGED_FACT = 0.5
"""What a story adds to its day by giving a higher toll than any before it."""
COPY = 0.2
"""What a copy counts for, beside the story that it copies."""
SAME_SOURCE = 0.75
"""One source's weight for a day is raised to this power, so that many sources outweigh one that repeats itself."""
SPREAD, NEARBY = 0.25, 15
"""A day's weight is divided by the mean weight within NEARBY days, to this power, so one busy week cannot take all."""
BACKGROUND = 0.25
"""What a day counts for if it is over a month before the first story. It may belong to another event."""
REPEAT = 0.6
"""A sentence with this cosine to one that is already chosen says nothing more."""

_NAMED, _LIKELY, _HEADLINE, _DOUBTFUL = 1.0, 0.8, 0.6, 0.4
"""The values of `Option.fit`."""
_MOST_CANDIDATES = 200
_UNDATED = 0


class Moment(msgspec.Struct, frozen=True):
    """One sentence of a timeline. `date` is None if the stories have no dates. `weight` is that of the whole day."""

    date: date | None
    sentence: str
    story_id: str
    weight: float


class _Story(NamedTuple):
    day: int
    """The ordinal of its day in the reader's time zone, or `_UNDATED`."""
    is_copy: bool
    digest: Digest

    def resolved(self, day: int) -> int:
        """The ordinal of one of its `Digest.days`."""
        return day if day > 0 else self.day + day


class Option(NamedTuple):
    """A sentence that could tell of a given day."""

    fit: float
    """How surely the sentence tells of the day, from 0 to 1."""
    candidate: Candidate
    story_id: str


def key_moments(
    digests: Iterable[Digest],
    days: int,
    sentences: int = 1,
    first: date | None = None,
    last: date | None = None,
    zone: tzinfo = UTC,
) -> list[Moment]:
    """Choose at most `days` days from `first` to `last`, and `sentences` for each. They are returned in date order.

    Give the digests of all the event's matches that may be shown, in any order, and not only those in the range:
    later stories tell which days mattered. Stories without dates share one day, None, which is the last to be chosen.
    """
    if days < 1 or sentences < 1:
        raise BadInput("a timeline needs at least one day, and one sentence a day")
    if first and last and first > last:
        raise BadInput(f"the first day, {first}, is after the last, {last}")
    stories = _in_order(digests, zone)
    if not stories:
        return []
    weights, options = _day_weights(stories), _options(stories)
    lowest = first.toordinal() if first else int(last is not None)
    highest = min(stories[-1].day or date.max.toordinal(), (last or date.max).toordinal())

    def rank(day: int) -> tuple[bool, bool, float, int]:
        is_told_well = any(option.candidate.standalone for option in options[day])
        return day == _UNDATED, not is_told_well, -weights[day], day

    ranked = sorted((day for day in options if lowest <= day <= highest), key=rank)
    chooser = Chooser(candidate for story in stories for candidate in story.digest.candidates)
    chosen: dict[int, list[Option]] = {}
    for day in ranked:
        if len(chosen) == days:
            break
        if found := chooser.choose(options[day], sentences):
            chosen[day] = found
    return [
        Moment(
            date.fromordinal(day) if day else None, each.candidate.text, each.story_id, round(weights[day], 3)
        )
        for day in sorted(chosen)
        for each in chosen[day]
    ]


def _in_order(digests: Iterable[Digest], zone: tzinfo) -> list[_Story]:
    """The stories by time, the undated first. A story is a copy if an earlier one has the same lead."""
    stories, originals = [], set()
    for digest in sorted(digests, key=lambda each: (each.time is not None, each.time, each.story_id)):
        day = local_day(digest.time, zone).toordinal() if digest.time else _UNDATED
        stories.append(_Story(day, digest.original in originals, digest))
        originals.add(digest.original)
    return stories


def _day_weights(stories: Sequence[_Story]) -> defaultdict[int, float]:
    by_source = defaultdict[tuple[int, str], float](float)
    highest_counts = Counter[str]()
    for story in stories:
        digest, share = story.digest, COPY if story.is_copy else 1.0
        source = digest.outlet or digest.story_id
        by_source[story.day, source] += share * UPTAKE
        for day in set(map(story.resolved, digest.days)):
            days_later = max(story.day - day, 0)
            by_source[day, source] += share * (1 + log2(1 + min(days_later, 365)))
        if risen := {kind: number for kind, number in digest.counts if number > highest_counts[kind]}:
            by_source[story.day, source] += CHANGED_FACT
            highest_counts |= Counter(risen)
    totals = defaultdict[int, float](float)
    start = next((story.day for story in stories if story.day), _UNDATED) - 30
    for (day, _), weight in by_source.items():
        totals[day] += weight**SAME_SOURCE * (BACKGROUND if day < start else 1)
    return _spread(totals)


def _spread(totals: dict[int, float]) -> defaultdict[int, float]:
    days = np.array(sorted(totals))
    weights = np.array([totals[day] for day in days.tolist()])
    running = np.append(0, weights.cumsum())
    nearby = running[days.searchsorted(days + NEARBY, "right")] - running[days.searchsorted(days - NEARBY)]
    spread = weights / (1 + nearby / (2 * NEARBY + 1)) ** SPREAD
    return defaultdict(float, zip(days.tolist(), spread.tolist(), strict=True))


def _options(stories: Sequence[_Story]) -> dict[int, list[Option]]:
    options = defaultdict[int, list[Option]](list)
    for story in stories:
        if not story.is_copy:
            for candidate in story.digest.candidates:
                named = _HEADLINE if candidate.place > 0 and has_unnamed_subject(candidate.text) else 1
                for day, fit in _days_told(story, candidate):
                    options[day].append(Option(fit * named, candidate, story.digest.story_id))
    return options


def _days_told(story: _Story, candidate: Candidate) -> Iterator[tuple[int, float]]:
    """The days that a sentence could tell of: those that it names or, for a lead that names none, its story's."""
    for day in candidate.days:
        yield story.resolved(day), _NAMED if len(candidate.days) == 1 else _LIKELY
    for day in candidate.passing:
        yield story.resolved(day), _DOUBTFUL
    if not candidate.days and candidate.place < LEAD:
        lead = (day for each in story.digest.candidates if each.place < LEAD for day in each.days)
        recent = [day for day in map(story.resolved, lead) if story.day - 2 <= day <= story.day]
        yield max(recent, default=story.day), _LIKELY if candidate.place >= 0 else _HEADLINE
        if not recent and story.day - 1 > _UNDATED:
            yield story.day - 1, _DOUBTFUL


class Chooser:
    """Chooses each day's sentences in turn, and remembers them so that another day does not repeat them."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        terms = [candidate.terms for candidate in candidates]
        self._vocabulary, frequencies = np.unique(
            np.frombuffer(b"".join(terms), np.uint32), return_counts=True
        )
        self._idf = 1 + np.log((1 + len(terms)) / (1 + frequencies))
        self._told: set[bytes] = set()

    def choose(self, options: Sequence[Option], most: int) -> list[Option]:
        """Add, one at a time, the sentence that brings those chosen nearest to the centroid of the day's options."""
        options = [each for each in options if each.candidate.standalone] or options
        options = sorted(options, key=lambda each: -each.fit)[:_MOST_CANDIDATES]
        vectors = self._vectors(options)
        fits = np.array([each.fit for each in options])
        centroid = fits @ vectors
        is_open = np.array([each.candidate.terms not in self._told for each in options])
        total, chosen = np.zeros_like(centroid), []
        while len(chosen) < most and is_open.any():
            lengths = np.sqrt(total @ total + 2 * vectors @ total + 1)
            gains = (vectors @ centroid + total @ centroid) / lengths
            gains *= fits ** (0.5 / (1 + len(chosen)))  # the first sentence matters most
            best = int(np.where(is_open, gains, -1).argmax())
            chosen.append(options[best])
            total += vectors[best]
            is_open &= vectors @ vectors[best] < REPEAT
            is_open[best] = False
        self._told.update(each.candidate.terms for each in chosen)
        return chosen

    def _vectors(self, options: Sequence[Option]) -> NDArray[np.float64]:
        """A unit tf-idf vector for each sentence, with a column for each term that any of them has."""
        packed = [each.candidate.terms for each in options]
        terms, columns = np.unique(np.frombuffer(b"".join(packed), np.uint32), return_inverse=True)
        rows = np.repeat(np.arange(len(packed)), [len(each) // 4 for each in packed])
        vectors = np.zeros((len(packed), len(terms)))
        vectors[rows, columns] = self._idf[self._vocabulary.searchsorted(terms)][columns]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return vectors
