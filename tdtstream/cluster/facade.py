"""One running system, as the commands, the desk and the workers all see it."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Self

from tdtstream.cluster.clients import Client, Clients, discard, send
from tdtstream.cluster.documents import TopicDocuments
from tdtstream.cluster.events_topic import DurableStore
from tdtstream.cluster.records import Message, Record, decision_message, story_message
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.decision import Decision
from tdtstream.core.errors import Unavailable
from tdtstream.core.profile import Profile, load_profile
from tdtstream.core.story import Story

if TYPE_CHECKING:
    from tdtstream.engine.registry import Registry


class Cluster:
    """It connects when it first needs to, and again after a failure. Safe for threads.

    Any call may raise Unavailable; those that use the store may also raise Emptied or Incompatible.
    """

    def __init__(self, settings: ClusterSettings | None = None) -> None:
        self.settings = settings or ClusterSettings.load()
        self.clients = Clients(self.settings)
        self.documents = TopicDocuments(self)
        self._producer: Client = None
        self._lock = threading.Lock()

    @cached_property
    def profile(self) -> Profile:
        return load_profile(self.settings.profile)

    @cached_property
    def store(self) -> DurableStore:
        return DurableStore(self, self.profile.analyser.name)

    @cached_property
    def registry(self) -> "Registry":
        """Each change is on the events topic by the time that its method returns."""
        from tdtstream.engine.registry import Registry  # it loads the compiler, which most workers do without

        return Registry(self.store, self.profile)

    @contextmanager
    def topics(self) -> Iterator[Topics]:
        with self.clients.errors(), closing(self.clients.admin()) as admin:
            yield Topics(self.clients, admin)

    def connect(self) -> None:
        with self._lock:
            if self._producer is None:
                with self.topics() as topics:
                    topics.require("events")
                self._producer = self.clients.producer()

    def send(self, messages: Iterable[Message]) -> dict[tuple[str, int], int]:
        """Return once Kafka has them all, with the offset after the last one in each partition."""
        self.connect()
        try:
            with self.clients.errors():
                return send(self._producer, messages)
        except Unavailable:
            self._disconnect()
            raise

    def publish(self, stories: Iterable[Story]) -> Offsets:
        """Put stories on the stories topic. Return what `wait` takes."""
        ends = self.send(story_message(self.settings, story) for story in stories)
        return {partition: end for (_, partition), end in ends.items()}

    def publish_decisions(self, decisions: Iterable[Decision]) -> None:
        """For decisions made outside the stream, as in a backfill. Calling it twice publishes them twice."""
        self.send(decision_message(self.settings, decision) for decision in decisions)

    def wait(
        self,
        published: Offsets,
        on_idle: Callable[[str], None] = lambda stage: None,
        patience: float | None = None,
    ) -> bool:
        """Wait until the stories before these offsets are scored. Return False if `patience` seconds pass first.

        `on_idle` hears of a stage with no worker.
        """
        deadline = time.monotonic() + (math.inf if patience is None else patience)
        with self.topics() as topics:
            if not _wait(topics, "ingest", "stories", published, on_idle, deadline):
                return False
            return not published or _wait(
                topics, "score", "vectors", topics.ends("vectors"), on_idle, deadline
            )

    def follow(self, name: str, *, from_beginning: bool, until_idle: float | None) -> Iterator[list[Record]]:
        """A topic's committed records as they come, until it has been read and quiet for so many seconds."""
        with self.topics() as topics:
            ends = topics.ends(name)
            with topics.reader(name, topics.starts(name) if from_beginning else ends) as consumer:
                heard = time.monotonic()
                while True:
                    for records in consumer.poll(100, 2_000).values():
                        yield records
                        heard = time.monotonic()
                    if until_idle is not None and time.monotonic() - heard > until_idle:
                        stable = consumer.end_offsets(consumer.assignment())
                        if all(consumer.position(place) >= end for place, end in stable.items()):
                            return

    def close(self) -> None:
        self.documents.close()
        self._disconnect()

    def _disconnect(self) -> None:
        with self._lock:
            producer, self._producer = self._producer, None
        if producer is not None:
            discard(producer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _wait(
    topics: Topics, stage: str, name: str, ends: Offsets, on_idle: Callable[[str], None], deadline: float
) -> bool:
    starts, look_at = topics.starts(name), time.monotonic() + 10
    while True:
        done = starts | topics.committed(stage, name)
        if all(done[partition] >= end for partition, end in ends.items()):
            return True
        if time.monotonic() > deadline:
            return False
        if time.monotonic() > look_at:
            look_at += 30
            if not topics.workers(stage):
                on_idle(stage)
        time.sleep(0.05)
