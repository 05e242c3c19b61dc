"""Accounts for every story, count and decision of a run, from the topics, Redis and what the users noted.

What should come of the stories is taken from `tests.model`, not from the product.
"""

import json
import re
from collections import Counter, defaultdict
from itertools import pairwise

import msgspec
import numpy as np
import Stemmer
from msgspec.structs import replace

from tdtstream.cluster.events_topic import read_events_topic
from tdtstream.cluster.records import dead_letter_in, vector_in
from tdtstream.core import cuts
from tdtstream.core.story import Story
from tdtstream.database.archive import Archive
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score
from tdtstream.scoring.prominence import easing, in_hindsight
from tdtstream.stores.memory import MemoryStore
from tests.chaos import alerts
from tests.model import Lives, says

POISON = b"poison"
"""The key of each record that must become a dead letter."""

_TOPICS = ("stories", "vectors", "decisions", "developments", "storylines", "dead-letters")


class Era:
    """What Redis held until it was emptied, or until the end. It follows the era that reached the seq `after`."""

    def __init__(self, after=0):
        self.after, self.stories, self._terms = after, {}, []

    def catch_up(self, store):
        """Call it often enough that no story is evicted unseen."""
        for entry in store.entries(range(max(self.stories, default=0) + 1, store.seq() + 1)):
            self.stories[entry.seq] = entry.arrival.story
            self._terms.append(entry.arrival.terms)

    def close(self, store):
        self.catch_up(store)
        self.terms = np.unique(np.frombuffer(b"".join(self._terms), np.uint32))
        self.n, self.df = store.frequencies(self.terms)


def arrival(story):
    return json.loads(msgspec.json.encode(story))


def _version(story):
    return story.id, says(arrival(story))


