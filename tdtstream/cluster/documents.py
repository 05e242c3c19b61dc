"""Documents on a compacted topic, where an emptied Redis cannot lose them. Each process keeps a copy."""

import threading
import time
from contextlib import suppress

from kafka import TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError

from tdtstream.cluster.clients import PATIENCE, Client
from tdtstream.cluster.events_topic import Kafka
from tdtstream.cluster.records import Message
from tdtstream.core.errors import Unavailable

_TOPIC = "documents"
_ANSWER_MS = 3_000
_RETRY_SECONDS = 10
_REREAD_SECONDS = 600
"""The copy is made anew this often, so it outlives neither a tombstone nor, for long, a deleted topic."""

_Copy = dict[str, dict[str, bytes]]


class TopicDocuments:
    """See `Documents`. A read first catches up with the topic; while Kafka is away it answers from the copy."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._place = TopicPartition(kafka.settings.topic(_TOPIC), 0)
        self._lock = threading.Lock()
        self._consumer: Client = None
        self._copy: _Copy | None = None
        self._reread_at = self._retry_at = 0.0
        self._topic_exists = False

    def get(self, kind: str, name: str) -> bytes | None:
        with self._lock:
            return self._current().get(kind, {}).get(name)

    def all(self, kind: str) -> dict[str, bytes]:
        with self._lock:
            return dict(self._current().get(kind, {}))

    def latest(self, kind: str) -> dict[str, bytes]:
        """As `all`, but it raises Unavailable rather than answer from a copy that may be old."""
        with self._lock:
            return dict(self._caught_up().get(kind, {}))

    def kinds(self) -> list[str]:
        with self._lock:
            return sorted(kind for kind, named in self._current().items() if named)

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        if not self._topic_exists:
            with self._kafka.topics() as topics:
                topics.require(_TOPIC)
            self._topic_exists = True
        self._kafka.send([Message(self._place.topic, f"{kind}\0{name}".encode(), value, partition=0)])
        self._retry_at = 0.0

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _current(self) -> _Copy:
        if self._copy is not None and time.monotonic() < self._retry_at:
            return self._copy
        try:
            return self._caught_up()
        except Unavailable:
            if self._copy is None:
                raise
            return self._copy

    def _caught_up(self) -> _Copy:
        try:
            with self._kafka.clients.errors():
                if self._consumer is None or self._copy is None or time.monotonic() > self._reread_at:
                    self._copy = self._read_anew()
                else:
                    self._catch_up(self._copy)
        except Unavailable:
            self._disconnect()
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            raise
        return self._copy

    def _read_anew(self) -> _Copy:
        self._disconnect()
        copy: _Copy = {}
        with self._kafka.topics() as topics:
            topics.require(_TOPIC)
        self._consumer = self._kafka.clients.consumer(fetch_max_wait_ms=10)
        self._consumer.assign([self._place])
        self._catch_up(copy)
        self._reread_at = time.monotonic() + _REREAD_SECONDS
        return copy

    def _catch_up(self, copy: _Copy) -> None:
        end = self._consumer.end_offsets([self._place], _ANSWER_MS)[self._place]
        deadline = time.monotonic() + PATIENCE
        while (position := self._consumer.position(self._place, _ANSWER_MS)) is None or position < end:
            if time.monotonic() > deadline:
                raise KafkaTimeoutError(f"could not read to the end of {self._place.topic}")
            for record in self._consumer.poll(100, 2_000).get(self._place, ()):
                kind, _, name = (record.key or b"").decode(errors="replace").partition("\0")
                if record.value is None:
                    copy.get(kind, {}).pop(name, None)
                else:
                    copy.setdefault(kind, {})[name] = record.value

    def _disconnect(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            with suppress(KafkaError):
                consumer.close(autocommit=False, timeout_ms=_ANSWER_MS)
