"""The paper's cross-corpus experiment: tune on one corpus, and test on another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
from msgspec.structs import replace

from tdtstream.core.profile import Profile, Threshold, load_profile
from tdtstream.core.runs import KnnAvg1, KnnAvg2, KnnSum, Rocchio, Run
from tdtstream.evaluation import protocol
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.curves import Curve
from tdtstream.evaluation.measures import Counts, Numbers
from tdtstream.evaluation.objectives import Objective
from tdtstream.evaluation.protocol import Conditions
from tdtstream.evaluation.replay import Progress, quiet, replay
from tdtstream.evaluation.standardising import borg, combined
from tdtstream.evaluation.tables import HEADINGS, Table, figure
from tdtstream.evaluation.trials import Trials
from tdtstream.evaluation.tuning import BORG2, BORG3, GRID, chosen, grid_losses

SINGLES: dict[str, type[Run]] = {
    "kNN.sum": KnnSum,
    "kNN.avg1": KnnAvg1,
    "kNN.avg2": KnnAvg2,
    "Rocchio": Rocchio,
}
COMBINED = {"BORG2": BORG2, "BORG3": BORG3}
NEVER = Threshold(base=1e9)


@dataclass(frozen=True)
class System:
    """A classifier as tuned on one corpus: its runs, its best threshold, and the share of YES decisions there."""

    runs: list[Run]
    threshold: float
    share: float


@dataclass(frozen=True)
class Experiment:
    """`values[tuned on, tested on][system]` holds the objective's value under T1 and under T2.

    These are the paper's two ways to transfer a threshold: T1 keeps its value, and T2 keeps the share of YES
    decisions.
    """

    objective: Objective
    systems: dict[str, dict[str, System]]
    values: dict[tuple[str, str], dict[str, tuple[float, float]]]

    def tables(self) -> list[Table]:
        pairs = (self._pair(*two) for two in combinations(self.systems, 2))
        return [*map(self._choices, self.systems), *pairs, self._averaging(), self._combining()]

    def _averaging(self) -> Table:
        rows = []
        for corpus in self.systems:
            plain, *averaged = (
                self.values[corpus, corpus][name][0] for name in ("kNN.sum", "kNN.avg1", "kNN.avg2")
            )
            rows.append(
                [
                    corpus,
                    figure(plain, self.objective.measure),
                    *(self._with_change(v, plain) for v in averaged),
                ]
            )
        return Table(
            "Averaging against summing, each tuned on the corpus", ["Corpus", *list(SINGLES)[:3]], rows
        )

    def _combining(self) -> Table:
        best = max if self.objective.measure == "f1" else min
        rows = []
        for a, b in permutations(self.systems, 2):
            _, winner = best((self.values[a, a][name][0], name) for name in SINGLES)
            row = [f"{a} → {b}", winner]
            for single, ours in zip(self.values[a, b][winner], self.values[a, b]["BORG3"], strict=True):
                row += [figure(single, self.objective.measure), self._with_change(ours, single)]
            rows.append(row)
        header = ["Tuned → tested", "Best run", "Its T1", "BORG3 T1", "Its T2", "BORG3 T2"]
        return Table("BORG3 against the run that was best on the tuning corpus", header, rows)

    def _with_change(self, value: float, other: float) -> str:
        return figure(value, self.objective.measure) + (f" ({value / other - 1:+.0%})" if other else "")

    def _choices(self, corpus: str) -> Table:
        rows = [
            [
                name,
                f"{system.threshold:.3f}",
                f"{system.share:.3%}",
                " ".join(run.name for run in system.runs),
            ]
            for name, system in self.systems[corpus].items()
        ]
        return Table(f"Tuned on {corpus}", ["Run", "Threshold", "YES", "Settings"], rows)

    def _pair(self, a: str, b: str) -> Table:
        measure, values = self.objective.measure, self.values
        rows = []
        for name in self.systems[a]:
            on_a, on_b = ((values[x, x][name][0], *values[y, x][name]) for x, y in ((a, b), (b, a)))
            rows.append([name, *(figure(value, measure) for value in (*on_a, *on_b))])
        title = f"Macro {HEADINGS.get(measure, measure)}, with A = {a} and B = {b}"
        return Table(title, ["Run", "AA", "BA.T1", "BA.T2", "BB", "AB.T1", "AB.T2"], rows)


def experiment(
    corpora: Mapping[str, Corpus],
    objective: Objective,
    conditions: Conditions,
    progress: Progress = quiet,
) -> Experiment:
    """Tune on each corpus and test on each, using only the paper's methods."""
    plain = replace(load_profile("paper"), runs=GRID, threshold=NEVER)
    swept = {
        name: replay(
            corpus, protocol.tasks(corpus, conditions)[0], plain, conditions, progress, f"Sweeping {name}"
        )
        for name, corpus in corpora.items()
    }
    systems = {name: _tuned(trials, objective, progress) for name, trials in swept.items()}
    values = {
        (a, b): {name: _transferred(name, system, swept[b], objective) for name, system in systems[a].items()}
        for a in swept
        for b in swept
    }
    return Experiment(objective, systems, values)


def _scores(name: str, runs: Sequence[Run], trials: Sequence[Trials]) -> list[Numbers]:
    """A system's scores for each event. As in the paper, BORG is standardised on the corpus that it is tested on."""
    if name in SINGLES:
        return [event.runs[runs[0].name] for event in trials]
    profile = combined(Profile(runs=tuple(runs)), runs, [trials])
    return [borg(profile, event) for event in trials]


def _tuned(trials: Sequence[Trials], objective: Objective, progress: Progress) -> dict[str, System]:
    table = grid_losses([trials], objective, progress)
    choices = {name: chosen(table, [kind])[:1] for name, kind in SINGLES.items()}
    choices |= {name: chosen(table, kinds) for name, kinds in COMBINED.items()}
    systems = {}
    for name, runs in choices.items():
        curve = Curve.sweep([event.on_event for event in trials], _scores(name, runs, trials))
        threshold, counts = curve.best(objective)
        share = (counts.hits + counts.false_alarms).sum() / counts.tested.sum()
        systems[name] = System(runs, threshold, float(share))
    return systems


def _transferred(
    name: str, system: System, trials: Sequence[Trials], objective: Objective
) -> tuple[float, float]:
    scores = _scores(name, system.runs, trials)
    pooled = np.concatenate(scores)
    alerts = round(system.share * len(pooled))
    same_share = np.partition(pooled, -alerts)[-alerts] if alerts else np.inf

    def value(threshold: float) -> float:
        decided = ((event.on_event, score >= threshold) for event, score in zip(trials, scores, strict=True))
        return float(objective.value(Counts.of(decided)))

    return value(system.threshold), value(same_share)
