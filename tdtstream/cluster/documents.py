"""The workers' own `Documents`, such as heartbeats and offsets, on a compacted topic. Each process caches them all."""

import threading
import time
from collections.abc import Mapping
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
"""The cache is rebuilt this often, in case it has missed a tombstone or the topic was deleted."""

_Cache = dict[str, dict[str, bytes]]


class TopicDocuments:
    """See `Documents`. A read first catches up with the topic. While Kafka is down, it answers from the cache."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._place = TopicPartition(kafka.settings.topic(_TOPIC), 0)
        self._lock = threading.Lock()
        self._consumer: Client = None
        self._cache: _Cache | None = None
        self._reread_at = self._retry_at = 0.0
        self._topic_exists = False

    def get(self, kind: str, name: str) -> bytes | None:
        with self._lock:
            return self._current().get(kind, {}).get(name)

    def all(self, kind: str) -> dict[str, bytes]:
        with self._lock:
            return dict(self._current().get(kind, {}))

    def latest(self, kind: str) -> dict[str, bytes]:
        """Like `all`, but raises Unavailable instead of answering from a cache that may be stale."""
        with self._lock:
            return dict(self._caught_up().get(kind, {}))

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        self.put_many(kind, {name: value})

    def put_many(self, kind: str, values: Mapping[str, bytes | None]) -> None:
        if not self._topic_exists:
            with self._kafka.topics() as topics:
                topics.require(_TOPIC)
            self._topic_exists = True
        self._kafka.send(
            [
                Message(self._place.topic, f"{kind}\0{name}".encode(), value, partition=0)
                for name, value in values.items()
            ]
        )
        self._retry_at = 0.0

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _current(self) -> _Cache:
        if self._cache is not None and time.monotonic() < self._retry_at:
            return self._cache
        try:
            return self._caught_up()
        except Unavailable:
            if self._cache is None:
                raise
            return self._cache

    def _caught_up(self) -> _Cache:
        try:
            with self._kafka.clients.errors():
                if self._consumer is None or self._cache is None or time.monotonic() > self._reread_at:
                    self._cache = self._read_all()
                else:
                    self._catch_up(self._cache)
        except Unavailable:
            self._disconnect()
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            raise
        return self._cache

    def _read_all(self) -> _Cache:
        self._disconnect()
        cache: _Cache = {}
        with self._kafka.topics() as topics:
            topics.require(_TOPIC)
        self._consumer = self._kafka.clients.consumer(fetch_max_wait_ms=10)
        self._consumer.assign([self._place])
        self._catch_up(cache)
        self._reread_at = time.monotonic() + _REREAD_SECONDS
        return cache

    def _catch_up(self, cache: _Cache) -> None:
        end = self._consumer.end_offsets([self._place], _ANSWER_MS)[self._place]
        deadline = time.monotonic() + PATIENCE
        while (position := self._consumer.position(self._place, _ANSWER_MS)) is None or position < end:
            if time.monotonic() > deadline:
                raise KafkaTimeoutError(f"could not read to the end of {self._place.topic}")
            for record in self._consumer.poll(100, 2_000).get(self._place, ()):
                kind, _, name = (record.key or b"").decode(errors="replace").partition("\0")
                if record.value is None:
                    cache.get(kind, {}).pop(name, None)
                else:
                    cache.setdefault(kind, {})[name] = record.value

    def _disconnect(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            with suppress(KafkaError):
                consumer.close(autocommit=False, timeout_ms=_ANSWER_MS)
