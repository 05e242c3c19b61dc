"""The interface through which the desk and the commands use a system. `Standalone` and `Clustered` implement it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from tdtstream.backends.monitor import Monitor
from tdtstream.core.decision import Decision
from tdtstream.core.story import Story
from tdtstream.core.storyline import Report
from tdtstream.database.archive import Archive
from tdtstream.database.base import Database
from tdtstream.database.retention import Retention
from tdtstream.engine.events.registry import Registry
from tdtstream.stores.base import LastingStore
from tdtstream.stores.documents import Documents


class Backend(Protocol):
    """Safe for threads."""

    @property
    def registry(self) -> Registry:
        """The registered events. It also holds the system's profile."""

    @property
    def store(self) -> LastingStore: ...

    @property
    def database(self) -> Database: ...

    @property
    def archive(self) -> Archive: ...

    @property
    def documents(self) -> Documents: ...

    @property
    def retention(self) -> Retention: ...

    @property
    def monitor(self) -> Monitor: ...

    def storylines(self) -> Mapping[str, Sequence[Report]]:
        """Return the stories of each active storyline, by the storyline's id."""

    def prepare(self) -> None:
        """Connect, load and compile now, so that the first story is not slow."""

    def warm(self, stories: Sequence[Story]) -> None:
        """Count and retain stories, and decide nothing."""

    def publish(
        self, stories: Sequence[Story], wait: bool = False, patience: float | None = None
    ) -> int | None:
        """Submit stories, and return once they are stored durably.

        With `wait`, also wait until they are scored, for at most `patience` seconds.
        Returns how many were duplicates of earlier stories, or None if that is not known yet.
        """

    def announce(self, decisions: Sequence[Decision]) -> None:
        """Publish and archive decisions that were made outside the stream, as by a backfill."""

    def catch_up(self) -> list[str]:
        """Wait a little for the stages to handle every story ingested so far. Return those that are still behind."""

    def stage_states(self) -> Iterator[tuple[str, dict[str, bytes]]]:
        """Yield the saved records of each part of `Pipeline.stateful`, with that part's name."""

    def put_stage_state(self, name: str, records: Mapping[str, bytes]) -> None:
        """Save some records of one of those parts, in a system that has no stories yet."""

    def reserve_seqs(self, last: int) -> None:
        """Make sure that no seq up to this one is given out again, even if the store is lost and rebuilt."""

    def together(self) -> AbstractContextManager[object]:
        """Batch the changes to events that are made in a block. They become durable together, when it ends.

        This is faster than separate writes. Use it only while no other thread uses the back end.
        """
