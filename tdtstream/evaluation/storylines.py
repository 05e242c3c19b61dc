"""How well storylines match the labelled events, and how well each event's first story is told, beside a plain rule."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tdtstream.core.errors import BadInput
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed, stack
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.pipeline import BATCH, Pipeline
from tdtstream.evaluation.corpus import Corpus, note
from tdtstream.evaluation.measures import Counts
from tdtstream.evaluation.tables import Table, figure
from tdtstream.scoring.compiled.neighbours import heaviest
from tdtstream.stores.memory import MemoryStore

STAGE, ONE_PASS = "discover", "one-pass rule"

_ONE_PASS_JOIN = 0.13
_ONE_PASS_FADING = 0.15
_DAY = 86_400


class Placed(NamedTuple):
    storyline: Hashable
    first: bool


class Figures(msgspec.Struct, frozen=True):
    """The last three are of first-story detection, as means over events. Undefined is NaN."""

    storylines: int
    b3_precision: float
    b3_recall: float
    b3_f1: float
    miss: float
    false_alarm: float
    nist_cost: float


class Measured(msgspec.Struct, frozen=True):
    stories: int
    labelled: int
    events: int
    rules: dict[str, Figures]
    notes: list[str]

    def table(self) -> Table:
        title = (
            f"Storylines on arrival, over the {self.labelled:,} labelled stories of {self.events:,} events"
        )
        header = ["Rule", "Storylines", "B³ precision", "B³ recall", "B³ F1"]
        rows = [
            [name, f"{row.storylines:,}", *map(figure, msgspec.structs.astuple(row)[1:])]
            for name, row in self.rules.items()
        ]
        return Table(title, [*header, "First-story miss", "False alarm", "NIST cost"], rows)


def measure(corpus: Corpus, profile: Profile) -> Measured:
    """Every story is placed, and those with a label are measured."""
    labels = labels_of(corpus)
    if not labels:
        raise BadInput("no story has a label, so there is nothing to measure storylines by")
    pipeline, starts = Pipeline(MemoryStore(), profile), range(0, len(corpus.stories), BATCH)
    stories = [each for start in starts for each in pipeline.admit(corpus.stories[start : start + BATCH])]
    placed = {STAGE: by_stage(pipeline.discover, stories), ONE_PASS: by_one_pass(stories)}
    events = Counter(at for positions in corpus.yes.values() for at in positions)
    several = [repr(corpus.stories[at].id) for at, count in events.items() if count > 1]
    return Measured(
        len(stories),
        len(labels),
        len(set(labels.values())),
        {name: figures(each, labels) for name, each in placed.items()},
        corpus.notes + note("stories on several events, each counted for the largest", several),
    )


def labels_of(corpus: Corpus) -> dict[int, str]:
    """By position, each labelled story's event: the largest, if it is on several."""
    smallest_first = sorted(corpus.yes.items(), key=lambda event: len(event[1]))
    return dict(sorted({at: event for event, positions in smallest_first for at in positions}.items()))


def by_stage(stage: Discover, stories: Sequence[Weighed]) -> list[Placed]:
    return [Placed(each["storyline"], each["first"]) for each in stage.process(stories)]


def by_one_pass(stories: Sequence[Weighed]) -> list[Placed]:
    """Join the storyline with the highest cos(story, its centroid) / (1 + days since its last story)^0.15.

    If that is under 0.13, open one. Nothing is forgotten, so the time grows with the square of the stream.
    """
    joined, squares, days = np.zeros(len(stories), np.int64), np.zeros(len(stories)), np.zeros(len(stories))
    placed, opened = [], 0
    for at, (earlier, cosines) in enumerate(_earlier_cosines(stories)):
        published = stories[at].story.published
        day = published.timestamp() / _DAY if published else 0.0
        products = np.bincount(joined[earlier], cosines, opened + 1)
        near = np.flatnonzero(products)
        nearness = products[near] / np.sqrt(squares[near]) / (1 + abs(day - days[near])) ** _ONE_PASS_FADING
        first = bool(nearness.max(initial=0) < _ONE_PASS_JOIN)
        joined[at] = best = opened if first else int(near[nearness.argmax()])
        squares[best] += 2 * products[best] + 1
        days[best] = day
        opened += first
        placed.append(Placed(best, first))
    return placed


def _earlier_cosines(stories: Sequence[Weighed]) -> Iterator[tuple[NDArray[np.int32], NDArray[np.float32]]]:
    """For each story, the earlier ones with which it shares one of its heaviest terms, and its cosine to each."""
    rows = stack([heaviest(story.vector) for story in stories])
    terms, columns = np.unique(rows.terms, return_inverse=True)
    matrix = csr_array((rows.weights, columns, rows.starts), (len(stories), len(terms)))
    for start in range(0, len(stories), BATCH):
        end = min(start + BATCH, len(stories))
        cosines = matrix[start:end] @ matrix[:end].T
        for at in range(start, end):
            row = slice(*cosines.indptr[at - start : at - start + 2])
            earlier = cosines.indices[row] < at
            yield cosines.indices[row][earlier], cosines.data[row][earlier]


def figures(placed: Sequence[Placed], labels: Mapping[int, str]) -> Figures:
    """An event's first story should open a storyline, and none of its later ones should."""
    firsts: dict[str, list[bool]] = {}
    for at, event in labels.items():
        firsts.setdefault(event, []).append(placed[at].first)
    counts = Counts.of((np.arange(len(flags)) == 0, np.array(flags)) for flags in firsts.values())
    return Figures(
        sum(each.first for each in placed),
        *b_cubed([(event, placed[at].storyline) for at, event in labels.items()]),
        *(float(counts.macro(measure)) for measure in ("miss", "false_alarm", "nist_cost")),
    )


def b_cubed(pairs: Sequence[tuple[Hashable, Hashable]]) -> tuple[float, float, float]:
    """Precision, recall and F1 (Bagga and Baldwin), from each item's true group and the one that it was given."""
    true, given = Counter(label for label, _ in pairs), Counter(group for _, group in pairs)
    both = Counter(pairs).items()
    precision = sum(count * count / given[group] for (_, group), count in both) / len(pairs)
    recall = sum(count * count / true[label] for (label, _), count in both) / len(pairs)
    return precision, recall, 2 * precision * recall / (precision + recall)
