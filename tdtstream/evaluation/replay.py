"""Replay a corpus through the stages that production runs, and record every score."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from more_itertools import chunked
from msgspec.structs import replace

from tdtstream.core.event import Event
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed, offsets
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.pipeline import Pipeline
from tdtstream.engine.score.models import ModelBuilder
from tdtstream.engine.score.stage import Score
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.negatives import PrecedingNegatives
from tdtstream.evaluation.protocol import Conditions, Task
from tdtstream.evaluation.simulated_user import ASK_EVERY, SimulatedUser
from tdtstream.evaluation.trials import Trials
from tdtstream.scoring.base import Scores
from tdtstream.scoring.decisions import said_yes
from tdtstream.scoring.threshold import FACTORS
from tdtstream.stores.memory import MemoryStore

BATCH = 256
GROUP = 64
"""Events that have their own negatives are replayed in groups of this size, to bound the memory."""

Progress = Callable[[str, float], None]
"""A callback that gets the name of the current step, and the share of it that is finished."""


def quiet(step: str, share: float) -> None:
    """A `Progress` that shows nothing."""


def replay(
    corpus: Corpus,
    tasks: Sequence[Task],
    profile: Profile,
    conditions: Conditions,
    progress: Progress = quiet,
    step: str = "Replaying",
    *,
    everything: bool = True,
) -> list[Trials]:
    """Return each task's trials, in the tasks' order. Stories that the simulated user judged are left out.

    Without `everything`, the decisions are the same, but scores that are under the threshold are NaN.
    """
    empty = conditions.registration == "empty"
    size = 1 if empty else GROUP if conditions.negatives else len(tasks)
    groups = list(chunked(tasks, size))
    trials: list[Trials] = []
    for done, group in enumerate(groups):
        system = _System(corpus, group, profile, conditions, group[0].start if empty else 0)
        for share in system.run(everything):
            progress(step, (done + share) / len(groups))
        trials += system.trials()
    return trials


class _System:
    """A fresh tracker that sees the corpus from position `first` on, and a record of all that it scores."""

    def __init__(
        self, corpus: Corpus, tasks: Sequence[Task], profile: Profile, conditions: Conditions, first: int
    ) -> None:
        self.corpus, self.tasks, self.profile, self.first = corpus, tasks, profile, first
        self.stream: list[Weighed] = []
        store = MemoryStore()
        analysed = corpus.analysed.setdefault(profile.analyser, {})
        builder = ModelBuilder(store, profile)
        if conditions.negatives:
            count = len(corpus.stories) if conditions.negatives == "all" else conditions.negatives
            builder = PrecedingNegatives(store, profile, self.stream, count)
        if conditions.clean:
            builder.not_negatives = {task.event.id: self._own_seqs(task.event.id) for task in tasks}
        ingest = Ingest(store, profile.analyser, analysed=analysed)
        self.pipeline = Pipeline(store, profile, ingest=ingest, score=Score(store, profile, builder=builder))
        self.registry = self.pipeline.registry

        starts = offsets([len(corpus.stories) - task.start for task in tasks])
        self.origin = {task.event.id: int(at) - task.start for task, at in zip(tasks, starts, strict=False)}
        """The arrays below have a column for each (event, story) pair: the event's origin + the story's position."""
        self.numbers = np.full((len(profile.runs) + 2, starts[-1]), np.nan, np.float32)
        self.factors = np.full((starts[-1], len(FACTORS)), np.nan, np.float32)
        self.yes, self.on_event, self.tested = np.zeros((3, starts[-1]), bool)
        for task in tasks:
            columns = self.origin[task.event.id] + task.tested
            self.tested[columns], self.on_event[columns] = True, task.on_event
        self.verdicts, self.steady = conditions.verdicts, conditions.steady
        self.to_judge: dict[str, int] = {}
        self.user = (
            SimulatedUser(self.pipeline, corpus, conditions.questions) if conditions.questions else None
        )

    def run(self, everything: bool) -> Iterator[float]:
        """Replay, and yield the share done after each batch. While verdicts are being given, a batch is one story."""
        stories, position = self.corpus.stories, self.first
        waiting = sorted(self.tasks, key=lambda task: -task.start)
        while position < len(stories):
            while waiting and waiting[-1].start == position:
                self._register(waiting.pop().event)
            size = 1 if self.to_judge else ASK_EVERY if self.user else BATCH
            end = min(position + size, waiting[-1].start if waiting else len(stories))
            batch = self.pipeline.admit(stories[position:end])
            self.stream += batch
            for part, scores in self.pipeline.score.scores(batch, everything):
                self._record(part, scores)
            if self.user:
                self.user.answer()
            position = end
            yield (position - self.first) / (len(stories) - self.first)

    def trials(self) -> Iterator[Trials]:
        names = [run.name for run in self.profile.runs]
        for task in self.tasks:
            origin = self.origin[task.event.id]
            span = slice(origin + task.start, origin + len(self.corpus.stories))
            *runs, score, threshold = self.numbers[:, span]
            positions = np.arange(task.start, len(self.corpus.stories), dtype=np.int32)
            scored = (
                dict(zip(names, runs, strict=True)),
                score,
                threshold,
                self.yes[span],
                self.factors[span],
            )
            whole = Trials(task.event.id, positions, self.on_event[span], *scored)
            yield whole if self.tested[span].all() else whole.only(self.tested[span])

    def _own_seqs(self, event_id: str) -> list[int]:
        labelled = (*self.corpus.yes.get(event_id, ()), *self.corpus.brief.get(event_id, ()))
        return [position - self.first + 1 for position in labelled]

    def _register(self, event: Event) -> None:
        """Examples are passed whole. The registry recognises those that it has seen, and treats the rest as pasted."""
        examples, counter_examples = map(self.corpus.resolve, (event.examples, event.counter_examples))
        event = replace(event, examples=examples, counter_examples=counter_examples)
        self.registry.add(replace(event, paused=False, adapt=event.adapt and not self.steady))
        if self.verdicts:
            self.to_judge[event.id] = self.verdicts

    def _record(self, part: Sequence[Weighed], scores: Scores) -> None:
        origins = np.array([self.origin[model.id] for model in scores.models], np.int64)
        columns = origins + scores.story + self.corpus.positions[part[0].story.id]
        self.numbers[:, columns] = np.vstack([scores.runs.T, scores.score, scores.threshold])
        self.factors[columns] = scores.factors
        yes = self.yes[columns] = said_yes(self.profile, part, scores)
        for pair in np.flatnonzero(yes & self.tested[columns]).tolist() if self.to_judge else ():
            self._judge(scores.models[pair].id, part[scores.story[pair]].story.id, columns[pair])

    def _judge(self, event_id: str, story_id: str, column: int) -> None:
        if event_id in self.to_judge:
            self.registry.feedback(event_id, story_id, bool(self.on_event[column]))
            self.tested[column] = False
            self.to_judge[event_id] -= 1
            if not self.to_judge[event_id]:
                del self.to_judge[event_id]
