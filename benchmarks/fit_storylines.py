"""`python -m benchmarks.fit_storylines --data DIR`: fit the storyline rule, and measure it with each corpus left out.

A story's neighbours do not depend on the rule. So they are found once, and the search replays the rule's choices in
compiled code. Every figure that is printed comes from the stage itself.
"""

import argparse
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numba
import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from benchmarks import storyline_wires as wires
from tdtstream.core.profile import Profile, load_profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.pipeline import Pipeline
from tdtstream.evaluation import storylines as measuring
from tdtstream.evaluation.measures import NIST_FALSE_ALARM
from tdtstream.evaluation.tables import Table, figure
from tdtstream.scoring import storylines as rule
from tdtstream.scoring.compiled.neighbours import MARKS, NEIGHBOURS, TERMS, Neighbours, heaviest, mean_cosine
from tdtstream.scoring.storylines import StorylineRule
from tdtstream.stores.memory import MemoryStore

LOWEST = StorylineRule(0.24, 0.7, 0.3, 0.1, 0.4, 0.04, 0.24, 0.45)
HIGHEST = StorylineRule(0.42, 1.2, 0.8, 0.2, 0.65, 0.16, 0.36, 0.9)
"""The search tries rules that are spread evenly between these two, and takes the mean of the best."""
COST_WEIGHT = 0.15
"""How much first-story cost counts against B³ F1."""
MARGIN = 0.01
"""A corpus counts further against a rule that does not beat the one-pass rule on it by this much."""
FITTED_STORIES = 6_000
"""The fit sees this many of each corpus's first stories."""

_TRIED, _BEST = 128, 12
Array = NDArray[Any]
_typicality = numba.njit(rule.typicality)


class Labelled(NamedTuple):
    stories: list[Weighed]
    labels: dict[int, str]

    def by_rule(self, profile: Profile, constants: StorylineRule) -> measuring.Figures:
        placed = measuring.by_stage(Discover(profile, rule=constants), self.stories)
        return measuring.figures(placed, self.labels)

    def by_one_pass(self) -> measuring.Figures:
        return measuring.figures(measuring.by_one_pass(self.stories), self.labels)

    def start(self) -> "Labelled":
        labels = {at: event for at, event in self.labels.items() if at < FITTED_STORIES}
        return Labelled(self.stories[:FITTED_STORIES], labels)


class Replay(NamedTuple):
    """What no rule changes, with a row for each story. -1 stands for no neighbour and no original."""

    near: Array
    cosines: Array
    log_stories_apart: Array
    log_time_apart: Array
    original: Array
    effective_terms: Array
    usual: Array
    lengths: Array
    terms: Array
    weights: Array
    postings: Array


def weigh(wire: wires.Wire, profile: Profile) -> Labelled:
    events = {story.id: event for story, event in wire}
    stories = Pipeline(MemoryStore(), profile).admit([story for story, _ in wire])
    return Labelled(stories, {at: event for at, one in enumerate(stories) if (event := events[one.story.id])})


def _replay_of(stories: Sequence[Weighed]) -> Replay:
    size, positions = len(stories), {each.story.id: at for at, each in enumerate(stories)}
    near, (cosines, paces) = np.full((size, NEIGHBOURS), -1), np.zeros((2, size, NEIGHBOURS))
    original, effective, usuals = np.full(size, -1), np.ones(size), np.zeros(size)
    lengths, terms = np.zeros(size, np.int64), np.zeros((size, TERMS), np.uint32)
    weights = np.zeros((size, TERMS), np.float32)
    index, usual, pace = Neighbours(size + 1), rule.LEAST_USUAL, rule.FIRST_PACE
    for at, story in enumerate(stories):
        if story.copy_of:
            original[at] = positions[story.copy_of]
            continue
        slots, found = index.nearest(at + 1, vector := heaviest(story.vector))
        index.add(at + 1, vector)
        usuals[at], usual = max(usual, rule.LEAST_USUAL), rule.next_usual(usual, max(found, default=0.0))
        if count := len(slots):
            near[at, :count], cosines[at, :count], paces[at, :count] = (
                slots - 1,
                found,
                (at + 1 - slots) / pace,
            )
            effective[at], pace = rule.effective_terms(vector), rule.next_pace(pace, at + 1 - slots[0])
            lengths[at] = len(vector)
            terms[at, : len(vector)], weights[at, : len(vector)] = vector.terms, vector.weights
    times = np.array([int(one.story.published.timestamp()) if one.story.published else 0 for one in stories])
    by_time = StorylineRule(fading_by_stories=0, fading_by_time=1).recency(
        paces, abs(times[:, None] - times[near])
    )
    apart = np.log1p(paces), -np.log(by_time)
    return Replay(near, cosines, *apart, original, effective, usuals, lengths, terms, weights, index.postings)


