"""Read and delete the outboxes and the feeds' memory that releases without a database kept in Redis."""

from typing import Any, NamedTuple

from tdtstream.stores.redis.keys import key_name
from tdtstream.stores.redis.scripts import Scripts

_PARTS = ("due", "dead", "deliveries", "notes", "state", "written")


class OldOutbox(NamedTuple):
    """Deliveries are in JSON. A note is a version and a text."""

    waiting: list[bytes]
    dead: list[bytes]
    notes: dict[str, tuple[int, str]]
    dropped: int


class OldKeys:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts, self._prefix = scripts, key_name(scripts.namespace, "")
        self._client: Any = scripts.client

    def endpoints(self) -> set[str]:
        return {name.split(":")[1] for name in self._names("alerts:*")}

    def feeds(self) -> set[str]:
        return self._names("feed:*")

    def outbox(self, endpoint: str) -> OldOutbox:
        due, dead, deliveries, notes, state, _ = (
            f"{self._prefix}alerts:{endpoint}:{part}" for part in _PARTS
        )
        with self._scripts.errors():
            reading = self._client.pipeline().zrange(due, 0, -1).zrange(dead, 0, -1).hgetall(deliveries)
            waiting, died, stored, noted, dropped = reading.hgetall(notes).hget(state, "dropped").execute()
        parted = {key.decode(): note.decode().partition(" ") for key, note in noted.items()}
        return OldOutbox(
            waiting=[stored[key] for key in waiting],
            dead=[stored[key] for key in died],
            notes={key: (int(version), text) for key, (version, _, text) in parted.items()},
            dropped=int(dropped or 0),
        )

    def feed_memory(self, name: str) -> list[tuple[str, bytes]]:
        """The key with its value, or nothing if it has just expired."""
        with self._scripts.errors():
            return [(name, value)] if (value := self._client.get(self._prefix + name)) else []

    def delete_outbox(self, endpoint: str) -> None:
        self.delete(*(f"alerts:{endpoint}:{part}" for part in _PARTS))

    def delete(self, *names: str) -> None:
        with self._scripts.errors():
            self._client.unlink(*(self._prefix + name for name in names))

    def _names(self, pattern: str) -> set[str]:
        with self._scripts.errors():
            found = self._client.scan_iter(self._prefix + pattern, 10_000)
            return {key.decode().removeprefix(self._prefix) for key in found}
