"""List, replay and dismiss dead letters, which are the records that a stage could not use.

The committed offsets of the consumer group NAMESPACE.dead-letters mark how far they have been dealt with.
"""

from collections.abc import Iterator
from contextlib import suppress

from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.records import FORMAT, FORMAT_HEADER, DeadLetter, Message, dead_letter_in
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.errors import BadInput

_NAME = "dead-letters"


def waiting(topics: Topics, ends: Offsets, *, everything: bool = False) -> Iterator[DeadLetter]:
    """Yield the dead letters before `ends` that are not yet replayed or dismissed. `everything` adds the rest."""
    starts = topics.starts(_NAME) if everything else topics.unread_from(_NAME, _NAME)
    for record in topics.read(_NAME, starts, ends):
        with suppress(BadInput):
            yield dead_letter_in(record)


def replay(cluster: Cluster) -> tuple[int, int]:
    """Publish the waiting stories again, and dismiss the other dead letters. Return both counts.

    The others are tombstones, truncated records, and records of later stages, whose results subscribers would get
    twice. An interrupted replay is safe to repeat, because ingest drops duplicate stories.
    """
    stories, counts = cluster.settings.topic("stories"), {True: 0, False: 0}

    def messages(letters: Iterator[DeadLetter]) -> Iterator[Message]:
        for letter in letters:
            usable = letter.topic == stories and letter.value is not None and not letter.truncated
            counts[usable] += 1
            if usable:
                own = [(FORMAT_HEADER, b"%d" % FORMAT)] if letter.published else []
                yield Message(stories, letter.key, letter.value, letter.headers or own)

    with cluster.topics() as topics:
        ends = topics.ends(_NAME)
        cluster.send(messages(waiting(topics, ends)))
        topics.commit(_NAME, _NAME, ends)
    return counts[True], counts[False]


def dismiss(cluster: Cluster) -> int:
    """Mark the waiting dead letters as dealt with, and return how many. They stay on the topic until they expire."""
    with cluster.topics() as topics:
        ends = topics.ends(_NAME)
        count = sum(1 for _ in waiting(topics, ends))
        topics.commit(_NAME, _NAME, ends)
    return count
