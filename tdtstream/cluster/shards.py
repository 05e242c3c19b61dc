"""Dividing the events among groups of scorers, and changing the number of groups.

Each shard is a consumer group that reads every vector. Its committed offsets say how far its events are decided.
All scorers that work at one time must use the same shard count. When the count changes, the new groups start where the
slowest old group stopped, and skip each decision that the event's old group had already published.
"""

from typing import NamedTuple

import xxhash

from tdtstream.cluster.documents import TopicDocuments
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.errors import Unavailable

_COUNTS = "shard-counts"
"""A kind of document. There is one for each shard count above 1 that scorers have ever used, named after that count."""


class Shard(NamedTuple):
    number: int = 0
    of: int = 1

    @property
    def group(self) -> str:
        return "score" if self.of == 1 else f"score-{self.number}-of-{self.of}"

    @property
    def command(self) -> str:
        return "score" if self.of == 1 else f"score --shards {self.of} --shard {self.number}"

    def holds(self, name: str) -> bool:
        """`name` is an event's id or, for a decision that has no event, its story's."""
        return self.of == 1 or shard_of(name, self.of) == self


UNSHARDED = Shard()


def shard_of(name: str, count: int) -> Shard:
    return Shard(xxhash.xxh3_64_intdigest(name.encode()) % count, count)


def shards(count: int) -> list[Shard]:
    return [Shard(number, count) for number in range(count)]


class Progress:
    """How far on the vectors topic some shards have committed."""

    def __init__(self, committed: dict[Shard, Offsets]) -> None:
        self._committed = committed
        self._counts = {shard.of for shard in committed}

    def decided(self, name: str, partition: int, offset: int) -> bool:
        """Whether the shard that held this name, under any shard count, has passed the record."""
        return any(
            offset < self._committed[shard_of(name, count)].get(partition, 0) for count in self._counts
        )

    def passed(self, partition: int, offset: int) -> bool:
        """Whether any shard has passed the record."""
        return any(offset < offsets.get(partition, 0) for offsets in self._committed.values())

    def complete(self) -> Offsets:
        """The offsets before which every event is decided."""
        partitions = {partition for offsets in self._committed.values() for partition in offsets}
        return {
            partition: max(
                min(self._committed[shard].get(partition, 0) for shard in shards(each))
                for each in self._counts
            )
            for partition in partitions
        }


class Sharding:
    """Any call may raise KafkaError or Unavailable."""

    def __init__(self, documents: TopicDocuments, topics: Topics) -> None:
        self._documents, self._topics = documents, topics

    def _all(self) -> list[Shard]:
        counts = {1, *map(int, self._documents.latest(_COUNTS))}
        return [shard for count in sorted(counts) for shard in shards(count)]

    def announce(self, count: int) -> None:
        """Record a shard count before joining a group, so that scorers with another count know to look for it."""
        if Shard(0, count) not in self._all():
            self._documents.put(_COUNTS, str(count), b"")

    def rival(self, count: int) -> Shard | None:
        """A shard that has a running worker and a different shard count, if there is one."""
        return next((one for one in self._all() if one.of != count and self._topics.workers(one.group)), None)

    def take_over(self, count: int) -> Progress:
        """Return the progress made under other shard counts. Call it after each join of a group, before working.

        Every scorer joins first and looks for rivals afterwards, so of two with different counts, at least one
        sees the other.
        """
        if rival := self.rival(count):
            raise Unavailable(f"`tdtstream-worker {rival.command}` has started too")
        others = [shard for shard in self._all() if shard.of != count]
        return Progress({shard: self._topics.finally_committed(shard.group, "vectors") for shard in others})

    def progress(self) -> Progress:
        return Progress({shard: self._topics.committed(shard.group, "vectors") for shard in self._all()})

    def in_use(self) -> list[Shard]:
        """The shards for the count that has workers or, if none has, for the count that has read furthest."""
        every = self._all()
        if len(every) == 1:
            return every

        def rank(shard: Shard) -> tuple[bool, int]:
            read = sum(self._topics.committed(shard.group, "vectors").values())
            return bool(self._topics.workers(shard.group)), read

        return shards(max(every, key=rank).of)
