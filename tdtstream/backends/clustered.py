"""The back end on Kafka and Redis, where the workers do the tracking."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

from tdtstream.backends.monitor import Monitor
from tdtstream.cluster import Cluster, recovery, stage_states
from tdtstream.cluster.storylines import StorylineReader
from tdtstream.core.decision import Decision
from tdtstream.core.story import Story
from tdtstream.core.storyline import Report
from tdtstream.core.vectors import Weighed
from tdtstream.database.archive import Archive
from tdtstream.database.legacy import import_from_redis
from tdtstream.database.retention import Retention
from tdtstream.database.search import SearchIndex
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.corrections import note_matches
from tdtstream.engine.weighing import Weigher
from tdtstream.stores.documents import Documents

_CATCH_UP_SECONDS = 60

log = logging.getLogger("tdtstream.desk")


class Clustered:
    """See `Backend`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.store = cluster, cluster.store
        self.database = cluster.database
        self._index = SearchIndex(self.database, cluster.profile.analyser)
        self.retention = Retention(self.database, self._index)
        self.monitor = Monitor(cluster)
        self._storylines = StorylineReader(cluster)
        self.archive = Archive(self.database, cluster.store, self._index)
        self.registry = Registry(cluster.store, cluster.profile, self._filed, cluster.learned)

    def _filed(self, story_id: str) -> Weighed | None:
        return self.archive.story(story_id) if self.database.named else None

    def import_old_archive(self) -> None:
        """Move the matches that earlier releases kept in Redis into the database."""
        import_from_redis(
            self.store, self.archive, Weigher(self.store, self._cluster.profile.analyser).weighed
        )

    def prepare(self) -> None:
        self._cluster.store.seq()
        self._cluster.connect()

    @property
    def documents(self) -> Documents:
        return self._cluster.desk_documents

    def storylines(self) -> Mapping[str, Sequence[Report]]:
        return self._storylines.storylines()

    def warm(self, stories: Sequence[Story]) -> None:
        self.store.state()
        weighed = Ingest(self.store, self._cluster.profile.analyser).process(stories)
        self.archive.add([], [each for each in weighed if each])

    def catch_up(self) -> list[str]:
        return stage_states.catch_up(self._cluster, _CATCH_UP_SECONDS)

    def stage_states(self) -> Iterator[tuple[str, dict[str, bytes]]]:
        return stage_states.read_states(self._cluster)

    def put_stage_state(self, name: str, records: Mapping[str, bytes]) -> None:
        stage_states.write_state(self._cluster, name, records)

    def publish(
        self, stories: Sequence[Story], wait: bool = False, patience: float | None = None
    ) -> int | None:
        if not wait:
            self._cluster.publish(stories)
            return None
        store = self._cluster.store
        before = store.seq()
        if not self._cluster.wait(self._cluster.publish(stories), _warn_of_missing_worker, patience):
            return None
        ids = {story.id for story in stories}
        arrived = range(before + 1, store.seq() + 1)
        return max(len(stories) - sum(entry.arrival.story.id in ids for entry in store.entries(arrived)), 0)

    def announce(self, decisions: Sequence[Decision]) -> None:
        """The archive worker will store them too. Storing them here lets a second backfill see them at once."""
        note_matches(self.store, decisions)
        self._cluster.publish_decisions(decisions)
        if self.database.named:
            self.archive.add(decisions, self.archive.retained(decisions))

    def reserve_seqs(self, last: int) -> None:
        recovery.reserve_seqs(self._cluster, last)

    def together(self) -> AbstractContextManager[object]:
        return self._cluster.store.together()


def _warn_of_missing_worker(stage: str) -> None:
    log.warning("waiting: no %s worker is running", stage)
