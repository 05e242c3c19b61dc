"""Key moments: the days of an event that mattered most, each told in a few of its stories' own sentences.

docs/timelines.md explains the method. This module reads only synopses, so it needs no store and no story's text.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, tzinfo
from math import log2, sqrt
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.days import local_day
from tdtstream.core.errors import BadInput
from tdtstream.text.synopsis import LEAD, Candidate, Synopsis

UPTAKE = 0.25
"""What a story adds to the day on which it was published. A reference to a day adds 1 or more."""
CHANGED_FACT = 0.5
"""What a story adds to its day by giving a higher toll than any before it."""
COPY = 0.2
"""What a copy counts for, beside the story that it copies."""
SAME_SOURCE = 0.75
"""One source's weight for a day is raised to this power, so that many sources outweigh one that repeats itself."""
NEARBY = 15
"""In days. See `Constants.spread`."""
BACKGROUND = 0.4
"""What a day counts for if it is over a month before the first story. It may belong to another event, so it
also counts only as far as its sentences fit.
"""
REPEAT = 0.6
"""A sentence with this cosine to one that is already chosen says nothing more."""

_NAMED, _LIKELY, _UNCLEAR, _DOUBTFUL = 1.0, 0.8, 0.6, 0.4
"""The values of `Option.fit`."""
_MOST_CANDIDATES = 200
_COMMONEST_TERMS = 12
_UNDATED = 0
_YEAR = 365


class Constants(NamedTuple):
    """Those that were chosen on reference timelines. benchmarks/fit_moments.py tests them on events left out."""

    look_back: float = 1.0
    """What a reference to a day gains each time its distance from the day doubles."""
    spread: float = 0.25
    """A day's weight is divided by the mean weight NEARBY, to this power, so that one busy week cannot take all."""
    off_topic: float = 0.5
    """The factor on the fit of a sentence that has none of the event's commonest terms."""


FITTED = Constants()


class Moment(msgspec.Struct, frozen=True):
    """One sentence of a timeline. `date` is None if the stories have no dates. `weight` is that of the whole day."""

    date: date | None
    sentence: str
    story_id: str
    weight: float
    rank: int
    """1 for the sentence that tells its day best, 2 for the next, and so on."""


class _Story(NamedTuple):
    day: int
    """The ordinal of its day in the reader's time zone, or `_UNDATED`."""
    is_copy: bool
    synopsis: Synopsis
    anniversaries: dict[int, int]
    """Shared by the event's stories. See `_anniversaries`."""

    def resolved(self, day: int) -> int:
        """The ordinal of one of its `Synopsis.days`."""
        if day <= 0:
            return self.day + day
        return self.anniversaries.get(day, day) if abs(self.day - day) > 1 else day

    def recall(self, day: int, look_back: float) -> float:
        """What its reference to a day weighs: the longer after the day, up to a year, the more."""
        return 1 + look_back * log2(1 + min(max(self.day - day, 0), _YEAR))


class Option(NamedTuple):
    """A sentence that could tell of a given day."""

    fit: float
    """How surely the sentence tells of the day, from 0 to 1."""
    candidate: Candidate
    story_id: str
    vote: float = 1.0
    """How much it counts in the day's centroid. What later stories recall of a day counts most."""


def key_moments(
    synopses: Iterable[Synopsis],
    days: int,
    sentences: int = 1,
    first: date | None = None,
    last: date | None = None,
    zone: tzinfo = UTC,
    *,
    constants: Constants = FITTED,
) -> list[Moment]:
    """Choose at most `days` days from `first` to `last`, and `sentences` for each.

    They are returned in date order, and those of one day in the order in which they were reported.
    Give the synopses of all the event's matches that may be shown, in any order, and not only those in the range:
    later stories tell which days mattered. Stories without dates share one day, None, which is the last to be chosen.
    """
    if days < 1 or sentences < 1:
        raise BadInput("a timeline needs at least one day, and one sentence a day")
    if first and last and first > last:
        raise BadInput(f"the first day, {first}, is after the last, {last}")
    stories = _in_order(synopses, zone)
    if not stories:
        return []
    chooser = Chooser(candidate for story in stories for candidate in story.synopsis.candidates)
    options, weights = _options(stories, chooser.on_topic(), constants), _day_weights(stories, constants)
    start = next((story.day for story in stories if story.day), _UNDATED) - 2 * NEARBY
    for day, its_options in options.items():
        fits = [option.fit for option in its_options]
        weights[day] *= sqrt(max(fits))  # a day that no sentence tells well makes a poor moment
        weights[day] *= BACKGROUND * fmean(fits) if day < start else 1

    def rank(day: int) -> tuple[bool, bool, float, int]:
        has_standalone = any(option.candidate.standalone for option in options[day])
        return day == _UNDATED, not has_standalone, -weights[day], day

    lowest = (first or date.min).toordinal() if first or last else _UNDATED
    ranked = sorted((day for day in options if lowest <= day <= (last or date.max).toordinal()), key=rank)
    chosen: dict[int, list[Option]] = {}
    for day in ranked:
        if len(chosen) == days:
            break
        if found := chooser.choose(options[day], sentences):
            chosen[day] = found
    places = {story.synopsis.story_id: place for place, story in enumerate(stories)}
    return [
        Moment(
            date.fromordinal(day) if day else None,
            each.candidate.text,
            each.story_id,
            round(weights[day], 3),
            nth,
        )
        for day in sorted(chosen)
        for nth, each in sorted(enumerate(chosen[day], 1), key=lambda pair: places[pair[1].story_id])
    ]


