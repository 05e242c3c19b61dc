"""Find the endpoints whose alerts are stuck.

Only the process that delivers alerts has the alerts file. It publishes a summary of that file as a document, so
that `tdtstream status` can check the endpoints from any other process, even while nothing is delivering.
"""

import math
import time
from collections.abc import Iterable, Iterator

import msgspec

from tdtstream.alerts.dispatcher import MAX_RETRY_GAP_SECONDS
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.endpoints_file import WatchedEndpoints
from tdtstream.alerts.health import Health, url_digest
from tdtstream.alerts.subscriber import label_of
from tdtstream.core.formats import unpack
from tdtstream.core.problem import GRACE_SECONDS, Problem, utc
from tdtstream.database import subscriber_outboxes
from tdtstream.database.base import Database
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.outbox import Outbox
from tdtstream.stores import losses
from tdtstream.stores.documents import Documents

FORMAT = 1

_DOCUMENT = ("alerts", "endpoints")
_OVERDUE_SECONDS = 60
_DELIVERIES_SAMPLED = 100
_REFUSED_ATTEMPTS = 8
"""An alert that has failed this often is a problem, even if the endpoint accepts other alerts."""


class _Summary(msgspec.Struct):
    format: int = FORMAT
    url_digests: dict[str, str] = {}
    """By endpoint name. The URLs themselves hold secrets."""
    file_problem: Problem | None = None


class EndpointPublisher:
    """Keeps the published summary of the alerts file up to date."""

    def __init__(self, endpoints: Iterable[Endpoint], database: Database) -> None:
        self._endpoints, self._database, self._documents = endpoints, database, DatabaseDocuments(database)
        self._published: _Summary | None = None

    def publish(self) -> None:
        """Write the summary if it has changed. Alerts that wait for a removed endpoint are recorded as a loss."""
        summary = _Summary(url_digests={each.name: url_digest(each) for each in self._endpoints})
        if isinstance(self._endpoints, WatchedEndpoints):
            summary.file_problem = self._endpoints.problem
        if summary == self._published:
            return
        for name in _read_summary(self._documents).url_digests.keys() - summary.url_digests.keys():
            with (outbox := Outbox(self._database, name)).changing():
                if waiting := outbox.sizes().waiting:
                    why = "the endpoint is no longer in the alerts file; they are sent if it is put back"
                    losses.note(self._documents, "alerts", f"endpoint {name}", waiting, why, key="removed")
        self._documents.put(*_DOCUMENT, msgspec.json.encode(summary))
        self._published = summary


def alert_problems(database: Database) -> Iterator[Problem]:
    """Yield the alerts file's problem, if it has one, and at most one problem for each endpoint."""
    summary = _read_summary(DatabaseDocuments(database))
    if summary.file_problem:
        yield summary.file_problem
    for name, digest in summary.url_digests.items():
        if problem := _endpoint_problem(Outbox(database, name), digest, time.time()):
            yield problem
    yield from _subscriber_problems(database, time.time())


def _subscriber_problems(database: Database, now: float) -> Iterable[Problem]:
    """At most one problem for all mail, and one for each channel."""
    problems = {}
    stuck = subscriber_outboxes.with_alerts_due(database, now + MAX_RETRY_GAP_SECONDS, now - GRACE_SECONDS)
    for name in stuck[:_DELIVERIES_SAMPLED]:
        label, outbox = label_of(name), Outbox(database, name)
        health = Health.read(outbox)
        if health.failing_since and now - health.failing_since >= GRACE_SECONDS:
            message = f"{label} is failing: {health.error}. See the desk's Channels page"
            problems[label] = Problem("endpoint_failing", label, message, utc(health.failing_since))
        elif overdue := outbox.due(now - _OVERDUE_SECONDS, 1):
            message = (
                f"{label} is overdue: neither `tdtstream serve` nor a notify worker is keeping up with it"
            )
            problems.setdefault(label, Problem("endpoint_overdue", label, message, utc(overdue[0].due)))
    return problems.values()


def _endpoint_problem(outbox: Outbox, digest: str, now: float) -> Problem | None:
    name, health = outbox.endpoint, Health.read(outbox)
    if health.gone == digest:
        message = (
            f"endpoint {name} is disabled, because it answered HTTP 410 Gone. "
            f"Change its `url`, or enable it again with `tdtstream alerts resend {name}`"
        )
        return Problem("endpoint_disabled", name, message, utc(health.failing_since or health.resume_at))
    if not (deliveries := outbox.due(math.inf, _DELIVERIES_SAMPLED)):
        return None

    waiting = f"Alerts waiting: {outbox.sizes().waiting:,}"
    if health.failing_since and now - health.failing_since >= GRACE_SECONDS:
        message = f"endpoint {name} is failing: {health.error}. {waiting}"
        return Problem("endpoint_failing", name, message, utc(health.failing_since))
    if refused := [each for each in deliveries if each.attempts >= _REFUSED_ATTEMPTS]:
        message = f"endpoint {name} has repeatedly refused some alerts: {refused[0].error}. {waiting}"
        return Problem("endpoint_failing", name, message, utc(min(each.since for each in refused)))
    if now - deliveries[0].due >= _OVERDUE_SECONDS:
        message = (
            f"alerts for endpoint {name} are overdue: neither `tdtstream serve` nor a notify worker "
            f"is delivering them, or the receiver is too slow. {waiting}"
        )
        return Problem("endpoint_overdue", name, message, utc(deliveries[0].due))
    return None


def _read_summary(documents: Documents) -> _Summary:
    stored = documents.get(*_DOCUMENT)
    return (
        unpack(stored, _Summary, "the summary of the alerts file", FORMAT, json=True)
        if stored
        else _Summary()
    )
