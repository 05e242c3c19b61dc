"""Watches on one core: against Lucene Monitor on the same queries, and as their number grows."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from benchmarks import lucene
from benchmarks.figures import Figure, cpu_seconds
from benchmarks.speed import RATE
from benchmarks.workload import Workload, batches
from tdtstream import Tracker
from tdtstream.core.story import Story

KINDS = (
    "{name}",
    '"{phrase}"',
    "{word} {other}",
    '{name} OR "{phrase}"',
    '({name} OR "{phrase}") -{other}',
    "({name} OR {word}) AND ({other} OR {another})",
    "{prefix}* {other}",
    "{word} NEAR/5 {other}",
    "title:{headline} {other}",
)
RAREST_SHARE = 0.002
"""A query's `name`, `word`, `prefix` and `headline` are in at most this share of the history's stories."""

_WARM_UP = 500
_WORD = re.compile(r"\b[A-Za-z]{4,}\b")


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    few, many = (100, 1_000) if small else (10_000, 100_000)
    queries = mixed_queries(workload.history, many)
    rate, matches = _tracker(workload, queries[:few])
    rival, its_matches = lucene.watches(workload, queries[:few], seconds=0.2 if small else 20)
    yield Figure(f"`Tracker.process`, {few:,} watches, against Lucene Monitor", rate, RATE, rival)
    yield Figure("Their matches, against Lucene Monitor's", matches, "a story", its_matches)
    slower, more = _tracker(workload, queries)
    yield Figure(f"{many:,} watches, against {few:,}", 1e6 / slower, "µs a story", 1e6 / rate)
    yield Figure("Their matches", more, "a story", matches)


def mixed_queries(history: Sequence[Story], count: int) -> list[str]:
    """Distinct queries of each of the `KINDS`, each made from the words of one story, so that it can match."""
    rng, words = random.Random(0), [_WORD.findall(f"{story.title} {story.text}") for story in history]
    stories_with = Counter(word for own in words for word in set(map(str.lower, own)))
    most = max(RAREST_SHARE * len(history), 2)
    queries: dict[str, None] = {}
    while len(queries) < count:
        at = rng.randrange(len(history))
        own = [word.lower() for word in words[at] if word.upper() != "NEAR"]
        rare = [word for word in words[at] if stories_with[word.lower()] <= most]
        names = [word for word in rare if word.istitle()]
        headline = [word for word in _WORD.findall(history[at].title) if word in rare]
        if names and headline:
            word = rng.choice(rare).lower()
            start = max(own.index(word) - rng.randrange(2), 0)
            query = rng.choice(KINDS).format(
                name=rng.choice(names),
                phrase=" ".join(own[start : start + 2]),
                word=word,
                other=rng.choice(own),
                another=rng.choice(own),
                prefix=word[: max(len(word) - 2, 5)],
                headline=rng.choice(headline).title(),
            )
            queries[query] = None
    return rng.sample(list(queries), count)


def _tracker(workload: Workload, queries: Sequence[str]) -> tuple[float, float]:
    """Stories a second from text to decisions with their marked sentences, and matches a story."""
    tracker = Tracker()
    for number, query in enumerate(queries):
        tracker.add_event({"id": f"watch-{number}", "query": query})
    tracker.process(workload.history[-_WARM_UP:])
    timed, matches = msgspec.json.decode(msgspec.json.encode(workload.timed)), list[int]()
    seconds = cpu_seconds(lambda: matches.extend(len(tracker.process(part)) for part in batches(timed)))
    return len(timed) / seconds, sum(matches) / len(timed)
