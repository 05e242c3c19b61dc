"""The notify worker: the loop moves decisions into the outbox in Redis, and couriers deliver from there.

Offsets are committed only after the outbox has the decisions, and no failing endpoint holds up the loop.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import get_args

from prometheus_client import Counter, Gauge

from tdtstream.alerts.courier import DeliveryOutcome, delivering, wait_for_room
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.routing import enqueue, require_deliverable
from tdtstream.cluster import Cluster
from tdtstream.cluster.records import Record, decision_in
from tdtstream.core.decision import Decision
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
    name = "notify"
    source = "decisions"

    def __init__(self, cluster: Cluster, endpoints: Sequence[Endpoint]) -> None:
        super().__init__(cluster)
        self._endpoints = endpoints
        self._outbox = RedisOutbox(cluster.store.scripts.client, cluster.settings.namespace)
        self._measured = 0.0
        for endpoint in endpoints:
            for outcome in get_args(DeliveryOutcome):
                DELIVERIES.labels(endpoint.name, outcome)

    def delivering(self) -> AbstractContextManager[None]:
        if not self._endpoints:
            log.warning("the file of endpoints has none, so decisions alert nobody")
        return delivering(self._outbox, self._endpoints, _count)

    def handle(self, batch: Batch) -> None:
        if decisions := [decision for _, decision in batch.read(_decision)]:
            wait_for_room(self._outbox, self._endpoints)
            enqueue(self._outbox, self._endpoints, decisions, time.time())
        if time.monotonic() - self._measured >= _MEASURE_EVERY:
            self._measured = time.monotonic()
            for endpoint in self._endpoints:
                for state, size in self._outbox.sizes(endpoint.name)._asdict().items():
                    OUTBOX.labels(endpoint.name, state).set(size)


def _decision(record: Record) -> Decision | None:
    if decision := decision_in(record):
        require_deliverable(decision)
    return decision


def _count(endpoint: str, outcome: DeliveryOutcome, decisions: int) -> None:
    DELIVERIES.labels(endpoint, outcome).inc(decisions)
