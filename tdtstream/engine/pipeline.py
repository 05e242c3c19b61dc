"""Every stage in one process, for `Tracker`, `track`, `evaluate` and `serve`. A new stage is added here."""

from collections.abc import Callable, Iterator, Sequence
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
from tdtstream.engine.score.corrections import Corrections
from tdtstream.engine.score.learning import Learn
from tdtstream.engine.score.stage import Score
from tdtstream.engine.score.withdrawals import Withdrawals
from tdtstream.engine.stateful import Stateful
from tdtstream.scoring.base import Scores, concatenate
from tdtstream.scoring.decisions import decide
from tdtstream.stores.base import Store

BATCH = 512
_ROUNDS_A_PART = 16


class Outcome(NamedTuple):
    """What the stages made of a batch."""

    stories: list[Weighed]
    """Those that were no repeats."""
    decisions: list[Decision]
    """In story order: each YES, correction and retraction, and each NO too if that was asked for."""
    developed: list[Decision]
    """The decisions as the develop stage passes them on."""
    placements: list[Placement]


class Pipeline:
    """How the stories are cut into batches changes nothing in what comes out. Not safe for threads.

    With a `clock`, stories get a time of arrival and decisions a time of their own. An evaluation may bring its
    own `ingest` and `score`, on the same store.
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
        self.store, self.profile = store, profile
        self.registry = Registry(store, profile)
        self.ingest = ingest or Ingest(store, profile.analyser)
        self.score = score or Score(store, profile)
        self.corrections = Corrections(store)
        self.learn = Learn(self.registry)
        self._clock = clock
        self._withdrawals = Withdrawals(self.registry)
        self._reach = BATCH

    @cached_property
    def develop(self) -> Develop:
        return Develop(self.store, self.profile)

    @cached_property
    def discover(self) -> Discover:
        return Discover(self.profile)

    @property
    def stateful(self) -> dict[str, Stateful]:
        """By name, the stages that remember what the store does not."""
        return {"learn": self.learn, "develop": self.develop, "discover": self.discover}

    def process(
        self,
        stories: Sequence[Story],
        everything: bool = False,
        *,
        developments: bool = False,
        storylines: bool = False,
    ) -> Outcome:
        """The stages develop and discover see only the batches for which they are asked."""
        weighed = self.admit(stories)
        now = self._clock() if self._clock else None
        decisions = [
            decision
            for part, scores in self.scores(weighed, everything)
            for decision in decide(self.profile, part, scores, everything, now)
        ]
        decisions = self.corrections.process(weighed, decisions, now)
        developed = self.develop.process(decisions, weighed) if developments else []
        return Outcome(weighed, decisions, developed, self.discover.process(weighed) if storylines else [])

    def admit(self, stories: Sequence[Story]) -> list[Weighed]:
        """The ingest stage alone. Repeats are left out."""
        arrived = [self._clock()] * len(stories) if self._clock else None
        return [story for story in self.ingest.process(stories, None, arrived) if story]

    def scores(
        self, stories: Sequence[Weighed], everything: bool = False
    ) -> Iterator[tuple[Sequence[Weighed], Scores]]:
        """The score and learn stages: the stories in parts, each with its scores.

        While events change often, fewer stories are scored ahead.
        """
        done = 0
        while done < len(stories):
            window = self._withdrawals.until_first(stories[done : done + self._reach])
            part, scores = next(self.score.scores(window, everything))
            rounds = list(self._learn_from(part, scores, everything))
            self._withdrawals.note(part[-1])
            yield part, concatenate(rounds, len(self.profile.runs)) if rounds[1:] else scores
            done += len(part)
            self._reach = min(max(self._reach * _ROUNDS_A_PART // len(rounds), 1), 2 * self._reach, BATCH)

    def _learn_from(self, part: Sequence[Weighed], scores: Scores, everything: bool) -> Iterator[Scores]:
        """The scores that stand, round by round.

        What an event learns from one story counts for the very next. So a round takes each event as far as its
        first change, and the events that changed score the stories after it again, for the next round.
        """
        while changed := self.learn.until_changed(part, scores):
            yield scores.where(scores.story <= scores.for_each_pair(changed, len(part)))
            scores = self.score.again(part, changed, everything)
        yield scores
