"""The learn worker: events that follow their story learn from their matches, and retracted examples stop teaching."""

from functools import cached_property

from tdtstream.cluster.records import decision_in
from tdtstream.core.errors import BadInput, Conflict, Unavailable
from tdtstream.engine.learning import learn
from tdtstream.engine.withdrawals import Withdrawals

from . import metrics
from .stage import Batch, Stage


class LearnStage(Stage):
    name = "learn"
    source = "decisions"

    def prepare(self) -> None:
        metrics.LEARNED.labels(self.name)

    @cached_property
    def _withdrawals(self) -> Withdrawals:
        return Withdrawals(self.cluster.registry)

    def handle(self, batch: Batch) -> None:
        retracted = []
        try:
            for record, decision in batch.read(decision_in):
                if decision["kind"] == "retraction":
                    retracted.append(decision["story_id"])
                try:
                    batch.count(metrics.LEARNED, learn(self.cluster.registry, decision))
                except BadInput as error:
                    batch.reject(record, str(error))
            self._withdrawals.sync(retracted)
        except Conflict as error:
            raise Unavailable(str(error)) from None
