"""`python -m benchmarks.fit_storylines --data DIR`: fit the storyline rule, and measure it with each corpus left out.

A story's neighbours do not depend on the rule. So they are found once, and the search replays the rule's choices in
compiled code. Every figure that is printed comes from the stage itself.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import msgspec
import numba
import numpy as np
from numpy.typing import NDArray

from tdtstream.core.profile import Profile, load_profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.pipeline import Pipeline
from tdtstream.evaluation import storylines as measuring
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.measures import NIST_FALSE_ALARM
from tdtstream.evaluation.tables import Table, figure
from tdtstream.reading import read_labels, read_stories
from tdtstream.scoring import storylines as rule
from tdtstream.scoring.compiled.neighbours import NEIGHBOURS, Neighbours, heaviest
from tdtstream.scoring.storylines import StorylineRule
from tdtstream.stores.memory import MemoryStore

CORPORA = ("incidents", "headlines", "chinese", "groundfull", "ecbplus", "dtels", "crisistweets")
START = StorylineRule(base=0.3, rivalry=1, youth=1, length=0.3, fading=0.3, bulk=0.3, bridging=0.5)
COST_WEIGHT = 0.1
"""How much first-story cost counts against B³ F1."""
MARGIN = 0.02
"""A corpus counts further against a rule that does not beat the one-pass rule on it by this much."""

_GENERATIONS, _POPULATION, _SPREAD = 16, 24, 0.45
Array = NDArray[Any]


class Replay(NamedTuple):
    """A row for each story. -1 stands for no neighbour, no original and no event."""

    near: Array
    cosines: Array
    log_fading: Array
    original: Array
    terms: Array
    usual: Array
    event: Array


class Wire(NamedTuple):
    stories: list[Weighed]
    labels: dict[int, str]
    replay: Replay
    one_pass: measuring.Figures


def read(folder: Path, profile: Profile) -> Wire:
    corpus = Corpus.of(read_stories(folder / "stories.jsonl.gz"), read_labels(folder / "labels.csv"))
    stories, labels = Pipeline(MemoryStore(), profile).admit(corpus.stories), measuring.labels_of(corpus)
    one_pass = measuring.figures(measuring.by_one_pass(stories), labels)
    return Wire(stories, labels, _replay_of(stories, labels), one_pass)


def _replay_of(stories: Sequence[Weighed], labels: dict[int, str]) -> Replay:
    size, positions = len(stories), {each.story.id: at for at, each in enumerate(stories)}
    near, cosines, fading = np.full((size, NEIGHBOURS), -1), *np.zeros((2, size, NEIGHBOURS))
    original, terms, usuals = np.full(size, -1), np.ones(size), np.zeros(size)
    times = np.array(
        [int(each.story.published.timestamp()) if each.story.published else 0 for each in stories]
    )
    index, usual, plain = Neighbours(size + 1), rule.LEAST_USUAL, StorylineRule(fading=1)
    for at, story in enumerate(stories):
        if story.copy_of:
            original[at] = positions[story.copy_of]
            continue
        slots, found = index.nearest(at + 1, vector := heaviest(story.vector))
        index.add(at + 1, vector)
        near[at, : len(slots)], cosines[at, : len(slots)] = slots - 1, found
        fading[at, : len(slots)] = np.log(plain.votes(np.ones(len(slots)), abs(times[at] - times[slots - 1])))
        terms[at], usuals[at] = (
            rule.effective_terms(vector) if len(slots) else 1,
            max(usual, rule.LEAST_USUAL),
        )
        usual = rule.next_usual(usual, max(found, default=0.0))
    events = np.full(size, -1)
    events[list(labels)] = np.unique(list(labels.values()), return_inverse=True)[1]
    return Replay(near, cosines, fading, original, terms, usuals, events)


def fit(wires: Sequence[Wire]) -> StorylineRule:
    """The cross-entropy method, in the logarithms of the constants."""
    rng, mean = np.random.default_rng(0), np.log(msgspec.structs.astuple(START))
    covariance = np.eye(len(mean)) * _SPREAD**2
    for _ in range(_GENERATIONS):
        tried = rng.multivariate_normal(mean, covariance, _POPULATION)
        merits = [fmean(_merit(wire, np.exp(each)) for wire in wires) for each in tried]
        best = tried[np.argsort(merits)[-_POPULATION // 4 :]]
        covariance = 0.7 * covariance + 0.3 * (best - mean).T @ (best - mean) / len(best)
        mean = best.mean(axis=0)
    return StorylineRule(*np.exp(mean).round(2).tolist())


def _merit(wire: Wire, constants: Array) -> float:
    labelled = wire.replay.event >= 0
    given, first = (column[labelled] for column in _place(*wire.replay[:-1], constants))
    events = wire.replay.event[labelled]
    pairs, counts = np.unique(events * len(labelled) + given, return_counts=True)
    sizes = np.bincount(events)
    precision = (counts**2 / np.bincount(given)[pairs % len(labelled)]).sum() / len(events)
    recall = (counts**2 / sizes[pairs // len(labelled)]).sum() / len(events)
    f1 = 2 * precision * recall / (precision + recall)
    found = first[np.unique(events, return_index=True)[1]]
    false_alarms = (np.bincount(events, first) - found)[sizes > 1] / (sizes[sizes > 1] - 1)
    cost = 1 - found.mean() + NIST_FALSE_ALARM * false_alarms.mean()
    return float(f1 - COST_WEIGHT * cost - max(wire.one_pass.b3_f1 + MARGIN - f1, 0))


@numba.njit  # type: ignore[untyped-decorator]
def _place(
    near: Array,
    cosines: Array,
    log_fading: Array,
    original: Array,
    terms: Array,
    usual: Array,
    constants: Array,
) -> tuple[Array, Array]:
    """Each story's storyline, named by its first story, and whether it is that one."""
    base, rivalry, youth, length, fading, bulk, bridging = constants
    count = len(original)
    given, now_in = np.arange(count), np.arange(count)
    sizes, votes, voted = np.zeros(count), np.zeros(count), np.zeros(NEIGHBOURS, np.int64)
    bridges = {(-1, -1): 0}
    for at in range(count):
        if original[at] >= 0:
            given[at] = _merged_into(now_in, given[original[at]])
            continue
        names = 0
        for place in range(np.count_nonzero(near[at] >= 0)):
            name = _merged_into(now_in, given[near[at, place]])
            if votes[name] == 0:
                voted[names] = name
                names += 1
            votes[name] += cosines[at, place] ** 2 * np.exp(fading * log_fading[at, place])
        best, second, most, next_most, total = at, at, 0.0, 0.0, 0.0
        for name in voted[:names]:
            square, votes[name] = votes[name] / sizes[name] ** bulk, 0
            total += square
            if square > most:
                best, most, second, next_most = name, square, best, most
            elif square > next_most:
                second, next_most = name, square
        level = base + rivalry * max(total - most, 0) ** 0.5 + youth / (1 + (at + 1) / rule.YOUNG_STORIES)
        level *= usual[at] / terms[at] ** length
        best = best if most > level**2 else at
        sizes[best] += 1
        if next_most > level**2:
            pair = min(best, second), max(best, second)
            bridges[pair] = bridges.get(pair, 0) + 1
            if bridges[pair] >= rule.LEAST_BRIDGES + bridging * min(sizes[best], sizes[second]):
                best, second = (second, best) if sizes[second] > sizes[best] else (best, second)
                now_in[second] = best
                sizes[best] += sizes[second]
        given[at] = best
    return given, given == np.arange(count)


@numba.njit  # type: ignore[untyped-decorator]
def _merged_into(now_in: Array, name: int) -> int:
    while now_in[name] != name:
        name = now_in[name]
    return name


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_storylines")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    data, profile = parser.parse_args().data, load_profile()
    wires = {name: read(data / name, profile) for name in CORPORA}
    fitted, rows = fit(list(wires.values())), {}
    print(fitted, flush=True)
    for name, wire in wires.items():
        left_out = fit([other for other in wires.values() if other is not wire])
        stages = (Discover(profile, rule=each) for each in (left_out, fitted))
        found = [measuring.figures(measuring.by_stage(stage, wire.stories), wire.labels) for stage in stages]
        found.append(wire.one_pass)
        rows[name] = [each.b3_f1 for each in found] + [each.nist_cost for each in found]
    rows["mean"] = np.mean(list(rows.values()), axis=0).tolist()
    header = [
        f"{what}, {how}" for what in ("B³ F1", "NIST cost") for how in ("left out", "fitted", "one pass")
    ]
    print(
        Table(
            "Storylines on arrival",
            ["Corpus", *header],
            [[name, *map(figure, row)] for name, row in rows.items()],
        )
    )


if __name__ == "__main__":
    main()
