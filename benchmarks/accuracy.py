"""`python -m benchmarks.accuracy [PART ...]`: the tables of docs/accuracy.md."""

import argparse
import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks import svm
from benchmarks.variants import variants
from tdtstream import Tracker
from tdtstream.core.profile import Profile, load_profile
from tdtstream.engine.events.schedule import Schedule
from tdtstream.evaluation import level_fitting
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.curves import Curve, candidates
from tdtstream.evaluation.evaluate import BASELINES, Evaluation, evaluate
from tdtstream.evaluation.measures import Flags, Numbers
from tdtstream.evaluation.objectives import F1, NIST
from tdtstream.evaluation.protocol import Conditions, tasks
from tdtstream.evaluation.tables import Table
from tdtstream.evaluation.trials import BORG, Trials, actual, curve
from tdtstream.reading import read_events, read_labels, read_stories

CORPORA = (
    "incidents",
    "headlines",
    "wikievents",
    "timelines",
    "chinese",
    "groundfull",
    "ecbplus",
    "dtels",
    "crisistweets",
)
CHINESE = ("chinese", "dtels")
SAMPLE = 20
"""A condition that replays the corpus for each event, or asks as it goes, takes so many events, evenly spread."""
BIG = 50
UNTUNED = Path(__file__).with_name("untuned.toml")

Scored = Sequence[tuple[Flags, Numbers]]


def rivals(corpora: Sequence[Corpus]) -> Iterator[Table]:
    """The shipped profiles decide as they are. A rival gets the one threshold that is best for all corpora."""
    f1: dict[str, list[float]] = {}
    cost: dict[str, list[float]] = {}
    others = {"Linear SVM for each event": [list(svm.scored(corpus)) for corpus in corpora]}
    for name in ("default", "paper"):
        trials = [evaluate(corpus, load_profile(name), None, BASELINES[-1:]).trials for corpus in corpora]
        f1[f"`{name}`"] = list(map(_f1, trials))
        cost[f"`{name}`"] = [_lowest_cost(curve(each)) for each in trials]
        if name == "paper":
            others["Centroid cosine"] = [
                [(one.on_event, one.runs[BASELINES[-1].name]) for one in each] for each in trials
            ]
    for rival, scored in others.items():
        f1[rival] = _at_one_threshold(scored)
        cost[rival] = [
            _lowest_cost(Curve.sweep([on for on, _ in each], [x for _, x in each])) for each in scored
        ]
    yield _table("Macro F1", f1)
    yield _table("Lowest NIST cost", cost)


def unseen(corpora: Sequence[Corpus]) -> Iterator[Table]:
    tuned = list(zip(corpora, _left_out(corpora, load_profile(UNTUNED)), strict=True))
    rows = {
        name: [_f1(evaluate(corpus, profile, own, everything=False).trials) for corpus, profile in tuned]
        for name, own in (("`default`", None), ("With `adapt=false`", Conditions(steady=True)))
    }
    yield _table("Macro F1 of each corpus when it is left out of the fit", rows)


def derived(corpora: Sequence[Corpus]) -> Iterator[Table]:
    rows = []
    for kind, name, wire in variants(dict(zip(CORPORA, corpora, strict=True))):
        both = (
            evaluate(wire, load_profile(), Conditions(steady=off), everything=False) for off in (False, True)
        )
        rows.append([kind, name, *(f"{_f1(each.trials):.3f}" for each in both)])
    yield Table(
        "Macro F1 on wires that nothing is fitted on", ["Variant", "Of", "`default`", "`adapt=false`"], rows
    )


def semantic(corpora: Sequence[Corpus]) -> Iterator[Table]:
    names = [name for name in CORPORA if name not in CHINESE]
    english = [corpora[CORPORA.index(name)] for name in names]
    shipped, untuned = load_profile("semantic"), load_profile(UNTUNED)
    assert untuned.level
    level = replace(untuned.level, separation=1.0)
    start = replace(untuned, analyser=shipped.analyser, prominence=shipped.prominence, level=level)
    rows = {
        name: [_f1(evaluate(*pair, everything=False).trials) for pair in zip(english, profiles, strict=True)]
        for name, profiles in (
            ("`semantic`, left out of the fit", _left_out(english, start)),
            ("`semantic` as shipped", [shipped] * len(english)),
        )
    }
    yield _table("Macro F1 on the English corpora", rows, names)


def multilingual(corpora: Sequence[Corpus]) -> Iterator[Table]:
    f1 = [_f1(evaluate(corpus, load_profile("multilingual"), everything=False).trials) for corpus in corpora]
    yield _table("Macro F1 within one language", {"`multilingual` as shipped": f1})


