"""Dividing the events among groups of scorers, and changing the number of groups.

Each shard is a consumer group that reads every vector. Its committed offsets say how far its events are decided.
Scorers of only one number of shards work at a time. Those that take over start where the slowest of the old groups
stopped, and leave out each decision that the event's old group had already published.
"""

from typing import NamedTuple

import xxhash

from tdtstream.cluster.documents import TopicDocuments
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.errors import Unavailable

_COUNTS = "shard-counts"
"""The kind of document that is named for each number of shards, past one, that scorers have ever used."""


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
        """Whether the shard that held this name, under any number of shards, has passed the record."""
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
        """Call it before joining a group, so that scorers of any other number know to look for this one."""
        if Shard(0, count) not in self._all():
            self._documents.put(_COUNTS, str(count), b"")

    def rival(self, count: int) -> Shard | None:
        """A shard of another number that has a worker."""
        return next((one for one in self._all() if one.of != count and self._topics.workers(one.group)), None)

    def take_over(self, count: int) -> Progress:
        """What the other numbers of shards have done. Call it as a member of a group, before each spell of work.

        Both sides join first and look afterwards, so two numbers never both find that they are alone.
        """
        if rival := self.rival(count):
            raise Unavailable(f"`tdtstream-worker {rival.command}` has started too")
        others = [shard for shard in self._all() if shard.of != count]
        return Progress({shard: self._topics.finally_committed(shard.group, "vectors") for shard in others})

    def progress(self) -> Progress:
        return Progress({shard: self._topics.committed(shard.group, "vectors") for shard in self._all()})

    def in_use(self) -> list[Shard]:
        """The shards of the number that has workers or, if none has, of the one that has read furthest."""
        every = self._all()
        if len(every) == 1:
            return every

        def rank(shard: Shard) -> tuple[bool, int]:
            read = sum(self._topics.committed(shard.group, "vectors").values())
            return bool(self._topics.workers(shard.group)), read

        return shards(max(every, key=rank).of)
