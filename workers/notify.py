"""The notify worker: it moves alerts from Kafka into the database's outbox, from which threads deliver them.

Offsets are committed only after the outbox has the alerts, and a failing endpoint never blocks the reading.
"""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import get_args

from prometheus_client import Counter, Gauge

from tdtstream.alerts.dispatcher import DeliveryOutcome
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.routing import enqueue, require_deliverable
from tdtstream.alerts.storylines import enqueue_storylines
from tdtstream.alerts.subscriber import enqueue_for_subscribers
from tdtstream.alerts.supervisor import delivering
from tdtstream.alerts.suppression import EventStatus
from tdtstream.cluster import Cluster
from tdtstream.cluster.records import Record, decision_in
from tdtstream.cluster.status import NEEDED_STAGES
from tdtstream.cluster.storylines import placement_in
from tdtstream.core.decision import Decision
from tdtstream.core.errors import Unavailable
from tdtstream.database.outbox import Outbox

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
    source = "developments"
    also_reads = ("storylines",)

    def __init__(self, cluster: Cluster, endpoints: Iterable[Endpoint]) -> None:
        super().__init__(cluster)
        self._endpoints = endpoints
        self._database = cluster.database
        self._measured = 0.0
        self._needs: dict[str, bool] = {}

    def prepare(self) -> None:
        """Import an earlier release's outboxes first, so that corrections reach the endpoints that it alerted."""
        self.cluster.import_outboxes_and_feeds()

    def delivering(self, desk_url: str = "") -> AbstractContextManager[None]:
        if not list(self._endpoints):
            log.warning("the alerts file has no endpoints, so alerts go only to subscribers")
        return delivering(
            self._database,
            self._endpoints,
            _count,
            self._event_status,
            self.cluster.store.withdrawn,
            desk_url,
        )

    def handle(self, batch: Batch) -> None:
        endpoints = list(self._endpoints)
        if batch.records:
            decisions = [decision for _, decision in batch.read(_decision, "developments")]
            placements = [placement for _, placement in batch.read(placement_in, "storylines")]
            now = time.time()
            enqueue(self._database, endpoints, decisions, now)
            enqueue_for_subscribers(self._database, decisions, now)
            enqueue_storylines(self._database, endpoints, placements, now)
        if time.monotonic() - self._measured >= _MEASURE_EVERY:
            # If this raises, it runs again for the next batch, so the worker is unready while the database is down.
            self._measure(endpoints)
            self._measured = time.monotonic()
            self._declare_needs(endpoints)

    def _measure(self, endpoints: Sequence[Endpoint]) -> None:
        for endpoint in endpoints:
            for outcome in get_args(DeliveryOutcome):
                DELIVERIES.labels(endpoint.name, outcome)
            for state, size in Outbox(self._database, endpoint.name).sizes()._asdict().items():
                OUTBOX.labels(endpoint.name, state).set(size)

    def _declare_needs(self, endpoints: Sequence[Endpoint]) -> None:
        """Record which workers the endpoints depend on, so that `status` can report one that was never started."""
        needs = {"develop": True, "discover": any(each.storylines for each in endpoints)}
        if needs != self._needs:
            with suppress(Unavailable):  # it is tried again with the next measurement
                for stage, needed in needs.items():
                    self.cluster.documents.put(NEEDED_STAGES, stage, b"" if needed else None)
                self._needs = needs

    def _event_status(self, event_id: str) -> EventStatus:
        """An event that Redis has never had may belong to another program, so it does not count as removed."""
        (event,) = self.cluster.store.revised([event_id])
        return EventStatus.of(event.definition) if event.definition or event.revision else EventStatus()


def _decision(record: Record) -> Decision | None:
    if decision := decision_in(record):
        require_deliverable(decision)
    return decision


def _count(endpoint: str, outcome: DeliveryOutcome, decisions: int) -> None:
    DELIVERIES.labels(endpoint, outcome).inc(decisions)
