"""A copy of what the events have learned, for the desk and the commands to read.

The scorers keep the original on their state topic, and write all of it here again whenever they restore it.
"""

from collections.abc import Mapping
from typing import cast

from tdtstream.stores.redis.keys import key_name
from tdtstream.stores.redis.scripts import Scripts


class RedisLearned:
    """Each part of the score stage's state is one hash, with a field for each event."""

    def __init__(self, scripts: Scripts) -> None:
        self._scripts, self._client = scripts, scripts.client

    def get(self, part: str, name: str) -> bytes | None:
        with self._scripts.errors():
            return cast(bytes | None, self._client.hget(self._key(part), name))

    def all(self, part: str) -> dict[str, bytes]:
        with self._scripts.errors():
            records = self._client.hscan_iter(self._key(part), count=1_000)
            return {name.decode(): record for name, record in records}

    def update(self, part: str, records: Mapping[str, bytes | None]) -> None:
        """None deletes a record."""
        with self._scripts.errors():
            if kept := {name: record for name, record in records.items() if record}:
                self._client.hset(self._key(part), items=[each for pair in kept.items() for each in pair])
            if deleted := records.keys() - kept.keys():
                self._client.hdel(self._key(part), *deleted)

    def _key(self, part: str) -> str:
        return key_name(self._scripts.namespace, f"score-state:{part}")
