"""The `Cluster` class: the entry point to Kafka and Redis for the commands, the desk and the workers."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from tdtstream.cluster.clients import Client, Clients, discard, send
from tdtstream.cluster.documents import TopicDocuments
from tdtstream.cluster.events_topic import DurableStore
from tdtstream.cluster.records import Message, Record, decision_message, story_message
from tdtstream.cluster.saved_offsets import SavedOffsets
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.cluster.shards import Sharding
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.decision import Decision
from tdtstream.core.errors import Unavailable
from tdtstream.core.event import Event
from tdtstream.core.profile import Profile, load_profile
from tdtstream.core.story import Story
from tdtstream.reading import event_from
from tdtstream.stores.redis.learned import RedisLearned
from tdtstream.stores.redis.scripts import Scripts

if TYPE_CHECKING:
    from tdtstream.cluster.desk_documents import DeskDocuments
    from tdtstream.database.postgres import PostgresDatabase
    from tdtstream.engine.events.registry import Registry

_WORKER_CHECK_SECONDS = 10


class Cluster:
    """Connects on first use, and again after a failure. Safe for threads.

    Any call may raise Unavailable. Calls that use the store may also raise Emptied or Incompatible.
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
    def database(self) -> "PostgresDatabase":
        """If none is named, every query raises Unavailable and says what to do."""
        from tdtstream.database.postgres import PostgresDatabase  # the stream's workers do without it

        return PostgresDatabase(self.settings.database, self.settings.namespace)

    @cached_property
    def desk_documents(self) -> "DeskDocuments":
        from tdtstream.cluster.desk_documents import DeskDocuments

        return DeskDocuments(self.database, self.documents)

    def import_outboxes_and_feeds(self) -> None:
        """Move an earlier release's outboxes and feeds from Redis and Kafka to the database. Quick if it has none."""
        from tdtstream.database.legacy import outbox

        self.desk_documents.import_from_topic()
        outbox.from_redis(self.database, Scripts(self.settings.redis, self.settings.namespace, analyser=""))

    @cached_property
    def learned(self) -> RedisLearned:
        return RedisLearned(self.store.scripts)

    @cached_property
    def registry(self) -> "Registry":
        """Each change is on the events topic by the time that its method returns."""
        from tdtstream.engine.events.registry import Registry  # loads Numba, which few workers need

        return Registry(self.store, self.profile, learned=self.learned)

    @contextmanager
    def topics(self) -> Iterator[Topics]:
        with self.clients.errors(), closing(self.clients.admin()) as admin:
            yield Topics(self.clients, admin, SavedOffsets(self.documents))

    def connect(self) -> None:
        with self._lock:
            if self._producer is None:
                with self.topics() as topics:
                    topics.require("events")
                self._producer = self.clients.producer()

    def send(self, messages: Iterable[Message]) -> dict[tuple[str, int], int]:
        """Send messages and wait for Kafka. Return the offset after the last message in each partition."""
        self.connect()
        try:
            with self.clients.errors():
                return send(self._producer, messages)
        except Unavailable:
            self._disconnect()
            raise

    def register(self, event: Event | Mapping[str, Any]) -> int:
        """Create or redefine an event, and return its version. The change is durable and in force when this returns.

        It is idempotent, so it is safe to retry after Unavailable. A mapping has the same fields as a line in a file
        of events. An existing event keeps its verdicts. Raises BadInput or NotFound.
        """
        return self.registry.add(event if isinstance(event, Event) else event_from(event)).version

    def publish(self, stories: Iterable[Story]) -> Offsets:
        """Put stories on the stories topic. Return the offsets to pass to `wait`."""
        ends = self.send(story_message(self.settings, story) for story in stories)
        return {partition: end for (_, partition), end in ends.items()}

    def publish_decisions(self, decisions: Iterable[Decision]) -> None:
        """Publish decisions that no scorer made, as in a backfill. It is not idempotent."""
        self.send(decision_message(self.settings, decision) for decision in decisions)

    def wait(
        self,
        published: Offsets,
        on_idle: Callable[[str], None] = lambda stage: None,
        patience: float | None = None,
    ) -> bool:
        """Wait until the stories before these offsets are scored. Return False if `patience` seconds pass first.

        For a stage or shard that has no worker, `on_idle` is called with the arguments that would start one.
        """
        deadline = time.monotonic() + (math.inf if patience is None else patience)
        with self.topics() as topics:
            sharding = Sharding(self.documents, topics)

            def passed(name: str, ends: Offsets, committed: Callable[[], Offsets]) -> bool:
                starts, look_at = topics.starts(name), time.monotonic() + _WORKER_CHECK_SECONDS
                while not reached(starts | committed(), ends):
                    if time.monotonic() > deadline:
                        return False
                    if time.monotonic() > look_at:
                        look_at += 3 * _WORKER_CHECK_SECONDS
                        for command in missing_workers(topics, sharding):
                            on_idle(command)
                    time.sleep(0.05)
                return True

            if not passed("stories", published, lambda: topics.committed("ingest", "stories")):
                return False
            weighed = topics.ends("vectors") if published else {}
            return passed("vectors", weighed, lambda: sharding.progress().complete())

    def follow(self, name: str, *, from_beginning: bool, until_idle: float | None) -> Iterator[list[Record]]:
        """Yield a topic's committed records as they arrive, until it has been idle for `until_idle` seconds."""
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
        if "database" in vars(self):
            self.database.close()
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


def reached(committed: Offsets, ends: Offsets) -> bool:
    return all(committed.get(partition, 0) >= end for partition, end in ends.items())


def missing_workers(topics: Topics, sharding: Sharding) -> list[str]:
    """The `tdtstream-worker` arguments for each ingest or score worker that is needed and not running."""
    needed = {"ingest": "ingest"} | {shard.group: shard.command for shard in sharding.in_use()}
    return [command for group, command in needed.items() if not topics.workers(group)]
