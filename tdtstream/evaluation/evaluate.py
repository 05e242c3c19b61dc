"""Run an evaluation: replay a corpus under some conditions, and summarise the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tdtstream.core.errors import BadInput
from tdtstream.core.profile import Profile
from tdtstream.core.runs import KnnAvg1, KnnAvg2, KnnSum, Rocchio, Run
from tdtstream.evaluation import protocol
from tdtstream.evaluation.corpus import Corpus, note
from tdtstream.evaluation.measures import Counts, Numbers
from tdtstream.evaluation.protocol import Conditions, Task
from tdtstream.evaluation.replay import Progress, quiet, replay
from tdtstream.evaluation.standardising import combined, standardised, with_baselines
from tdtstream.evaluation.summary import Point, RunSummary, Summary
from tdtstream.evaluation.trials import BORG, Trials, actual, curve
from tdtstream.scoring.threshold import levels

BASELINES: tuple[Run, ...] = (
    KnnSum(k=3),
    KnnAvg1(k=5),
    KnnAvg2(kp=4, kn=0),
    KnnAvg2(kp=4, kn=2000),
    Rocchio(gamma=-0.25, n=200),
    Rocchio(gamma=-2, n=200),
    Rocchio(gamma=0, n=200),
)
"""The runs that the paper reports, and the plain cosine to the examples' centroid."""


@dataclass(frozen=True)
class Evaluation:
    """A finished evaluation. `comparisons` has the trials of the same stories with one hard condition removed."""

    corpus: Corpus
    profile: Profile
    conditions: Conditions
    tasks: list[Task]
    trials: list[Trials]
    comparisons: dict[str, list[Trials]]
    notes: list[str]

    def summary(self, profile_name: str) -> Summary:
        trials, ids = self.trials, [event.event_id for event in self.trials]
        runs = {
            run.name: RunSummary.of(ids, self._alone(run), curve(trials, run.name))
            for run in self.profile.runs
        }
        return Summary(
            profile=profile_name,
            conditions=str(self.conditions),
            stories=len(self.corpus.stories),
            events=len(trials),
            notes=self.notes,
            runs=runs | {BORG: RunSummary.of(ids, actual(trials), curve(trials))},
            comparisons={name: Point.of(actual(other), ids) for name, other in self.comparisons.items()},
        )

    def _alone(self, run: Run) -> Counts:
        """Count the decisions that one run would take alone, scaled like BORG and held to BORG's threshold.

        In a profile with a level, the deviations are only weights, so the run gets the sum of all the weights.
        """
        profile = self.profile
        if profile.level:
            scale = sum(each.weight for each in profile.runs) / profile.deviation
        else:
            run = run if run.votes else standardised(run, [self.trials])
            scale = 1 / run.deviation

        def score(event: Trials) -> Numbers:
            return (event.runs[run.name] - run.mean) * scale / levels(profile.level, event.factors)

        return Counts.of((event.on_event, score(event) >= event.threshold) for event in self.trials)


def evaluate(
    corpus: Corpus,
    profile: Profile,
    conditions: Conditions | None = None,
    baselines: Sequence[Run] = (),
    progress: Progress = quiet,
    *,
    everything: bool = True,
) -> Evaluation:
    """Replay the corpus. The `baselines` are measured too, but are left out of BORG.

    Without `everything`, only scores that reach the threshold are kept. That is faster, but gives no DET curves.
    """
    conditions = conditions or Conditions()
    tasks, notes = protocol.tasks(corpus, conditions)
    if conditions.hindsight:
        finished = replay(corpus, tasks, profile, conditions, progress, "Standardising")
        profile = combined(profile, profile.runs, [finished])
    scored = with_baselines(profile, baselines)
    trials = replay(corpus, tasks, scored, conditions, progress, everything=everything)
    if conditions.verdicts:
        spent = [repr(event.event_id) for event in trials if not event.on_event.any()]
        notes += note("events left out because no unjudged story is left to find", spent)
        trials = [event for event in trials if event.on_event.any()]
        if not trials:
            raise BadInput(f"{conditions.verdicts} verdicts leave no event a story to find: judge fewer")

    comparisons = {}
    for name, lifted in _lifted(conditions):
        eased, step = protocol.tasks(corpus, lifted)[0], name.capitalize()
        others = replay(corpus, eased, profile, lifted, progress, step, everything=everything)
        comparisons[name] = {event.event_id: event for event in others}
    for others_by_id in comparisons.values():
        trials = [_shared(event, others_by_id[event.event_id]) for event in trials]
    matched = {name: [_shared(by_id[e.event_id], e) for e in trials] for name, by_id in comparisons.items()}
    return Evaluation(corpus, scored, conditions, tasks, trials, matched, notes)


def _lifted(conditions: Conditions) -> Iterator[tuple[str, Conditions]]:
    if conditions.registration == "late":
        yield "clean background", replace(conditions, clean=True)
    if conditions.registration == "empty":
        yield "warm system", replace(conditions, registration="early")
    if conditions.titles:
        yield "whole stories", replace(conditions, titles=False)
    if conditions.verdicts:
        yield "no verdicts", replace(conditions, verdicts=0)
    if conditions.questions:
        yield "no questions", replace(conditions, questions=0)


def _shared(event: Trials, other: Trials) -> Trials:
    """The event's trials on the stories that both sides tested."""
    return event.only(np.isin(event.stories, other.stories))
