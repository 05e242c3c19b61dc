"""The engine's speed on one core."""

import time
from collections.abc import Iterator, Sequence
from itertools import cycle

import msgspec
import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import HashingVectorizer

from benchmarks import lucene
from benchmarks.figures import Figure, cpu_seconds
from benchmarks.workload import Workload, batches
from tdtstream import Tracker
from tdtstream.core.vectors import Weighed
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.score.stage import Score
from tdtstream.scoring.matrix import Matrix
from tdtstream.text.analyser import Analyser

RATE = "stories/s"


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    repeats = 1 if small else 3
    baseline = _sparse_product(workload, repeats)
    for scattered, when in ((False, "registered together"), (True, "registered at scattered times")):
        store, vectors = workload.usual if scattered else workload.prepared(scattered)
        score = Score(store, workload.profile)
        score.prepare()
        rate, matches = _first_pass(score, vectors)
        yield Figure(f"Vectors to decisions, events {when}", rate, RATE, baseline)
        yield Figure(f"YES decisions, events {when}", matches / len(vectors), "a story")
        from_text = _tracker(workload, scattered)
        yield Figure(f"`Tracker.process`, events {when}", from_text, RATE, baseline)
    rival = lucene.stories_a_second(workload, list(score.models.values()), seconds=0.2 if small else 20)
    yield Figure("`Tracker.process` against Lucene Monitor", from_text, RATE, rival)
    yield _changing(workload, score, vectors, seconds=0.2 if small else 10)
    yield _term_counts(workload, repeats)


def _sparse_product(workload: Workload, repeats: int) -> float:
    """scipy's product of the stories with every example, in single precision, with both matrices ready."""
    store, vectors = workload.usual
    examples = [example.vector for event in store.changes(None).changed for example in event.examples]
    rows = csr_array(Matrix([*examples, *(story.vector for story in vectors)]).by_row, dtype=np.float32)
    by_term = rows[: len(examples)].T.tocsr()
    parts = [rows[start : start + 256] for start in range(len(examples), rows.shape[0], 256)]
    return len(vectors) / cpu_seconds(lambda: [(part @ by_term).nnz for part in parts], repeats)


def _first_pass(score: Score, vectors: Sequence[Weighed]) -> tuple[float, int]:
    """The rate, and the number of matches. It is timed only once, since the events learn from it."""
    matches: list[int] = []
    seconds = cpu_seconds(lambda: matches.extend(len(score.process(part)) for part in batches(vectors)))
    return len(vectors) / seconds, sum(matches)


def _tracker(workload: Workload, scattered: bool) -> float:
    tracker = Tracker()
    for stories, events in workload.steps(scattered):
        tracker.process(stories)
        for event in events:
            tracker.add_event(event)
    first, *timed = msgspec.json.decode(msgspec.json.encode(workload.timed))
    tracker.process([first])  # models the events
    return len(timed) / cpu_seconds(lambda: [len(tracker.process(part)) for part in batches(timed)])


def _changing(workload: Workload, score: Score, vectors: Sequence[Weighed], seconds: float) -> Figure:
    registry = Registry(score.store, workload.profile)
    events = cycle(workload.events[::7])

    def rate(changes: bool) -> float:
        start = due = time.process_time()
        done = 0
        while time.process_time() < start + seconds:
            for part in batches(vectors):
                if changes and time.process_time() >= due:
                    due += 1
                    registry.update(next(events).id, {"name": f"changed at {due}"})
                score.process(part)
                done += len(part)
        return done / (time.process_time() - start)

    return Figure("One event changed each second, against no changes", rate(True), RATE, rate(False))


def _term_counts(workload: Workload, repeats: int) -> Figure:
    """Our cache of stems is warm, as it is on a running wire."""
    count, stories = Analyser.of(workload.profile.analyser).count, workload.history + workload.timed
    texts = [f"{story.title} {story.text}" for story in stories]
    hashing = HashingVectorizer(stop_words="english", norm=None, alternate_sign=False)
    ours = cpu_seconds(lambda: [count(story) for story in stories], repeats)
    theirs = cpu_seconds(lambda: hashing.transform(texts), repeats)
    return Figure(
        "Text to term counts, against HashingVectorizer", len(stories) / ours, RATE, len(stories) / theirs
    )