def _in_order(synopses: Iterable[Synopsis], zone: tzinfo) -> list[_Story]:
    """The stories by time, the undated first. A story is a copy if an earlier one has the same lead."""
    stories, originals, anniversaries = [], set(), dict[int, int]()
    for synopsis in sorted(synopses, key=lambda each: (each.time is not None, each.time, each.story_id)):
        day = local_day(synopsis.time, zone).toordinal() if synopsis.time else _UNDATED
        stories.append(_Story(day, synopsis.original in originals, synopsis, anniversaries))
        originals.add(synopsis.original)
    anniversaries.update(_anniversaries(stories))
    return stories


def _anniversaries(stories: Sequence[_Story]) -> Iterator[tuple[int, int]]:
    """Pairs of a day and the earlier, well-known day that stories mean by it.

    Years later, "October 7" is still written without its year, and is read as the latest October 7. It is taken to
    mean an earlier one if more stories give that one with its year than report news on the later one.
    """
    with_year, reported, recalled = Counter[int](), Counter[int](), set[int]()
    for story in stories:
        for day in map(story.resolved, story.synopsis.days):
            if story.day - day > _YEAR:
                with_year[day] += 1
            elif abs(story.day - day) <= 1:
                reported[day] += 1
            else:
                recalled.add(day)
    known = {date.fromordinal(day).timetuple()[1:3]: day for day, _ in reversed(with_year.most_common())}
    for day in recalled:
        earlier = known.get(date.fromordinal(day).timetuple()[1:3], day)
        if earlier < day and with_year[earlier] > max(reported[day], with_year[day], 1):
            yield day, earlier


def _day_weights(stories: Sequence[_Story], constants: Constants) -> defaultdict[int, float]:
    by_source = defaultdict[tuple[int, str], float](float)
    highest_counts = Counter[str]()
    for story in stories:
        synopsis, share = story.synopsis, COPY if story.is_copy else 1.0
        source = synopsis.outlet or synopsis.story_id
        by_source[story.day, source] += share * UPTAKE
        for day in set(map(story.resolved, synopsis.days)):
            by_source[day, source] += share * story.recall(day, constants.look_back)
        if risen := {kind: number for kind, number in synopsis.counts if number > highest_counts[kind]}:
            by_source[story.day, source] += CHANGED_FACT
            highest_counts |= Counter(risen)
    totals = defaultdict[int, float](float)
    for (day, _), weight in by_source.items():
        totals[day] += weight**SAME_SOURCE
    return _spread(totals, constants.spread)


def _spread(totals: dict[int, float], power: float) -> defaultdict[int, float]:
    days = np.array(sorted(totals))
    weights = np.array([totals[day] for day in days.tolist()])
    running = np.append(0, weights.cumsum())
    nearby = running[days.searchsorted(days + NEARBY, "right")] - running[days.searchsorted(days - NEARBY)]
    spread = weights / (1 + nearby / (2 * NEARBY + 1)) ** power
    return defaultdict(float, zip(days.tolist(), spread.tolist(), strict=True))


def _options(
    stories: Sequence[_Story], on_topic: Sequence[bool], constants: Constants
) -> dict[int, list[Option]]:
    """Each day's options. `on_topic` has a value for each candidate of each story, in their order."""
    options = defaultdict[int, list[Option]](list)
    candidates = ((story, candidate) for story in stories for candidate in story.synopsis.candidates)
    for (story, candidate), is_on_topic in zip(candidates, on_topic, strict=True):
        if not story.is_copy:
            factor = (1 if is_on_topic else constants.off_topic) * (1 if candidate.named else _UNCLEAR)
            for day, fit in _days_told(story, candidate):
                vote = factor * max(fit, _LIKELY) * story.recall(day, 1) ** 0.25
                options[day].append(Option(fit * factor, candidate, story.synopsis.story_id, vote))
    return options


