"""`python -m benchmarks.accuracy [PART ...]`: the tables of docs/accuracy.md."""

import argparse
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks import svm
from tdtstream.core.analysis import Weighting
from tdtstream.core.profile import Negatives, Profile, load_profile
from tdtstream.evaluation import levelling
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.curves import Curve, candidates
from tdtstream.evaluation.evaluate import BASELINES, evaluate
from tdtstream.evaluation.measures import Flags, Numbers
from tdtstream.evaluation.objectives import F1, NIST
from tdtstream.evaluation.protocol import Conditions, tasks
from tdtstream.evaluation.tables import Table
from tdtstream.evaluation.trials import BORG, Trials, actual, curve
from tdtstream.reading import read_events, read_labels, read_stories

CORPORA = ("incidents", "headlines", "wikievents", "timelines", "chinese")
UNTUNED = Path(__file__).with_name("untuned.toml")

Scored = Sequence[tuple[Flags, Numbers]]


def rivals(corpora: Sequence[Corpus]) -> Iterator[Table]:
    """The shipped profiles decide as they are. A rival gets the one threshold that is best for all corpora."""
    f1: dict[str, list[float]] = {}
    cost: dict[str, list[float]] = {}
    others = {"Linear SVM for each event": [list(svm.scored(corpus)) for corpus in corpora]}
    alone = {"semantic": ("Embedding cosine", "embedding"), "paper": ("Centroid cosine", BASELINES[-1].name)}
    for name in ("default", "semantic", "paper"):
        trials = [evaluate(corpus, load_profile(name), None, BASELINES[-1:]).trials for corpus in corpora]
        f1[f"`{name}`"] = list(map(_f1, trials))
        cost[f"`{name}`"] = [_lowest_cost(curve(each)) for each in trials]
        if name in alone:
            rival, run = alone[name]
            others[rival] = [[(event.on_event, event.runs[run]) for event in each] for each in trials]
    for rival, scored in others.items():
        f1[rival] = _at_one_threshold(scored)
        cost[rival] = [
            _lowest_cost(Curve.sweep([on for on, _ in each], [x for _, x in each])) for each in scored
        ]
    yield _table("Macro F1", f1)
    yield _table("Lowest NIST cost", cost)


def parts(corpora: Sequence[Corpus]) -> Iterator[Table]:
    rows = {name: _left_out(corpora, profile) for name, profile in _variants(load_profile(UNTUNED))}
    yield _table("Macro F1 of each corpus when it is left out of the tuning", rows)


def conditions(corpora: Sequence[Corpus]) -> Iterator[Table]:
    profile, rows = load_profile(), dict[str, list[float]]()
    for name, hard in {
        "One example": Conditions(examples=1),
        "One title as the example": Conditions(examples=1, titles=True),
        "Late registration": Conditions(registration="late"),
        "An empty system": Conditions(registration="empty"),
        "Ten verdicts": Conditions(verdicts=10),
    }.items():
        for corpus in corpora:
            evaluation = evaluate(corpus, profile, hard, everything=False)
            rows.setdefault(name, []).append(_f1(evaluation.trials))
            for lifted, trials in evaluation.comparisons.items():
                rows.setdefault(f"… with {lifted}", []).append(_f1(trials))
    yield _table("Macro F1 of the default profile", rows)


def following(corpora: Sequence[Corpus]) -> Iterator[Table]:
    rows: dict[str, list[float]] = {}
    for corpus, follow in product(corpora, (False, True)):
        events = [replace(task.event, follow=follow) for task in tasks(corpus, Conditions())[0]]
        trials = evaluate(dataclasses.replace(corpus, events=events), load_profile(), everything=False).trials
        rows.setdefault("With `follow`" if follow else "Without", []).append(_f1(trials))
    yield _table("Macro F1 of the default profile", rows)


def paper(corpora: Sequence[Corpus]) -> Iterator[Table]:
    rows: dict[str, list[float]] = {}
    for corpus in corpora:
        trials = evaluate(corpus, load_profile("paper"), Conditions(negatives=2_000), BASELINES).trials
        for run in (*(run.name for run in BASELINES), BORG):
            rows.setdefault(f"`{run}`", []).append(_lowest_cost(curve(trials, run)))
    yield _table("Lowest NIST cost of the paper's runs, with the 2,000 earlier stories as negatives", rows)


def _variants(whole: Profile) -> Iterator[tuple[str, Profile]]:
    analyser, level = whole.analyser, whole.level
    assert level
    yield "The default profile", whole
    for factor in ("crowding", "cohesion", "age"):
        yield f"Without {factor}", replace(whole, level=replace(level, **{factor: 0.0}))
    for name, other in {
        "Without the weight on title and lead": replace(analyser, title=1, lead=0),
        "Without the weight on names": replace(analyser, names=1.0),
        "With the paper's ltc weights": replace(analyser, weighting=Weighting()),
        "With word pairs": replace(analyser, pairs=True),
    }.items():
        yield name, replace(whole, analyser=other)
    yield "With look-alikes kept as negatives", replace(whole, negatives=Negatives())
    yield "With Rocchio alone", replace(whole, runs=whole.runs[:1])


def _left_out(corpora: Sequence[Corpus], start: Profile) -> list[float]:
    trials = [evaluate(corpus, start).trials for corpus in corpora]
    tuned = (levelling.fitted(start, trials[:at] + trials[at + 1 :], F1) for at in range(len(corpora)))
    return [_f1(evaluate(c, p, everything=False).trials) for c, p in zip(corpora, tuned, strict=True)]


def _f1(trials: Sequence[Trials]) -> float:
    return float(actual(trials).macro("f1"))


def _lowest_cost(swept: Curve) -> float:
    return float(NIST.value(swept.best(NIST)[1]))


def _at_one_threshold(corpora: Sequence[Scored]) -> list[float]:
    thresholds = candidates(np.concatenate([scores[on] for each in corpora for on, scores in each]), 1_000)
    f1 = np.array([F1.value(Curve.at(thresholds, *zip(*each, strict=True)).counts) for each in corpora])
    return list(f1[:, f1.mean(axis=0).argmax()])


def _table(title: str, rows: Mapping[str, Iterable[float]]) -> Table:
    figures = ([name, *(f"{x:.3f}" for x in (*row, np.mean(list(row))))] for name, row in rows.items())
    return Table(title, ["", *CORPORA, "Mean"], list(figures))


def read(folder: Path) -> Corpus:
    stories, labels = read_stories(folder / "stories.jsonl.gz"), read_labels(folder / "labels.csv")
    return Corpus.of(stories, labels, read_events(folder / "events.jsonl"))


def main() -> None:
    known = {part.__name__: part for part in (rivals, parts, conditions, following, paper)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - known.keys():
        parser.error(f"there is no part {min(unknown)!r}")
    corpora = [read(arguments.data / name) for name in CORPORA]
    for part in arguments.parts or known:
        for table in known[part](corpora):
            print(table, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
