"""How well the develop stage groups an event's true matches, and how many it calls new, beside plain rules."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec

from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.engine.develop.stage import Develop
from tdtstream.engine.pipeline import BATCH, Pipeline
from tdtstream.evaluation.corpus import Corpus, note
from tdtstream.evaluation.protocol import Conditions, Task, tasks
from tdtstream.evaluation.tables import Table, figure
from tdtstream.scoring.decisions import blank_decision
from tdtstream.stores.memory import MemoryStore

STAGE = "develop"
SIMPLE_JOIN = 0.25
_DAY = 86_400


class Placed(NamedTuple):
    development: Hashable
    new: bool


class Matches(NamedTuple):
    """An event's examples, and the labelled stories that came after them."""

    event_id: str
    examples: list[Weighed]
    later: list[Weighed]


class Figures(msgspec.Struct, frozen=True):
    """Undefined is NaN, as the first four are for stories with no labelled development."""

    b3_precision: float
    b3_recall: float
    b3_f1: float
    told: float
    """The share of labelled developments, but for those of the examples, that have a new match."""
    new: float
    """The share of matches that are new."""


class Measured(msgspec.Struct, frozen=True):
    matches: int
    rules: dict[str, Figures]
    """Means over events."""
    events: dict[str, Figures]
    """The stage's figures for each event."""
    notes: list[str]

    def tables(self, per_event: bool = False) -> list[Table]:
        title = f"Developments of the {self.matches:,} true matches, mean of {len(self.events):,} events"
        events = [_table("The develop stage on each event", "Event", self.events)] if per_event else []
        return [*events, _table(title, "Rule", self.rules)]


def measure(corpus: Corpus, profile: Profile, conditions: Conditions, labels: Mapping[str, str]) -> Measured:
    """`labels` gives stories their developments. The stage is fed the labels' matches, not the tracker's."""
    pipeline = Pipeline(MemoryStore(), profile)
    events = _replay(corpus, pipeline, tasks(corpus, conditions)[0])
    return measure_matches(events, pipeline.develop, labels)


def measure_matches(events: Sequence[Matches], stage: Develop, labels: Mapping[str, str]) -> Measured:
    rules: dict[str, Callable[[Matches], list[Placed]]] = {
        STAGE: lambda matches: by_stage(stage, matches),
        "simple rule": by_simple_rule,
        "one a day": by_day,
        "every match": lambda matches: [Placed(at, True) for at in range(len(matches.later))],
    }
    by_rule = {
        name: {matches.event_id: figures(matches, rule(matches), labels) for matches in events}
        for name, rule in rules.items()
    }
    stories = [each.story.id for matches in events for each in matches.later]
    unlabelled = [repr(story_id) for story_id in stories if labels and story_id not in labels]
    return Measured(
        len(stories),
        {name: mean(by_event.values()) for name, by_event in by_rule.items()},
        by_rule[STAGE],
        note("matches with no labelled development, which count only towards those that are new", unlabelled),
    )


def _replay(corpus: Corpus, pipeline: Pipeline, found: Sequence[Task]) -> list[Matches]:
    """Ingest the stories, and register each event after its examples."""
    wanted = {at for task in found for at in task.tested[task.on_event].tolist()}
    weighed: dict[int, Weighed] = {}
    examples: dict[str, list[Weighed]] = {}
    done = 0
    for task in [*sorted(found, key=lambda task: task.start), None]:
        end = task.start if task else len(corpus.stories)
        for start in range(done, end, BATCH):
            for each in pipeline.admit(corpus.stories[start : min(start + BATCH, end)]):
                if (at := corpus.positions[each.story.id]) in wanted:
                    weighed[at] = each
        done = end
        if task:
            event = pipeline.registry.add(task.event)
            examples[event.id] = [Weighed(one.story, one.vector, one.seq, "") for one in event.examples]
    return [
        Matches(task.event.id, examples[task.event.id], [weighed[at] for at in positions])
        for task in found
        if (positions := task.tested[task.on_event].tolist())
    ]


def by_stage(stage: Develop, matches: Matches) -> list[Placed]:
    decisions = [blank_decision(each, None) for each in matches.later]
    for decision in decisions:
        decision["event_id"], decision["decision"] = matches.event_id, "YES"
    return [Placed(each["development"], each["new"]) for each in stage.process(decisions, matches.later)]


def by_simple_rule(matches: Matches) -> list[Placed]:
    """Join the development with the highest cos(match, its centroid) / (1 + days since it opened), or open one."""
    centroids: list[defaultdict[int, float]] = []
    squares: list[float] = []
    opened: list[float] = []
    placed = []
    for weighed in (*matches.examples, *matches.later):
        vector = dict(zip(weighed.vector.terms.tolist(), weighed.vector.weights.tolist(), strict=True))
        day = _day(weighed)
        products = [sum(vector[term] * each[term] for term in vector.keys() & each) for each in centroids]
        nearness = [
            product / (math.sqrt(square) or 1) / (1 + abs(day - since))
            for product, square, since in zip(products, squares, opened, strict=True)
        ]
        new = max(nearness, default=0) < SIMPLE_JOIN
        if new:
            centroids.append(defaultdict(float))
            squares.append(0.0)
            opened.append(day)
        best = len(centroids) - 1 if new else nearness.index(max(nearness))
        squares[best] += (0 if new else 2 * products[best]) + bool(vector)
        for term, weight in vector.items():
            centroids[best][term] += weight
        placed.append(Placed(best, new))
    return placed[len(matches.examples) :]


def by_day(matches: Matches) -> list[Placed]:
    seen, placed = {_day(each) // 1 for each in matches.examples}, []
    for each in matches.later:
        placed.append(Placed(day := _day(each) // 1, day not in seen))
        seen.add(day)
    return placed


def _day(weighed: Weighed) -> float:
    return weighed.story.published.timestamp() / _DAY if weighed.story.published else 0.0


def figures(matches: Matches, placed: Sequence[Placed], labels: Mapping[str, str]) -> Figures:
    """B³ (Bagga and Baldwin) averages over matches the precision and the recall of the group that each is put in."""
    new = fmean(each.new for each in placed)
    pairs = [
        (labels[weighed.story.id], each)
        for weighed, each in zip(matches.later, placed, strict=True)
        if weighed.story.id in labels
    ]
    if not pairs:
        return Figures(math.nan, math.nan, math.nan, math.nan, new)
    true = Counter(label for label, _ in pairs)
    given = Counter(each.development for _, each in pairs)
    both = Counter((label, each.development) for label, each in pairs)
    precision = sum(n * n / given[development] for (_, development), n in both.items()) / len(pairs)
    recall = sum(n * n / true[label] for (label, _), n in both.items()) / len(pairs)
    to_tell = true.keys() - {labels.get(each.story.id) for each in matches.examples}
    told = len(to_tell & {label for label, each in pairs if each.new}) / len(to_tell) if to_tell else math.nan
    return Figures(precision, recall, 2 * precision * recall / (precision + recall), told, new)


def mean(events: Iterable[Figures]) -> Figures:
    columns = zip(*map(msgspec.structs.astuple, events), strict=True)
    defined = ([value for value in column if not math.isnan(value)] for column in columns)
    return Figures(*(fmean(values) if values else math.nan for values in defined))


def _table(title: str, first: str, rows: Mapping[str, Figures]) -> Table:
    cells = [[name, *map(figure, msgspec.structs.astuple(row))] for name, row in rows.items()]
    return Table(title, [first, "B³ precision", "B³ recall", "B³ F1", "Told", "New"], cells)