def _days_told(story: _Story, candidate: Candidate) -> Iterator[tuple[int, float]]:
    """The days that a sentence could tell of: those that it names or, for a lead that names none, its story's."""
    for day in candidate.days:
        if day <= 0 or story.resolved(day) == day:  # else its year is in doubt
            yield story.resolved(day), _NAMED if len(candidate.days) == 1 else _LIKELY
    for day in map(story.resolved, candidate.passing):
        if day <= story.day or story.day == _UNDATED:  # a forecast does not tell what happened
            yield day, _DOUBTFUL
    if not candidate.days and candidate.place < LEAD:
        lead = (day for each in story.synopsis.candidates if each.place < LEAD for day in each.days)
        recent = [day for day in map(story.resolved, lead) if story.day - 2 <= day <= story.day]
        yield max(recent, default=story.day), _LIKELY if candidate.place >= 0 else _UNCLEAR


class Chooser:
    """Chooses each day's sentences in turn, and remembers them so that another day does not repeat them."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        packed = [candidate.terms for candidate in candidates]
        self._terms, self._rows = _unpacked(packed)
        self._count = len(packed)
        self._vocabulary, self._frequencies = np.unique(self._terms, return_counts=True)
        self._idf = 1 + np.log((1 + self._count) / (1 + self._frequencies))
        self._told_lengths: list[int] = []
        self._told_with = defaultdict[int, list[int]](list)
        """By term, the places in `_told_lengths` of the sentences that have it."""

    def on_topic(self) -> list[bool]:
        """For each candidate, whether it has one of their commonest terms. Of few candidates, all have."""
        least = np.sort(self._frequencies)[-_COMMONEST_TERMS:][:1].sum()
        is_common = np.isin(self._terms, self._vocabulary[self._frequencies >= least])
        found: list[bool] = (np.bincount(self._rows[is_common], minlength=self._count) > 0).tolist()
        return found

    def choose(self, options: Sequence[Option], most: int) -> list[Option]:
        """Add, one at a time, the sentence that brings those chosen nearest to the centroid of the day's options."""
        options = [each for each in options if each.candidate.standalone] or options
        options = sorted(options, key=lambda each: -each.fit)[:_MOST_CANDIDATES]
        vectors = self._vectors(options)
        fits = np.array([each.fit for each in options])
        centroid = np.array([each.vote for each in options]) @ vectors
        is_open = np.ones(len(options), bool)
        total, chosen = np.zeros_like(centroid), list[Option]()
        while len(chosen) < most and is_open.any():
            lengths = np.sqrt(total @ total + 2 * vectors @ total + 1)
            gains = (vectors @ centroid + total @ centroid) / lengths
            gains *= fits ** (0.5 / (1 + len(chosen)))  # the first sentence matters most
            best = int(np.where(is_open, gains, -1).argmax())
            is_open[best] = False
            if self._tell(options[best].candidate):
                chosen.append(options[best])
                total += vectors[best]
                is_open &= vectors @ vectors[best] < REPEAT
        return chosen

    def _tell(self, candidate: Candidate) -> bool:
        """Note a sentence as told, unless it shares most of its terms with one that already is."""
        terms = set(np.frombuffer(candidate.terms, np.uint32).tolist())
        shared = Counter(earlier for term in terms for earlier in self._told_with[term])
        if any(
            count >= REPEAT * sqrt(len(terms) * self._told_lengths[earlier])
            for earlier, count in shared.items()
        ):
            return False
        for term in terms:
            self._told_with[term].append(len(self._told_lengths))
        self._told_lengths.append(len(terms))
        return True

    def _vectors(self, options: Sequence[Option]) -> NDArray[np.float64]:
        """A unit tf-idf vector for each sentence, with a column for each term that any of them has."""
        all_terms, rows = _unpacked([each.candidate.terms for each in options])
        terms, columns = np.unique(all_terms, return_inverse=True)
        vectors = np.zeros((len(options), len(terms)))
        vectors[rows, columns] = self._idf[self._vocabulary.searchsorted(terms)][columns]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return vectors


def _unpacked(packed: Sequence[bytes]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The terms of some candidates in one array, and the candidate that each came from."""
    rows = np.repeat(np.arange(len(packed)), [len(each) // 4 for each in packed])
    return np.frombuffer(b"".join(packed), np.uint32), rows
