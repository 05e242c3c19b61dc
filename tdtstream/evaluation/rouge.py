"""Date F1 and alignment ROUGE, which compare a timeline with one that editors wrote (Martschat and Markert 2017)."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

Timeline = Mapping[date, Sequence[str]]
"""Each day's sentences."""
Tokeniser = Callable[[str], Sequence[object]]


class Overlap(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / ((self.precision + self.recall) or 1)


def date_overlap(made: Timeline, reference: Timeline) -> Overlap:
    shared = len(made.keys() & reference.keys())
    return Overlap(shared / (len(made) or 1), shared / (len(reference) or 1))


def alignment_rouge(made: Timeline, reference: Timeline, tokens: Tokeniser) -> tuple[Overlap, Overlap]:
    """ROUGE-1 and ROUGE-2, with the many-to-one alignment by date and content. `tokens` stems, and drops stop words."""
    ours, theirs = (
        [_Day.of(day, sentences, tokens) for day, sentences in sorted(timeline.items())]
        for timeline in (made, reference)
    )
    precisions, recalls = _shares_found(ours, theirs), _shares_found(theirs, ours)
    return Overlap(precisions[0], recalls[0]), Overlap(precisions[1], recalls[1])


class _Day(NamedTuple):
    ordinal: int
    words: Counter[str]
    """As they are written. Days are aligned by these, and scored by their `grams`."""
    grams: tuple[Counter[object], Counter[object]]

    @classmethod
    def of(cls, day: date, sentences: Sequence[str], tokens: Tokeniser) -> "_Day":
        words = Counter(
            word for each in sentences for word in each.split() if len(word) > 1 or word.isalnum()
        )
        stems = [token for sentence in sentences for token in tokens(sentence)]
        return cls(day.toordinal(), words, (Counter(stems), Counter(pairwise(stems))))

    def nearness(self, other: "_Day") -> float:
        return 1 / (1 + abs(self.ordinal - other.ordinal))

    def cost(self, other: "_Day") -> float:
        shared = sum(
            min(self.words[word], other.words[word]) for word in self.words.keys() & other.words.keys()
        )
        return (1 - self.nearness(other)) * (
            1 - 2 * shared / ((self.words.total() + other.words.total()) or 1)
        )


def _shares_found(days: Sequence[_Day], others: Sequence[_Day]) -> list[float]:
    """For unigrams and bigrams, the share of the days' that their aligned days have too, discounted by distance."""
    by_ordinal = {other.ordinal: other for other in others}
    pairs = [(day, by_ordinal.get(day.ordinal) or min(others, key=day.cost)) for day in days if others]
    return [
        sum(day.nearness(other) * (day.grams[n] & other.grams[n]).total() for day, other in pairs)
        / (sum(day.grams[n].total() for day in days) or 1)
        for n in (0, 1)
    ]
