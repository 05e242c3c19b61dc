"""Track which `feeds` workers are running. Each checks in every few seconds, so an emptied Redis loses nothing."""

from collections.abc import Collection
from typing import cast

import msgspec

from tdtstream.stores.redis.keys import key_name
from tdtstream.stores.redis.scripts import Scripts

ABSENT_AFTER = 15
"""Seconds without an answer to the roll call, after which the others take over a worker's feeds."""


class RollCall:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts, self._client = scripts, scripts.client
        self._key = key_name(scripts.namespace, "feed-workers")

    def answer(self, worker: str, named: Collection[str]) -> dict[str, frozenset[str]]:
        """Check a worker in, with the ids of the feeds that its --feed names. Return those ids for each live worker."""
        key, present = self._key, {}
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
            self._client.hdel(self._key, worker)
