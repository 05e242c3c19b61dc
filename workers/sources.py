"""The topics that a worker reads: where it goes on in each, and what was lost there before it could read it."""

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
"""The kind of document that holds, for a group and a topic, the identity that the topic last had."""


class Resumed(NamedTuple):
    committed: int
    next_offset: int
    """Later than `committed` if records have expired, or another group has dealt with them."""


class Sources:
    """As they stand when a session begins. Any call may raise KafkaError or Unavailable."""

    def __init__(self, stage: Stage, topics: Topics, start: Start = "earliest") -> None:
        self.stage, self._topics = stage, topics
        self._documents = stage.cluster.documents
        read = (stage.source, *stage.also_reads)
        self.names = {stage.cluster.settings.topic(name): name for name in read}
        """The short name of each topic, by its real one."""
        self.identities = {topic: topics.identity(name) for topic, name in self.names.items()}
        made_again = [name for name in read if name != "canaries" and self.check_identity(name)]
        if start != "earliest" and not made_again and not topics.committed(stage.group, stage.source):
            first = topics.ends(stage.source) if start == "latest" else topics.at(stage.source, start)
            topics.commit(stage.group, stage.source, first)

    def check_identity(self, name: str) -> bool:
        """Return whether a topic was deleted and made again since this stage first read it, and note the loss.

        Kafka deletes a group's offsets with the topic, so only a document can tell.
        """
        topic, identity = self.stage.cluster.settings.topic(name), self._topics.identity(name)
        document = f"{self.stage.group}/{topic}"
        latest, *earlier = (self._documents.get(_IDENTITIES, document) or b"").decode().split(" ")
        if latest != identity:
            earlier = [latest] if latest else []
            if earlier:
                self._note(
                    name, None, f"{topic} was deleted and made again, with any that were unread", identity
                )
            self._documents.put(_IDENTITIES, document, " ".join([identity, *earlier]).encode())
        return bool(earlier)

    def require_unchanged(self, topics: Iterable[str]) -> None:
        """The consumer would keep its old offsets in a new topic of the same name, and skip its first records."""
        for topic in topics:
            if self._topics.identity(self.names[topic]) != self.identities[topic]:
                raise Unavailable(f"{topic} was deleted and made again")

    def resume(
        self, commits: Mapping[TopicPartition, OffsetAndMetadata | None]
    ) -> dict[TopicPartition, Resumed]:
        """Where to go on in each partition. What expired before that is noted as lost."""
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
                    self._note(name, None, f"Kafka lost the end of {topic}, which is read again", key)
                    committed = offset = 0
                elif (
                    offset < start
                    and name != "canaries"
                    and (commit or offset or self.stage.reads_from_the_first())
                ):
                    count = start - offset if commit or offset else None
                    self._note(name, count, f"they expired from {topic} before they were read", key)
                resumed[place] = Resumed(committed, max(offset, start))
        return resumed

    def _note(self, name: str, count: int | None, why: str, key: str) -> None:
        kind = "stories" if name in ("stories", "vectors") else "records"
        losses.note(self._documents, kind, self.stage.group, count, why, key=key)
