"""The compiled inner loop: one batch of stories against one segment of events.

Weights are never negative, so leaving out the negatives can only raise a score. A pair therefore passes three
tests, each dearer than the last, and none can change a decision:

1. a bound from its cosine to the examples' centroid, which one pass over an inverted index gives for all events;
2. a bound from its cosine to each example;
3. the score itself, for which the story is compared with the background, once for all the events.
"""

import numpy as np

from tdtstream.jit import compiled, step
from tdtstream.scoring.arrays import (
    EMBEDDING,
    KNN_AVG1,
    KNN_AVG2,
    KNN_SUM,
    ROCCHIO,
    Compared,
    Events,
    Found,
    Ids,
    Index,
    Ints,
    Needs,
    Runs,
    Scratch,
    Stories,
)
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.threshold import EARLIEST_DAYS, LATEST_DAYS, NEIGHBOURS, UNDATED_DAYS
from tdtstream.vectors import Rows, Weights

SLACK = 1e-5
"""Covers rounding in the bounds, and the centroid's single precision."""


@step
def _accumulate(index: Index, stories: Rows, story: int, cosines: Floats | Weights, columns: Ints) -> None:
    """Set the story's cosine to each row of the index, and note where each of its terms is (-1 if nowhere)."""
    start, end = stories.starts[story], stories.starts[story + 1]
    for at in range(start, end):
        term = stories.terms[at]
        columns[at - start], bucket = -1, term >> index.shift
        for column in range(index.directory[bucket], index.directory[bucket + 1]):
            if index.vocabulary[column] == term:
                columns[at - start] = column
    for row in range(len(cosines)):
        cosines[row] = 0.0
    rows, weights = index.rows, index.weights
    for at in range(start, end):
        column, weight = columns[at - start], cosines.dtype.type(stories.weights[at])
        if column < 0:
            continue
        if index.common[column] >= 0:
            dense = index.dense[index.common[column]]
            for row in range(len(cosines)):
                cosines[row] += weight * dense[row]
        else:
            for posting in range(np.uint64(index.starts[column]), np.uint64(index.starts[column + 1])):
                cosines[rows[posting]] += weight * weights[posting]


@step
def _spread(stories: Rows, story: int, columns: Ints, dense: Floats, factor: float) -> None:
    start = stories.starts[story]
    for at in range(start, stories.starts[story + 1]):
        if columns[at - start] >= 0:
            dense[columns[at - start]] = factor * stories.weights[at]


@step
def _insert(values: Floats, count: int, value: float) -> int:
    """Put a value among the first `count`, which descend, after its equals. Return its place."""
    while count > 0 and values[count - 1] < value:
        if count < len(values):
            values[count] = values[count - 1]
        count -= 1
    if count < len(values):
        values[count] = value
    return count


@step
def _example_cosines(events: Events, event: int, dense: Floats, pos: Floats) -> int:
    """Fill `pos`, nearest first, and return how many examples there are."""
    rows, first = events.examples, events.first_example[event]
    count = int(events.first_example[event + 1] - first)
    for example in range(count):
        cosine = 0.0
        for at in range(np.uint64(rows.starts[first + example]), np.uint64(rows.starts[first + example + 1])):
            cosine += dense[rows.terms[at]] * rows.weights[at]
        _insert(pos, example, cosine)
    return count


@step
def _total(values: Floats, count: int) -> float:
    total = 0.0
    for at in range(count):
        total += values[at]
    return total


@step
def _upper_bound(runs: Runs, inverse_norms: Floats, pos: Floats, count: int) -> float:
    bound = 0.0
    for run in range(len(runs.kinds)):
        kind, k = runs.kinds[run], min(runs.first[run], count)
        if kind == ROCCHIO:
            bound += runs.weights[run] * _total(pos, count) / count * inverse_norms[run]
        elif kind == KNN_SUM:
            bound += runs.weights[run] * _total(pos, k)
        elif kind == KNN_AVG1:
            bound += runs.weights[run] * pos[0]
        elif kind == KNN_AVG2:
            bound += runs.weights[run] * _total(pos, k) / k
    return bound


