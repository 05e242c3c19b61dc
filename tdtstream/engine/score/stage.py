"""The score stage: decide each vector against every live event, and let the events learn as it goes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from operator import itemgetter

import numpy as np
from more_itertools import map_reduce
from msgspec.structs import replace

from tdtstream.core import cuts
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition, Example
from tdtstream.core.event import Settings
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.learned import LEARNED, WITHDRAWN, with_learning
from tdtstream.engine.score.corrections import Corrections
from tdtstream.engine.score.learning import Learning
from tdtstream.engine.score.models import ModelBuilder
from tdtstream.engine.score.withdrawals import Withdrawals
from tdtstream.engine.stateful import RecordSets
from tdtstream.engine.weighing import Weigher, require_comparable
from tdtstream.scoring.base import Scorer, Scores, concatenate
from tdtstream.scoring.compiled.scorer import BATCH, CompiledScorer
from tdtstream.scoring.decisions import decide, without_collection
from tdtstream.scoring.model import Model
from tdtstream.scoring.separation import separated
from tdtstream.scoring.watches import Watches
from tdtstream.scoring.window import Window
from tdtstream.stores import losses
from tdtstream.stores.base import Store
from tdtstream.stores.documents import Documents
from tdtstream.stores.memory import MemoryStore
from tdtstream.text.analyser import Analyser

Decided = Callable[[str, Weighed], bool]
"""Tells whether another scorer has already decided a story for an event, and learned from it."""

_ROUNDS_A_PART = 16
"""Each new example costs a round of scoring the rest of a part again. Parts are sized to need about this many."""


class Score:
    """Holds a model of each event, and keeps up with the events in the store. Not safe for threads.

    How the stories are divided into batches changes no decision. With `holds`, the stage is one shard: it models and
    decides only the events whose ids that function accepts.
    """

    def __init__(
        self,
        store: Store,
        profile: Profile,
        scorer: Callable[[Profile], Scorer] = CompiledScorer,
        *,
        holds: Callable[[str], bool] = lambda event_id: True,
        builder: ModelBuilder | None = None,
    ) -> None:
        self.store, self.profile, self._holds = store, profile, holds
        self.builder = builder or ModelBuilder(store, profile)
        self.models: dict[str, Model] = {}
        """Every event that has examples and is not idle."""
        self.watches = Watches(Analyser.of(profile.analyser))
        self.corrections = Corrections(store, self.event, holds)
        self._window = Window(Weigher(store, profile.analyser).vectors, by_embedding=profile.separates)
        self._learning, self._withdrawals = Learning(profile, self._window), Withdrawals()
        self.state = RecordSets({LEARNED: self._learning.records, WITHDRAWN: self._withdrawals.records})
        """What the events have learned. Save it with the decisions, and restore it before going on."""
        self._new_scorer, self._scorer = scorer, scorer(profile)
        self._cursor: int | None = None
        self._known: set[str] = set()
        self._cut = 0
        """The last cut that the stream has passed, by which each model's background was chosen."""
        self._knows_position = False
        """Until a story has been scored, `_cut` is a guess, and the next story may move it back."""
        self._part_size = BATCH
        self.examples_learned = 0
        """How many matches the events have taken as examples."""

    def prepare(self) -> None:
        """Read every event from the store and compile the scorer, so that the next batch is as quick as any."""
        self._cursor, self._cut, self._knows_position = None, cuts.last_cut(self.store.seq()), False
        self.refresh()
        self._scorer.prepare()
        store = MemoryStore()
        story = Weigher(store, self.profile.analyser).weigh(Story("trial", "2000"))
        Score(store, self.profile, self._new_scorer).trial(story)

    def rewind(self) -> None:
        """Say that the next story may be earlier than those already scored, as it is after a batch has failed."""
        self._knows_position = False

    def refresh(self) -> None:
        """Pick up the events that were added, changed or removed, and those whose state was restored."""
        changes = self.store.changes(self._cursor, self._holds)
        changed = {event.id for event in changes.changed}
        restored = {event_id for records in self.state.parts.values() for event_id in records.replaced}
        for event_id in (self._known | restored) - changed if changes.complete else changes.removed:
            self._remove(event_id)
        for event in changes.changed:
            self._put(event)
        self._reload(() if changes.complete else restored - changed)
        for records in self.state.parts.values():
            records.replaced.clear()
        self._cursor = changes.cursor

    def event(self, event_id: str) -> Definition | None:
        """An event's definition, with what it has learned."""
        stored = self.store.event(event_id)
        return stored and self._with_learning(stored)

    def process(
        self,
        stories: Sequence[Weighed],
        everything: bool = False,
        now: datetime | None = None,
        decided: Decided | None = None,
    ) -> list[Decision]:
        """Return the decisions in story order: each YES, correction and retraction, and each NO too if `everything`."""
        decisions: list[Decision] = []
        for part, scores in self.scores(stories, everything, decided):
            decisions += self._decide(part, scores, everything, now, decided)
        return decisions

    @without_collection()
    def _decide(
        self,
        stories: Sequence[Weighed],
        scores: Scores,
        everything: bool,
        now: datetime | None,
        decided: Decided | None = None,
    ) -> list[Decision]:
        """Decide for the scored events and for the watches, and add the corrections."""
        decisions = decide(self.profile, stories, scores, everything, now)
        if self.watches:
            scored = map_reduce(decisions, itemgetter("seq"))
            decisions = []
            for story in stories:
                own = scored.pop(story.seq, []) + self.watches.decide(story, everything, now, decided)
                decisions += sorted(own, key=itemgetter("event_id"))
        return self.corrections.process(stories, decisions, now)

    def scores(
        self, stories: Sequence[Weighed], everything: bool = False, decided: Decided | None = None
    ) -> Iterator[tuple[Sequence[Weighed], Scores]]:
        """Yield the stories in parts, each with its scores before any rule is applied. The events learn from them.

        The scores are of the pairs that reach their threshold, or of all pairs if `everything`.
        """
        require_comparable(stories, self.profile.analyser.name)
        start = 0
        while start < len(stories):
            self._advance(stories[start])
            part = self._part(stories[start : start + self._part_size])
            self._window.remember(part)
            rounds = list(self._score_and_learn(part, everything, decided))
            self._apply_withdrawal(part[-1], decided)
            scores = concatenate(rounds, len(self.profile.runs)) if rounds[1:] else rounds[0]
            yield part, scores if everything else scores.where(scores.score >= scores.threshold)
            start += len(part)
            self._part_size = min(
                max(self._part_size * _ROUNDS_A_PART // len(rounds), 1), 2 * self._part_size, BATCH
            )

    def late_corrections(self, version: Weighed, now: datetime | None = None) -> list[Decision]:
        """Score a version again without learning from it, and return only its corrections."""
        decisions = self._decide([version], self.near_threshold([version], 1.0), False, now)
        return [each for each in decisions if each["kind"] == "correction"]

    def report_losses(self, documents: Documents) -> None:
        """Record it as a loss if the store has forgotten any story's matches early since the last call."""
        if count := self.corrections.forgotten:
            why = "more stories matched than the stream can remember, so only those on file still get corrections"
            losses.note(documents, "remembered matches", "score", count, why)
            self.corrections.forgotten = 0

    def near_threshold(self, stories: Sequence[Weighed], share: float) -> Scores:
        """Score stories again without learning from them. Return the pairs that reach a share of their threshold."""
        self._advance(stories[-1])
        scores = self._scorer.score(_scorable(stories), share=share)
        scores = separated(self.profile, self._window, stories, scores)
        thresholds = np.array([self._learning.threshold(model) for model in scores.models])
        return scores.where(scores.score >= share * thresholds)

    def trial(self, story: Weighed, now: datetime | None = None) -> Decision:
        """Decide a story in full against an event made of that story, to show that scoring works."""
        examples = (Example(story.story, story.vector),)
        model = self.builder.latest(
            Definition(id="trial", version=1, settings=Settings(), analyser=story.analyser, examples=examples)
        )
        scorer, later = self._new_scorer(self.profile), [replace(story, seq=model.registered + 1)]
        require_comparable(later, self.profile.analyser.name)
        scorer.put(model)
        (decision,) = decide(self.profile, later, scorer.score(later, True), True, now)
        decision["seq"] = story.seq
        return decision

    def _part(self, stories: Sequence[Weighed]) -> Sequence[Weighed]:
        """The first stories, up to the next cut, or to a version that may withdraw or reinstate an example."""
        limit, earlier = cuts.next_cut(self._cut), set()
        for at, each in enumerate(stories):
            story = each.story
            if each.seq > limit:
                return stories[:at]
            if each.kind != "live" and (
                story.id in self._withdrawals.events_with
                or (story.withdrawn and (story.id in earlier or self._learning.learners_of(story.id)))
            ):
                return stories[: at + 1]
            earlier.add(story.id)
        return stories

    def _apply_withdrawal(self, version: Weighed, decided: Decided | None) -> None:
        if version.kind == "live":
            return
        story, changed = version.story, []
        for event_id in self._learning.learners_of(story.id) if story.withdrawn else ():
            self._learning.unlearn(event_id, story.id)
            changed.append(event_id)
        for event_id in self._withdrawals.events_with.get(story.id, ()):
            event = None if decided and decided(event_id, version) else self.event(event_id)
            if event and self._withdrawals.apply(event, version):
                changed.append(event_id)
        self._reload(changed)

    def _score_and_learn(
        self, part: Sequence[Weighed], everything: bool, decided: Decided | None
    ) -> Iterator[Scores]:
        """Yield a part's scores round by round. Later rounds score only the events whose models have changed."""
        scores: Scores | None = self._scorer.score(_scorable(part), everything)
        while scores is not None:
            if decided:
                pairs = zip(scores.models, scores.story.tolist(), strict=True)
                scores = scores.where(
                    np.array([not decided(model.id, part[row]) for model, row in pairs], bool)
                )
            lesson = self._learning.learn(part, separated(self.profile, self._window, part, scores))
            yield lesson.scores
            self.examples_learned += len(lesson.new_examples)
            self._reload(lesson.new_examples)
            for event_id in lesson.matched & self.models.keys():
                self._use(self.models[event_id])
            scores = self._score_again(part, lesson.outdated, everything) if lesson.outdated else None

    def _score_again(self, part: Sequence[Weighed], last_rows: Mapping[str, int], everything: bool) -> Scores:
        """Score some events alone, each on the stories after the row that is given for it."""
        for event_id in last_rows.keys() & self.models.keys():
            self._small_scorer.put(self.models[event_id])
        start = min(last_rows.values()) + 1
        scores = self._small_scorer.score(_scorable(part[start:]), everything)
        for event_id in last_rows:
            self._small_scorer.remove(event_id)
        rows = scores.story + start
        return scores._replace(story=rows).where(rows > [last_rows[model.id] for model in scores.models])

    @cached_property
    def _small_scorer(self) -> Scorer:
        return self._new_scorer(self.profile)

    def _advance(self, story: Weighed) -> None:
        """Catch up with the events, and move those whose background changes at the cut before this story."""
        before, cut = self._cut, cuts.last_cut(max(story.seq - 1, 0))
        self._cut = max(before, cut) if self._knows_position else cut
        try:
            self.refresh()
            if self._cut != before:
                self._move_events()
        except BaseException:
            self._cut = -1  # no model is known to be right
            raise
        self._knows_position = True

    def _move_events(self) -> None:
        self.builder.forget_substitutes()
        self._reload([model.id for model in self.models.values() if self.builder.has_moved(model, self._cut)])

    def _with_learning(self, stored: Definition) -> Definition:
        learned, withdrawn = self._learning.records.values, self._withdrawals.records.values
        return with_learning(stored, learned.get(stored.id), withdrawn.get(stored.id))

    def _reload(self, event_ids: Iterable[str]) -> None:
        for event_id in event_ids:
            if stored := self.store.event(event_id):
                self._put(stored)
            else:
                self._remove(event_id)

    def _put(self, stored: Definition) -> None:
        event = self._with_learning(stored)
        self._known.add(event.id)
        self._learning.adopt(event)
        self._withdrawals.adopt(event)
        if event.idle:
            self._stop_scoring(event.id)
        elif event.is_watch:
            self._stop_scoring(event.id)
            self.watches.put(event)
        else:
            self.watches.remove(event.id)
            self._use(self.builder.build(event, self._cut))

    def _use(self, model: Model) -> None:
        """Score the event with this model, down to the floor that its prominence now calls for."""
        model = model.with_threshold(self._learning.floor(model))
        if model is not self.models.get(model.id):
            self.models[model.id] = model
            self._scorer.put(model)

    def _remove(self, event_id: str) -> None:
        self._known.discard(event_id)
        self._learning.forget(event_id)
        self._withdrawals.forget(event_id)
        self._stop_scoring(event_id)

    def _stop_scoring(self, event_id: str) -> None:
        self.models.pop(event_id, None)
        self._scorer.remove(event_id)
        self.watches.remove(event_id)


def _scorable(stories: Sequence[Weighed]) -> list[Weighed]:
    """A retraction must keep its row but get no score, so it is given a seq that precedes every event."""
    return [replace(story, seq=0) if story.kind == "retraction" else story for story in stories]
