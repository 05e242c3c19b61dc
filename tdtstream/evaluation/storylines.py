"""Measure the discover stage, beside a baseline: how well it clusters stories, and detects first stories."""

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from tdtstream.core.errors import BadInput
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.pipeline import Pipeline
from tdtstream.evaluation.clustering import Assignment, b_cubed, day_of, one_pass
from tdtstream.evaluation.corpus import Corpus, note
from tdtstream.evaluation.measures import Counts
from tdtstream.evaluation.tables import Table, figure
from tdtstream.scoring.compiled.neighbours import heaviest
from tdtstream.stores.memory import MemoryStore


class Figures(msgspec.Struct, frozen=True):
    """The last three figures are for first-story detection, as means over events. An undefined figure is NaN."""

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

    def tables(self) -> list[Table]:
        title = (
            f"Storylines on arrival, over the {self.labelled:,} labelled stories of {self.events:,} events"
        )
        header = ["Rule", "Storylines", "B³ precision", "B³ recall", "B³ F1"]
        rows = [
            [name, f"{row.storylines:,}", *map(figure, msgspec.structs.astuple(row)[1:])]
            for name, row in self.rules.items()
        ]
        return [Table(title, [*header, "First-story miss", "False alarm", "NIST cost"], rows)]


def measure(corpus: Corpus, profile: Profile) -> Measured:
    """Assign every story to a storyline, and measure the result on the labelled stories."""
    labels = labels_of(corpus)
    if not labels:
        raise BadInput("no story has a label, so there is nothing to measure storylines by")
    pipeline = Pipeline(MemoryStore(), profile)
    stories = pipeline.admit(corpus.stories)
    placed = {"discover": by_stage(pipeline.discover, stories), "one-pass rule": by_one_pass(stories)}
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
    """Map each labelled story's position to its event. A story on several events counts for the largest."""
    smallest_first = sorted(corpus.yes.items(), key=lambda event: len(event[1]))
    return dict(sorted({at: event for event, positions in smallest_first for at in positions}.items()))


def by_stage(stage: Discover, stories: Sequence[Weighed]) -> list[Assignment]:
    return [Assignment(each["storyline"], each["first"]) for each in stage.process(stories)]


def by_one_pass(stories: Sequence[Weighed]) -> list[Assignment]:
    vectors, days = [heaviest(each.vector) for each in stories], [day_of(each.story) for each in stories]
    return one_pass(vectors, days, threshold=0.13, decay=0.15, refresh=True)


def figures(placed: Sequence[Assignment], labels: Mapping[int, str]) -> Figures:
    """An event's first story should open a storyline, and none of its later ones should."""
    firsts: dict[str, list[bool]] = {}
    for at, event in labels.items():
        firsts.setdefault(event, []).append(placed[at].new)
    counts = Counts.of((np.arange(len(flags)) == 0, np.array(flags)) for flags in firsts.values())
    return Figures(
        sum(each.new for each in placed),
        *b_cubed([(event, placed[at].cluster) for at, event in labels.items()]),
        *(float(counts.macro(measure)) for measure in ("miss", "false_alarm", "nist_cost")),
    )