@step
def _sift(cosines: Floats, heap: Ids, size: int, place: int, row: int) -> None:
    """Sink a row from a place in a heap whose root is the farthest row, and the latest of those that tie."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _farther(cosines, heap[child + 1], heap[child]):
            child += 1
        if not _farther(cosines, heap[child], row):
            break
        heap[place], place = heap[child], child
    heap[place] = row


@step
def _farther(cosines: Floats, one: int, other: int) -> bool:
    return bool(cosines[one] < cosines[other] or (cosines[one] == cosines[other] and one > other))


@step
def _rank(cosines: Floats, ranked: Ids, depth: int) -> None:
    """Find the `depth` nearest rows, nearest first."""
    for row in range(depth - 1, -1, -1):
        _sift(cosines, ranked, depth, row, row)
    floor = cosines[ranked[0]]
    for row in range(depth, len(cosines)):
        if cosines[row] > floor:
            _sift(cosines, ranked, depth, 0, row)
            floor = cosines[ranked[0]]
    for size in range(depth - 1, 0, -1):
        last, ranked[size] = ranked[size], ranked[0]
        _sift(cosines, ranked, size, 0, last)


@step
def _has(ascending: Ids, item: int) -> bool:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < item:
            low = middle + 1
        else:
            high = middle
    return bool(low < len(ascending) and ascending[low] == item)


@step
def _nearest_negatives(compared: Compared, story: int, ignored: Ids, wanted: int, neg: Floats) -> None:
    cosines, ranked = compared.cosines[story], compared.ranked[story]
    found = place = 0
    while found < wanted:
        if place == compared.depths[story]:
            compared.depths[story] = min(max(8 * place, 2 * wanted), len(cosines))
            _rank(cosines, ranked, compared.depths[story])
        if not _has(ignored, ranked[place]):
            neg[found] = cosines[ranked[place]]
            found += 1
        place += 1


@step
def _gather(cosines: Floats, rows: Ids) -> float:
    total = 0.0
    for at in range(len(rows)):
        total += cosines[rows[at]]
    return total


@step
def _score_runs(
    runs: Runs,
    events: Events,
    event: int,
    compared: Compared,
    story: int,
    pos: Floats,
    neg: Floats,
    out: Floats,
) -> None:
    """The twin of `reference.run_scores`, for one pair. `pos` has just the examples' cosines, nearest first."""
    cosines, count = compared.cosines[story], len(pos)
    ignored = events.ignored.items[events.ignored.starts[event] : events.ignored.starts[event + 1]]
    zone = events.zones.items[events.zones.starts[event] : events.zones.starts[event + 1]]
    negatives = len(cosines) - len(ignored)
    zone_size, zone_mean = 0, 0.0
    for run in range(len(runs.kinds)):
        kind, k = runs.kinds[run], runs.first[run]
        if kind == ROCCHIO:
            if zone_size != min(k, len(zone)):
                zone_size = min(k, len(zone))
                zone_mean = _gather(cosines, zone[:zone_size]) / zone_size
            out[run] = (_total(pos, count) / count + runs.gammas[run] * zone_mean) * events.inverse_norms[
                event, run
            ]
        elif kind == KNN_AVG2:
            kp, kn = min(k, count), min(runs.second[run], negatives)
            if kn == negatives:
                against = compared.totals[story] - _gather(cosines, ignored)
            else:
                _nearest_negatives(compared, story, ignored, kn, neg)
                against = _total(neg, kn)
            out[run] = _total(pos, kp) / kp - against / max(kn, 1)
        elif kind != EMBEDDING:
            _nearest_negatives(compared, story, ignored, min(k, negatives), neg)
            kp = kn = 0
            while kp + kn < min(k, count + negatives):
                if kp < count and (kn == negatives or pos[kp] >= neg[kn]):
                    kp += 1
                else:
                    kn += 1
            if kind == KNN_SUM:
                out[run] = _total(pos, kp) - _total(neg, kn)
            else:
                out[run] = _total(pos, kp) / max(kp, 1) - _total(neg, kn) / max(kn, 1)


