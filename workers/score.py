"""The score worker: vectors in, decisions out.

An event learns from its matches in order, so each event has one scorer, which reads every partition. Further scorers
of the same shard stand by. To score faster, divide the events among shards.
"""

from collections import Counter
from datetime import UTC, datetime

from tdtstream.cluster import Cluster
from tdtstream.cluster.records import Record, decision_message, is_recalled, vector_or_canary_in
from tdtstream.cluster.shards import UNSHARDED, Progress, Shard, Sharding
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.cuts import EARLY
from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.score.stage import Score
from tdtstream.engine.stateful import RecordSets
from tdtstream.engine.tracker import BaseTracker

from . import metrics
from .match_journal import PART, MatchJournal
from .stage import Batch
from .state import StatefulStage

_EXAMPLE = """Harbour fire: crews fought a blaze at the northern grain terminal, where a silo exploded
on Monday night and officials closed three quays to shipping"""


class ScoreStage(StatefulStage[RecordSets]):
    name = "score"
    source = "vectors"
    targets = ("decisions",)
    single = True

    def __init__(self, cluster: Cluster, everything: bool, shard: Shard = UNSHARDED) -> None:
        super().__init__(cluster)
        self._everything, self._shard, self.group = everything, shard, shard.group
        self._earlier = Progress({})
        """What scorers with another number of shards have published."""
        self._score = Score(cluster.store, cluster.profile, holds=shard.holds)
        self._journal = MatchJournal(self._score.corrections, shard.group)
        self._is_copy_whole = False
        """Whether Redis has all of the state, and so needs only the changes."""
        self._rehearse()
        for metric in (metrics.STORIES, metrics.DECISION_DELAY, metrics.LEARNED):
            metric.labels(self.name)
        for answer in ("YES", "NO"):
            metrics.DECISIONS.labels(self.name, answer)

    def _rehearse(self) -> None:
        """Run a tiny stream through a `Tracker`, so that all code is compiled before the worker is ready."""
        tracker = BaseTracker(self.cluster.profile)
        stories = [Story(str(at), f"Harbour fire {at}", "Crews fought a blaze") for at in range(EARLY[0] + 1)]
        tracker.add_event(Event(id="trial", examples=(Story("pasted", text=_EXAMPLE),)))
        tracker.process(stories, all=True)

    def needs_every_record(self) -> bool:
        return True

    def prepare(self) -> None:
        self._score.prepare()
        self._is_copy_whole = False

    def new_state(self) -> RecordSets:
        """Reset the state of the existing `Score`. A new one would have to build its models again, which is slow."""
        self._score.rewind()
        self._is_copy_whole = False
        self._journal.restored = True
        return RecordSets({**self._score.state.parts, PART: self._journal.records})

    def owns(self, name: str) -> bool:
        """All shards share the state topic, so an event keeps what it has learned when their number changes."""
        part, _, event_id = name.partition("/")
        return part == PART or self._shard.holds(event_id)

    def reason_to_wait(self, topics: Topics) -> str | None:
        sharding = Sharding(self.cluster.documents, topics)
        sharding.announce(self._shard.of)
        rival = sharding.rival(self._shard.of)
        return rival and f"waiting until the scorers with --shards {rival.of} have stopped"

    def take_over(self, topics: Topics) -> Offsets:
        self._earlier = Sharding(self.cluster.documents, topics).take_over(self._shard.of)
        if self._earlier.complete():
            self.states.clear()  # scorers with another shard count may have changed the state meanwhile
        return self._earlier.complete()

    def fan_out(self) -> int:
        return self._events() if self._everything else 1

    def handle(self, batch: Batch) -> None:
        now = datetime.now(UTC)
        stories: list[Weighed] = []
        recalled: list[tuple[Record, Weighed]] = []
        sources: dict[tuple[str, int], tuple[Record, Weighed]] = {}
        for record, weighed in batch.read(self._vector):
            if is_recalled(record):
                recalled.append((record, weighed))
            elif weighed.kind != "canary":
                stories.append(weighed)
                sources[weighed.story.id, weighed.seq] = record, weighed
            elif self._is_mine(weighed.story.id, record):
                batch.send(record, decision_message(self.cluster.settings, self._canary(weighed, now)))
        stories.sort(key=lambda story: story.seq)  # the partitions have no order between them

        def decided(event_id: str, story: Weighed) -> bool:
            record, _ = sources[story.story.id, story.seq]
            return self._earlier.decided(event_id, record.partition, record.offset)

        if not stories:
            self._score.refresh()
        is_catching_up = any(
            self._earlier.passed(record.partition, record.offset) for record in batch.records
        )
        learned = self._score.examples_learned
        self._journal.begin()
        answers = Counter(
            decision["decision"]
            for decision in self._score.process(
                stories, self._everything, now, decided if is_catching_up else None
            )
            if self._publish(batch, decision, *sources[decision["story_id"], decision["seq"]])
        )
        self._journal.end(batch)
        for record, weighed in recalled:
            for correction in self._score.late_corrections(weighed, now):
                answers["NO"] += self._publish(batch, correction, record, weighed)
        if self.states and (stories or not self._is_copy_whole):
            self._copy_state_to_redis()
        self._score.report_losses(self.cluster.documents)
        batch.count(metrics.LEARNED, self._score.examples_learned - learned)
        for answer, count in answers.items():
            batch.count(metrics.DECISIONS, count, answer)
        batch.count(metrics.STORIES, len(stories))
        batch.after_commit.append(lambda: self._time(stories))
        metrics.EVENTS_LOADED.labels(self.name).set(self._events())

    def _events(self) -> int:
        return len(self._score.models) + len(self._score.watches)

    def _copy_state_to_redis(self) -> None:
        """This comes before the commit, so whoever sees a decision also sees what its event has learned."""
        for part, records in self._score.state.parts.items():
            self.cluster.learned.update(
                part, records.changes() | ({} if self._is_copy_whole else records.records())
            )
        self._is_copy_whole = True

    def _vector(self, record: Record) -> Weighed | None:
        """Every shard reads a record that cannot be used, but only one of them makes it a dead letter."""
        try:
            weighed = vector_or_canary_in(record)
            if weighed.kind == "canary" and not len(weighed.vector):
                raise BadInput("a canary has no word")
        except BadInput:
            if self._is_mine("", record):
                raise
            return None
        return weighed

    def _is_mine(self, name: str, record: Record) -> bool:
        """Whether this scorer is the one to publish the record's decision. `name` is an event's id or a story's."""
        return self._shard.holds(name) and not self._earlier.decided(name, record.partition, record.offset)

    def _publish(self, batch: Batch, decision: Decision, record: Record, weighed: Weighed) -> bool:
        if not self._is_mine(decision["event_id"] or decision["story_id"], record):
            return False
        if weighed.origin:
            decision["origin"] = weighed.origin
        if weighed.carried:
            decision["carried"] = weighed.carried
        return batch.send(record, decision_message(self.cluster.settings, decision))

    def _canary(self, canary: Weighed, now: datetime) -> Decision:
        """Score a canary in full against an event made of it. The decision is published as a NO, with no event."""
        story = canary.story
        decision = self._score.trial(canary, now)
        decision["id"] = decision_id("", story.id, story.content, "canary")
        decision["kind"], decision["decision"] = "canary", "NO"
        decision["event_id"] = decision["event_version"] = decision["event_name"] = None
        return decision

    def _time(self, stories: list[Weighed]) -> None:
        now, delay = datetime.now(UTC), metrics.DECISION_DELAY.labels(self.name)
        for story in stories:
            if story.arrived:
                delay.observe(max(0, (now - story.arrived).total_seconds()))
