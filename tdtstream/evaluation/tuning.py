"""Tune a profile on labelled corpora: score a grid of runs, select the best, and fit the constants and threshold."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from tdtstream.core.errors import BadInput
from tdtstream.core.profile import Profile
from tdtstream.core.runs import Embedding, KnnAvg1, KnnAvg2, KnnSum, Rocchio, Run
from tdtstream.evaluation import level_fitting, protocol
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.curves import Curve, candidates
from tdtstream.evaluation.measures import MEASURES, NIST_FALSE_ALARM, Counts
from tdtstream.evaluation.objectives import Objective
from tdtstream.evaluation.protocol import Conditions
from tdtstream.evaluation.replay import Progress, quiet, replay
from tdtstream.evaluation.standardising import combined, rounded, with_baselines
from tdtstream.evaluation.tables import HEADINGS, Table, figures
from tdtstream.evaluation.trials import BORG, Trials, actual, curve

GRID: tuple[Run, ...] = (
    *(KnnSum(k=k) for k in (1, 3, 10, 50)),
    *(KnnAvg1(k=k) for k in (1, 3, 5, 10, 50, 200, 2000)),
    *(KnnAvg2(kp=kp, kn=kn) for kp in (1, 2, 4) for kn in (0, 5, 50, 200, 2000)),
    Rocchio(gamma=0, n=200),
    *(Rocchio(gamma=gamma, n=n) for gamma in (-0.25, -0.5, -1, -2) for n in (50, 200, 1000)),
)
BORG2: tuple[type[Run], ...] = (KnnAvg1, KnnAvg2)
BORG3: tuple[type[Run], ...] = (*BORG2, Rocchio)
THRESHOLDS = 1000
"""The most thresholds that are tried for each run."""
SCALE_STEP, SCALE_STEPS = 1.25, 6
"""The factor by which `_rescaled` moves the scores at a time, and its most steps in either direction."""
SLOPES = (10 * NIST_FALSE_ALARM, NIST_FALSE_ALARM, NIST_FALSE_ALARM / 10)
"""The three regions of a DET curve (low false alarms, middle, low misses), as slopes in miss + slope · false alarm."""


@dataclasses.dataclass(frozen=True)
class Tuned:
    """`before` and `after` have each corpus's counts, with the starting profile and with the tuned one."""

    profile: Profile
    before: dict[str, Counts]
    after: dict[str, Counts]

    def table(self) -> Table:
        rows = [
            [f"{corpus}, {when}", *figures({measure: float(counts.macro(measure)) for measure in MEASURES})]
            for corpus in self.before
            for when, counts in (("before", self.before[corpus]), ("after", self.after[corpus]))
        ]
        title = "Macro averages on the tuning stories themselves; expect less on new ones"
        return Table(title, ["Corpus", *HEADINGS.values()], rows)


def losses(curve: Curve, objective: Objective) -> list[float]:
    """A run's lowest loss for the objective, and then its lowest cost in each region of the DET curve."""
    false_alarm, miss = curve.det
    regions = (np.min(miss + slope * np.nan_to_num(false_alarm)) for slope in SLOPES)
    return [float(np.min(curve.relative_loss(objective))), *map(float, regions)]


def select(table: Mapping[Run, list[float]]) -> list[Run]:
    """The runs that are best by any of their `losses`, as the paper selects them. The best overall comes first."""
    runs = list(table)
    return list(dict.fromkeys(runs[at] for at in np.argmin(list(table.values()), axis=0)))


def grid_losses(
    corpora: Sequence[Sequence[Trials]], objective: Objective, progress: Progress = quiet
) -> dict[Run, list[float]]:
    """The `losses` of each run in the grid, averaged over the corpora."""
    table = {}
    for done, run in enumerate(GRID, 1):
        each = [losses(curve(trials, run.name, THRESHOLDS), objective) for trials in corpora]
        table[run] = np.mean(each, axis=0).tolist()
        progress("Comparing DET curves", done / len(GRID))
    return table


def chosen(table: Mapping[Run, list[float]], classifiers: Iterable[type[Run]]) -> list[Run]:
    """`select` among the runs of each classifier in turn."""
    return [
        run for kind in classifiers for run in select({run: table[run] for run in table if type(run) is kind})
    ]


