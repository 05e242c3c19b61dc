"""The learn worker: events that follow their story learn from their own confident matches."""

from tdtstream.cluster.records import decision_in
from tdtstream.core.errors import BadInput, Conflict, Unavailable
from tdtstream.engine.learning import learn

from . import metrics
from .stage import Batch, Stage


class LearnStage(Stage):
    name = "learn"
    source = "decisions"

    def prepare(self) -> None:
        metrics.LEARNED.labels(self.name)

    def handle(self, batch: Batch) -> None:
        for record, decision in batch.read(decision_in):
            try:
                batch.count(metrics.LEARNED, learn(self.cluster.registry, decision))
            except BadInput as error:
                batch.reject(record, str(error))
            except Conflict as error:
                raise Unavailable(str(error)) from None
