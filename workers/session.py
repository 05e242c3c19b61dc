"""One membership of a consumer group, with its transactional producer. After any fault it is thrown away."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from kafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment, ConsumerProtocolSubscription
from kafka.structs import MemberState, OffsetAndMetadata

from tdtstream.cluster.clients import PATIENCE, discard, poll_as_member, send, transact
from tdtstream.cluster.records import Message, Record
from tdtstream.cluster.topics import CommitNote, Offsets

from .sources import Sources

_POLL_MS = 200
_BATCH_BYTES = 16 * 2**20
_RECORDS_PER_POLL = 16
"""A compressed record's size shows only once it is unpacked, so a batch is gathered a few records at a time."""


class Polled(NamedTuple):
    records: list[Record]
    offsets: dict[TopicPartition, int]
    """Where the consumer has moved to since the last commit. Commit markers move it too."""
    group: Any
    """The membership under which they were read."""


class Session:
    """Its methods raise KafkaError or Unavailable."""

    def __init__(self, sources: Sources, worker_id: str) -> None:
        stage, self._sources = sources.stage, sources
        clients, settings = stage.cluster.clients, stage.cluster.settings
        group, session_ms = settings.group(stage.group), int(settings.session_timeout * 1000)
        transaction_ms = max(session_ms, 10_000)
        self._patience = transaction_ms / 2_000
        """Seconds for each step of a commit. The client goes on waiting for a dead broker: a new session does not."""
        self._group: Any = None
        self._committed: dict[TopicPartition, int] = {}
        with ExitStack() as cleanup:
            self.producer = clients.producer(
                client_id=worker_id,
                transactional_id=f"{group}.{worker_id}",
                transaction_timeout_ms=transaction_ms,
                retry_backoff_ms=10,
            )
            cleanup.callback(discard, self.producer)
            self.producer.init_transactions()  # fences this worker's earlier self, and aborts what it left open
            self.consumer = clients.consumer(
                client_id=worker_id,
                group_id=group,
                auto_offset_reset="none",  # the client would skip expired records without a word
                session_timeout_ms=session_ms,
                heartbeat_interval_ms=min(session_ms // 4, 1_000),
                max_poll_interval_ms=120_000,
                **({"partition_assignment_strategy": [_AllToOne()]} if stage.single else {}),
            )
            cleanup.pop_all()
        self.consumer.subscribe(list(sources.names))

    @property
    def committed(self) -> Offsets:
        """How far each of this worker's partitions is read. Those with one number, in several topics, add up."""
        totals: Offsets = {}
        for place, offset in self._committed.items():
            totals[place.partition] = totals.get(place.partition, 0) + offset
        return totals

    def poll(self, most: int) -> Polled | None:
        """None while the group is rebalancing, or the consumer is finding its place."""
        try:
            records = self._gather(most)
        except (NoOffsetForPartitionError, OffsetOutOfRangeError):
            records, self._group = [], None
        # Taken now, not at the commit: an evicted member reports generation -1, which brokers do not check.
        group = self.consumer.group_metadata()
        if group.generation_id <= 0 or group.state != MemberState.STABLE:
            self._group = None
            return None
        if group != self._group:
            self._return_to_commits()
            self._group = group
            return None
        read = {(record.topic, record.partition): record.offset + 1 for record in records}
        offsets = {}
        for place in self.consumer.assignment():
            position = max(self.consumer.position(place, _POLL_MS) or 0, read.get(place, 0))
            if position > self._committed[place]:
                offsets[place] = position
        if offsets:
            self._sources.require_unchanged({place.topic for place in offsets})
        return Polled(records, offsets, group)

    def _gather(self, most: int) -> list[Record]:
        records: list[Record] = []
        size = 0
        while len(records) < most and size < _BATCH_BYTES:
            few = min(most - len(records), _RECORDS_PER_POLL)
            fetched = poll_as_member(self.consumer, 0 if records else _POLL_MS, few)
            if not fetched:
                break
            for part in fetched.values():
                records += part
                size += sum(map(_size, part))
        return records

    def _return_to_commits(self) -> None:
        """The client keeps its place in a partition that it gets again, even if another had it in between."""
        commits = {
            place: self.consumer.committed(place, metadata=True, timeout_ms=PATIENCE * 1000)
            for place in self.consumer.assignment()
        }
        self._committed = {}
        for place, (committed, next_offset) in self._sources.resume(commits).items():
            self.consumer.seek(place, next_offset)
            self._committed[place] = committed

    def rewind(self, polled: Polled) -> None:
        """Let the same records come again."""
        firsts = {TopicPartition(one.topic, one.partition): one.offset for one in reversed(polled.records)}
        for place in firsts.keys() & self.consumer.assignment():
            self.consumer.seek(place, firsts[place])

    def commit(self, polled: Polled, messages: Sequence[Message], seq: int = 0) -> None:
        """Publish the messages and pass the records, both or neither. `seq` is the store's."""
        offsets = {
            place: OffsetAndMetadata(offset, str(CommitNote(seq, self._sources.identities[place.topic])), -1)
            for place, offset in polled.offsets.items()
        }
        # 1. Begin. From here a crash leaves a transaction that the broker aborts.
        self.producer.begin_transaction()
        # 2. Write the messages, unseen by read_committed readers, and hear that each is stored.
        send(self.producer, messages, self._patience)
        # 3. Add the offsets. The broker refuses them if the records' partitions have moved to another worker.
        transact(self.producer, "send_offsets_to_transaction", offsets, polled.group, seconds=self._patience)
        # 4. Commit. If no answer comes, the next session starts from whichever outcome it was.
        transact(self.producer, "begin_commit", seconds=self._patience)
        self._committed |= polled.offsets

    def ends(self) -> dict[TopicPartition, int]:
        """The last stable offsets of this worker's partitions."""
        ends: dict[TopicPartition, int] = self.consumer.end_offsets(self.consumer.assignment(), 15_000)
        return ends

    def close(self) -> None:
        """Abort what is open, so that readers need not wait for it, and leave the group."""
        with suppress(KafkaError):
            transact(self.producer, "begin_abort", seconds=2)
        discard(self.producer)
        with suppress(KafkaError):
            self.consumer.close(autocommit=False, timeout_ms=3_000)


def _size(record: Any) -> int:
    return int(record.serialized_key_size + record.serialized_value_size + record.serialized_header_size)


class _AllToOne(AbstractPartitionAssignor):  # type: ignore[misc]
    """Gives every partition to one member: the one that had them last, so that it need not restore its state."""

    name = "all-to-one"

    def __init__(self) -> None:
        self._active_in = 0
        """The last generation of the group in which this member had the partitions."""

    def metadata(self, topics: set[str]) -> Any:
        return ConsumerProtocolSubscription(0, list(topics), self._active_in.to_bytes(4))

    def assign(self, cluster: Any, members: list[Any]) -> dict[str, Any]:
        active = max(members, key=lambda member: bytes(member.metadata.user_data))
        every = [(name, sorted(cluster.partitions_for_topic(name) or ())) for name in active.metadata.topics]
        return {
            member.member_id: ConsumerProtocolAssignment(0, every if member is active else [], b"")
            for member in members
        }

    def on_assignment(self, assignment: Any, generation: int) -> None:
        if assignment.partitions():
            self._active_in = generation
