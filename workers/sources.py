"""A worker's input topics: find the offsets to resume from, and report records that were lost before being read."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from kafka import TopicPartition
from kafka.structs import OffsetAndMetadata

from tdtstream.cluster.topics import Topics, is_of_topic
from tdtstream.core.errors import Unavailable
from tdtstream.stores import losses

from .stage import Stage

Start = Literal["earliest", "latest"] | datetime

_IDENTITIES = "topic-identities"
"""A kind of document. For each group and topic, it holds the topic's id as the group last saw it."""


class Resumed(NamedTuple):
    committed: int
    next_offset: int
    """Later than `committed` if records have expired, or another group has processed them."""


class Sources:
    """A stage's input topics, as they are when a session begins. Any call may raise KafkaError or Unavailable."""

    def __init__(self, stage: Stage, topics: Topics, start: Start = "earliest") -> None:
        self.stage, self._topics = stage, topics
        self._documents = stage.cluster.documents
        read = (stage.source, *stage.also_reads)
        self.names = {stage.cluster.settings.topic(name): name for name in read}
        """The short name of each topic, by its real one."""
        self.identities = {topic: topics.identity(name) for topic, name in self.names.items()}
        recreated = [name for name in read if name != "canaries" and self.check_identity(name)]
        if start != "earliest" and not recreated and not topics.committed(stage.group, stage.source):
            first = topics.ends(stage.source) if start == "latest" else topics.at(stage.source, start)
            topics.commit(stage.group, stage.source, first)

    def check_identity(self, name: str) -> bool:
        """Return whether a topic was deleted and recreated since this stage first read it, and record the loss.

        Kafka deletes a group's offsets along with the topic, so the topic's earlier id is kept in a document.
        """
        topic, identity = self.stage.cluster.settings.topic(name), self._topics.identity(name)
        document = f"{self.stage.group}/{topic}"
        latest, *earlier = (self._documents.get(_IDENTITIES, document) or b"").decode().split(" ")
        if latest != identity:
            earlier = [latest] if latest else []
            if earlier:
                self._record_loss(
                    name, None, f"{topic} was deleted and made again, with any that were unread", identity
                )
            self._documents.put(_IDENTITIES, document, " ".join([identity, *earlier]).encode())
        return bool(earlier)

    def require_unchanged(self, topics: Iterable[str]) -> None:
        """Raise if a topic was recreated. The consumer would keep its old offsets, and skip the first new records."""
        for topic in topics:
            if self._topics.identity(self.names[topic]) != self.identities[topic]:
                raise Unavailable(f"{topic} was deleted and made again")

    def resume(
        self, commits: Mapping[TopicPartition, OffsetAndMetadata | None]
    ) -> dict[TopicPartition, Resumed]:
        """Return the offset to resume from in each partition. Records that expired unread are recorded as a loss."""
        resumed, done_by_others = {}, self.stage.take_over(self._topics)
        for topic in {place.topic for place in commits}:
            name = self.names[topic]
            starts, ends = self._topics.starts(name), self._topics.ends(name)
            of_topic = {place: commit for place, commit in commits.items() if place.topic == topic}
            known = self._topics.or_saved(self.stage.group, name, of_topic)
            for place in of_topic:
                commit, start = known.get(place), starts[place.partition]
                committed = commit.offset if commit and is_of_topic(commit, self.identities[topic]) else 0
                offset = max(committed, done_by_others.get(place.partition, 0))
                key = f"{self.identities[topic]}/{place.partition}/{offset}"
                if offset > ends[place.partition]:
                    self._record_loss(name, None, f"Kafka lost the end of {topic}, which is read again", key)
                    committed = offset = 0
                elif (
                    offset < start
                    and name != "canaries"
                    and (commit or offset or self.stage.needs_every_record())
                ):
                    count = start - offset if commit or offset else None
                    self._record_loss(name, count, f"they expired from {topic} before they were read", key)
                resumed[place] = Resumed(committed, max(offset, start))
        return resumed

    def _record_loss(self, name: str, count: int | None, why: str, key: str) -> None:
        kind = "stories" if name in ("stories", "vectors") else "records"
        losses.note(self._documents, kind, self.stage.group, count, why, key=key)
