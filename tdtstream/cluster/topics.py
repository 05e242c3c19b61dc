"""Create topics, look up offsets and consumer groups, and read topics without joining a group."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from typing import NamedTuple

from kafka import TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import (
    RetriableError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)
from kafka.protocol.consumer import OffsetSpec, OffsetTimestamp
from kafka.structs import OffsetAndMetadata
from tenacity import Retrying, retry, retry_if_exception_type, retry_if_result, stop_after_delay, wait_fixed

from tdtstream.cluster.clients import PATIENCE, Client, Clients
from tdtstream.cluster.records import MAX_RECORD_BYTES, Record
from tdtstream.cluster.saved_offsets import Commits, SavedOffsets
from tdtstream.cluster.settings import DAY_MS, TOPICS
from tdtstream.core.errors import Unavailable

_PARTITIONED = ("stories", "vectors", "decisions")
_PARTITIONED_LIKE = {
    "canaries": "stories",
    "developments": "decisions",
    "develop-retractions": "decisions",
    "develop-state": "decisions",
}
"""These have as many partitions as another topic, which may be the user's own. All other topics have one."""

Offsets = dict[int, int]
"""An offset for each partition."""


class CommitNote(NamedTuple):
    """The metadata that a worker stores with each offset that it commits."""

    seq: int = 0
    """The store's seq at the commit. It shows later whether a restarted Redis has lost stories."""
    topic_identity: str = ""
    """The topic's id. It shows whether the offset belongs to a topic that has since been deleted."""

    @classmethod
    def read(cls, metadata: str | None) -> "CommitNote":
        seq, _, identity = (metadata or "").partition(" ")
        return cls(int(seq), identity) if seq.isdecimal() else cls()

    def __str__(self) -> str:
        return f"{self.seq} {self.topic_identity}"


def is_of_topic(commit: OffsetAndMetadata | None, identity: str) -> bool:
    """False if there is no commit, or it was made on an earlier topic of the same name."""
    return commit is not None and CommitNote.read(commit.metadata).topic_identity in ("", identity)


class TopicLimits(NamedTuple):
    retention_seconds: float
    record_bytes: int


