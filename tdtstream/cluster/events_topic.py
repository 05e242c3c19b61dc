"""The events topic: every event's definition, kept where an emptied Redis cannot lose it.

Redis decides each change, by compare-and-set, and marks it unsaved in the same step. The change is then written
here, and only after that does its caller hear of success. The topic has one record for each event, keyed by id,
with its revision in a header; a removal is a tombstone. Of an event's records the highest revision counts.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

import msgspec

from tdtstream.cluster.clients import Clients
from tdtstream.cluster.records import MAX_RECORD_BYTES, Message, number_in
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.cluster.topics import Topics
from tdtstream.core import definition as definitions
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, Unavailable
from tdtstream.core.formats import unpack
from tdtstream.stores.redis.scripts import Run
from tdtstream.stores.redis.store import RedisStore, Revised

MAX_EVENT_BYTES = MAX_RECORD_BYTES - 2**16
_REVISION = "tdtstream-revision"
_INITIALISED = b"\xff"
"""The key of the record that `init` writes, whose value is the analyser's name. No event's id can equal this key."""
_PER_WRITE = 250

log = logging.getLogger(__name__)


class Kafka(Protocol):
    settings: ClusterSettings
    clients: Clients

    def connect(self) -> None: ...

    def topics(self) -> AbstractContextManager[Topics]: ...

    def send(self, messages: Sequence[Message]) -> object: ...


class EventsTopic(msgspec.Struct):
    """The contents of the events topic, as read at one moment."""

    analyser: str | None = None
    events: dict[str, Revised] = {}
    last_written: dict[str, int] = {}
    """The revision that compaction would keep."""

    @property
    def revision(self) -> int:
        return max((event.revision for event in self.events.values()), default=0)

    @property
    def definitions(self) -> list[Definition]:
        return [event.definition for event in self.events.values() if event.definition]

    def ahead_of(self, revisions: Mapping[str, int]) -> list[Revised]:
        """The acknowledged changes that a store with these revisions has lost."""
        return [
            event
            for event in self.events.values()
            if event.revision > revisions.get(event.id, 0) and (event.definition or event.id in revisions)
        ]


def read_events_topic(topics: Topics) -> EventsTopic:
    recorded = EventsTopic()
    if not topics.partitions("events"):
        return recorded
    for record in topics.read("events", topics.starts("events"), topics.ends("events")):
        if record.key == _INITIALISED:
            recorded.analyser = (record.value or b"").decode()
        elif record.key and (revision := number_in(record, _REVISION)):
            event_id = record.key.decode()
            recorded.last_written[event_id] = revision
            if event_id not in recorded.events or revision > recorded.events[event_id].revision:
                what = f"event {event_id!r} on {record.topic}"
                found = unpack(record.value, Definition, what, definitions.FORMAT) if record.value else None
                recorded.events[event_id] = Revised(event_id, revision, found)
    return recorded


def initialised_message(settings: ClusterSettings, analyser: str) -> Message:
    return Message(settings.topic("events"), _INITIALISED, analyser.encode())


class DurableStore(RedisStore):
    """A RedisStore that reports a change to an event only once it is on the events topic too."""

    def __init__(self, kafka: Kafka, analyser: str) -> None:
        super().__init__(kafka.settings.redis, kafka.settings.namespace, analyser)
        self._kafka = kafka
        self._deferring = False

    def restarted(self, run: Run) -> None:
        """Restore the changes to events that Redis lost, and move its seq past every one already given out."""
        found, revisions = self.found_after_restart(run)
        with self._kafka.topics() as topics:
            recorded, committed = read_events_topic(topics), topics.committed_seq()
        seq = max([found, committed, *(event.registered or 0 for event in recorded.definitions)])
        lost = recorded.ahead_of(revisions)
        if self.resume(run, seq, recorded.revision, lost) and (lost or seq > found):
            log.warning(
                f"Redis came back with older data: {len(lost)} changes to events are put back, "
                f"and {seq - found} stories are no longer counted"
            )

    def _put(self, definition: Definition, expected: int | str) -> Definition:
        if len(msgspec.msgpack.encode(definition)) > MAX_EVENT_BYTES:
            raise BadInput(
                f"event {definition.id!r}: its stories and their vectors exceed the limit of 8 MiB"
            )
        with self._saving():
            return super()._put(definition, expected)

    def remove_event(self, event_id: str) -> bool:
        with self._saving():
            return super().remove_event(event_id)

    def event(self, event_id: str) -> Definition | None:
        """Return an event, after writing any unsaved change of it to the topic.

        A caller that retries an interrupted change finds it already in Redis, and so would never save it.
        """
        found = next(self.revised([event_id]))
        if found.unsaved and not self._deferring:
            self.save([event_id])
        return found.definition

    @contextmanager
    def together(self) -> Iterator[None]:
        """Write all of the block's changes to the topic when it ends, which is faster than one by one.

        The caller must not report any of them as done before then. Not safe for threads.
        """
        epoch, self._deferring = self.state().epoch, True
        try:
            yield
        finally:
            self._deferring = False
            self._settle(epoch)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        self._kafka.connect()
        epoch = None if self._deferring else self.state().epoch
        yield
        if epoch:
            self._settle(epoch)

    def _settle(self, epoch: str) -> None:
        self.save(self.unsaved())
        if self.state().epoch != epoch:
            raise Unavailable("Redis restarted during the change and may have lost it, so repeat it")

    def save(self, event_ids: Sequence[str]) -> None:
        """Write events to the topic. One that changes meanwhile is written again, so its last record is current."""
        topic, waiting = self._kafka.settings.topic("events"), list(event_ids)
        while waiting:
            events, waiting = list(self.revised(waiting[:_PER_WRITE])), waiting[_PER_WRITE:]
            try:
                self._kafka.send([_message(topic, event) for event in events])
            except Unavailable as error:
                raise Unavailable(f"the change is in force but not yet safe, so repeat it: {error}") from None
            waiting += self.saved(events)


def _message(topic: str, event: Revised) -> Message:
    value = msgspec.msgpack.encode(event.definition) if event.definition else None
    return Message(topic, event.id.encode(), value, [(_REVISION, b"%d" % event.revision)], partition=0)
