"""A simulated user, who answers the tracker's questions from the labels."""

from collections import Counter

from tdtstream.engine.events.questions import Questions
from tdtstream.engine.pipeline import Pipeline
from tdtstream.engine.rescore.recent import Recent
from tdtstream.engine.rescore.rescorer import Rescorer
from tdtstream.evaluation.corpus import Corpus

ASK_EVERY = 25
"""The user checks for questions after every so many stories."""


class SimulatedUser:
    """A story is decided before it can be asked about, so an answer never improves the result for its own story."""

    def __init__(self, pipeline: Pipeline, corpus: Corpus, most: int) -> None:
        store, profile = pipeline.store, pipeline.profile
        self._questions = Questions(
            pipeline.registry, Recent(store, profile.analyser), Rescorer(store, profile)
        )
        self._score, self._corpus, self._most = pipeline.score, corpus, most
        self.answered = Counter[str]()

    def answer(self) -> None:
        """Answer one question of each event, except for events that have had the most answers allowed."""
        finished = {event_id for event_id, count in self.answered.items() if count >= self._most}
        for question in self._questions.one_for_each(self._score, but=finished):
            position = self._corpus.positions[question.story_id]
            yes = position in self._corpus.yes.get(question.event_id, ())
            self._questions.answer(question.event_id, question.story_id, yes)
            self.answered[question.event_id] += 1
