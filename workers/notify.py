"""The notify worker: the loop moves alerts into the outbox in Redis, and dispatchers deliver from there.

Offsets are committed only after the outbox has the alerts, and no failing endpoint holds up the loop.
"""

import logging
import math
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import get_args

from prometheus_client import Counter, Gauge

from tdtstream.alerts.dispatcher import DeliveryOutcome, wait_for_room
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.routing import enqueue, require_deliverable
from tdtstream.alerts.storylines import enqueue_storylines
from tdtstream.alerts.supervisor import delivering
from tdtstream.cluster import Cluster
from tdtstream.cluster.records import Record, decision_in
from tdtstream.cluster.status import NEEDED_STAGES
from tdtstream.cluster.storylines import placement_in
from tdtstream.core.decision import Decision
from tdtstream.core.errors import Unavailable
from tdtstream.stores.redis.outbox import RedisOutbox

from .stage import Batch, Stage

DELIVERIES = Counter(
    "tdtstream_deliveries_total",
    "Decisions delivered, failed in an attempt, or given up",
    ["endpoint", "outcome"],
)
OUTBOX = Gauge(
    "tdtstream_outbox_deliveries",
    "Deliveries that wait, are dead, or were ever dropped",
    ["endpoint", "state"],
)

_MEASURE_EVERY = 2

log = logging.getLogger(__name__)


class NotifyStage(Stage):
    """Only the endpoints that want what is new wait for the develop worker. Retractions wait for nobody."""

    name = "notify"
    source = "decisions"
    also_reads = ("developments", "storylines")

    def __init__(self, cluster: Cluster, endpoints: Iterable[Endpoint]) -> None:
        super().__init__(cluster)
        self._endpoints = endpoints
        self._outbox = RedisOutbox(cluster.store.scripts.client, cluster.settings.namespace)
        self._measured = 0.0
        self._needs: dict[str, bool] = {}

    def delivering(self) -> AbstractContextManager[None]:
        if not list(self._endpoints):
            log.warning("the file of endpoints has none, so decisions alert nobody")
        return delivering(self._outbox, self._endpoints, _count, self._registered, self.cluster.documents)

    def handle(self, batch: Batch) -> None:
        endpoints = list(self._endpoints)
        if batch.records:
            decisions = [decision for _, decision in batch.read(_decision, "decisions")]
            developed = [each for _, each in batch.read(_decision, "developments") if "new" in each]
            placements = [placement for _, placement in batch.read(placement_in, "storylines")]
            wait_for_room(self._outbox, endpoints)
            now, withdrawn = time.time(), self.cluster.store.withdrawn
            enqueue(self._outbox, endpoints, decisions, now, withdrawn)
            if wanting_new := [each for each in endpoints if each.send == "new"]:
                enqueue(self._outbox, wanting_new, developed, now, withdrawn)
            enqueue_storylines(self._outbox, endpoints, placements, now)
        if time.monotonic() - self._measured >= _MEASURE_EVERY:
            self._measured = time.monotonic()
            self._measure(endpoints)
            self._declare_needs(endpoints)

    def _measure(self, endpoints: Sequence[Endpoint]) -> None:
        for endpoint in endpoints:
            for outcome in get_args(DeliveryOutcome):
                DELIVERIES.labels(endpoint.name, outcome)
            for state, size in self._outbox.sizes(endpoint.name)._asdict().items():
                OUTBOX.labels(endpoint.name, state).set(size)

    def _declare_needs(self, endpoints: Sequence[Endpoint]) -> None:
        """So that `status` can say if a worker that an endpoint depends on has never been started."""
        needs = {
            "develop": any(each.send == "new" for each in endpoints),
            "discover": any(each.storylines for each in endpoints),
        }
        if needs != self._needs:
            self._needs = needs
            with suppress(Unavailable):
                for stage, needed in needs.items():
                    self.cluster.documents.put(NEEDED_STAGES, stage, b"" if needed else None)

    def _registered(self, event_id: str) -> float:
        """An event that Redis knows nothing of may be another program's, and is not taken for removed."""
        (event,) = self.cluster.store.revised([event_id])
        if event.definition:
            return event.definition.registered or 0
        return math.inf if event.revision else -1


def _decision(record: Record) -> Decision | None:
    if decision := decision_in(record):
        require_deliverable(decision)
    return decision


def _count(endpoint: str, outcome: DeliveryOutcome, decisions: int) -> None:
    DELIVERIES.labels(endpoint, outcome).inc(decisions)
