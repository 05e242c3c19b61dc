"""The develop worker: decisions in, and each YES out again with its development."""

from collections import defaultdict

from prometheus_client import Counter

from tdtstream.cluster.records import Record, decision_in, decision_message
from tdtstream.core.decision import Decision, changes_matches
from tdtstream.engine.develop.stage import Develop
from tdtstream.stores import losses

from .stage import Batch
from .state import StatefulStage

RELAY = "develop-retractions"

MATCHES = Counter(
    "tdtstream_developed", "Matches put in a development, by whether they are new", ["stage", "new"]
)
UNRETAINED = Counter(
    "tdtstream_developed_by_headline", "Stories that Redis no longer had, placed by their headline", ["stage"]
)


class DevelopStage(StatefulStage[Develop]):
    """An event's decisions share a partition. A retraction names no event, so it is relayed to all the partitions."""

    name = "develop"
    source = "decisions"
    also_reads = (RELAY,)
    targets = ("developments", RELAY)

    def prepare(self) -> None:
        self.new_state().prepare()
        for state in self.states.values():
            state.look_again()
        for new in ("true", "false"):
            MATCHES.labels(self.name, new)
        UNRETAINED.labels(self.name)

    def new_state(self) -> Develop:
        return Develop(self.cluster.store, self.cluster.profile)

    def handle(self, batch: Batch) -> None:
        by_partition: defaultdict[int, list[tuple[Record, Decision]]] = defaultdict(list)
        for record, decision in batch.read(decision_in):
            if changes_matches(decision):
                by_partition[record.partition].append((record, decision))
        retractions = [each for read in by_partition.values() for each in read if self._is_to_relay(*each)]
        if retractions:
            self._relay(batch, retractions)
        for read in by_partition.values():
            self._develop(batch, read)

    def _develop(self, batch: Batch, read: list[tuple[Record, Decision]]) -> None:
        """Publish each developed decision, followed by any successors. A relayed retraction is not published again."""
        state, records = self.state_for(read[0][0]), iter(read)
        unretained, matches = state.unretained, []
        for developed in state.process(decision for _, decision in read):
            if not (is_successor := developed["kind"] == "successor"):
                cause, _ = next(records)
            if is_successor or not self._is_relayed(cause):
                batch.send(cause, decision_message(self.cluster.settings, developed, "developments"))
            if "new" in developed:
                matches.append(developed["new"])
        batch.count(MATCHES, matches.count(True), "true")
        batch.count(MATCHES, matches.count(False), "false")
        batch.count(UNRETAINED, missed := state.unretained - unretained)
        if missed and any(decision["kind"] != "backfill" for _, decision in read):
            why = "the worker fell behind the retained stories, so these matches were grouped by their headlines alone"
            losses.note(self.cluster.documents, "story texts", self.name, missed, why)

    def _is_relayed(self, record: Record) -> bool:
        return record.topic == self.cluster.settings.topic(RELAY)

    def _is_to_relay(self, record: Record, decision: Decision) -> bool:
        return decision["kind"] == "retraction" and not self._is_relayed(record)

    def _relay(self, batch: Batch, retractions: list[tuple[Record, Decision]]) -> None:
        with self.cluster.topics() as topics:
            partitions = topics.partitions(RELAY)
        for record, retraction in retractions:
            message = decision_message(self.cluster.settings, retraction, RELAY)
            for partition in set(partitions) - {record.partition}:
                batch.send(record, message._replace(partition=partition))
