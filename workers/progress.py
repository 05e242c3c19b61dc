"""Record a worker's progress where it outlasts the consumer group: its offsets, and its heartbeat."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime

from tdtstream.cluster import Cluster
from tdtstream.cluster.status import HEARTBEAT_SECONDS, Heartbeat
from tdtstream.cluster.topics import Topics
from tdtstream.core.errors import Unavailable

_SAVE_OWN_SECONDS = 10
_SAVE_ALL_SECONDS = 3_600

log = logging.getLogger(__name__)


class ProgressRecorder:
    """Its methods are cheap to call after every batch. A failed write is logged, and tried again later."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        self._cluster, self._group = cluster, group
        self.has_unsaved_commits = False
        self._own_saved = self._all_saved = self._heartbeat_saved = -math.inf
        self._failing_since: datetime | None = None
        self._failed: Topics | None = None

    def save_offsets(self, topics: Topics, *, leaving: bool = False) -> None:
        """Save this group's offsets every few seconds, and every group's once an hour.

        The hourly pass picks up the last commits of workers that were killed before they could save them.
        """
        now = time.monotonic()
        is_own_due = self.has_unsaved_commits and (leaving or now - self._own_saved >= _SAVE_OWN_SECONDS)
        are_all_due = not leaving and now - self._all_saved >= _SAVE_ALL_SECONDS
        if not (is_own_due or are_all_due):
            return
        self._own_saved = now if is_own_due else self._own_saved
        self._all_saved = now if are_all_due else self._all_saved
        with self._logging_failure(), self._connection(topics) as connected:
            if is_own_due:
                connected.save_offsets(self._group)
                self.has_unsaved_commits = False
            for group in connected.stages() if are_all_due else ():
                connected.save_offsets(group)

    @contextmanager
    def _connection(self, topics: Topics) -> Iterator[Topics]:
        """Connect anew in place of a client that has failed. It would keep asking a group's former coordinator."""
        try:
            with self._cluster.topics() if topics is self._failed else nullcontext(topics) as connected:
                yield connected
        except Exception:
            self._failed = topics
            raise

    def heartbeat(self, error: str | None = None) -> None:
        """Save a heartbeat once a minute, and whenever the worker starts or stops failing."""
        changed = (error is None) != (self._failing_since is None)
        if changed or time.monotonic() - self._heartbeat_saved >= HEARTBEAT_SECONDS:
            now, self._heartbeat_saved = datetime.now(UTC), time.monotonic()
            self._failing_since = (self._failing_since or now) if error else None
            with self._logging_failure():
                Heartbeat(now, error, self._failing_since).save(self._cluster, self._group)

    @contextmanager
    def _logging_failure(self) -> Iterator[None]:
        try:
            with self._cluster.clients.errors():
                yield
        except Unavailable as error:
            log.warning("the worker's progress could not be recorded: %s", error)
