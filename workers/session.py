"""A worker's Kafka consumer and transactional producer. After any error, the loop replaces the whole session."""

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
"""A record's size is known only after decompression. Polling a few at a time keeps a batch near _BATCH_BYTES."""


class Polled(NamedTuple):
    records: list[Record]
    offsets: dict[TopicPartition, int]
    """The offsets to commit, for the partitions that have advanced. Transaction markers advance them too."""
    group: Any
    """The consumer's group metadata at the time of the poll."""


class Session:
    """Its methods raise KafkaError or Unavailable."""

    def __init__(self, sources: Sources, worker_id: str) -> None:
        stage, self._sources = sources.stage, sources
        clients, settings = stage.cluster.clients, stage.cluster.settings
        group, session_ms = settings.group(stage.group), int(settings.session_timeout * 1000)
        transaction_ms = max(session_ms, 10_000)
        self._step_timeout = transaction_ms / 2_000
        """Seconds for each step of a commit. The client would wait for a dead broker for ever."""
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
            self.producer.init_transactions()  # fences earlier producers with this id, and aborts their transactions
            self.consumer = clients.consumer(
                client_id=worker_id,
                group_id=group,
                auto_offset_reset="none",  # the client would skip expired records silently
                session_timeout_ms=session_ms,
                heartbeat_interval_ms=min(session_ms // 4, 1_000),
                max_poll_interval_ms=120_000,
                **({"partition_assignment_strategy": [_SingleActiveAssignor()]} if stage.single else {}),
            )
            cleanup.pop_all()
        self.consumer.subscribe(list(sources.names))

    @property
    def committed(self) -> Offsets:
        """The committed offsets by partition number, summed over the topics that the stage reads."""
        totals: Offsets = {}
        for place, offset in self._committed.items():
            totals[place.partition] = totals.get(place.partition, 0) + offset
        return totals

    def poll(self, most: int) -> Polled | None:
        """Fetch up to `most` records. Returns None while the group rebalances, or the consumer seeks its offsets."""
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
            self._seek_to_commits()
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

    def _seek_to_commits(self) -> None:
        """Seek after a rebalance. The client would keep its old position, even if another worker has read further."""
        commits = {
            place: self.consumer.committed(place, metadata=True, timeout_ms=PATIENCE * 1000)
            for place in self.consumer.assignment()
        }
        self._committed = {}
        for place, (committed, next_offset) in self._sources.resume(commits).items():
            self.consumer.seek(place, next_offset)
            self._committed[place] = committed

    def rewind(self, polled: Polled) -> None:
        """Seek back, so that the next poll returns the same records."""
        firsts = {TopicPartition(one.topic, one.partition): one.offset for one in reversed(polled.records)}
        for place in firsts.keys() & self.consumer.assignment():
            self.consumer.seek(place, firsts[place])

    def commit(self, polled: Polled, messages: Sequence[Message], seq: int = 0) -> None:
        """Publish the messages and commit the offsets in one transaction. `seq` is the store's latest story number."""
        offsets = {
            place: OffsetAndMetadata(offset, str(CommitNote(seq, self._sources.identities[place.topic])), -1)
            for place, offset in polled.offsets.items()
        }
        # 1. Begin. From here a crash leaves a transaction that the broker aborts.
        self.producer.begin_transaction()
        # 2. Write the messages, still hidden from read_committed readers, and wait for each acknowledgement.
        send(self.producer, messages, self._step_timeout)
        # 3. Add the offsets. The broker refuses them if the records' partitions have moved to another worker.
        transact(
            self.producer, "send_offsets_to_transaction", offsets, polled.group, seconds=self._step_timeout
        )
        # 4. Commit. If no answer comes, the next session learns the outcome from the committed offsets.
        transact(self.producer, "begin_commit", seconds=self._step_timeout)
        self._committed |= polled.offsets

    def ends(self) -> dict[TopicPartition, int]:
        """The last stable offsets of this worker's partitions."""
        ends: dict[TopicPartition, int] = self.consumer.end_offsets(self.consumer.assignment(), 15_000)
        return ends

    def close(self) -> None:
        """Abort any open transaction, so that readers need not wait for it, and leave the group."""
        with suppress(KafkaError):
            transact(self.producer, "begin_abort", seconds=2)
        discard(self.producer)
        with suppress(KafkaError):
            self.consumer.close(autocommit=False, timeout_ms=3_000)


def _size(record: Any) -> int:
    return int(record.serialized_key_size + record.serialized_value_size + record.serialized_header_size)


class _SingleActiveAssignor(AbstractPartitionAssignor):  # type: ignore[misc]
    """Assigns all partitions to one member. It prefers the last active member, which need not restore its state."""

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
