"""What a stage with a memory of its own must offer, so that one piece of code can keep that memory."""

from collections.abc import Mapping
from typing import Protocol


class Stateful(Protocol):
    """Its state is a set of named records, each with a format version and under 1 MB.

    The same records go to a compacted topic in a cluster, to the state file of `serve`, and to a saved `Tracker`.
    A stage that is restored from them goes on exactly as the one that gave them would have.
    """

    def restore(self, records: Mapping[str, bytes], *, noting: bool = True) -> None:
        """Forget everything, and go on from these records. If `noting`, `take_changes` must be called now and then."""

    def take_changes(self) -> dict[str, bytes | None]:
        """The records that have changed since `restore` or the last call; None for one that is gone."""

    def records(self) -> dict[str, bytes]:
        """The whole state."""