class Audit:
    """`problems` is empty if every promise held. `totals` shows how much was checked."""

    def __init__(self, run):
        self.problems, self.totals = defaultdict(list), Counter()
        cluster, self.eras, self.lives = run.cluster, run.eras, run.editor.lives
        self._profile, self._limits, self._offered = cluster.profile, cluster.store.limits, run.wire.offered
        with cluster.topics() as topics:
            read = {name: list(topics.read(name, topics.starts(name), topics.ends(name))) for name in _TOPICS}
            recorded = read_events_topic(topics)
        self.vectors = [(record, vector_in(record)) for record in read["vectors"] if record.key != POISON]
        self.decisions = [json.loads(record.value) for record in read["decisions"]]

        self._check_stories([record for record in read["stories"] if record.key != POISON])
        self._check_dead_letters([*read["stories"], *read["vectors"]], read["dead-letters"], run.pace.workers)
        self._check_events(cluster.registry.all(), recorded.definitions)
        self.totals["edits and verdicts"] = run.editor.edits
        self._check_decisions()
        self._check_corrections()
        self._check_thresholds()
        self._check_watches()
        self._check_values()
        if "develop" in run.pace.workers:
            self._check_developments([json.loads(record.value) for record in read["developments"]])
        if "discover" in run.pace.workers:
            self._check_storylines([json.loads(record.value) for record in read["storylines"]])
        if "archive" in run.pace.workers:
            self._check_archive(Archive(cluster.database, cluster.store))
        if "notify" in run.pace.workers:
            alerts.check(self, run.webhook)

    @property
    def lasting(self):
        return {life.definition.id for life in self.lives if not life.passing}

    @property
    def watches(self):
        return {life.definition.id: life.definition for life in self.lives if life.definition.is_watch}

    def once(self, what, found, due, allowed=()):
        """Each of `due` is found once, each of `allowed` at most once, and nothing else."""
        found, due = Counter(found), set(due)
        self.note(f"{what} lost", due - found.keys())
        self.note(f"{what} repeated", [one for one, times in found.items() if times > 1])
        self.note(f"{what} that should not be", found.keys() - due - set(allowed))

    def note(self, problem, cases):
        if cases:
            self.problems[problem] += cases

    def _check_stories(self, records):
        model, published = Lives(), [json.loads(record.value) for record in records]
        for one in published:
            model.arrive(one)
        sent = {(one["id"], says(one)) for one in published}
        self.once("published stories", sent, map(_version, self._offered))

        weighed = defaultdict(list)
        for _, one in self.vectors:
            weighed[one.story.id].append((one.kind, says(arrival(one.story))))
        for name, due in model.accepted.items():
            if (found := weighed[name]) != due:
                fault = "lost" if len(found) < len(due) else "repeated" if len(found) > len(due) else "wrong"
                self.note(f"versions {fault}", [name])
        seqs = [one.seq for _, one in self.vectors]
        self.once("seqs", seqs, seqs)
        self.totals.update({"records": len(records), "stories": len(model.accepted), "versions": len(seqs)})

    def _check_dead_letters(self, records, letters, stages):
        readers = {"stories": ["ingest"], "vectors": {"score", "discover", "archive"} & set(stages)}
        poison = [
            (stage, one.topic, one.partition, one.offset)
            for one in records
            for stage in readers[one.topic.rpartition(".")[2]]
            if one.key == POISON
        ]
        found = [(one.stage, one.topic, one.partition, one.offset) for one in map(dead_letter_in, letters)]
        self.once("dead letters", found, poison)
        self.totals["dead letters"] = len(letters)

    def _check_events(self, in_redis, in_kafka):
        def as_people_left_it(event):
            return event.id, event.settings, [(one.example.story, one.yes) for one in event.verdicts]

        active = [as_people_left_it(life.definition) for life in self.lives if life.removed is None]
        for where, stored in (("Redis", in_redis), ("Kafka", in_kafka)):
            found = list(map(as_people_left_it, stored))
            self.note(f"events lost from {where}", [one[0] for one in active if one not in found])
            self.note(f"removed events in {where}", [one[0] for one in found if one not in active])
        self.totals["events"] = len(self.lives)

    def _check_decisions(self):
        moments = defaultdict(list)
        for moment, story in enumerate(self._offered):
            moments[_version(story)].append(moment)
        due, allowed = [], []
        for record, weighed in self.vectors:
            if weighed.kind == "retraction":
                due.append((None, weighed.seq))
                continue
            first, last = min(offered := moments[_version(weighed.story)]), max(offered)
            for life in self.lives:
                later = weighed.seq > life.definition.registered
                if (later or last >= life.added or life.repeated) and (
                    life.removed is None or first < life.removed
                ):
                    scored = life.scored_before_removal
                    active = scored is None or record.offset < scored.get(record.partition, 0)
                    certain = active and (later or first >= life.added)
                    (due if certain else allowed).append((life.definition.id, weighed.seq))
        judged = {
            (life.definition.id, one.example.seq) for life in self.lives for one in life.definition.verdicts
        }
        found = [(one["event_id"], one["seq"]) for one in self.decisions if one["kind"] != "correction"]
        self.once("decisions", found, set(due) - judged, [*allowed, *judged])
        ids = [one["id"] for one in self.decisions]
        self.once("decisions' ids", ids, ids)
        self.totals.update(
            {"decisions": len(self.decisions), "decisions that were certain to be due": len(due)}
        )
        self.totals["YES"] = sum(one["decision"] == "YES" for one in self.decisions)

    def _check_corrections(self):
        matched, due, allowed = set(), [], []
        for one in sorted(self.decisions, key=lambda one: one["seq"]):
            pair = one["event_id"], one["story_id"]
            if one["decision"] == "YES":
                matched.add(pair)
            elif one["kind"] == "update" and pair in matched:
                (due if pair[0] in self.lasting else allowed).append((pair[0], one["seq"]))
        found = [(one["event_id"], one["seq"]) for one in self.decisions if one["kind"] == "correction"]
        self.once("corrections", found, due, allowed)
        self.totals["corrections"] = len(found)

    def _check_thresholds(self):
        """An event's decisions share a partition, in the order made. Each threshold follows from those before it."""
        base = self._profile.threshold.base
        for event_id in self.lasting - self.watches.keys():
            own = [one for one in self.decisions if one["event_id"] == event_id and one["score"] is not None]
            stories = [(one["seq"], one["score"], not _moves_threshold(one)) for one in own]
            steps = [steps for steps, _ in in_hindsight(self._profile, base, stories)]
            due = [round(base * easing(self._profile.prominence, each), 6) for each in steps]
            wrong = [
                one["seq"] for one, its in zip(own, due, strict=True) if not _has_threshold(one, its, base)
            ]
            self.note("thresholds wrong", [(event_id, seq) for seq in wrong])
            self.totals["changes of a threshold"] += sum(a != b for a, b in pairwise(steps))

    def _check_watches(self):
        """Each decision on a watch agrees with a plain search of that version's words, and marks one of them."""
        stories, watches = {one.seq: one.story for _, one in self.vectors}, self.watches
        for one in self.decisions:
            if (watch := watches.get(one["event_id"])) and one["kind"] != "correction":
                story = stories[one["seq"]]
                stem = Stemmer.Stemmer(story.lang or "en").stemWords
                wanted = set(stem(re.findall("[a-z0-9]+", watch.settings.query)[:2]))
                text = f"{story.title} {story.text}".lower()
                due = bool(wanted & set(stem(re.findall(r"[^\W_]+", text)))) and "sent in error" not in text
                is_rejected = one["ruled_out"] == "it has been rejected" and watch.negatives
                if (_is_match(one) or bool(is_rejected)) != due:
                    self.note("watches' decisions wrong", [(watch.id, one["seq"])])
                marked = [one["sentence"][start:end].lower() for start, end in one.get("marks", ())]
                if _is_match(one) and not (marked and wanted.issuperset(stem(marked))):
                    self.note("mentions wrong", [(watch.id, one["seq"])])
                self.totals["watches' matches"] += _is_match(one)

    def _check_developments(self, developed):
        due = [one["id"] for one in self.decisions if _is_told(one)]
        self.once("developments", [one["id"] for one in developed if one["kind"] != "successor"], due)
        self.note(
            "matches undeveloped", [one["id"] for one in developed if _is_match(one) and "new" not in one]
        )
        self.totals["developed"] = len(developed)

    def _check_storylines(self, placements):
        due = [one.seq for _, one in self.vectors if one.kind == "live"]
        self.once("placements", [one["seq"] for one in placements], due, [one.seq for _, one in self.vectors])
        opened = [one["storyline"] for one in placements if one["first"]]
        self.once("first stories", opened, {one["storyline"] for one in placements})
        self.totals.update({"placements": len(placements), "storylines": len(opened)})

    def _check_archive(self, archive):
        for event_id in self.lasting:
            told = [one for one in self.decisions if one["event_id"] == event_id and _is_told(one)]
            filed = [one.decision["id"] for one in archive.of(event_id)]
            self.once("filed decisions", filed, [one["id"] for one in told])
            self.totals["filed"] += len(filed)

    def _check_values(self):
        """Count, weigh and score each era's stories again in memory. All that was published comes from one."""
        vectors = {one.seq: replace(one, arrived=None, origin=None) for _, one in self.vectors}
        unexplained = {seq: one.vector for seq, one in vectors.items()}
        scores = self._fixed_scores(max(self.eras[-1].stories))
        self.totals["scores derived again"] = sum(map(len, scores.values()))
        for era in self.eras:
            store, last = MemoryStore(self._limits), max(era.stories)
            stories = [
                era.stories.get(seq) or Story(str(seq), status="canceled") for seq in range(1, last + 1)
            ]
            ingest, backgrounds = Ingest(store, self._profile.analyser), {}
            for start in range(0, last, 500):
                for weighed in filter(None, ingest.process(stories[start : start + 500])):
                    if unexplained.get(weighed.seq) == weighed.vector:
                        del unexplained[weighed.seq]
                backgrounds |= {cut: store.background(cut) for cut in store.cuts() if cut >= cuts.SIZE}
            n, df = store.frequencies(era.terms)
            if n != era.n or not np.array_equal(df, era.df):
                self.note("counts wrong", [f"N is {era.n}, not {n}, and {(df != era.df).sum()} terms differ"])
            for life in self.lives:
                found = scores[life.definition.id]
                if found and life.definition.registered <= last:
                    self._strike_off(found, life.definition, backgrounds, vectors)
        self.note("vectors wrong", list(unexplained))
        self.note("scores wrong", [(event, seq) for event, found in scores.items() for seq in found])

    def _strike_off(self, found, event, backgrounds, vectors):
        """Remove the scores that an era explains. If it has lost the event's background, any other may stand in."""
        own = cuts.last_cut(event.registered)
        for cut in [own] if own in backgrounds else backgrounds:
            store = MemoryStore()
            store.put_background(cut, backgrounds[cut], keep=())
            store.put_event(event)
            for decision in Score(store, self._profile).process(
                [vectors[seq] for seq in sorted(found)], True
            ):
                if decision["kind"] != "correction" and found[decision["seq"]] == _numbers(decision):
                    del found[decision["seq"]]

    def _fixed_scores(self, last):
        """By event and seq. Timing may choose the background of an event that warms up or outlives its own."""
        fixed = {
            life.definition.id
            for life in self.lives
            if (registered := life.definition.registered) >= cuts.SIZE
            and cuts.cut_for(registered, last) == cuts.last_cut(registered)
            and not life.repeated
            and not life.passing
        }
        scores = defaultdict(dict)
        for decision in self.decisions:
            if decision["event_id"] in fixed and decision["kind"] != "correction":
                scores[decision["event_id"]][decision["seq"]] = _numbers(decision)
        return scores


def _has_threshold(decision, due, base):
    """A faint story, which reaches only the lowered threshold, is held to the base one if it lacks support."""
    is_refused = not _is_match(decision) and due - 2e-6 <= decision["score"] <= base
    return any(abs(decision["threshold"] - each) <= 2e-6 for each in ([due, base] if is_refused else [due]))


def _moves_threshold(decision):
    """A faint story that lacked support is no match, so its event does not take a step at it."""
    return _is_match(decision) and decision["kind"] == "live" and not decision["copy_of"]


def _is_match(decision):
    return decision["decision"] == "YES"


def _is_told(decision):
    return _is_match(decision) or decision["kind"] in ("correction", "retraction")


def _numbers(decision):
    return decision["score"], decision["scores"]