def best_shift(corpora: Sequence[Sequence[Trials]], objective: Objective) -> float:
    """How far to move the threshold for the lowest mean relative loss over the corpora."""
    labels = [[event.on_event for event in trials] for trials in corpora]
    margins = [[event.swept(BORG) for event in trials] for trials in corpora]
    targets = np.concatenate([event.swept(BORG)[event.on_event] for trials in corpora for event in trials])
    shifts = candidates(targets, 4 * THRESHOLDS)
    curves = (Curve.at(shifts, *corpus) for corpus in zip(labels, margins, strict=True))
    best = float(shifts[np.argmin(np.mean([each.relative_loss(objective) for each in curves], axis=0))])
    if best == np.inf:
        raise BadInput("for this objective it is best never to alert: give a miss a higher price")
    below = max(np.max(margin[margin < best], initial=best - 1) for corpus in margins for margin in corpus)
    return (best + float(below)) / 2


def _rescaled(
    profile: Profile,
    before: dict[str, Counts],
    objective: Objective,
    measure: Callable[[Profile], dict[str, Counts]],
) -> Tuned:
    """Scale a fitted profile's scores for as long as real replays improve.

    This is needed only if faint stories need their neighbours' support, which the fit cannot simulate.
    """

    def tuned(step: int) -> Tuned:
        scaled = replace(profile, deviation=rounded(profile.deviation * SCALE_STEP**step))
        return Tuned(scaled, before, measure(scaled))

    def loss(result: Tuned) -> float:
        return float(
            np.mean([objective.loss(own) / objective.loss(_never(own)) for own in result.after.values()])
        )

    best = first = tuned(0)
    for direction in (-1, 1) if profile.prominence and profile.prominence.support else ():
        for step in range(1, SCALE_STEPS + 1):
            if loss(other := tuned(direction * step)) >= loss(best):
                break
            best = other
        if best is not first:
            break
    return best


def _never(counts: Counts) -> Counts:
    """The counts of always saying NO to the same stories."""
    none = np.zeros_like(counts.hits)
    return Counts(none, none, counts.hits + counts.misses, counts.false_alarms + counts.rejections)


def tune(
    corpora: Mapping[str, Corpus],
    start: Profile,
    objective: Objective,
    conditions: Conditions | None = None,
    *,
    keep_runs: bool = False,
    progress: Progress = quiet,
) -> Tuned:
    """Return the `start` profile with new runs, constants and threshold. An embedding run and all else are kept."""
    conditions = conditions or Conditions()

    def replays(profile: Profile, step: str, *, steady: bool = False) -> list[list[Trials]]:
        own = dataclasses.replace(conditions, steady=steady)
        return [
            replay(corpus, protocol.tasks(corpus, own)[0], profile, own, progress, f"{step} {name}")
            for name, corpus in corpora.items()
        ]

    def counts(replayed: list[list[Trials]]) -> dict[str, Counts]:
        return dict(zip(corpora, map(actual, replayed), strict=True))

    swept = replays(with_baselines(start, () if keep_runs else GRID), "Sweeping", steady=True)
    runs = list(start.runs)
    if not keep_runs:
        runs = chosen(grid_losses(swept, objective, progress), BORG3)
        runs += [run for run in start.runs if isinstance(run, Embedding)]
    before = counts(replays(start, "Measuring") if start.prominence else swept)
    if start.level:
        unfitted = start if keep_runs else level_fitting.with_runs(start, runs, swept)
        profile = level_fitting.fitted(unfitted, swept, objective)
        del swept
        return _rescaled(profile, before, objective, lambda each: counts(replays(each, "Checking")))
    profile = combined(start, runs, swept)
    del swept

    final = replays(profile, "Setting the threshold on")
    base = rounded(profile.threshold.base + best_shift(final, objective))
    shift = base - profile.threshold.base
    after = (Counts.of((event.on_event, event.swept(BORG) >= shift) for event in trials) for trials in final)
    tuned = replace(profile, threshold=replace(profile.threshold, base=base))
    return Tuned(tuned, before, dict(zip(corpora, after, strict=True)))
