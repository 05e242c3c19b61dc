"""The compiled inner loops: one batch of stories against one segment of events.

Weights are never negative, so leaving out the negatives can only raise a score. A pair therefore passes three
tests, each dearer than the last, and none can change a decision:

1. `shortlist`: a bound from its cosine to the examples' centroid, from one pass over an index of all the events;
2. `score_pairs`: a bound from its cosine to each example;
3. then the score itself, for which the story is compared with a background, once for all the events on it.

The loops share a file because Numba's cache watches only the file of the function that Python calls.
"""

import numpy as np

from tdtstream.core.vectors import Weights
from tdtstream.scoring.compiled.arrays import (
    EMBEDDING,
    KNN_AVG1,
    KNN_AVG2,
    KNN_SUM,
    ROCCHIO,
    Compared,
    FoundPairs,
    Ids,
    Index,
    Lists,
    Needs,
    PackedEvents,
    PackedStories,
    Runs,
    Scratch,
    Sieve,
)
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.threshold import EARLIEST_DAYS, LATEST_DAYS, NEIGHBOURS, UNDATED_DAYS
from tdtstream.text.jit import compiled, step, unordered_step

_FEW = 16


@step
def _look_up(index: Index, terms: Ids, columns: Ids) -> None:
    for at in range(len(terms)):
        term, found = terms[at], np.uint32(len(index.vocabulary))
        bucket = term >> index.shift
        for column in range(np.uint64(index.directory[bucket]), np.uint64(index.directory[bucket + 1])):
            found = np.uint32(column) if index.vocabulary[column] == term else found
        columns[at] = found


@step
def _add_postings(index: Index, column: int, weight: float, sums: Floats | Weights) -> None:
    rows, weights = index.rows, index.weights
    for posting in range(np.uint64(index.starts[column]), np.uint64(index.starts[column + 1])):
        sums[rows[posting]] += weight * weights[posting]


@unordered_step
def _add_bounds(index: Index, columns: Ids, weights: Weights, sums: Weights) -> None:
    """Add at least the story's cosine to each row. The common terms go four at a time, to spare loads and stores."""
    held, a, b, c = 0, 0, 0, 0
    of_a = of_b = of_c = np.float32(0)
    for at in range(len(columns)):
        d = index.common[columns[at]]
        if d < 0:
            _add_postings(index, columns[at], weights[at], sums)
            continue
        of_d, held = weights[at] * index.units[d], held + 1
        if held % 4 == 0:
            _add_four(index, a, b, c, d, of_a, of_b, of_c, of_d, sums)
            of_a = of_b = of_c = np.float32(0)
        else:
            a, b, c, of_a, of_b, of_c = b, c, d, of_b, of_c, of_d
    if held % 4:
        _add_four(index, a, b, c, c, of_a, of_b, of_c, np.float32(0), sums)


@unordered_step
def _add_four(
    index: Index,
    a: int,
    b: int,
    c: int,
    d: int,
    of_a: np.float32,
    of_b: np.float32,
    of_c: np.float32,
    of_d: np.float32,
    sums: Weights,
) -> None:
    dense = index.dense
    for row in range(len(sums)):
        sums[row] += (
            of_a * np.float32(dense[a, row])
            + of_b * np.float32(dense[b, row])
            + of_c * np.float32(dense[c, row])
            + of_d * np.float32(dense[d, row])
        )


