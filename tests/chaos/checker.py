"""Accounts for every story, count and decision of a run, from the topics, Redis and what the users noted."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from tdtstream.cluster.events_topic import read_events_topic
from tdtstream.cluster.records import dead_letter_in, vector_in
from tdtstream.core import cuts
from tdtstream.core.decision import decision_id
from tdtstream.core.story import Story
from tdtstream.engine.ingest import Ingest
from tdtstream.engine.score import Score
from tdtstream.stores.memory import MemoryStore
from tests.chaos.wire import version

POISON = b"poison"
"""The key of each record that must become a dead letter."""


class Era(NamedTuple):
    """What Redis held when it was emptied, or at the end."""

    stories: dict[int, Story]
    terms: np.ndarray
    n: int
    df: np.ndarray

    @classmethod
    def of(cls, store):
        entries = store.entries(range(1, store.seq() + 1))
        terms = np.unique(np.frombuffer(b"".join(entry.arrival.terms for entry in entries), np.uint32))
        return cls({entry.seq: entry.arrival.story for entry in entries}, terms, *store.frequencies(terms))


class Audit:
    """`problems` is empty if every promise held. `totals` shows how much was checked."""

    def __init__(self, cluster, offered, lives, eras):
        self.problems, self.totals = defaultdict(list), Counter()
        self._profile, self._offered, self._lives = cluster.profile, offered, lives
        with cluster.topics() as topics:
            stories, vectors, decisions, letters = (
                list(topics.read(name, topics.starts(name), topics.ends(name)))
                for name in ("stories", "vectors", "decisions", "dead-letters")
            )
            recorded = read_events_topic(topics)
        self._vectors = [(record, vector_in(record)) for record in vectors if record.key != POISON]
        self._decisions = [json.loads(record.value) for record in decisions]

        self._check_stories([record for record in stories if record.key != POISON], eras[-1])
        self._check_dead_letters([*stories, *vectors], letters)
        self._check_events(cluster.registry.all(), recorded.definitions)
        self._check_decisions()
        self._check_values(eras)

    def _once(self, what, found, due, allowed=()):
        """Each of `due` is found once, each of `allowed` at most once, and nothing else."""
        found, due = Counter(found), set(due)
        self._note(f"{what} lost", due - found.keys())
        self._note(f"{what} repeated", [one for one, times in found.items() if times > 1])
        self._note(f"{what} that should not be", found.keys() - due - set(allowed))

    def _note(self, problem, cases):
        if cases:
            self.problems[problem] += cases

    def _check_stories(self, records, last):
        published = {version(msgspec.json.decode(record.value, type=Story)) for record in records}
        self._once("published stories", published, map(version, self._offered))
        self._once("vectors", (version(weighed.story) for _, weighed in self._vectors), published)
        seqs = [weighed.seq for _, weighed in self._vectors]
        self._once("seqs", seqs, seqs)
        self._once("counted stories", map(version, last.stories.values()), published)
        self.totals.update({"records": len(records), "stories": len(published)})

    def _check_dead_letters(self, records, letters):
        poison = [(one.topic, one.partition, one.offset) for one in records if one.key == POISON]
        found = [(one.topic, one.partition, one.offset) for one in map(dead_letter_in, letters) if one.reason]
        self._once("dead letters", found, poison)
        self.totals["dead letters"] = len(letters)

    def _check_events(self, in_redis, in_kafka):
        active = [life.definition for life in self._lives if life.removed is None]
        for where, found in (("Redis", in_redis), ("Kafka", in_kafka)):
            self._note(f"events lost from {where}", [one.id for one in active if one not in found])
            self._note(f"removed events in {where}", [one.id for one in found if one not in active])
        self.totals["events"] = len(self._lives)

    def _check_decisions(self):
        moments = {version(story): at for at, story in reversed(list(enumerate(self._offered)))}
        due, allowed = [], []
        for record, weighed in self._vectors:
            story, moment = version(weighed.story), moments.get(version(weighed.story), -1)
            if weighed.kind == "retraction":
                due.append(decision_id("", *story, weighed.kind))
                continue
            for life in self._lives:
                begun = moment >= life.added or weighed.seq > life.definition.registered
                ended = life.removed is not None and moment >= life.removed
                if (begun or life.repeated) and not ended:
                    scored = life.scored_before_removal
                    active = scored is None or record.offset < scored.get(record.partition, 0)
                    (due if begun and active else allowed).append(
                        decision_id(life.definition.id, *story, weighed.kind)
                    )
        self._once("decisions", (one["id"] for one in self._decisions), due, allowed)
        self.totals.update(
            {"decisions": len(self._decisions), "decisions that were certain to be due": len(due)}
        )
        self.totals["YES"] = sum(one["decision"] == "YES" for one in self._decisions)

    def _check_values(self, eras):
        """Count, weigh and score each era's stories again in memory. All that was published comes from one."""
        vectors = {
            weighed.seq: msgspec.structs.replace(weighed, arrived=None) for _, weighed in self._vectors
        }
        unexplained, scores = dict(vectors), self._fixed_scores(max(eras[-1].stories))
        self.totals["scores derived again"] = sum(map(len, scores.values()))
        for era in eras:
            store, last = MemoryStore(), max(era.stories)
            stories = [
                era.stories.get(seq) or Story(str(seq), status="canceled") for seq in range(1, last + 1)
            ]
            for weighed in Ingest(store, self._profile.analyser).process(stories):
                if weighed and unexplained.get(weighed.seq) == weighed:
                    del unexplained[weighed.seq]
            n, df = store.frequencies(era.terms)
            if n != era.n or not np.array_equal(df, era.df):
                self._note(
                    "counts wrong", [f"N is {era.n}, not {n}, and {(df != era.df).sum()} terms differ"]
                )
            for life in self._lives:
                found = scores[life.definition.id]
                if found and life.definition.registered <= last:
                    store.put_event(life.definition)
                    again = Score(store, self._profile).process([vectors[seq] for seq in sorted(found)], True)
                    for decision in again:
                        if found[decision["seq"]] == _verdict(decision):
                            del found[decision["seq"]]
                    store.remove_event(life.definition.id)
        self._note("vectors wrong", list(unexplained))
        self._note("scores wrong", [(event, seq) for event, found in scores.items() for seq in found])

    def _fixed_scores(self, last):
        """By event and seq. Timing may choose the background of an event that warms up or outlives its own."""
        fixed = {
            life.definition.id
            for life in self._lives
            if (registered := life.definition.registered) >= cuts.SIZE
            and cuts.cut_for(registered, last) == cuts.last_cut(registered)
            and not life.repeated
        }
        scores = defaultdict(dict)
        for decision in self._decisions:
            if decision["event_id"] in fixed:
                scores[decision["event_id"]][decision["seq"]] = _verdict(decision)
        return scores


def _verdict(decision):
    return decision["decision"], decision["score"], decision["scores"]
