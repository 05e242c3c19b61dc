"""The back end on which a tracker runs the desk's operations. Its database is a cache in a temporary file."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from more_itertools import chunked

from tdtstream.core.decision import Decision, changes_matches
from tdtstream.core.storyline import Report
from tdtstream.core.vectors import Weighed
from tdtstream.database.archive import Archive
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.search import SearchIndex
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.embedded.journal import Journal
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.pipeline import BATCH, Pipeline
from tdtstream.engine.score.corrections import note_matches
from tdtstream.engine.weighing import Weigher
from tdtstream.stores.sqlite.state_file import StateFile


class EmbeddedBackend:
    """The part of `Backend` that the desk needs to read matches, search, preview and decide again.

    It derives everything from the tracker's store and journal. It runs develop and discover stages of its own, so
    using it never changes what the tracker decides. The file is deleted with this object. Not safe for threads.
    """

    def __init__(self, pipeline: Pipeline, journal: Journal) -> None:
        self.store, profile = pipeline.store, pipeline.profile
        folder = tempfile.mkdtemp(prefix="tdtstream-")
        file = StateFile(Path(folder, "tracker.db"))
        self.close = weakref.finalize(self, _delete, file, folder)
        self.database = SqliteDatabase(file)
        self.documents = DatabaseDocuments(self.database)
        self.archive = Archive(self.database, self.store, SearchIndex(self.database, profile.analyser))
        self.registry = Registry(self.store, profile, learned=pipeline.score.state)
        self._live, self._own = pipeline, Pipeline(self.store, profile)
        self._journal, self._weigher = journal, Weigher(self.store, profile.analyser)
        self._made_at = self.store.seq(), journal.end
        self._filed_seq = self._placed_seq = 0
        self._journal_read = journal.start

    @property
    def is_worn_out(self) -> bool:
        """Whether the store or the journal has dropped something that came after this back end was made.

        The tracker then makes a new one, so the file never holds more than twice what they do.
        """
        seq, journal_end = self._made_at
        has_gap = self._journal_read < self._journal.start
        return has_gap or self.store.retained().start > seq + 1 or self._journal.start > journal_end

    def file_news(self) -> None:
        """File the stories and the journal's entries that have come since the last call."""
        with self.database.writing():
            for seqs in self._batches_after(self._filed_seq):
                self.archive.add([], self._stories(seqs))
            entries = self._journal.since(self._journal_read)
            removed_at = {entry.event_id: at for at, entry in enumerate(entries) if entry.kind == "removed"}
            pending: list[Decision] = []
            for at, entry in enumerate(entries):
                if entry.kind == "decided":
                    decided = filter(changes_matches, msgspec.msgpack.decode(entry.payload))
                    pending += (each for each in decided if removed_at.get(each["event_id"] or "", -1) < at)
                if entry.kind != "decided" or len(pending) >= BATCH:
                    self._file(pending)
                    pending = []
                if entry.kind == "discarded":
                    self.archive.discard(entry.event_id, msgspec.msgpack.decode(entry.payload))
                elif entry.kind == "removed":
                    self.archive.forget(entry.event_id)
            self._file(pending)
        self._filed_seq, self._journal_read = self.store.seq(), self._journal.end

    def announce(self, decisions: Sequence[Decision]) -> None:
        note_matches(self.store, decisions)
        self._journal.note_decided(decisions)

    def storylines(self) -> Mapping[str, Sequence[Report]]:
        """The tracker's own storylines are used if it has placed its latest story, so that their ids agree."""
        live, latest = self._live.discover.storylines(), self.store.entries([self.store.seq()])
        placed = {report.story_id for reports in live.values() for report in reports}
        if placed and all(each.arrival.story.id in placed or each.arrival.story.withdrawn for each in latest):
            return live
        for seqs in self._batches_after(self._placed_seq):
            self._own.discover.process(self._stories(seqs))
            self._placed_seq = seqs[-1]
        return self._own.discover.storylines()

    def _file(self, decisions: list[Decision]) -> None:
        """A decision that the tracker has developed keeps the development that its caller saw."""
        developed = filter(changes_matches, self._own.develop.process(decisions))
        self.archive.add([ours | theirs for ours, theirs in zip(developed, decisions, strict=True)])

    def _batches_after(self, seq: int) -> list[list[int]]:
        retained = self.store.retained()
        return list(chunked(range(max(seq + 1, retained.start), retained.stop), BATCH))

    def _stories(self, seqs: Sequence[int]) -> list[Weighed]:
        return [self._weigher.weighed(entry) for entry in self.store.entries(seqs)]


def _delete(file: StateFile, folder: str) -> None:
    file.close()
    shutil.rmtree(folder, ignore_errors=True)
