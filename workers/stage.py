"""The base class of the stages, and the batch that a stage processes. `Loop` does everything else."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, TypeVar

from prometheus_client import Counter

from tdtstream.cluster import Cluster
from tdtstream.cluster.records import FRAMING_BYTES, Message, Record, dead_letter_message
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.errors import BadInput

from . import metrics

T = TypeVar("T")

log = logging.getLogger(__name__)


class Batch:
    """The input records of one transaction, and the messages that the stage produces from them.

    Nothing is sent, counted or logged unless the whole batch is committed.
    """

    def __init__(self, stage: "Stage", records: Sequence[Record], size_limits: Mapping[str, int]) -> None:
        self.records = records
        self.messages: list[Message] = []
        self.after_commit: list[Callable[[], object]] = []
        self._stage, self._size_limits = stage, size_limits
        self._rejected: set[tuple[str, int, int]] = set()

    def read(self, decode: Callable[[Record], T | None], *topics: str) -> Iterator[tuple[Record, T]]:
        """Yield each record with its decoded content. If topics are named, only their records are read.

        If `decode` raises BadInput, the record becomes a dead letter. If it returns None, the record is skipped.
        """
        wanted = {self._stage.cluster.settings.topic(name) for name in topics}
        for record in self.records:
            if wanted and record.topic not in wanted:
                continue
            try:
                content = decode(record)
            except BadInput as error:
                self.reject(record, str(error))
            else:
                if content is not None:
                    yield record, content

    def send(self, cause: Record, message: Message) -> bool:
        """Queue a message. If it is too large for its topic, make `cause` a dead letter instead, and return False."""
        size, limit = message.size, self._size_limits[message.topic]
        if size + FRAMING_BYTES > limit:
            self.reject(cause, f"it gives a record of {size} bytes, and {message.topic} takes up to {limit}")
            return False
        self.messages.append(message)
        return True

    def reject(self, record: Record, reason: str) -> None:
        """Make a record a dead letter, unless it is one already."""
        if (record.topic, record.partition, record.offset) in self._rejected:
            return
        self._rejected.add((record.topic, record.partition, record.offset))
        self.messages.append(
            dead_letter_message(self._stage.cluster.settings, self._stage.name, record, reason)
        )
        place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        self.after_commit.append(lambda: log.warning("dead letter", extra={"reason": reason, **place}))
        self.count(metrics.DEAD_LETTERS, 1)

    def count(self, counter: Counter, amount: int, *labels: str) -> None:
        self.after_commit.append(lambda: counter.labels(self._stage.name, *labels).inc(amount))


class Stage:
    """One step of the service. Subclass it, and pass an instance to `Loop`. Topic names omit the namespace."""

    name: ClassVar[str]
    source: ClassVar[str]
    also_reads: ClassVar[tuple[str, ...]] = ()
    """Further topics. There is no order between two topics."""
    targets: ClassVar[tuple[str, ...]] = ()
    single: ClassVar[bool] = False
    """If true, one worker holds every partition, and the other workers stand by."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.group = self.name
        """Its consumer group, without the namespace."""

    def prepare(self) -> None:
        """Do any slow set-up. This runs before the worker is ready, and again if Redis restarts or is rebuilt."""

    def needs_every_record(self) -> bool:
        """Return whether a record that expired before the stage first ran counts as lost."""
        return False

    def reason_to_wait(self, topics: Topics) -> str | None:
        """Return why the worker must not join its consumer group yet, or None if it may join."""
        return None

    def take_over(self, topics: Topics) -> Offsets:
        """Return the offsets up to which other groups have done this stage's work. Called after each rebalance."""
        return {}

    def fan_out(self) -> int:
        """Return how many messages one record is expected to produce. The loop uses it to size batches."""
        return 1

    def handle(self, batch: Batch) -> None:
        """Process a batch. While the topic is quiet, this is called with no records a few times a second.

        After Unavailable, Emptied or a crash, the same records are delivered again, so any write outside
        Kafka must be idempotent. Any other exception stops the worker, with nothing committed.
        """
        raise NotImplementedError
