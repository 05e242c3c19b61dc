"""The ingest worker: stories in, vectors out."""

import logging
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tdtstream.cluster import Cluster
from tdtstream.cluster.canary import CANARY_HEADER
from tdtstream.cluster.records import Record, arrival_time, carried_in, number_in, story_in, vector_message
from tdtstream.core.decision import Origin
from tdtstream.core.errors import BadInput, TdtError
from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.reading import Fields
from tdtstream.stores.memory import MemoryStore

from . import metrics
from .stage import Batch, Stage

log = logging.getLogger(__name__)


class IngestStage(Stage):
    name = "ingest"
    source = "stories"
    also_reads = ("canaries",)
    targets = ("vectors",)

    def __init__(
        self,
        cluster: Cluster,
        fields: Fields,
        carried_fields: Sequence[str] = (),
        carried_headers: Sequence[str] = (),
    ) -> None:
        super().__init__(cluster)
        self._fields, self._carried_fields, self._carried_headers = fields, carried_fields, carried_headers
        self._ingest = Ingest(cluster.store, cluster.profile.analyser)
        self._partitions = 1
        self._warm_up()
        for counter in (metrics.STORIES, metrics.DUPLICATES):
            counter.labels(self.name)

    def _warm_up(self) -> None:
        """Compile and load all the code that a story, a copy and a canary need, before the worker reports ready."""
        ingest = Ingest(MemoryStore(), self.cluster.profile.analyser)
        stories = [Story(name, "Harbour fire", "Crews fought a blaze at the grain terminal") for name in "ab"]
        ingest.process(stories)
        ingest.weigh(stories[0])

    def needs_every_record(self) -> bool:
        return self.cluster.settings.stories_topic is None

    def prepare(self) -> None:
        with self.cluster.topics() as topics:
            self._partitions = len(topics.require("vectors"))

    def handle(self, batch: Batch) -> None:
        settings = self.cluster.settings
        records, stories, carried = [], [], []
        for record, (story, to_carry) in batch.read(self._read):
            if (partition := number_in(record, CANARY_HEADER)) is None:
                records.append(record)
                stories.append(story)
                carried.append(to_carry)
            else:
                canary = replace(self._ingest.weigh(story), kind="canary", arrived=arrival_time(record))
                batch.send(
                    record, vector_message(settings, canary)._replace(partition=partition % self._partitions)
                )
        if not stories:
            return
        origins = [f"{record.partition}:{record.offset}:{record.timestamp}" for record in records]
        results = self._ingest.process(stories, origins, [arrival_time(record) for record in records])
        for record, weighed, to_carry in zip(records, results, carried, strict=True):
            if weighed:
                origin = Origin(topic=record.topic, partition=record.partition, offset=record.offset)
                batch.send(
                    record, vector_message(settings, replace(weighed, origin=origin, carried=to_carry))
                )
        batch.count(metrics.DUPLICATES, duplicates := results.count(None))
        batch.count(metrics.STORIES, len(results) - duplicates)

    def _read(self, record: Record) -> tuple[Story, dict[str, Any] | None]:
        """Read a story. Any producer may write to this topic, so even a bug in the reader must not stop the stream."""
        try:
            story = story_in(record, self._fields)
            return story, carried_in(record, self._carried_fields, self._carried_headers)
        except TdtError:
            raise
        except Exception as error:
            log.exception("the reader failed")
            raise BadInput(f"the reader failed: {error!r}") from error
