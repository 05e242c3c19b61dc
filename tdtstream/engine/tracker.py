"""The whole engine in one process, with no server and no database. The public `Tracker` builds on it."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.profile import Profile, load_profile
from tdtstream.core.story import Story
from tdtstream.engine.events.questions import Questions
from tdtstream.engine.pipeline import BATCH, Pipeline
from tdtstream.engine.rescore.backfill import earlier_matches, since_from
from tdtstream.engine.rescore.evidence import evidence
from tdtstream.engine.rescore.recent import Recent
from tdtstream.engine.rescore.rescorer import Rescorer
from tdtstream.engine.score.corrections import note_matches
from tdtstream.reading import event_from, parse_fields, story_from
from tdtstream.stores.files import read_record, write_record
from tdtstream.stores.memory import MemoryStore

log = logging.getLogger("tdtstream")

Stories = Iterable[Mapping[str, Any] | Story]
"""Stories as dicts. A pandas DataFrame with a row for each story is accepted too."""

Row = dict[str, Any]
SavedStages = Mapping[str, dict[str, bytes]]

SAVED_FORMAT = 1


class _Saved(msgspec.Struct, frozen=True, kw_only=True):
    format: int = SAVED_FORMAT
    profile: Profile
    fields: dict[str, str]
    duplicates: int
    store: bytes
    stages: dict[str, dict[str, bytes]]


class BaseTracker:
    """Decides stories and returns the decisions, of which it keeps none. See `tdtstream.Tracker`."""

    def __init__(
        self, profile: str | Path | Profile = "default", *, fields: Mapping[str, str] | None = None
    ) -> None:
        self._mapping = dict(fields or {})
        self._fields = parse_fields(f"{ours}={theirs}" for ours, theirs in self._mapping.items())
        self._use(MemoryStore(), load_profile(profile), {})
        self.duplicates = 0
        """How many stories were dropped as repeats."""

    def _use(self, store: MemoryStore, profile: Profile, saved: SavedStages) -> None:
        self._store, self._pipeline = store, Pipeline(store, profile)
        for name, stage in self._pipeline.stateful.items() if saved else ():
            stage.restore(saved.get(name, {}), track_changes=False)

    def _saved_stages(self) -> SavedStages:
        return {name: stage.records() for name, stage in self._pipeline.stateful.items()}

    def _note(self, decisions: Sequence[Decision]) -> None:
        """Called with all the decisions that are returned to the caller."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tracker's whole state and its profile to a file. An existing file is replaced atomically."""
        saved = _Saved(
            profile=self._pipeline.profile,
            fields=self._mapping,
            duplicates=self.duplicates,
            store=self._store.dump(),
            stages=dict(self._saved_stages()),
        )
        write_record(Path(path), saved)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Load a saved tracker, which goes on deciding as if it had never stopped. The file holds no code."""
        saved = read_record(Path(path), _Saved, SAVED_FORMAT, "`Tracker.save`")
        tracker = cls(saved.profile, fields=saved.fields)
        tracker._use(MemoryStore.load(saved.store), saved.profile, saved.stages)
        tracker.duplicates = saved.duplicates
        return tracker

    def add_event(self, event: Mapping[str, Any] | Event) -> None:
        """Track an event or a watch from the next story on. An existing event with the same id is redefined."""
        self._warn(self._pipeline.registry.add(event_from(event, self._fields)))

    def _warn(self, event: Definition) -> None:
        for warning in self._pipeline.registry.warnings(event):
            log.warning(warning)

    def remove_event(self, event_id: str) -> None:
        self._pipeline.registry.remove(event_id)

    def events(self) -> list[Row]:
        """Return the events, ordered by id, in the form that `add_event` takes.

        Their stories are given in full, and their verdicts as examples and counter-examples.
        """
        return [plain(event.export()) for event in self._pipeline.registry.all()]

    def process(self, stories: Stories, *, all: bool = False, developments: bool = False) -> list[Decision]:
        """Decide the stories in order. Return each YES, correction and retraction, and with `all` each NO too.

        With `developments`, each YES also says which development of its event it reports, and whether it is `new`.
        """
        decisions: list[Decision] = []
        for batch in self._batches(stories):
            outcome = self._pipeline.process(batch, all, developments=developments)
            self.duplicates += len(batch) - len(outcome.stories)
            self._note(decided := outcome.developed if developments else outcome.decisions)
            decisions += decided
        return decisions

    def discover(self, stories: Stories, *, developments: bool = False) -> list[Row]:
        """Like `process`, but return a record for each story: its `storyline`, if it is the `first`, and its
        `decisions`.
        """
        placements: list[Row] = []
        for batch in self._batches(stories):
            outcome = self._pipeline.process(batch, developments=developments, storylines=True)
            self.duplicates += len(batch) - len(outcome.stories)
            by_seq, seq = defaultdict[int, list[Decision]](list), 0
            self._note(decided := outcome.developed if developments else outcome.decisions)
            for decision in decided:
                seq = max(seq, decision["seq"])  # a successor goes with the story that called for it
                by_seq[seq].append(decision)
            placements += [{**each, "decisions": by_seq[each["seq"]]} for each in outcome.placements]
        return placements

    def warm(self, stories: Stories) -> None:
        """Learn from an archive which words are common on this wire. No story is decided."""
        for batch in self._batches(stories):
            self.duplicates += len(batch) - len(self._pipeline.admit(batch))

    def feedback(self, event_id: str, story_id: str, yes: bool) -> None:
        """Give a verdict on a story. It becomes an example or a counter-example, and moves the event's threshold.

        On a watch, a verdict holds for that story and its copies alone.
        """
        if yes not in (True, False):
            raise BadInput(f"a verdict is True or False, not {yes!r}")
        self._questions.answer(event_id, str(story_id), bool(yes))

    def questions(self) -> list[Row]:
        """Return, for each event that is unsure of its threshold, the story whose `feedback` would teach it most."""
        return [plain(question) for question in self._questions.one_for_each(self._pipeline.score)]

    def undo_feedback(self, event_id: str, story_id: str | None = None) -> None:
        """Take back the verdict on a story, or the latest verdict."""
        self._pipeline.registry.undo(event_id, story_id)

    def backfill(self, event_id: str, since: str | datetime | None = None) -> list[Decision]:
        """Return the event's matches among the retained stories that came before it was added."""
        event = self._pipeline.registry.get(event_id)
        matches = earlier_matches(self._recent, self._rescorer, event, since_from(since))
        note_matches(self._store, matches)
        self._note(matches)
        return matches

    def explain(self, event_id: str, story_id: str) -> Row:
        """Decide a retained story by the event as it is now, and add `words_for`, `words_against` and
        `words_missing`.
        """
        event, story = self._pipeline.registry.get(event_id), self._recent.get(str(story_id))
        decision = self._rescorer.decide_in_context(event, story)
        return {**decision, **plain(evidence(self._pipeline.ingest.analyser, event, self._rescorer, story))}

    @cached_property
    def _recent(self) -> Recent:
        return Recent(self._store, self._pipeline.profile.analyser)

    @cached_property
    def _rescorer(self) -> Rescorer:
        return Rescorer(self._store, self._pipeline.profile)

    @cached_property
    def _questions(self) -> Questions:
        return Questions(self._pipeline.registry, self._recent, self._rescorer)

    def _batches(self, stories: Stories) -> Iterator[list[Story]]:
        """Read all the stories before returning the first batch, so that a bad story changes nothing."""
        read = []
        for row, item in _rows(stories):
            try:
                read.append(story_from(item, self._fields))
            except BadInput as error:
                error.args = (f"row {row}: {error}",)
                raise
        return (read[start : start + BATCH] for start in range(0, len(read), BATCH))


def _rows(stories: Any) -> Iterable[tuple[object, Any]]:
    """Pair each story with its index in a list, or its label in a DataFrame, for error messages."""
    if isinstance(stories, Mapping | str | bytes):
        raise BadInput("give a list of stories, or a DataFrame, even for a single story")
    if not hasattr(stories, "itertuples"):
        return enumerate(stories)
    cells = stories.astype(object).where(stories.notna(), None)
    return zip(stories.index, cells.to_dict("records"), strict=True)


def plain(value: object) -> Row:
    """Convert a record to the dicts, lists and strings of its JSON."""
    row: Row = msgspec.json.decode(msgspec.json.encode(value))
    return row
