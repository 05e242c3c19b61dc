"""The score worker: vectors in, decisions out."""

from collections import Counter
from datetime import UTC, datetime

from tdtstream.cluster import Cluster
from tdtstream.cluster.records import Record, decision_message, vector_or_canary_in
from tdtstream.cluster.shards import UNSHARDED, Progress, Shard, Sharding
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.cuts import EARLY
from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.score.corrections import Corrections
from tdtstream.engine.score.stage import Score
from tdtstream.engine.tracker import Tracker

from . import metrics
from .stage import Batch, Stage

_EXAMPLE = """Harbour fire: crews fought a blaze at the northern grain terminal, where a silo exploded
on Monday night and officials closed three quays to shipping"""


class ScoreStage(Stage):
    name = "score"
    source = "vectors"
    targets = ("decisions",)

    def __init__(self, cluster: Cluster, everything: bool, shard: Shard = UNSHARDED) -> None:
        super().__init__(cluster)
        self._everything, self._shard, self.group = everything, shard, shard.group
        self._earlier = Progress({})
        """What scorers with another number of shards have published."""
        self._rehearse()
        metrics.STORIES.labels(self.name)
        metrics.DECISION_DELAY.labels(self.name)
        for answer in ("YES", "NO"):
            metrics.DECISIONS.labels(self.name, answer)

    def _rehearse(self) -> None:
        """Compile all that an event needs while it warms up, and all that a decision does."""
        tracker = Tracker(self.cluster.profile)
        stories = [Story(str(at), f"Harbour fire {at}", "Crews fought a blaze") for at in range(EARLY[0] + 1)]
        tracker.add_event(Event(id="trial", examples=(Story("pasted", text=_EXAMPLE),)))
        tracker.process(stories, all=True)

    def reads_from_the_first(self) -> bool:
        return True

    def prepare(self) -> None:
        self._score = Score(self.cluster.store, self.cluster.profile, holds=self._shard.holds)
        self._score.prepare()
        self._corrections = Corrections(self.cluster.store, self._shard.holds)

    def stands_aside(self, topics: Topics) -> str | None:
        sharding = Sharding(self.cluster.documents, topics)
        sharding.announce(self._shard.of)
        rival = sharding.rival(self._shard.of)
        return rival and f"waiting until the scorers with --shards {rival.of} have stopped"

    def take_over(self, topics: Topics) -> Offsets:
        self._earlier = Sharding(self.cluster.documents, topics).take_over(self._shard.of)
        return self._earlier.complete()

    def fan_out(self) -> int:
        return len(self._score.models) if self._everything else 1

    def handle(self, batch: Batch) -> None:
        now = datetime.now(UTC)
        stories: list[Weighed] = []
        sources: dict[tuple[str, int], tuple[Record, Weighed]] = {}
        for record, weighed in batch.read(self._vector):
            if weighed.kind != "canary":
                stories.append(weighed)
                sources[weighed.story.id, weighed.seq] = record, weighed
            elif self._is_mine(weighed.story.id, record):
                batch.send(record, decision_message(self.cluster.settings, self._canary(weighed, now)))
        if not stories:
            self._score.refresh()
        decisions = self._score.process(stories, self._everything, now)
        answers = Counter(
            decision["decision"]
            for decision in self._corrections.process(stories, decisions, now)
            if self._publish(batch, decision, *sources[decision["story_id"], decision["seq"]])
        )
        for answer, count in answers.items():
            batch.count(metrics.DECISIONS, count, answer)
        batch.count(metrics.STORIES, len(stories))
        batch.after_commit.append(lambda: self._time(stories))
        metrics.EVENTS_LOADED.labels(self.name).set(len(self._score.models))

    def _vector(self, record: Record) -> Weighed | None:
        """Every shard meets a record that cannot be used, and only one makes it a dead letter."""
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
        """Whether it falls to this scorer to publish what the record gives for an event, or for a story."""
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
        """Score it in full against an event made of itself. What is published is a NO, for no event."""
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