class Topics:
    """Wraps an admin client. Topics are named by the short names in settings.TOPICS. Any call may raise Unavailable."""

    def __init__(self, clients: Clients, admin: Client, saved: SavedOffsets) -> None:
        self._saved = saved
        self._clients, self._admin, self._settings = clients, admin, clients.settings
        self._known_to_all: dict[str, float] = {}
        """For each topic that was made here, the time by which every broker should have heard of it."""

    def _describe(self, name: str) -> Client:
        def describe() -> Client:
            (topic,) = _settled(self._admin.describe_topics, [self._settings.topic(name)])
            if topic["error_code"] not in (0, UnknownTopicOrPartitionError.errno):
                raise for_code(topic["error_code"])(topic["name"])
            return topic

        def is_not_known_yet(topic: Client) -> bool:
            return not topic["partitions"] and time.monotonic() < self._known_to_all.get(name, 0)

        return Retrying(retry=retry_if_result(is_not_known_yet), wait=wait_fixed(0.1))(describe)

    def partitions(self, name: str) -> list[int]:
        """The topic's partition numbers. The list is empty if there is no such topic."""
        return sorted(partition["partition_index"] for partition in self._describe(name)["partitions"])

    def identity(self, name: str) -> str:
        """Kafka's id for the topic, which changes if the topic is deleted and recreated. Empty before Kafka 2.8."""
        topic = self._describe(name)
        if not topic["partitions"]:
            raise self._missing(name)
        return str(topic.get("topic_id") or "")

    def require(self, name: str) -> list[TopicPartition]:
        if not (partitions := self.partitions(name)):
            raise self._missing(name)
        return [TopicPartition(self._settings.topic(name), partition) for partition in partitions]

    def _missing(self, name: str) -> Unavailable:
        topic = self._settings.topic(name)
        return Unavailable(f"Kafka at {self._settings.kafka} has no topic {topic}: run `tdtstream init`")

    def create_missing(self, partitions: int, replication: int | None, say: Callable[[str], None]) -> None:
        """Create the topics that do not exist. Those that an upgrade adds are replicated like the events topic."""
        if not replication and (existing := self._describe("events")["partitions"]):
            replication = len(existing[0]["replica_nodes"])
        for name in TOPICS:
            if not self.partitions(name):
                count = partitions if name in _PARTITIONED else 1
                if name in _PARTITIONED_LIKE:
                    count = len(self.require(_PARTITIONED_LIKE[name]))
                for warning in self.create(name, count, replication):
                    say(f"warning: {warning}")
                self.require(name)  # waits for a broker that has not heard of it yet
                say(f"made the topic {self._settings.topic(name)}")

    def create(self, name: str, partitions: int, replication: int | None) -> list[str]:
        """Create a topic, unless it exists. Return a warning for each setting that Kafka refused.

        Hosted brokers often fix or cap some settings. Only compaction is essential.
        """
        topic = self._settings.topic(name)
        copies = replication or min(3, len(self._admin.describe_cluster()["brokers"]))
        wanted = TOPICS[name] | {
            "max.message.bytes": MAX_RECORD_BYTES,
            "min.insync.replicas": (copies + 1) // 2,
        }

        def refusal(configs: Mapping[str, object], *, trial: bool) -> str | None:
            layout = {
                "num_partitions": partitions,
                "replication_factor": copies,
                "configs": {setting: str(value) for setting, value in configs.items()},
            }
            answer = self._admin.create_topics({topic: layout}, validate_only=trial, raise_errors=False)
            (made,) = answer["topics"]
            if made["error_code"] in (0, TopicAlreadyExistsError.errno):
                return None
            return str(made["error_message"] or for_code(made["error_code"]).__name__)

        warnings = []
        if cause := refusal(wanted, trial=False):
            taken = {setting: value for setting, value in wanted.items() if setting == "cleanup.policy"}
            if refusal(taken, trial=True):
                raise Unavailable(f"Kafka would not make the topic {topic}: {cause}")
            for setting, value in wanted.items():
                if cause := refusal(taken | {setting: value}, trial=True):
                    warnings.append(f"{topic} has the broker's own {setting}, and not {value}: {cause}")
                else:
                    taken[setting] = value
            if cause := refusal(taken, trial=False):
                raise Unavailable(f"Kafka would not make the topic {topic}: {cause}")
        self._admin.wait_for_topics([topic], PATIENCE * 1000)
        self._known_to_all[name] = time.monotonic() + PATIENCE / 3
        return warnings

    def limits(self, name: str) -> TopicLimits:
        """A topic's retention and record size. Kafka's defaults are assumed if this user may not see its settings."""
        topic = self._settings.topic(name)
        configs = self._admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        values = {setting: about["value"] for setting, about in configs["topic"][topic].items()}
        retention = int(values.get("retention.ms", 7 * DAY_MS))
        return TopicLimits(
            float("inf") if retention < 0 else retention / 1000,
            min(int(values.get("max.message.bytes", 2**20)), MAX_RECORD_BYTES),
        )

    def starts(self, name: str) -> Offsets:
        return self._offsets(name, OffsetSpec.EARLIEST)

    def ends(self, name: str) -> Offsets:
        """The end offsets, including records in transactions that are still open."""
        return self._offsets(name, OffsetSpec.LATEST)

    def at(self, name: str, when: datetime) -> Offsets:
        ends, found = (
            self.ends(name),
            self._offsets(name, OffsetTimestamp(max(0, int(when.timestamp() * 1000)))),
        )
        return {partition: ends[partition] if offset < 0 else offset for partition, offset in found.items()}

    def _offsets(self, name: str, which: object) -> Offsets:
        found = _settled(self._admin.list_partition_offsets, dict.fromkeys(self.require(name), which))
        return {place.partition: about.offset for place, about in found.items()}

    def committed(self, stage: str, name: str) -> Offsets:
        """A stage's committed offsets, for the partitions where it has any."""
        return {place.partition: commit.offset for place, commit in self._commits(stage, name).items()}

    def _commits(self, stage: str, name: str) -> Commits:
        group = self._settings.group(stage)
        found = _settled(self._admin.list_group_offsets, {group: self.require(name)})[group]
        return self.or_saved(stage, name, found)

    def or_saved(
        self, stage: str, name: str, found: Mapping[TopicPartition, OffsetAndMetadata | None]
    ) -> Commits:
        """Return the commits that Kafka has for a topic, with the saved copy of each one that it has forgotten."""
        commits = {place: commit for place, commit in found.items() if commit and commit.offset >= 0}
        missing = found.keys() - commits.keys()
        saved = self._saved.read(stage) if missing else {}
        if forgotten := missing & saved.keys():
            identity = self.identity(name)
            commits |= {place: saved[place] for place in forgotten if is_of_topic(saved[place], identity)}
        return commits

    def save_offsets(self, stage: str) -> None:
        """Copy a stage's committed offsets to where Kafka does not expire them."""
        group, names = self._settings.group(stage), {self._settings.topic(name): name for name in TOPICS}
        commits = {}
        for place, commit in _settled(self._admin.list_group_offsets, {group: None})[group].items():
            if place.topic in names and commit.offset >= 0:
                note = CommitNote.read(commit.metadata)
                identity = note.topic_identity or self.identity(names[place.topic])
                commits[place] = OffsetAndMetadata(commit.offset, str(CommitNote(note.seq, identity)), -1)
        self._saved.update(stage, commits)

    def finally_committed(self, stage: str, name: str) -> Offsets:
        """Like `committed`, but first waits for the stage's open transactions to end."""
        identity = self.identity(name)
        with closing(self._clients.consumer(group_id=self._settings.group(stage))) as consumer:
            commits = {
                place: consumer.committed(place, metadata=True, timeout_ms=PATIENCE * 1000)
                for place in self.require(name)
            }
        commits = self.or_saved(stage, name, commits)
        return {
            at.partition: commit.offset for at, commit in commits.items() if is_of_topic(commit, identity)
        }

    def committed_seq(self) -> int:
        """A seq that the store had reached when ingest last committed. No vector has a later one."""
        if not self.partitions("stories"):
            return 0
        commits = self._commits("ingest", "stories").values()
        return max((CommitNote.read(commit.metadata).seq for commit in commits), default=0)

    def unread_from(self, stage: str, name: str) -> Offsets:
        """The offsets from which the stage would resume."""
        committed = self.committed(stage, name)
        return {at: max(start, committed.get(at, 0)) for at, start in self.starts(name).items()}

    def stages(self) -> set[str]:
        """The stages that have a consumer group: those that have a worker, or had one recently."""
        prefix = self._settings.group("")
        groups = (group["group_id"] for group in _settled(self._admin.list_groups))
        return {group.removeprefix(prefix) for group in groups if group.startswith(prefix)}

    def commit(self, stage: str, name: str, offsets: Mapping[int, int]) -> None:
        """Set a stage's offsets. This does nothing while the stage has workers."""
        topic = self._settings.topic(name)
        places = {
            TopicPartition(topic, at): OffsetAndMetadata(offset, "", -1) for at, offset in offsets.items()
        }

        def alter() -> None:
            for error in self._admin.alter_group_offsets(self._settings.group(stage), places).values():
                if error.errno and not self.workers(stage):
                    raise error(topic)

        _settled(alter)
        self.save_offsets(stage)

    def workers(self, stage: str) -> list[str]:
        group = self._settings.group(stage)
        return sorted(
            member["client_id"] for member in _settled(self._admin.describe_groups, [group])[group]["members"]
        )

    def read(self, name: str, starts: Offsets, ends: Offsets) -> Iterator[Record]:
        """The committed records between two sets of offsets."""
        ends = {partition: end for partition, end in ends.items() if starts[partition] < end}
        if not ends:
            return
        with self.reader(name, {partition: starts[partition] for partition in ends}) as consumer:
            heard = time.monotonic()
            while unread := [at for at in consumer.assignment() if not _reached(consumer, at, ends)]:
                consumer.pause(*consumer.assignment().difference(unread))
                for place, records in consumer.poll(100).items():
                    yield from (record for record in records if record.offset < ends[place.partition])
                    heard = time.monotonic()
                if time.monotonic() - heard > PATIENCE:
                    raise Unavailable(f"Kafka sent nothing more of {unread[0].topic} for {PATIENCE} seconds")

    @contextmanager
    def reader(self, name: str, starts: Offsets) -> Iterator[Client]:
        topic = self._settings.topic(name)
        with closing(self._clients.consumer()) as consumer:
            consumer.assign([TopicPartition(topic, partition) for partition in starts])
            for partition, offset in starts.items():
                consumer.seek(TopicPartition(topic, partition), offset)
            yield consumer


@retry(
    retry=retry_if_exception_type(RetriableError),
    stop=stop_after_delay(PATIENCE / 3),
    wait=wait_fixed(0.1),
    reraise=True,
)
def _settled(request: Callable[..., Client], *arguments: object) -> Client:
    """Make a request, with retries: a new broker takes a moment to elect leaders and to load its groups."""
    return request(*arguments)


def _reached(consumer: Client, place: TopicPartition, ends: Offsets) -> bool:
    return bool((consumer.position(place, PATIENCE * 1000) or 0) >= ends[place.partition])
