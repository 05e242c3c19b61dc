"""One membership of a consumer group, with its transactional producer. After any fault it is thrown away."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.structs import MemberState, OffsetAndMetadata

from tdtstream.cluster.clients import PATIENCE, Clients, discard, poll_as_member, send
from tdtstream.cluster.records import Message, Record

_POLL_MS = 200


class Polled(NamedTuple):
    records: list[Record]
    offsets: dict[TopicPartition, int]
    """Where the consumer has moved to since the last commit. Commit markers move it too."""
    group: Any
    """The membership under which they were read."""


class Session:
    """Its methods raise KafkaError. Use it from the main thread."""

    def __init__(self, clients: Clients, stage: str, source: str, worker_id: str) -> None:
        settings = clients.settings
        group, session_ms = settings.group(stage), int(settings.session_timeout * 1000)
        self._group: Any = None
        self._committed: dict[TopicPartition, int] = {}
        with ExitStack() as cleanup:
            self.producer = clients.producer(
                client_id=worker_id,
                transactional_id=f"{group}.{worker_id}",
                transaction_timeout_ms=max(session_ms, 10_000),
                retry_backoff_ms=10,
            )
            cleanup.callback(discard, self.producer)
            self.producer.init_transactions()  # fences this worker's earlier self, and aborts what it left open
            self.consumer = clients.consumer(
                client_id=worker_id,
                group_id=group,
                session_timeout_ms=session_ms,
                heartbeat_interval_ms=min(session_ms // 4, 1_000),
                max_poll_interval_ms=120_000,
            )
            cleanup.pop_all()
        self.consumer.subscribe([settings.topic(source)])

    def poll(self, most: int) -> Polled | None:
        """None while the group is rebalancing."""
        fetched = poll_as_member(self.consumer, _POLL_MS, most)
        # Taken now, not at the commit: an evicted member reports generation -1, which brokers do not check.
        group = self.consumer.group_metadata()
        if group.generation_id <= 0 or group.state != MemberState.STABLE:
            self._group = None
            return None
        if group != self._group:
            self._return_to_commits()
            self._group = group
            return None
        offsets = {}
        for place in self.consumer.assignment():
            position = self.consumer.position(place, _POLL_MS)
            if place in fetched:
                offsets[place] = max(position or 0, fetched[place][-1].offset + 1)
            elif position is not None and position != self._committed.get(place):
                offsets[place] = position
        return Polled([record for records in fetched.values() for record in records], offsets, group)

    def _return_to_commits(self) -> None:
        """The client keeps its place in a partition that it gets again, even if another had it in between."""
        self._committed = {}
        for place in self.consumer.assignment():
            offset = self.consumer.committed(place, timeout_ms=PATIENCE * 1000)
            if offset is None:
                self.consumer.seek_to_beginning(place)
            else:
                self.consumer.seek(place, offset)
                self._committed[place] = offset

    def rewind(self, polled: Polled) -> None:
        """Let the same records come again."""
        firsts = {TopicPartition(one.topic, one.partition): one.offset for one in reversed(polled.records)}
        for place in firsts.keys() & self.consumer.assignment():
            self.consumer.seek(place, firsts[place])

    def commit(self, polled: Polled, messages: Sequence[Message], seq: int = 0) -> None:
        """Publish the messages and pass the records, both or neither.

        The store's seq is kept with the offsets, to show later whether a restarted Redis has gone back.
        """
        offsets = {place: OffsetAndMetadata(offset, str(seq), -1) for place, offset in polled.offsets.items()}
        with _deadline(PATIENCE):
            # 1. Begin. From here a crash leaves a transaction that the broker aborts.
            self.producer.begin_transaction()
            # 2. Write the messages, unseen by read_committed readers, and hear that each is stored.
            send(self.producer, messages)
            # 3. Add the offsets. The broker refuses them if the records' partitions have moved to another worker.
            self.producer.send_offsets_to_transaction(offsets, polled.group)
            # 4. Commit. If no answer comes, the next session starts from whichever outcome it was.
            self.producer.commit_transaction()
        self._committed |= polled.offsets

    def ends(self) -> dict[TopicPartition, int]:
        """The last stable offsets of this worker's partitions."""
        ends: dict[TopicPartition, int] = self.consumer.end_offsets(self.consumer.assignment(), 5_000)
        return ends

    def close(self) -> None:
        """Abort what is open, so that readers need not wait for it, and leave the group."""
        with suppress(KafkaError), _deadline(2):
            self.producer.abort_transaction()
        discard(self.producer)
        with suppress(KafkaError), _deadline(10):
            self.consumer.close(autocommit=False, timeout_ms=3_000)


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """The client's transactional calls take no time-out, and would wait for a lost broker for ever."""

    def expire(*_: object) -> None:
        raise KafkaTimeoutError(f"no answer within {seconds} seconds")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
