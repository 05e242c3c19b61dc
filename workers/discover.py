"""The discover worker: vectors in, storylines out. One is active, and any others stand by."""

from prometheus_client import Counter, Gauge

from tdtstream.cluster import Cluster
from tdtstream.cluster.records import vector_in
from tdtstream.cluster.storylines import placement_message
from tdtstream.core.story import Story
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.pipeline import Pipeline
from tdtstream.stores.memory import MemoryStore

from . import metrics
from .stage import Batch
from .state import StatefulStage

OPENED = Counter("tdtstream_storylines_opened_total", "Stories that were the first of a storyline", ["stage"])
MERGED = Counter("tdtstream_storylines_merged_total", "Storylines that became part of another", ["stage"])
LIVING = Gauge("tdtstream_storylines", "Storylines that this worker holds; 0 for a standby", ["stage"])


class DiscoverStage(StatefulStage[Discover]):
    name = "discover"
    source = "vectors"
    targets = ("storylines",)
    single = True

    def __init__(self, cluster: Cluster) -> None:
        """It compiles the stage now, so that a standby takes over without that wait."""
        super().__init__(cluster)
        rehearsal = Pipeline(MemoryStore(), cluster.profile)
        rehearsal.discover.process(rehearsal.admit([Story("trial", "Harbour fire")]))
        for counter in (metrics.STORIES, OPENED, MERGED):
            counter.labels(self.name)
        LIVING.labels(self.name).set_function(lambda: sum(map(Discover.living, list(self.states.values()))))

    def new_state(self) -> Discover:
        return Discover(self.cluster.profile)

    def handle(self, batch: Batch) -> None:
        """Partitions have no order between them, so a batch is taken in the order of the wire."""
        placements = []
        for record, story in sorted(batch.read(vector_in), key=lambda pair: pair[1].seq):
            for placement in self.state_for(record).process([story]):
                if batch.send(record, placement_message(self.cluster.settings, placement)):
                    placements.append(placement)
        batch.count(metrics.STORIES, len(placements))
        batch.count(OPENED, sum(each["first"] for each in placements))
        batch.count(MERGED, sum(len(each["merged"]) for each in placements))
