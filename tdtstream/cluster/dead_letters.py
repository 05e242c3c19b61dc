"""The dead letters that nobody has dealt with yet. The group NAMESPACE.dead-letters marks how far that is."""

from collections.abc import Iterator
from contextlib import suppress

from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.records import FORMAT, FORMAT_HEADER, DeadLetter, Message, dead_letter_in
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.errors import BadInput

_NAME = "dead-letters"


def waiting(topics: Topics, ends: Offsets, *, everything: bool = False) -> Iterator[DeadLetter]:
    starts = topics.starts(_NAME) if everything else topics.unread_from(_NAME, _NAME)
    for record in topics.read(_NAME, starts, ends):
        with suppress(BadInput):
            yield dead_letter_in(record)


def replay(cluster: Cluster) -> tuple[int, int]:
    """Put the waiting stories back on their topic. Return how many, and how many others were passed over.

    Others are tombstones, records cut short, and those of later stages, which subscribers would see twice.
    If it is interrupted it can be repeated, since ingest drops a story that comes twice.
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
    """Mark those that wait as dealt with, and return how many. They stay on the topic until they expire."""
    with cluster.topics() as topics:
        ends = topics.ends(_NAME)
        count = sum(1 for _ in waiting(topics, ends))
        topics.commit(_NAME, _NAME, ends)
    return count
