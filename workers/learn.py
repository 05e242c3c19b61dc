"""The learn worker: events learn from their matches, and retracted examples stop teaching.

It counts recent matches in memory alone. After a restart or a rebalance, some hundred stories make up the count.
"""

from functools import cached_property

from tdtstream.cluster.records import decision_in
from tdtstream.core.errors import BadInput, Conflict, Unavailable
from tdtstream.engine.score.learning import Learn, follow
from tdtstream.engine.score.withdrawals import Withdrawals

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

    @cached_property
    def _learn(self) -> Learn:
        return Learn(self.cluster.registry)

    def handle(self, batch: Batch) -> None:
        read, retracted = list(batch.read(decision_in)), []
        try:
            for record, decision in read:
                if decision["kind"] == "retraction":
                    retracted.append(decision["story_id"])
                try:
                    batch.count(metrics.LEARNED, follow(self.cluster.registry, decision))
                except BadInput as error:
                    batch.reject(record, str(error))
            self._learn.weigh_prominence(decision for _, decision in read)
            self._withdrawals.sync(retracted)
        except Conflict as error:
            raise Unavailable(str(error)) from None
