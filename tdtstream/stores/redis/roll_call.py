"""Which feeds workers are running. Each says so every few seconds, so an emptied Redis loses nothing."""

from collections.abc import Collection
from typing import cast

import msgspec

from tdtstream.stores.redis.scripts import Scripts

ABSENT_AFTER = 15
"""Seconds without an answer to the roll call, after which the others take over a worker's feeds."""


class RollCall:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts, self._client = scripts, scripts.client

    def answer(self, worker: str, named: Collection[str]) -> dict[str, frozenset[str]]:
        """Say that a worker runs, with the ids of the feeds that its --feed names. Return all who do."""
        key, present = self._name("feed-workers"), {}
        with self._scripts.errors():
            now, _ = self._client.time()
            self._client.hset(key, mapping={worker: msgspec.json.encode((now, list(named))).decode()})
            for name, answer in cast(dict[bytes, bytes], self._client.hgetall(key)).items():
                heard, theirs = msgspec.json.decode(answer, type=tuple[int, frozenset[str]])
                if heard + ABSENT_AFTER < now:
                    self._client.hdel(key, name.decode())
                else:
                    present[name.decode()] = theirs
        return present

    def leave(self, worker: str) -> None:
        with self._scripts.errors():
            self._client.hdel(self._name("feed-workers"), worker)

    def _name(self, key: str) -> str:
        return f"{{{self._scripts.namespace}}}:{key}"
