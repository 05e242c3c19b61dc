"""What the desk needs of the system behind it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from tdtstream.backends.monitor import Monitor
from tdtstream.core.decision import Decision
from tdtstream.core.story import Story
from tdtstream.core.storyline import Report
from tdtstream.engine.events.registry import Registry
from tdtstream.stores.archive import Archive
from tdtstream.stores.base import LastingStore
from tdtstream.stores.documents import Documents


class Backend(Protocol):
    """Safe for threads."""

    @property
    def registry(self) -> Registry:
        """With the profile."""

    @property
    def store(self) -> LastingStore: ...

    @property
    def archive(self) -> Archive: ...

    @property
    def documents(self) -> Documents: ...

    @property
    def index_path(self) -> Path | None:
        """Where the search index lasts between runs, if it does."""

    @property
    def monitor(self) -> Monitor: ...

    def storylines(self) -> Mapping[str, Sequence[Report]]:
        """Each living storyline's stories."""

    def prepare(self) -> None:
        """Do now the slow work that the first story would begin with."""

    def warm(self, stories: Sequence[Story]) -> None:
        """Count and retain stories, and decide nothing."""

    def publish(
        self, stories: Sequence[Story], wait: bool = False, patience: float | None = None
    ) -> int | None:
        """Return once no kill can lose the stories and, if `wait`, once they are scored or `patience` seconds pass.

        Give how many were repeats, if that is known by then.
        """

    def announce(self, decisions: Sequence[Decision]) -> None:
        """Publish and file decisions that were made outside the stream."""

    def together(self) -> AbstractContextManager[object]:
        """Changes to events inside it are safe when it ends, which is faster. For commands, not for threads."""
