"""Estimate the means and deviations with which BORG standardises its runs, from the scores of a finished replay."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from tdtstream.core.profile import Profile
from tdtstream.core.runs import Run
from tdtstream.evaluation.measures import Numbers
from tdtstream.evaluation.trials import Trials
from tdtstream.scoring import formulas


def rounded(number: float) -> float:
    return float(f"{number:.5g}")


def constants(corpora: Iterable[Iterable[Numbers]]) -> dict[str, float]:
    """The mean and the deviation of all the events' scores. Each corpus weighs the same."""
    pooled = (np.concatenate(list(scores), dtype=float) for scores in corpora)
    means, variances = np.array([(scores.mean(), scores.var()) for scores in pooled]).T
    deviation = (variances.mean() + means.var()) ** 0.5
    return {"mean": rounded(means.mean()), "deviation": rounded(deviation) if deviation > 1e-9 else 1.0}


def standardised(run: Run, corpora: Sequence[Sequence[Trials]]) -> Run:
    return replace(run, **constants((event.runs[run.name] for event in trials) for trials in corpora))


def borg(profile: Profile, event: Trials) -> Numbers:
    """The profile's BORG score, from runs that have been scored already."""
    return formulas.borg(profile, np.column_stack([event.runs[run.name] for run in profile.runs]))


def combined(profile: Profile, runs: Iterable[Run], corpora: Sequence[Sequence[Trials]]) -> Profile:
    """The profile with these runs, and with every mean and deviation estimated from the trials."""
    summed = replace(profile, runs=tuple(standardised(run, corpora) for run in runs), mean=0.0, deviation=1.0)
    return replace(summed, **constants((borg(summed, event) for event in trials) for trials in corpora))


def with_baselines(profile: Profile, runs: Iterable[Run]) -> Profile:
    """The profile with extra runs that are scored, but do not affect its decisions."""
    own = {run.name for run in profile.runs}
    others = (replace(run, votes=False) for run in runs if run.name not in own)
    return replace(profile, runs=(*profile.runs, *others))
