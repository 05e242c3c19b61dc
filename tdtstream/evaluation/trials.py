"""What tracking made of one event's test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tdtstream.evaluation.curves import Curve
from tdtstream.evaluation.measures import Counts, Flags, Numbers

BORG = "borg"


@dataclass(frozen=True)
class Trials:
    """One entry for each tested story, in the corpus's order. `stories` holds their positions in it.

    `scores` and `yes` are keyed by run. BORG's score is given less the event's threshold, so that one sweep
    moves every event's threshold together.
    """

    event_id: str
    stories: Numbers
    on_event: Flags
    scores: dict[str, Numbers]
    yes: dict[str, Flags]

    def only(self, kept: Flags) -> "Trials":
        return replace(
            self,
            stories=self.stories[kept],
            on_event=self.on_event[kept],
            scores={run: scores[kept] for run, scores in self.scores.items()},
            yes={run: yes[kept] for run, yes in self.yes.items()},
        )


def actual(trials: Sequence[Trials], run: str = BORG) -> Counts:
    """The counts of the decisions as they were taken."""
    return Counts.of((event.on_event, event.yes[run]) for event in trials)


def curve(trials: Sequence[Trials], run: str = BORG) -> Curve:
    return Curve.sweep([event.on_event for event in trials], [event.scores[run] for event in trials])
