"""The outbox in Redis, shared by any number of notify workers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import msgspec
import redis

from tdtstream.core.errors import Unavailable
from tdtstream.stores.outbox import Change, Delivery, Note, OutboxLimits, Sizes

PARTS = ("due", "dead", "deliveries", "notes", "written", "state")

READ = """
local found = {}
for i, key in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2])) do
  found[i] = redis.call('HGET', KEYS[2], key)
end
return found
"""

CLAIM = """
local owner, expiry = unpack(redis.call('HMGET', KEYS[1], 'owner', 'until'))
if owner and owner ~= ARGV[1] and tonumber(expiry) > tonumber(ARGV[2]) then return 0 end
redis.call('HSET', KEYS[1], 'owner', ARGV[1], 'until', ARGV[3])
return 1
"""


class RedisOutbox:
    """The client must give bytes. Each write is one script."""

    def __init__(self, client: redis.Redis, namespace: str, limits: OutboxLimits = OutboxLimits()) -> None:  # noqa: B008
        self._client: Any = client
        self._namespace = namespace
        self.limits = limits
        self._apply = self._client.register_script(files(__package__).joinpath("outbox.lua").read_text())
        self._read = self._client.register_script(READ)
        self._claim = self._client.register_script(CLAIM)

    def apply(self, endpoint: str, change: Change) -> None:
        packed = {
            "limits": self.limits._asdict(),
            "now": "+inf" if change.now is None else repr(change.now),
            "add": _rows(change.add),
            "postpone": _rows(change.postpone),
            "bury": _rows(change.bury),
            "remove": [delivery.key for delivery in change.remove],
            "notes": [
                {"key": key, "version": note.version, "stored": f"{note.version} {note.text}"}
                for key, note in change.notes.items()
            ],
        }
        with _reaching():
            self._apply(self._keys(endpoint, *PARTS), [msgspec.json.encode(packed)])

    def due(self, endpoint: str, now: float, limit: int) -> list[Delivery]:
        return self._deliveries(endpoint, "due", now, limit)

    def dead(self, endpoint: str) -> list[Delivery]:
        return self._deliveries(endpoint, "dead", float("inf"), -1)

    def notes(self, endpoint: str, keys: Sequence[str]) -> dict[str, Note]:
        with _reaching():
            values = self._client.hmget(*self._keys(endpoint, "notes"), keys) if keys else []
        found = {key: value.decode().split(" ", 1) for key, value in zip(keys, values, strict=True) if value}
        return {key: Note(int(version), text) for key, (version, text) in found.items()}

    def sizes(self, endpoint: str) -> Sizes:
        due, dead, state = self._keys(endpoint, "due", "dead", "state")
        with _reaching():
            counts = self._client.pipeline(False).zcard(due).zcard(dead).hget(state, "dropped").execute()
        return Sizes(*(int(count or 0) for count in counts))

    def claim(self, endpoint: str, owner: str, now: float, until: float) -> bool:
        with _reaching():
            return bool(self._claim(self._keys(endpoint, "state"), [owner, now, until]))

    def _deliveries(self, endpoint: str, part: str, until: float, limit: int) -> list[Delivery]:
        with _reaching():
            found = self._read(self._keys(endpoint, part, "deliveries"), [until, limit])
        return [Delivery.decode(stored) for stored in found]

    def _keys(self, endpoint: str, *parts: str) -> list[str]:
        return [f"{{{self._namespace}}}:alerts:{endpoint}:{part}" for part in parts]


def _rows(deliveries: list[Delivery]) -> list[dict[str, object]]:
    return [{"key": each.key, "due": repr(each.due), "stored": each.encode()} for each in deliveries]


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise Unavailable(f"The outbox in Redis cannot be used: {error}") from error
