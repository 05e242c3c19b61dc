"""The archive in Redis. The `archive` worker fills it, and every desk reads it."""

from collections.abc import Iterable
from importlib.resources import files
from itertools import chain
from typing import Any

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.stores.archive import NEWEST, Bounds, Filed, filed, worth_filing
from tdtstream.stores.redis.scripts import Scripts

_KEYS = ("meta", "order", "packed", "events", "latest", "of:")
_PER_CALL = 250


class RedisArchive:
    """See `Archive`."""

    def __init__(self, scripts: Scripts, bounds: Bounds | None = None) -> None:
        self._errors, self._bounds = scripts.errors, bounds or Bounds()
        self._keys = [f"{{{scripts.namespace}}}:archive:v1:{name}" for name in _KEYS]
        self._script = scripts.client.register_script(files(__package__).joinpath("archive.lua").read_text())

    def add(self, decisions: Iterable[Decision]) -> None:
        rows = worth_filing(decisions)
        for start in range(0, len(rows), _PER_CALL):
            self._call("add", *self._bounds, *chain.from_iterable(rows[start : start + _PER_CALL]))

    def forget(self, event_id: str) -> None:
        self._call("forget", event_id)

    def of(self, event_id: str, before: int = NEWEST, limit: int = -1) -> list[Filed]:
        return _filed(self._call("of", event_id, before, limit))

    def after(self, number: int, limit: int) -> list[Filed]:
        return _filed(self._call("after", number, limit))

    def last(self) -> int:
        return int(self._call("last") or 0)

    def latest(self) -> dict[str, int]:
        flat = list(msgspec.json.decode(self._call("latest")))
        return dict(zip(flat[::2], map(int, flat[1::2]), strict=True))

    def _call(self, *arguments: Any) -> Any:
        with self._errors():
            return self._script(self._keys, arguments)


def _filed(flat: list[bytes]) -> list[Filed]:
    return [filed(int(float(number)), packed) for packed, number in zip(flat[::2], flat[1::2], strict=True)]