def rules_to_try() -> Array:
    bounds = (msgspec.structs.astuple(each) for each in (LOWEST, HIGHEST))
    tried: Array = qmc.scale(qmc.Sobol(len(StorylineRule.__struct_fields__), seed=0).random(_TRIED), *bounds)
    return tried


def merits(corpus: Labelled, tried: Array) -> list[float]:
    """How well each rule does on the corpus."""
    replay, floor = _replay_of(corpus.stories), corpus.by_one_pass().b3_f1 + MARGIN
    labelled, events = (
        np.array(list(corpus.labels)),
        np.unique(list(corpus.labels.values()), return_inverse=True)[1],
    )
    found = [_f1_and_cost(_place(replay, constants), labelled, events) for constants in tried]
    return [f1 - COST_WEIGHT * cost - max(floor - f1, 0) for f1, cost in found]


def fit(tried: Array, by_corpus: Mapping[str, list[float]], without: Collection[str] = ()) -> StorylineRule:
    total = np.sum([each for name, each in by_corpus.items() if name not in without], axis=0)
    return StorylineRule(*tried[np.argsort(total)[-_BEST:]].mean(axis=0).round(2).tolist())


def _f1_and_cost(placed: Array, labelled: Array, events: Array) -> tuple[float, float]:
    given = placed[labelled]
    first = given == labelled
    pairs, counts = np.unique(events * len(placed) + given, return_counts=True)
    sizes = np.bincount(events)
    precision = (counts**2 / np.bincount(given)[pairs % len(placed)]).sum() / len(events)
    recall = (counts**2 / sizes[pairs // len(placed)]).sum() / len(events)
    f1 = 2 * precision * recall / (precision + recall)
    found = first[np.unique(events, return_index=True)[1]]
    false_alarms = (np.bincount(events, first) - found)[sizes > 1] / (sizes[sizes > 1] - 1)
    cost = 1 - found.mean() + NIST_FALSE_ALARM * false_alarms.mean()
    return float(f1), float(cost)


@numba.njit  # type: ignore[untyped-decorator]
def _place(replay: Replay, constants: Array) -> Array:
    """Each story's storyline, named by its first story."""
    base, rivalry, youth, length, by_stories, by_time, bulk, bridging = constants
    count = len(replay.original)
    given, now_in = np.arange(count), np.arange(count)
    links, linked = np.zeros(count), np.zeros(count)
    squares, nearest, fading = np.zeros(count), np.zeros(count), np.zeros(count)
    members = [[at + 1] for at in range(count)]
    voted, sample = np.zeros(NEIGHBOURS, np.int64), np.zeros(rule.SAMPLE, np.int64)
    marks, bridges = np.zeros(MARKS, np.bool_), {(-1, -1): 0}
    discounts = np.arange(count + 1.0) ** bulk
    for at in range(count):
        if replay.original[at] >= 0:
            given[at] = _merged_into(now_in, given[replay.original[at]])
        names = 0
        for place in range(np.count_nonzero(replay.near[at] >= 0)):
            name, cosine = _merged_into(now_in, given[replay.near[at, place]]), replay.cosines[at, place]
            faded = (
                by_stories * replay.log_stories_apart[at, place] + by_time * replay.log_time_apart[at, place]
            )
            if squares[name] == 0:
                voted[names], nearest[name], fading[name] = name, cosine, faded
                names += 1
            squares[name], fading[name] = squares[name] + cosine**2, min(fading[name], faded)

        best, second, most, next_most, rest = at, at, 0.0, 0.0, 0.0
        for name in voted[:names]:
            square, squares[name] = squares[name] * np.exp(-fading[name]) / discounts[len(members[name])], 0
            rest += min(square, next_most)
            if square > most:
                best, most, second, next_most = name, square, best, most
            elif square > next_most:
                second, next_most = name, square
        most *= _typical(replay, at, members[best], nearest[best], sample, marks)
        next_most *= _typical(replay, at, members[second], nearest[second], sample, marks)
        if next_most > most:
            best, most, second, next_most = second, next_most, best, most

        level = (base + rivalry * (rest + next_most) ** 0.5) * (
            1 + youth / (1 + (at + 1) / rule.YOUNG_STORIES)
        )
        level /= replay.effective_terms[at] ** length
        if most <= (level * _cohesion(links[best], linked[best], len(members[best]), replay.usual[at])) ** 2:
            continue
        if len(members[best]) == 1 and nearest[best] < rule.LEAST_PAIR_COSINE:
            continue
        members[best].append(at + 1)
        links[best], linked[best] = links[best] + round(nearest[best], 3), linked[best] + 1
        size = len(members[second])
        needed = level * _cohesion(links[second], linked[second], size, replay.usual[at])
        if next_most > needed**2 and (size > 1 or nearest[second] >= rule.LEAST_PAIR_COSINE):
            pair = min(best, second), max(best, second)
            bridges[pair] = bridges.get(pair, 0) + 1
            smaller, larger = min(len(members[best]), size), max(len(members[best]), size)
            if (
                bridges[pair]
                >= rule.LEAST_BRIDGES + bridging * smaller * (larger / smaller) ** rule.LARGER_SHARE
            ):
                best, second = (second, best) if size == larger else (best, second)
                now_in[second], members[best] = best, sorted(members[best] + members[second])
                links[best], linked[best] = links[best] + links[second], linked[best] + linked[second]
        given[at] = best
    return given


@numba.njit  # type: ignore[untyped-decorator]
def _typical(
    replay: Replay, at: int, members: list[int], nearest: float, sample: Array, marks: Array
) -> float:
    if len(members) < len(sample):
        return 1.0
    for place in range(len(sample)):
        sample[place] = members[place * len(members) // len(sample)]
    terms, weights = replay.terms[at, : replay.lengths[at]], replay.weights[at]
    return float(_typicality(mean_cosine(replay.postings, sample, terms, weights, marks), nearest))


@numba.njit  # type: ignore[untyped-decorator]
def _cohesion(links: float, linked: float, size: int, usual: float) -> float:
    return (links + usual * (size - linked)) / size


@numba.njit  # type: ignore[untyped-decorator]
def _merged_into(now_in: Array, name: int) -> int:
    while now_in[name] != name:
        name = now_in[name]
    return name


def _print_table(title: str, columns: Sequence[str], rows: Mapping[str, Sequence[measuring.Figures]]) -> None:
    numbers = {
        name: [one.b3_f1 for one in row] + [one.nist_cost for one in row] for name, row in rows.items()
    }
    if averaged := [numbers[name] for name in wires.CORPORA if name in numbers]:
        numbers["mean, without the broad corpora"] = np.mean(averaged, axis=0).tolist()
    header = [f"{what}, {how}" for what in ("B³ F1", "NIST cost") for how in columns]
    print(
        Table(title, ["Wire", *header], [[name, *map(figure, row)] for name, row in numbers.items()]),
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_storylines")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    data, profile, tried = parser.parse_args().data, load_profile(), rules_to_try()
    read = {name: wires.read(data / name) for name in wires.CORPORA + wires.BROAD_CORPORA}
    corpora = {name: weigh(wire, profile) for name, wire in read.items()}
    by_corpus = {name: merits(corpus.start(), tried) for name, corpus in corpora.items()}
    print(fitted := fit(tried, by_corpus), flush=True)

    rows = {}
    for name, corpus in corpora.items():
        rules = fit(tried, by_corpus, without=[name]), fitted
        rows[name] = [*(corpus.by_rule(profile, each) for each in rules), corpus.by_one_pass()]
    _print_table("Storylines on arrival", ("left out", "fitted", "one pass"), rows)

    rows = {}
    for variant, names, wire in wires.variants(read):
        corpus, left_out = weigh(wire, profile), fit(tried, by_corpus, without=names)
        rows[f"{' and '.join(names)}, {variant}"] = [corpus.by_rule(profile, left_out), corpus.by_one_pass()]
    _print_table("Variants", ("left out", "one pass"), rows)


if __name__ == "__main__":
    main()
