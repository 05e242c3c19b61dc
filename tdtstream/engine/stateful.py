"""The state that a stage keeps between batches, in a form that every deployment can store."""

from collections.abc import Mapping
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from tdtstream.core.formats import unpack

T = TypeVar("T", bound=msgspec.Struct)


class Stateful(Protocol):
    """State that can be saved as a set of named records, each with a format version and under 1 MB.

    The same records go to a compacted topic in a cluster, to the state file of `serve`, and to a saved `Tracker`.
    A stage that is restored from them goes on exactly as the stage that gave them would have.
    """

    def restore(self, records: Mapping[str, bytes], *, track_changes: bool = True) -> None:
        """Replace the whole state with these records.

        If `track_changes`, changes are tracked from now on, and the caller must call `take_changes` now and then.
        """

    def take_changes(self) -> dict[str, bytes | None]:
        """Return the records that have changed since `restore` or the last call, with None for a deleted one."""

    def records(self) -> dict[str, bytes]:
        """Return the whole state."""


class Records(Generic[T]):
    """A dictionary of structs that is `Stateful`. `what` describes a value, for error messages."""

    def __init__(self, kind: type[T], what: str, latest_format: int) -> None:
        self._kind, self._what, self._format = kind, what, latest_format
        self.values: dict[str, T] = {}
        """Change it through `put`."""
        self.replaced: set[str] = set()
        """The names whose values `restore` has changed. The owner clears it."""
        self._changed: set[str] | None = None

    def put(self, name: str, value: T | None) -> None:
        """None deletes the record."""
        if value is not None:
            self.values[name] = value
        elif self.values.pop(name, None) is None:
            return
        if self._changed is not None:
            self._changed.add(name)

    def restore(self, records: Mapping[str, bytes], *, track_changes: bool = True) -> None:
        old = self.values
        new = {name: unpack(record, self._kind, self._what, self._format) for name, record in records.items()}
        self.replaced |= {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        self.values, self._changed = new, set() if track_changes else None

    def take_changes(self) -> dict[str, bytes | None]:
        changes, self._changed = self.changes(), set()
        return changes

    def changes(self) -> dict[str, bytes | None]:
        """What `take_changes` would return."""
        return {name: self.record(name) for name in self._changed or ()}

    def records(self) -> dict[str, bytes]:
        return {name: msgspec.msgpack.encode(value) for name, value in self.values.items()}

    def record(self, name: str) -> bytes | None:
        return msgspec.msgpack.encode(self.values[name]) if name in self.values else None


class RecordSets:
    """Several `Records` as one `Stateful`, in which a record is named PART/NAME."""

    def __init__(self, parts: Mapping[str, Records[Any]]) -> None:
        self.parts = parts

    def get(self, part: str, name: str) -> bytes | None:
        return self.parts[part].record(name)

    def all(self, part: str) -> dict[str, bytes]:
        return self.parts[part].records()

    def restore(self, records: Mapping[str, bytes], *, track_changes: bool = True) -> None:
        named = [(name.partition("/"), record) for name, record in records.items()]
        for part, own in self.parts.items():
            own.restore(
                {name: record for (of, _, name), record in named if of == part}, track_changes=track_changes
            )

    def take_changes(self) -> dict[str, bytes | None]:
        parts = self.parts.items()
        return {
            f"{part}/{name}": record for part, own in parts for name, record in own.take_changes().items()
        }

    def records(self) -> dict[str, bytes]:
        return {f"{part}/{name}": record for part in self.parts for name, record in self.all(part).items()}
