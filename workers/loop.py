"""The consume-process-produce loop that every stage runs in.

It retries through any outage of Kafka or Redis, and commits the results of each record exactly once.
"""

import logging
import time
from collections import defaultdict
from contextlib import closing

from kafka import TopicPartition
from kafka.errors import KafkaError

from tdtstream.cluster.records import Record, arrival_time
from tdtstream.cluster.topics import Topics
from tdtstream.core.errors import Emptied, Unavailable
from tdtstream.stores.redis.store import StoreState

from . import metrics
from .process import Process
from .progress import ProgressRecorder
from .session import Polled, Session
from .sources import Sources, Start
from .stage import Batch, Stage
from .state import StatefulStage

_MESSAGES_PER_BATCH = 10_000
"""Batches are sized to produce about this many messages, which bounds memory and the length of a transaction."""
_RETRY_SECONDS = 1
_MEASURE_EVERY = 2
_JOIN_TIMEOUT_SECONDS = 150

log = logging.getLogger(__name__)


class Loop:
    def __init__(self, process: Process, stage: Stage, start: Start = "earliest") -> None:
        self._process, self._stage, self._start = process, stage, start
        self._cluster, self._name = stage.cluster, stage.name
        self._stateful = stage if isinstance(stage, StatefulStage) else None
        self._progress = ProgressRecorder(stage.cluster, stage.group)
        self._epoch: str | None = None
        self._was_store_new = False
        self._size_limits: dict[str, int] = {}
        self._batch_size = 1
        self._batch_arrivals: dict[TopicPartition, float] = {}
        self._measured = 0.0
        self._measured_partitions: set[int] = set()
        for counter in (metrics.RECORDS, metrics.DEAD_LETTERS):
            counter.labels(self._name)
        for cause in ("kafka", "store", "emptied"):
            metrics.RETRIES.labels(self._name, cause)
        for gauge in (metrics.LAST_RECORD, metrics.LAST_PROGRESS):
            gauge.labels(self._name).set_to_current_time()
        metrics.STORE_EMPTIED.labels(self._name).set(0)

    def run(self) -> None:
        """Run until the process is stopping. Then commit the current batch, leave the consumer group, and return."""
        while not self._process.stopping.is_set():
            self._process.beat()
            try:
                with self._cluster.topics() as topics:
                    sources = self._open_sources(topics)
                    if self._store_is_ready() and not self._stopped_while_waiting_to_join(topics):
                        self._consume(sources, topics)
                        self._progress.save_offsets(topics, leaving=True)
            except Unavailable as error:
                self._retry_later("kafka", error)

    def _open_sources(self, topics: Topics) -> Sources:
        stage, settings = self._stage, self._cluster.settings
        for name in (stage.source, *stage.targets, "dead-letters"):
            topics.require(name)
        sources = Sources(stage, topics, self._start)
        if self._stateful:
            sources.check_identity(self._stateful.state_topic)
        self._size_limits = {settings.topic(name): topics.limits(name).record_bytes for name in stage.targets}
        metrics.RETENTION.labels(self._name).set(topics.limits(stage.source).retention_seconds)
        return sources

    def _store_is_ready(self) -> bool:
        try:
            self._check_store()
        except (Unavailable, Emptied) as error:
            self._retry_later("store", error)
            return False
        return True

    def _stopped_while_waiting_to_join(self, topics: Topics) -> bool:
        """Wait while the stage must not join its group. Return True if the process was stopped meanwhile.

        The worker reports itself as ready meanwhile. Otherwise a rolling update would never stop the old workers
        that it is waiting for.
        """
        logged = False
        while reason := self._stage.reason_to_wait(topics):
            self._process.report(None)
            self._process.beat()
            if not logged:
                log.warning(reason)
                logged = True
            if self._process.stopping.wait(_RETRY_SECONDS):
                return True
        return False

    def _check_store(self) -> StoreState:
        """Return the store's state. Prepare the stage again if Redis has restarted or been rebuilt."""
        state = self._cluster.store.state()
        if state.epoch != self._epoch:
            if self._was_store_new and self._stateful and self._stateful.states:
                self._stateful.states.clear()
                self._was_store_new = False
                raise Unavailable("a backup may have been restored, so the stage's state is read again")
            self._stage.prepare()
            self._epoch = state.epoch
        self._was_store_new = not state.seq
        return state

    def _consume(self, sources: Sources, topics: Topics) -> None:
        self._batch_size = 1
        with closing(Session(sources, self._process.id)) as session:
            joining_since = time.monotonic()
            while not self._process.stopping.is_set():
                self._process.beat()
                if polled := session.poll(min(self._batch_size, self._batch_limit())):
                    if self._stateful and self._stateful.hold(session.committed, topics, self._process.beat):
                        # A long restore can get the worker evicted from its group. The next commit would fail and
                        # force another restore, without end. So poll again first, which rejoins the group.
                        session.rewind(polled)
                    else:
                        self._process_batch(session, polled)
                        self._measure(session)
                        self._progress.save_offsets(topics)
                    joining_since = time.monotonic()
                elif time.monotonic() - joining_since > _JOIN_TIMEOUT_SECONDS:
                    raise KafkaError("could not join the group")

    def _batch_limit(self) -> int:
        return max(1, _MESSAGES_PER_BATCH // max(1, self._stage.fan_out()))

    def _process_batch(self, session: Session, polled: Polled) -> None:
        began = time.monotonic()
        self._track_arrivals(polled.records)
        batch = Batch(self._stage, polled.records, self._size_limits)
        try:
            # 1. Process. This writes only to the store, which recognises a retried record by its Kafka offset.
            state = self._check_store()
            changing = self._stateful.changing(polled.records) if self._stateful else ()
            self._stage.handle(batch)
            if polled.records:
                epoch, state = state.epoch, self._cluster.store.state()
                if state.epoch != epoch:
                    raise Unavailable("Redis changed in the middle of a batch")
        except (Unavailable, Emptied) as error:
            session.rewind(polled)
            self._retry_later("store", error)
            return
        # 2. Commit the results, the stage's state and the offsets in one transaction. An error ends the session.
        if polled.offsets:
            changes = self._stateful.changes(changing) if self._stateful else []
            session.commit(polled, batch.messages + changes, state.seq)
            self._progress.has_unsaved_commits = True
            if self._stateful:
                self._stateful.saved(session.committed)
        # 3. Only now count and log what was done.
        for action in batch.after_commit:
            action()
        if count := len(polled.records):
            metrics.RECORDS.labels(self._name).inc(count)
            metrics.LAST_RECORD.labels(self._name).set_to_current_time()
            metrics.BATCH_SECONDS.labels(self._name).observe(time.monotonic() - began)
            fitting = _MESSAGES_PER_BATCH * count // max(len(batch.messages), 1)
            self._batch_size = max(1, min(fitting, 8 * self._batch_size, self._cluster.settings.batch_size))
        metrics.LAST_PROGRESS.labels(self._name).set_to_current_time()
        metrics.STORE_EMPTIED.labels(self._name).set(0)
        self._progress.heartbeat()
        self._process.report(None)

    def _retry_later(self, cause: str, error: Exception) -> None:
        emptied = isinstance(error, Emptied)
        metrics.RETRIES.labels(self._name, "emptied" if emptied else cause).inc()
        if emptied:
            metrics.STORE_EMPTIED.labels(self._name).set(1)
        self._process.report(f"not consuming: {error}")
        if cause == "store":  # a heartbeat cannot be saved while Kafka is down
            self._progress.heartbeat(str(error))
        self._process.beat()
        self._process.stopping.wait(_RETRY_SECONDS)

    def _track_arrivals(self, records: list[Record]) -> None:
        firsts = {TopicPartition(record.topic, record.partition): record for record in reversed(records)}
        self._batch_arrivals |= {place: arrival_time(first).timestamp() for place, first in firsts.items()}

    def _measure(self, session: Session) -> None:
        """Update the lag metrics. On a quiet topic, this request is also the only way to notice a lost broker."""
        if time.monotonic() - self._measured < _MEASURE_EVERY:
            return
        self._measured = time.monotonic()
        ends = session.ends()
        # By partition number: the lag, offset and age in each of the topics that the stage reads.
        measures = defaultdict[int, list[tuple[int, int, float]]](list)
        for place, end in ends.items():
            position = session.consumer.position(place, 1_000)
            lag = 0 if position is None else max(0, end - position)
            if not lag:
                self._batch_arrivals.pop(place, None)
            age = time.time() - self._batch_arrivals.get(place, float("inf"))
            measures[place.partition].append((lag, position or 0, max(0, age)))
        for partition, each in measures.items():
            lags, offsets, ages = zip(*each, strict=True)
            metrics.LAG.labels(self._name, partition).set(sum(lags))
            metrics.OFFSET.labels(self._name, partition).set(sum(offsets))
            metrics.BACKLOG_AGE.labels(self._name, partition).set(max(ages))
        for partition in self._measured_partitions - measures.keys():
            for gauge in (metrics.LAG, metrics.OFFSET, metrics.BACKLOG_AGE):
                gauge.remove(self._name, str(partition))
        self._measured_partitions = set(measures)
        self._batch_arrivals = {
            place: since for place, since in self._batch_arrivals.items() if place in ends
        }
        metrics.PARTITIONS.labels(self._name).set(len(measures))