@step
def _crowding(events: Events, event: int, compared: Compared, story: int, neg: Floats) -> float:
    """The twin of `threshold.crowding`."""
    ignored = events.ignored.items[events.ignored.starts[event] : events.ignored.starts[event + 1]]
    count = min(NEIGHBOURS, compared.cosines.shape[1] - len(ignored))
    _nearest_negatives(compared, story, ignored, count, neg)
    return _total(neg, count) / NEIGHBOURS


@step
def _age(days: float, stories: float) -> float:
    """The twin of `threshold.age`."""
    return 1 + max(min(days if EARLIEST_DAYS <= days <= LATEST_DAYS else UNDATED_DAYS, stories), 0.0)


@step
def _matched_terms(events: Events, event: int, dense: Floats, shares: Floats, terms: Ids) -> None:
    rows, count = events.centroids, 0
    for place in range(len(terms)):
        shares[place], terms[place] = 0.0, 0
    for at in range(rows.starts[event], rows.starts[event + 1]):
        share = dense[rows.terms[at]] * rows.weights[at]
        if share > shares[-1]:
            place = _insert(shares, count, share)
            count = min(count + 1, len(terms))
            for later in range(count - 1, place, -1):
                terms[later] = terms[later - 1]
            terms[place] = events.inverted.vocabulary[rows.terms[at]]


@compiled
def score_segment(
    stories: Stories,
    events: Events,
    background: Index,
    compared: Compared,
    runs: Runs,
    needs: Needs,
    embedded: Floats,
    scratch: Scratch,
    found: Found,
) -> int:
    """Fill `found` with the pairs whose BORG reaches what they need. Return how many.

    `embedded` has the embedding cosine of each pair, or no rows.
    """
    floors, scales = needs.floors, needs.scales
    closeness, dense, pos, pairs = scratch.closeness[: len(floors)], scratch.dense, scratch.pos, 0
    for story in range(len(stories.seqs)):
        _accumulate(events.inverted, stories.rows, story, closeness, scratch.columns)
        _spread(stories.rows, story, scratch.columns, dense, 1.0)
        for event in range(len(floors)):
            meaning = embedded[story, event] if len(embedded) else 0.0
            given = needs.constant + runs.embedding_weight * meaning + SLACK
            least = floors[event] + scales[event] * stories.floors[story]
            most = events.slopes[event] * closeness[event]
            if most < least - given or stories.seqs[story] <= events.registered[event]:
                continue
            since = stories.seqs[story] - events.registered[event]
            ageing = _age(stories.days[story] - needs.days[event], since) ** needs.ageing
            needed = least * ageing - given
            if most < needed:
                continue
            count = _example_cosines(events, event, dense, pos)
            if _upper_bound(runs, events.inverse_norms[event], pos, count) < needed:
                continue
            if compared.depths[story] < 0:
                _accumulate(background, stories.rows, story, compared.cosines[story], scratch.spare_columns)
                compared.totals[story] = _total(compared.cosines[story], compared.cosines.shape[1])
                compared.depths[story] = 0
            out, weighted = found.runs[pairs], 0.0
            _score_runs(runs, events, event, compared, story, pos[:count], scratch.neg, out)
            for run in range(len(out)):
                if runs.kinds[run] == EMBEDDING:
                    out[run] = meaning
                else:
                    weighted += runs.weights[run] * out[run]
            crowding = found.crowding[pairs] = _crowding(events, event, compared, story, scratch.neg)
            if weighted >= needed + ageing * scales[event] * needs.crowding * crowding:
                found.stories[pairs], found.events[pairs] = story, event
                _matched_terms(events, event, dense, scratch.shares, found.terms[pairs])
                pairs += 1
        _spread(stories.rows, story, scratch.columns, dense, 0.0)
    return pairs
