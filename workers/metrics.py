"""The Prometheus metrics of the workers. A test checks that docs/service.md lists each one."""

from functools import cache

from prometheus_client import REGISTRY, Counter, Gauge, Histogram

from tdtstream.backends.monitor import Monitor
from tdtstream.cluster import Cluster

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, ["stage", *labels], namespace="tdtstream")


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(name, meaning, ["stage", *labels], namespace="tdtstream")


def _histogram(name: str, meaning: str) -> Histogram:
    return Histogram(name, meaning, ["stage"], namespace="tdtstream", buckets=_SECONDS)


RECORDS = _counter("records_total", "Records consumed and committed")
STORIES = _counter("stories_total", "Stories that ingest has vectorised, or that score has scored")
DUPLICATES = _counter("duplicates_total", "Stories dropped as duplicates, with the same id and content")
DECISIONS = _counter("decisions_total", "Decisions published", "decision")
LEARNED = _counter("learned_total", "Matches that events have taken as examples")
DEAD_LETTERS = _counter("dead_letters_total", "Records sent to the dead-letter topic")
RETRIES = _counter("retries_total", "Retries caused by a failing server", "cause")

LAG = _gauge("lag_records", "Offsets that this worker has still to read", "partition")
OFFSET = _gauge("offset", "The next offset that this worker will read", "partition")
BACKLOG_AGE = _gauge(
    "backlog_age_seconds", "Age of the record being worked on; 0 when caught up", "partition"
)
PARTITIONS = _gauge("partitions", "Partitions that this worker holds; 0 for a standby")
RETENTION = _gauge("retention_seconds", "How long the input topic keeps a record")
LAST_RECORD = _gauge(
    "last_record_timestamp_seconds", "When a record was last committed, or else when the worker started"
)
LAST_PROGRESS = _gauge(
    "last_progress_timestamp_seconds", "When the loop last completed an iteration without an error"
)
EVENTS_LOADED = _gauge("events_loaded", "Events that this scorer holds")
READY = _gauge("ready", "1 while the worker is in its group and its servers answer")
STORE_EMPTIED = _gauge("store_emptied", "1 while the worker has stopped because Redis is empty")

BATCH_SECONDS = _histogram("batch_seconds", "Time from polling a batch to its commit")
DECISION_DELAY = _histogram("decision_delay_seconds", "Time from a story's arrival to its decisions' commit")


@cache
def export_problems(cluster: Cluster) -> Monitor:
    """Add the whole system's problems to this process's metrics. They are checked only when it is scraped.

    The database is left out, unless a stage that uses it sets `checks_database`.
    """
    REGISTRY.register(monitor := Monitor(cluster, checks_database=False))
    return monitor
