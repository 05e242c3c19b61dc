"""Every stage in one process, for `Tracker`, `track`, `evaluate` and `serve`. A new stage is added here."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from tdtstream.core.decision import Decision
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.storyline import Placement
from tdtstream.core.vectors import Weighed
from tdtstream.engine.develop.stage import Develop
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score
from tdtstream.engine.stateful import Stateful
from tdtstream.stores.base import Store

BATCH = 512
"""A number of stories that the stages handle efficiently in one call."""


class Outcome(NamedTuple):
    """What the stages made of a batch."""

    stories: list[Weighed]
    """The stories that were not duplicates."""
    decisions: list[Decision]
    """In story order: each YES, correction and retraction, and each NO too if that was asked for."""
    developed: list[Decision]
    """The decisions as the develop stage passes them on."""
    placements: list[Placement]


class Pipeline:
    """Runs the stages in turn. How the stories are divided into batches changes no result. Not safe for threads.

    With a `clock`, each story gets a time of arrival and each decision a time of its own. An evaluation may supply
    its own `ingest` and `score`, on the same store.
    """

    def __init__(
        self,
        store: Store,
        profile: Profile,
        *,
        clock: Callable[[], datetime] | None = None,
        ingest: Ingest | None = None,
        score: Score | None = None,
    ) -> None:
        self.store, self.profile, self._clock = store, profile, clock
        self.ingest = ingest or Ingest(store, profile.analyser)
        self.score = score or Score(store, profile)
        self.registry = Registry(store, profile, learned=self.score.state)

    @cached_property
    def develop(self) -> Develop:
        return Develop(self.store, self.profile)

    @cached_property
    def discover(self) -> Discover:
        return Discover(self.profile)

    @property
    def stateful(self) -> dict[str, Stateful]:
        """By name, all the state that the stages keep outside the store."""
        return {**self.score.state.parts, "develop": self.develop, "discover": self.discover}

    def process(
        self,
        stories: Sequence[Story],
        everything: bool = False,
        *,
        developments: bool = False,
        storylines: bool = False,
    ) -> Outcome:
        """Ingest and score a batch. The develop and discover stages see the batch only if they are asked for."""
        weighed = self.admit(stories)
        decisions = self.score.process(weighed, everything, self._clock() if self._clock else None)
        developed = self.develop.process(decisions, weighed) if developments else []
        return Outcome(weighed, decisions, developed, self.discover.process(weighed) if storylines else [])

    def admit(self, stories: Sequence[Story]) -> list[Weighed]:
        """Run the ingest stage alone, and leave out the duplicates."""
        arrived = [self._clock()] * len(stories) if self._clock else None
        return [story for story in self.ingest.process(stories, None, arrived) if story]
