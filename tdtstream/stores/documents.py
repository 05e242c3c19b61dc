"""Documents: a durable key-value store for small records, such as feeds, secrets and losses."""

import threading
from collections.abc import Mapping
from typing import Protocol

DESK_KINDS = ("feeds", "feed-health", "losses", "atom-secrets", "ended-sessions", "started-events", "alerts")
"""The kinds that releases without a database kept among the stream's own documents."""


class Documents(Protocol):
    """A document is keyed by a kind and a name. Its value carries its own format version.

    Safe for threads and processes. A change is durable when the call returns, and the last write wins. Any call may
    raise Unavailable.
    """

    def get(self, kind: str, name: str) -> bytes | None: ...

    def all(self, kind: str) -> dict[str, bytes]:
        """All documents of a kind, by name. Cheap enough to call every few seconds."""

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        """Store a document, or delete it if the value is None."""


class MemoryDocuments:
    """`Documents` in memory, which last only as long as this object."""

    def __init__(self) -> None:
        self._kinds: dict[str, dict[str, bytes]] = {}
        self._lock = threading.Lock()

    def get(self, kind: str, name: str) -> bytes | None:
        with self._lock:
            return self._kinds.get(kind, {}).get(name)

    def all(self, kind: str) -> dict[str, bytes]:
        with self._lock:
            return dict(self._kinds.get(kind, {}))

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        self.put_many(kind, {name: value})

    def put_many(self, kind: str, values: Mapping[str, bytes | None]) -> None:
        """`put` for each name, as one change."""
        with self._lock:
            documents = self._kinds.setdefault(kind, {})
            for name, value in values.items():
                if value is None:
                    documents.pop(name, None)
                else:
                    documents[name] = value
