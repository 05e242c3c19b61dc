"""Keeping the state of the pipeline's stages in the state file, which several processes may share."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tdtstream.engine.stateful import Stateful
from tdtstream.stores.sqlite.documents import SqliteDocuments

PREFIX = "stage/"
"""A stage's state is stored in documents whose kind is this prefix and the stage's name."""
_STAMPS = f"{PREFIX}stamps"


class Checkpoint:
    """Saves and restores one stage's state. Use it inside a write transaction.

    Each save writes a new random stamp, from which other processes can tell that their copy is out of date.
    """

    def __init__(self, documents: SqliteDocuments, name: str, stage: Stateful) -> None:
        self._documents, self._name, self._stage = documents, name, stage
        self._stamp: bytes | None = None

    @contextmanager
    def current(self) -> Iterator[None]:
        """Reload the stage from the file if it is out of date, run the block, and then save the stage's changes."""
        own, self._stamp = self._stamp, None  # if the block fails, the next call reloads the stage
        stamp = self._documents.get(_STAMPS, self._name) or b""
        if stamp != own:
            self._stage.restore(self.saved())
        yield
        if changes := self._stage.take_changes():
            self._documents.put_many(PREFIX + self._name, changes)
            self._documents.put(_STAMPS, self._name, stamp := secrets.token_bytes(8))
        self._stamp = stamp

    def saved(self) -> dict[str, bytes]:
        return self._documents.all(PREFIX + self._name)

    def put(self, records: Mapping[str, bytes]) -> None:
        """Save records that come from another system. Every process then restores its stage."""
        self._documents.put_many(PREFIX + self._name, records)
        self._documents.put(_STAMPS, self._name, secrets.token_bytes(8))


class SavedState:
    """Reads the stages' records as they were last saved, without loading any stage."""

    def __init__(self, documents: SqliteDocuments) -> None:
        self._documents = documents

    def get(self, part: str, name: str) -> bytes | None:
        return self._documents.get(PREFIX + part, name)

    def all(self, part: str) -> dict[str, bytes]:
        return self._documents.all(PREFIX + part)
