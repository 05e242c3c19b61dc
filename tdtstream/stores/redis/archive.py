"""The archive in Redis. The `archive` worker fills it, and every desk reads it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import msgspec
from more_itertools import chunked

from tdtstream.core.decision import Decision
from tdtstream.stores.archive import ALL, NEWEST, Bounds, Filed, filed, worth_filing
from tdtstream.stores.redis.keys import ARCHIVE, archive_place, key_name
from tdtstream.stores.redis.migrating import FORMAT
from tdtstream.stores.redis.scripts import Scripts, source

_PER_CALL = 250


class RedisArchive:
    """See `Archive`."""

    def __init__(self, scripts: Scripts, bounds: Bounds | None = None) -> None:
        self._scripts, self._bounds = scripts, bounds or Bounds()
        self._keys = [key_name(scripts.namespace, name) for name in ("meta", *ARCHIVE)]
        self._script = scripts.client.register_script(source("format", "archive"))

    def add(self, decisions: Iterable[Decision]) -> None:
        rows = [
            (row.id, row.event, archive_place(row.story, row.seq, row.developed), row.packed)
            for row in worth_filing(decisions)
        ]
        for part in chunked(rows, _PER_CALL):
            self._call("add", *self._bounds, *chain.from_iterable(part))

    def discard(self, decision_ids: Sequence[str]) -> None:
        for part in chunked(decision_ids, _PER_CALL):
            self._call("discard", *part)

    def forget(self, event_id: str) -> None:
        self._call("forget", event_id)

    def of(self, event_id: str, before: int = NEWEST, limit: int = ALL) -> list[Filed]:
        return _filed(self._call("of", event_id, before, limit))

    def after(self, number: int, limit: int) -> list[Filed]:
        return _filed(self._call("after", number, limit))

    def last(self) -> int:
        return int(self._call("last") or 0)

    def latest(self) -> dict[str, int]:
        flat = list(msgspec.json.decode(self._call("latest")))
        return dict(zip(flat[::2], map(int, flat[1::2]), strict=True))

    def _call(self, *arguments: Any) -> Any:
        return self._scripts.migrated(lambda: self._script(self._keys, (FORMAT, *arguments)))


def _filed(flat: list[bytes]) -> list[Filed]:
    return [filed(int(float(number)), packed) for packed, number in zip(flat[::2], flat[1::2], strict=True)]
