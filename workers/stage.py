"""What a worker does with each batch. The loop does all the rest."""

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
    """Records in, messages out. Nothing is sent, counted or logged unless the whole batch is committed."""

    def __init__(self, stage: "Stage", records: Sequence[Record], size_limits: Mapping[str, int]) -> None:
        self.records = records
        self.messages: list[Message] = []
        self.after_commit: list[Callable[[], object]] = []
        self._stage, self._size_limits = stage, size_limits
        self._rejected: set[tuple[str, int, int]] = set()

    def read(self, decode: Callable[[Record], T | None], *topics: str) -> Iterator[tuple[Record, T]]:
        """Each record, of these topics or else of all, with its content.

        BadInput makes it a dead letter, and None passes over it.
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
        """Return whether it fits on its topic. If not, the record that led to it is a dead letter."""
        size, limit = message.size, self._size_limits[message.topic]
        if size + FRAMING_BYTES > limit:
            self.reject(cause, f"it gives a record of {size} bytes, and {message.topic} takes up to {limit}")
            return False
        self.messages.append(message)
        return True

    def reject(self, record: Record, reason: str) -> None:
        """Make it a dead letter, once."""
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
    """Subclass it, and give it to `Loop`. Topics go by their short names."""

    name: ClassVar[str]
    source: ClassVar[str]
    also_reads: ClassVar[tuple[str, ...]] = ()
    """Further topics. There is no order between two topics."""
    targets: ClassVar[tuple[str, ...]] = ()
    single: ClassVar[bool] = False
    """One worker holds every partition, and the others stand by."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.group = self.name
        """Its consumer group, without the namespace."""

    def prepare(self) -> None:
        """Do slow set-up here: it runs before the worker is ready, and again if the store is made anew or restarts."""

    def reads_from_the_first(self) -> bool:
        """Whether a record that expired before the stage first ran counts as lost."""
        return False

    def stands_aside(self, topics: Topics) -> str | None:
        """Why the worker must not join its group yet, if it must not."""
        return None

    def take_over(self, topics: Topics) -> Offsets:
        """Called each time the worker gets partitions. Return how far on its source other groups did its work."""
        return {}

    def fan_out(self) -> int:
        """How many messages a record may give, where that is known before it is handled."""
        return 1

    def handle(self, batch: Batch) -> None:
        """Also called with no records, a few times a second, while the topic is quiet.

        The same records come again after Unavailable or Emptied, or a crash: whatever this writes outside
        Kafka must bear repeating. Any other exception stops the worker, with nothing committed.
        """
        raise NotImplementedError
