"""Trials: the scores and decisions for each story in one event's test set."""

from collections.abc import Sequence
from dataclasses import dataclass

from tdtstream.evaluation.curves import Curve
from tdtstream.evaluation.measures import Counts, Flags, Numbers

BORG = "borg"


@dataclass(frozen=True)
class Trials:
    """Each array has one entry for each tested story, in order. `stories` holds their positions in the corpus."""

    event_id: str
    stories: Numbers
    on_event: Flags
    runs: dict[str, Numbers]
    score: Numbers
    threshold: Numbers
    yes: Flags
    factors: Numbers
    """A row for each story, with the factors of its level. See `scoring.threshold`."""

    def swept(self, run: str) -> Numbers:
        """A run's scores or, for BORG, score minus threshold, so that a sweep moves all thresholds alike."""
        return self.score - self.threshold if run == BORG else self.runs[run]

    def only(self, kept: Flags) -> "Trials":
        runs = {name: scores[kept] for name, scores in self.runs.items()}
        columns = (column[kept] for column in (self.score, self.threshold, self.yes, self.factors))
        return Trials(self.event_id, self.stories[kept], self.on_event[kept], runs, *columns)


def actual(trials: Sequence[Trials]) -> Counts:
    """The counts of the decisions as they were taken."""
    return Counts.of((event.on_event, event.yes) for event in trials)


def curve(trials: Sequence[Trials], run: str = BORG, most: int | None = None) -> Curve:
    return Curve.sweep([event.on_event for event in trials], [event.swept(run) for event in trials], most)
