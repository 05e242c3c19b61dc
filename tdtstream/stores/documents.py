"""Small records that people make, or must be told of, and that last as events do: feeds, secrets, losses."""

from typing import Protocol


class Documents(Protocol):
    """A document has a kind, a name and a value that carries its own format version.

    Safe for threads and processes. A change is durable when its call returns, and the last one to a name counts.
    Any call may raise Unavailable.
    """

    def get(self, kind: str, name: str) -> bytes | None: ...

    def all(self, kind: str) -> dict[str, bytes]:
        """By name. Cheap enough to call every few seconds."""

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        """None removes the document."""

    def kinds(self) -> list[str]: ...