@compiled
def shortlist(
    stories: PackedStories, index: Index, sieve: Sieve, embedded: Floats, scratch: Scratch, listed: Lists
) -> None:
    """Fill `listed` with the events that each story may reach, ascending.

    `embedded` has the embedding cosine of each pair, or no rows.
    """
    rows, size, count = stories.rows, len(sieve.floors), 0
    margins, flags, words = scratch.margins[:size], scratch.flags, scratch.flag_words[: (size + 7) // 8]
    floors, brevities = sieve.floors, sieve.brevity
    words[-1] = 0
    _look_up(index, rows.terms, stories.columns)
    for story in range(len(stories.seqs)):
        start, end, brevity = rows.starts[story], rows.starts[story + 1], np.float32(stories.brevity[story])
        for event in range(size):
            margins[event] = -floors[event] - brevities[event] * brevity
        for event in range(size if len(embedded) else 0):
            margins[event] += sieve.meaning[event] * embedded[story, event]
        _add_bounds(index, stories.columns[start:end], rows.weights[start:end], margins)
        for event in range(size):
            flags[event] = margins[event] >= 0
        for word in range(len(words)):
            if words[word]:
                for event in range(8 * word, 8 * word + 8):
                    listed.items[count] = event
                    count += flags[event]
        listed.starts[story + 1] = count


@step
def _compare(background: Index, terms: Ids, weights: Weights, columns: Ids, cosines: Floats) -> None:
    """Terms are added in the reference scorer's order, so that the same cosines tie."""
    _look_up(background, terms, columns)
    for row in range(len(cosines)):
        cosines[row] = 0.0
    for at in range(len(terms)):
        common, weight = background.common[columns[at]], np.float64(weights[at])
        if common < 0:
            _add_postings(background, columns[at], weight, cosines)
        else:
            for row in range(len(cosines)):
                cosines[row] += weight * background.dense[common, row]


@step
def _spread(columns: Ids, weights: Weights, dense: Floats, factor: float) -> None:
    for at in range(len(columns)):
        dense[columns[at]] = factor * weights[at]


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
def _example_cosines(events: PackedEvents, event: int, dense: Floats, pos: Floats) -> int:
    """Fill `pos`, nearest first, and return how many examples there are."""
    rows, first = events.examples, events.first_example[event]
    count = int(events.first_example[event + 1] - first)
    for example in range(count):
        cosine = 0.0
        for at in range(np.uint64(rows.starts[first + example]), np.uint64(rows.starts[first + example + 1])):
            cosine += dense[rows.terms[at]] * rows.weights[at]
        _insert(pos, example, cosine)
    return count


@unordered_step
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
def _scan_negatives(cosines: Floats, ignored: Ids, nearest: Floats) -> None:
    """Fill `nearest` with the highest cosines, in one pass over the rows between the ignored ones."""
    nearest[:] = -1.0
    start, floor = 0, -1.0
    for gap in range(len(ignored) + 1):
        end = int(ignored[gap]) if gap < len(ignored) else len(cosines)
        for row in range(np.uint64(start), np.uint64(end)):
            if cosines[row] > floor:
                _insert(nearest, len(nearest), cosines[row])
                floor = nearest[-1]
        start = end + 1


@step
def _nearest_negatives(compared: Compared, depth: int, ignored: Ids, wanted: int) -> int:
    """Fill `neg`, nearest first. `depth` rows are ranked already; return how many are afterwards.

    All events share the ranking. If an event ignores most of it and wants only a few rows, a scan is quicker.
    """
    cosines, ranked = compared.cosines, compared.ranked
    found = place = 0
    while found < wanted:
        if place == depth:
            if depth >= wanted and wanted <= _FEW:
                _scan_negatives(cosines, ignored, compared.neg[:wanted])
                break
            depth = min(max(8 * place, wanted + 3), len(cosines))
            _rank(cosines, ranked, depth)
        if not _has(ignored, ranked[place]):
            compared.neg[found] = cosines[ranked[place]]
            found += 1
        place += 1
    return depth


@step
def _negatives_wanted(runs: Runs, negatives: int) -> int:
    """A kNN.avg2 that takes all the negatives needs no ranking."""
    wanted = min(runs.depth, negatives)
    for kn in runs.second:
        if wanted < kn < negatives:
            wanted = kn
    return wanted


@unordered_step
def _gather(cosines: Floats, rows: Ids) -> float:
    total = 0.0
    for at in range(len(rows)):
        total += cosines[rows[at]]
    return total


@step
def _score_runs(
    runs: Runs,
    events: PackedEvents,
    event: int,
    compared: Compared,
    pos: Floats,
    negatives: int,
    total: float,
    out: Floats,
) -> None:
    """The twin of `reference.run_scores`, for one pair. `total` is the sum of the cosines to all the negatives."""
    count, neg = len(pos), compared.neg
    zone = events.zones.items[events.zones.starts[event] : events.zones.starts[event + 1]]
    zone_size, zone_mean = 0, 0.0
    for run in range(len(runs.kinds)):
        kind, k = runs.kinds[run], runs.first[run]
        if kind == ROCCHIO:
            if zone_size != min(k, len(zone)):
                zone_size = min(k, len(zone))
                zone_mean = _gather(compared.cosines, zone[:zone_size]) / zone_size
            to_prototype = _total(pos, count) / count + runs.gammas[run] * zone_mean
            out[run] = to_prototype * events.inverse_norms[event, run]
        elif kind == KNN_AVG2:
            kp, kn = min(k, count), min(runs.second[run], negatives)
            out[run] = _total(pos, kp) / kp - (total if kn == negatives else _total(neg, kn)) / max(kn, 1)
        elif kind != EMBEDDING:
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
def _age(days: float, stories: float) -> float:
    """The twin of `threshold.age`."""
    return 1 + max(min(days if EARLIEST_DAYS <= days <= LATEST_DAYS else UNDATED_DAYS, stories), 0.0)


@step
def _matched_terms(events: PackedEvents, event: int, dense: Floats, shares: Floats, terms: Ids) -> None:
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
def score_pairs(
    stories: PackedStories,
    listed: Lists,
    events: PackedEvents,
    first: int,
    last: int,
    background: Index,
    runs: Runs,
    needs: Needs,
    embedded: Floats,
    scratch: Scratch,
    compared: Compared,
    found: FoundPairs,
    pairs: int,
) -> int:
    """Score the listed events from `first` to `last`, which share the background.

    `found` holds so many `pairs`. Add those that reach what they need, and return how many it then holds.
    """
    rows, dense, pos, cosines = stories.rows, scratch.dense, scratch.pos, compared.cosines
    for story in range(len(stories.seqs)):
        start, end = rows.starts[story], rows.starts[story + 1]
        columns, weights = stories.columns[start:end], rows.weights[start:end]
        spread, depth, total = False, -1, 0.0
        for event in listed.items[listed.starts[story] : listed.starts[story + 1]]:
            if not first <= event <= last or stories.seqs[story] <= needs.registered[event]:
                continue
            if not spread:
                _spread(columns, weights, dense, 1.0)
                spread = True
            since = stories.seqs[story] - needs.registered[event]
            ageing = _age(stories.days[story] - needs.days[event], since) ** needs.ageing
            meaning = embedded[story, event] if len(embedded) else 0.0
            own = needs.brevity[event] * stories.brevity[story] + needs.youth[event] * stories.length[story]
            needed = (needs.floors[event] + own) * ageing - needs.given - runs.embedding_weight * meaning
            count = _example_cosines(events, event, dense, pos)
            bound = _upper_bound(runs, events.inverse_norms[event], pos, count)
            if bound < needed:
                continue

            if depth < 0:
                _compare(background, rows.terms[start:end], weights, stories.background_columns, cosines)
                depth, total = 0, _total(cosines, len(cosines))
            ignored = events.ignored.items[events.ignored.starts[event] : events.ignored.starts[event + 1]]
            negatives = len(cosines) - len(ignored)
            depth = _nearest_negatives(compared, depth, ignored, _negatives_wanted(runs, negatives))
            crowding = _total(compared.neg, min(NEIGHBOURS, negatives)) / NEIGHBOURS
            needed += needs.crowding[event] * crowding * ageing
            if bound < needed:
                continue

            out, weighted, against = found.runs[pairs], 0.0, total - _gather(cosines, ignored)
            _score_runs(runs, events, event, compared, pos[:count], negatives, against, out)
            for run in range(len(out)):
                if runs.kinds[run] == EMBEDDING:
                    out[run] = meaning
                else:
                    weighted += runs.weights[run] * out[run]
            if weighted >= needed:
                found.stories[pairs], found.events[pairs], found.crowding[pairs] = story, event, crowding
                _matched_terms(events, event, dense, scratch.shares, found.terms[pairs])
                pairs += 1
        if spread:
            _spread(columns, weights, dense, 0.0)
    return pairs
