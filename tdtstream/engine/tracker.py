"""The whole engine in one process."""

import logging
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from tdtstream.core.decision import Decision
from tdtstream.core.event import Event
from tdtstream.core.profile import Profile, load_profile
from tdtstream.core.story import Story
from tdtstream.engine.pipeline import BATCH, Pipeline
from tdtstream.engine.registry import warnings
from tdtstream.reading import event_from, story_from
from tdtstream.stores.memory import MemoryStore

log = logging.getLogger("tdtstream")


class Tracker:
    """Tracks events in memory, with the stages that the workers run. Not safe for threads.

    Stories and events are dicts, as they stand in files. Bad ones raise a `TdtError` and change nothing.
    """

    def __init__(self, profile: str | Path | Profile = "default") -> None:
        self._pipeline = Pipeline(MemoryStore(), load_profile(profile))
        self._registry = self._pipeline.registry
        self.duplicates = 0
        """How many stories were dropped as repeats."""

    def add_event(self, event: Mapping[str, Any] | Event) -> None:
        """Track an event from the next story on, or redefine the one with its id."""
        for warning in warnings(self._registry.add(event_from(event))):
            log.warning(warning)

    def remove_event(self, event_id: str) -> None:
        self._registry.remove(event_id)

    def feedback(self, event_id: str, story_id: str, yes: bool) -> None:
        """Say whether a recent story is on the event."""
        self._registry.feedback(event_id, story_id, yes)

    def undo_feedback(self, event_id: str, story_id: str | None = None) -> None:
        """Take back the verdict on a story, or the latest verdict."""
        self._registry.undo(event_id, story_id)

    def process(self, stories: Iterable[Mapping[str, Any] | Story], *, all: bool = False) -> list[Decision]:
        """Decide the stories in order. Gives each YES and retraction, and with `all` each NO too."""
        pending = iter([story_from(story) for story in stories])
        decisions: list[Decision] = []
        while batch := list(islice(pending, BATCH)):
            outcome = self._pipeline.process(batch, all)
            self.duplicates += len(batch) - len(outcome.stories)
            decisions += outcome.decisions
        return decisions