def conditions(corpora: Sequence[Corpus]) -> Iterator[Table]:
    profile, rows = load_profile(), dict[str, list[float]]()
    for name, hard in {
        "One example": Conditions(examples=1),
        "Late registration": Conditions(registration="late"),
        "An empty system": Conditions(registration="empty"),
        "Ten questions": Conditions(questions=10),
    }.items():
        for corpus in corpora:
            evaluation = _under(hard, corpus, profile)
            rows.setdefault(name, []).append(_f1(evaluation.trials))
            for lifted, trials in evaluation.comparisons.items():
                rows.setdefault(f"… with {lifted}", []).append(_f1(trials))
    yield _table("Macro F1 of the default profile", rows)


def ablated(corpora: Sequence[Corpus]) -> Iterator[Table]:
    """Each part that serves one hard condition is removed, in that condition. Compare with `conditions`."""
    default, rows = load_profile(), dict[str, list[float]]()
    assert default.level
    late, empty = Conditions(registration="late"), Conditions(registration="empty")
    for name, hard, change in (
        ("Late, without suspects", late, {"negatives": replace(default.negatives, likeness=None)}),
        ("Empty, without youth", empty, {"level": replace(default.level, youth=0.0)}),
        ("Empty, without thinness", empty, {"level": replace(default.level, thinness=0.0)}),
        ("Ten questions, without breadth", Conditions(questions=10), {"breadth": None}),
    ):
        profile = replace(default, **change)
        rows[name] = [_f1(_under(hard, corpus, profile).trials) for corpus in corpora]
    yield _table("Macro F1 of the default profile", rows)


def backfill(corpora: Sequence[Corpus]) -> Iterator[Table]:
    """Each big event is registered with its first examples, and again with the same after the last story."""
    rows = []
    for name, corpus in zip(CORPORA, corpora, strict=True):
        big = [event for event in corpus.events or () if len(corpus.yes[event.id]) >= BIG]
        tracker, live, ratios = Tracker(), defaultdict(set), []
        for stories, due in Schedule(big).steps(corpus.stories if big else [], 512):
            for decision in tracker.process(stories):
                live[decision["event_id"]].add(corpus.positions[decision["story_id"]])
            for event in due:
                tracker.add_event(event)
        for event in big:
            tracker.add_event(replace(event, id="late"))
            start, true = max(corpus.positions[str(one)] for one in event.examples), set(corpus.yes[event.id])
            past = {
                at for one in tracker.backfill("late") if (at := corpus.positions[one["story_id"]]) > start
            }
            tracker.remove_event("late")
            if hits := live[event.id] & true:
                precision = len(past & true) / max(len(past), 1) / (len(hits) / len(live[event.id]))
                ratios.append((len(past & hits) / len(hits), precision))
        if ratios:
            short = sum(min(pair) < 0.9 for pair in ratios)
            rows.append(
                [name, str(len(ratios)), *(f"{least:.2f}" for least in np.min(ratios, axis=0)), str(short)]
            )
    headings = ["Corpus", "Events", "Least share found", "Least share of the precision", "Events under 0.9"]
    yield Table(f"A backfill beside live tracking, for events of {BIG} stories or more", headings, rows)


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


def _left_out(corpora: Sequence[Corpus], start: Profile) -> list[Profile]:
    """For each corpus, the profile that is fitted on the others."""
    trials = [evaluate(corpus, start, Conditions(steady=True)).trials for corpus in corpora]
    return [level_fitting.fitted(start, trials[:at] + trials[at + 1 :], F1) for at in range(len(corpora))]


def _under(hard: Conditions, corpus: Corpus, profile: Profile) -> Evaluation:
    slow = hard.questions or hard.registration == "empty"
    return evaluate(_sampled(corpus) if slow else corpus, profile, hard, everything=False)


def _sampled(corpus: Corpus) -> Corpus:
    if (events := corpus.events) is None:
        return corpus
    return dataclasses.replace(corpus, events=events[:: max(len(events) // SAMPLE, 1)][:SAMPLE])


def _f1(trials: Sequence[Trials]) -> float:
    return float(actual(trials).macro("f1"))


def _lowest_cost(swept: Curve) -> float:
    return float(NIST.value(swept.best(NIST)[1]))


def _at_one_threshold(corpora: Sequence[Scored]) -> list[float]:
    thresholds = candidates(np.concatenate([scores[on] for each in corpora for on, scores in each]), 1_000)
    f1 = np.array([F1.value(Curve.at(thresholds, *zip(*each, strict=True)).counts) for each in corpora])
    return list(f1[:, f1.mean(axis=0).argmax()])


def _table(title: str, rows: Mapping[str, Iterable[float]], names: Sequence[str] = CORPORA) -> Table:
    figures = ([name, *(f"{x:.3f}" for x in (*row, np.mean(list(row))))] for name, row in rows.items())
    return Table(title, ["", *names, "Mean"], list(figures))


def read(folder: Path) -> Corpus:
    stories, labels = read_stories(folder / "stories.jsonl.gz"), read_labels(folder / "labels.csv")
    return Corpus.of(stories, labels, read_events(folder / "events.jsonl"))


def main() -> None:
    parts = unseen, derived, rivals, conditions, ablated, backfill, following, semantic, multilingual, paper
    known = {part.__name__: part for part in parts}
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
