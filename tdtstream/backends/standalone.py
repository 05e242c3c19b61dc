"""The back end in one process and one SQLite file."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.routing import enqueue
from tdtstream.alerts.storylines import enqueue_storylines
from tdtstream.alerts.subscriber import enqueue_for_subscribers
from tdtstream.alerts.supervisor import delivering
from tdtstream.alerts.suppression import EventStatus
from tdtstream.backends.checkpoint import Checkpoint, SavedState
from tdtstream.backends.monitor import Monitor
from tdtstream.core.decision import Decision
from tdtstream.core.errors import Unavailable
from tdtstream.core.feed import FeedSettings
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.storyline import Report
from tdtstream.database.archive import Archive
from tdtstream.database.documents import DatabaseDocuments, DatabaseFeedMemory
from tdtstream.database.legacy import import_from_state_file
from tdtstream.database.recall import recall
from tdtstream.database.retention import Retention
from tdtstream.database.search import SearchIndex
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.pipeline import Pipeline
from tdtstream.engine.score.corrections import note_matches
from tdtstream.engine.weighing import Weigher
from tdtstream.feeds.polling import PollSettings
from tdtstream.feeds.scheduler import FeedScheduler
from tdtstream.stores.base import Limits
from tdtstream.stores.feeds import FeedList
from tdtstream.stores.sqlite.documents import SqliteDocuments
from tdtstream.stores.sqlite.state_file import StateFile
from tdtstream.stores.sqlite.store import SqliteStore

BATCH = 250
_EXPIRY_SECONDS = 10


def utc_now() -> datetime:
    return datetime.now(UTC)


class Standalone:
    """See `Backend`. It runs every stage itself, in the thread that publishes the stories.

    `keep` is how many of the latest stories stay, whatever their age. It is saved in the file, for later runs.
    """

    def __init__(
        self,
        path: Path,
        profile: Profile,
        endpoints: Iterable[Endpoint] = (),
        clock: Callable[[], datetime] = utc_now,
        keep: int | None = None,
    ) -> None:
        self.db = StateFile(path)
        self.database = SqliteDatabase(self.db)
        self.monitor = Monitor(self.db)
        self._index = SearchIndex(self.database, profile.analyser)
        self.retention = Retention(self.database, self._index)
        self.documents, self._state = DatabaseDocuments(self.database), SqliteDocuments(self.db)
        if keep is not None:
            self._state.put("settings", "keep", b"%d" % keep)
            self.retention.change(latest=keep)
        self.store = SqliteStore(self.db, profile.analyser.name, _limits(self._state))
        self.archive = Archive(self.database, self.store, self._index)
        import_from_state_file(
            self.database, self.store, self.archive, Weigher(self.store, profile.analyser).weighed
        )
        self.registry = Registry(self.store, profile, self.archive.story, SavedState(self._state))
        # Earlier releases kept the search index in a file of its own.
        for ending in ("", "-wal", "-shm", "-lock"):
            Path(f"{path}-index{ending}").unlink(missing_ok=True)
        self.endpoints = endpoints
        self._clock = clock
        self._new_pipeline()
        self.db.on_rollback.append(self._new_pipeline)

    def _new_pipeline(self) -> None:
        self._pipeline = Pipeline(self.registry.store, self.registry.profile, clock=self._clock)
        self._checkpoints = {
            name: Checkpoint(self._state, name, stage) for name, stage in self._pipeline.stateful.items()
        }

    @contextmanager
    def _writing(self, *states: str) -> Iterator[None]:
        """A write transaction, in which these parts of the pipeline's state are kept in step with the file."""
        with self.db.writing(), ExitStack() as checkpoints:
            for name in states:
                checkpoints.enter_context(self._checkpoints[name].current())
            yield

    def prepare(self) -> None:
        with self._writing(*self._pipeline.score.state.parts):
            self._pipeline.ingest.weigh(Story("trial", "This loads the counts and the word lists"))
            self._pipeline.score.prepare()

    def delivering(self, desk_url: str = "") -> AbstractContextManager[None]:
        """Send alerts in the background."""

        def event_status(event_id: str) -> EventStatus:
            return EventStatus.of(self.registry.store.event(event_id))

        return delivering(self.database, self.endpoints, event_status=event_status, desk_url=desk_url)

    @contextmanager
    def expiring(self, match_days: float) -> Iterator[None]:
        """Delete matches in the background, once they are so many days old."""
        stop = threading.Event()

        def expire() -> None:
            while not stop.is_set():
                with suppress(Unavailable):  # the monitor reports it
                    if self.archive.expire(match_days, self._clock().timestamp()):
                        continue
                stop.wait(_EXPIRY_SECONDS)

        thread = threading.Thread(target=expire, name="expiry", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(5)

    def polling(
        self,
        named: Mapping[str, FeedSettings],
        settings: PollSettings,
        publish: Callable[[Sequence[Story]], object],
    ) -> AbstractContextManager[Future[None]]:
        """Poll the stored feeds, and those `named` by --feed, in the background. See `FeedScheduler.running`."""
        feeds = FeedList(self.documents)
        feeds.adopt(named, drop_others=True)
        memory = DatabaseFeedMemory(self.database, lambda: self._clock().timestamp())
        return FeedScheduler(feeds, publish, memory, settings).running()

    def storylines(self) -> Mapping[str, Sequence[Report]]:
        with self._writing("discover"):
            return self._pipeline.discover.storylines()

    def warm(self, stories: Sequence[Story]) -> None:
        """Add stories to the word counts and retain them, without scoring them."""
        with self.db.writing():
            self.archive.add([], self._pipeline.admit(stories), self._clock().timestamp())

    def publish(self, stories: Sequence[Story], wait: bool = False, patience: float | None = None) -> int:
        return sum(
            self._process_batch(stories[start : start + BATCH]) for start in range(0, len(stories), BATCH)
        )

    def _process_batch(self, batch: Sequence[Story]) -> int:
        """Commit a batch's word counts, decisions and alerts in one transaction. Return its number of duplicates."""
        with self._writing(*self._checkpoints):
            recall(self.database, self.store, (story.id for story in batch))
            outcome = self._pipeline.process(batch, developments=True, storylines=True)
            now = self._clock().timestamp()
            self.archive.add(outcome.developed, outcome.stories, now)
            enqueue(self.database, self.endpoints, outcome.developed, now)
            enqueue_for_subscribers(self.database, outcome.developed, now)
            enqueue_storylines(self.database, self.endpoints, outcome.placements, now)
            self._pipeline.score.report_losses(self.documents)
        self.retention.keep_up(now, self.documents)
        return len(batch) - len(outcome.stories)

    def announce(self, decisions: Sequence[Decision]) -> None:
        with self._writing("develop"):
            note_matches(self.store, decisions)
            self.archive.add(self._pipeline.develop.process(decisions), self.archive.retained(decisions))

    def catch_up(self) -> list[str]:
        return []

    def stage_states(self) -> Iterator[tuple[str, dict[str, bytes]]]:
        return ((name, checkpoint.saved()) for name, checkpoint in self._checkpoints.items())

    def put_stage_state(self, name: str, records: Mapping[str, bytes]) -> None:
        self._checkpoints[name].put(records)

    def reserve_seqs(self, last: int) -> None:
        """The store is in the same file as the database, so it cannot be lost alone."""

    def together(self) -> AbstractContextManager[object]:
        return self.db.writing()

    def close(self) -> None:
        self.db.close()


def _limits(documents: SqliteDocuments) -> Limits:
    """Return the store's limits for the saved `keep`. The limit in bytes grows in proportion to it."""
    default = Limits()
    keep = int(documents.get("settings", "keep") or default.recent_stories)
    max_bytes = max(default.recent_bytes, default.recent_bytes * keep // default.recent_stories)
    return replace(default, recent_stories=keep, recent_bytes=max_bytes)


def reanalyse(path: Path, profile: Profile) -> None:
    """Convert a state file to a profile's analyser, in one transaction. No story is scored again.

    The word counts are rebuilt from the retained stories alone. Each example gets a new vector from its text.
    """
    name = profile.analyser.name
    with closing(StateFile(path)) as db, db.writing() as sql:
        if db.meta("analyser") in (None, name):
            return
        sql.execute("UPDATE meta SET value = ? WHERE name = 'analyser'", [name])
        store = SqliteStore(db, name, _limits(SqliteDocuments(db)))
        ingest, registry = (
            Ingest(store, profile.analyser),
            Registry(store, profile, learned=SavedState(SqliteDocuments(db))),
        )
        for arrival in store.begin_again():
            ingest.process([arrival.story], None, [arrival.arrived] if arrival.arrived else None)
        for definition in registry.all():
            store.put_event(replace(registry.reweighed(definition), version=definition.version + 1))
