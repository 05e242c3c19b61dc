"""Copies of the consumer groups' offsets, kept as documents.

Kafka deletes the offsets of a group that has had no member for `offsets.retention.minutes`, by default 7 days.
The topics keep records for up to 30 days, so the group would read them again. The copy stands in for any offset
that Kafka no longer has.
"""

from collections.abc import Mapping
from typing import Protocol

import msgspec
from kafka import TopicPartition
from kafka.structs import OffsetAndMetadata

from tdtstream.core.formats import unpack

FORMAT = 1

Commits = dict[TopicPartition, OffsetAndMetadata]

_KIND = "offsets"


class _Documents(Protocol):
    def latest(self, kind: str) -> dict[str, bytes]: ...

    def put(self, kind: str, name: str, value: bytes | None) -> None: ...


class _Stored(msgspec.Struct):
    commits: list[tuple[str, int, int, str]]
    """Topic, partition, offset and the commit's metadata."""
    format: int = FORMAT


class SavedOffsets:
    """Any call may raise Unavailable."""

    def __init__(self, documents: _Documents) -> None:
        self._documents = documents

    def read(self, group: str) -> Commits:
        if (stored := self._documents.latest(_KIND).get(group)) is None:
            return {}
        commits = unpack(stored, _Stored, f"the saved offsets of {group}", FORMAT, json=True).commits
        return {
            TopicPartition(topic, partition): OffsetAndMetadata(offset, metadata, -1)
            for topic, partition, offset, metadata in commits
        }

    def update(self, group: str, commits: Mapping[TopicPartition, OffsetAndMetadata]) -> None:
        """Save these commits, and keep what was saved for other partitions. Nothing is written if none is new."""
        saved = self.read(group)
        if (merged := saved | dict(commits)) != saved:
            rows = [(at.topic, at.partition, each.offset, each.metadata) for at, each in merged.items()]
            self._documents.put(_KIND, group, msgspec.json.encode(_Stored(rows)))
