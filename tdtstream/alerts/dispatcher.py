"""Deliver the alerts in one endpoint's outbox at least once, retrying with exponential back-off."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Literal

import tenacity
from msgspec.structs import replace

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.failures import Failure
from tdtstream.alerts.health import Health, back_off
from tdtstream.alerts.planning import Message, plan
from tdtstream.alerts.recipients import Reached
from tdtstream.alerts.suppression import EventStatus, Known, is_of_removed_event, is_rejected
from tdtstream.alerts.transport import Transport
from tdtstream.core.errors import TdtError
from tdtstream.stores.outbox import Change, Delivery, Note, Outbox

PAGE = 1000
POLL_SECONDS = 0.2
TURN_SECONDS = 2
CLAIM_SECONDS = 30
MAX_RETRY_GAP_SECONDS = 300
BACKPRESSURE_SECONDS = 5

DeliveryOutcome = Literal["delivered", "failed", "dead"]
Observer = Callable[[str, DeliveryOutcome, int], None]
"""Called with an endpoint's name, an outcome, and the number of decisions that had it."""
EventLookup = Callable[[str], EventStatus]

log = logging.getLogger("tdtstream.alerts")


class Dispatcher:
    """Serves one endpoint. Dispatchers that share an outbox take turns, so rate limits hold however many run."""

    def __init__(
        self,
        outbox: Outbox,
        endpoint: Endpoint,
        observe: Observer | None = None,
        clock: Callable[[], float] = time.time,
        event_status: EventLookup | None = None,
    ) -> None:
        self._outbox, self._endpoint, self._name, self._clock = outbox, endpoint, endpoint.name, clock
        self._observe = observe or (lambda endpoint, outcome, count: None)
        self._event_status = event_status or (lambda event_id: EventStatus())
        self._owner = uuid.uuid4().hex
        self._transport = Transport(endpoint)

    def close(self) -> None:
        self._transport.close()

    def run(self, stop: threading.Event) -> None:
        """Take turns until `stop` is set. An exception, as when the outbox is down, is logged and retried."""
        retrying = tenacity.Retrying(
            wait=tenacity.wait_exponential(max=10),
            sleep=tenacity.sleep_using_event(stop),
            after=self._log_error,
        )
        while not stop.is_set():
            if not retrying(lambda: stop.is_set() or self.turn()):
                stop.wait(POLL_SECONDS)

    def _log_error(self, attempt: tenacity.RetryCallState) -> None:
        error = attempt.outcome.exception() if attempt.outcome else None
        if isinstance(error, TdtError):
            log.warning("%s: cannot deliver: %s", self._name, error)
        else:
            log.error("%s: cannot deliver: %s", self._name, error, exc_info=error)

    def turn(self) -> bool:
        """Claim the endpoint, and send what is due for up to TURN_SECONDS. Return False if there was nothing to do."""
        now = self._clock()
        if not self._outbox.due(self._name, now, 1) or Health.read(self._outbox, self._name).resume_at > now:
            return False
        if not self._claim():
            return False
        try:
            self._deliver(now)
        finally:
            self._outbox.claim(self._name, self._owner, now, 0)
        return True

    def _claim(self) -> bool:
        now = self._clock()
        return self._outbox.claim(self._name, self._owner, now, now + CLAIM_SECONDS)

    def _deliver(self, now: float) -> None:
        health = Health.read(self._outbox, self._name)
        due = self._outbox.due(self._name, now, PAGE)
        known = self._outbox.notes(
            self._name, list({key for each in due for key in notes.keys_for(each.decision)})
        )
        cancelled = self._cancelled(due)
        due = [each for each in due if each.key not in cancelled]
        messages, change = plan(self._endpoint, due, known, now, _is_crowded(self._outbox, self._name))
        change.remove += cancelled.values()
        if health.disables(self._endpoint):
            error = "the endpoint is disabled since it answered HTTP 410 Gone"
            change.bury = [replace(each, error=error) for message in messages for each in message.deliveries]
            messages = []
        if change != Change():
            self._apply(change)
        deadline = self._clock() + TURN_SECONDS
        for message in messages:
            if not health.resume_at <= self._clock() <= deadline:
                break
            if message is not messages[0] and self._is_stale(message, known):
                break
            health = self._send(message, health, known)

    def _cancelled(self, deliveries: list[Delivery]) -> dict[str, Delivery]:
        """The deliveries, by key, whose event has been removed or whose story has been rejected."""

        @cache
        def status(event_id: str) -> EventStatus:
            """A No on a copy also rejects its original."""
            event = self._event_status(event_id)
            copies = (
                self._outbox.notes(self._name, [*map(notes.copy_of, event.rejected)])
                if event.rejected
                else {}
            )
            return event._replace(rejected=event.rejected | {note.text for note in copies.values()})

        return {
            each.key: each
            for each in deliveries
            if (event_id := each.decision["event_id"]) is not None
            and (
                is_of_removed_event(each.decision, status(event_id))
                or is_rejected(each.decision, status(event_id))
            )
        }

    def _is_stale(self, message: Message, known: Known) -> bool:
        """Whether one of its stories was retracted, updated, embargoed or rejected after the message was planned."""
        keys = [
            key(each) for each in message.decisions for key in (notes.retracted, notes.latest, notes.embargo)
        ]
        has_changed = any(
            known.get(key) != note for key, note in self._outbox.notes(self._name, keys).items()
        )
        return has_changed or bool(self._cancelled(message.deliveries))

    def _send(self, message: Message, health: Health, known: Known) -> Health:
        """Send a message, or the first part of it. The deliveries of later parts stay due for the next turn."""
        deferred = self._transport.deferred(message.decisions, message.reason)
        part = [each for each in message.deliveries if each.decision["id"] not in deferred]
        decisions = sorted((each.decision for each in part), key=lambda each: each["seq"])

        # 1. Note the attempt first, so that a story that arrives but is not acknowledged can still be retracted.
        attempts = {
            notes.attempted(each): Note(each["seq"], notes.title(each))
            for each in decisions
            if each["kind"] != "retraction"
        }
        if unsaved := {key: note for key, note in attempts.items() if known.get(key, notes.MISSING) < note}:
            self._apply(Change(notes=unsaved))

        # 2. Send, saving the progress and renewing the claim after each recipient.
        def save(hashes: tuple[str, ...]) -> None:
            self._apply(Change(postpone=[replace(each, reached=hashes) for each in part]))
            self._claim()

        reached = Reached(part[0].reached, save)
        failure = self._transport.send(message.decisions, message.reason, self._clock(), reached)

        # 3. Record the outcome. An alert that reached anyone counts as sent for suppression and for rate limits.
        now, partly = self._clock(), bool(reached.hashes)
        part = [replace(each, reached=reached.hashes) for each in part]
        change = self._after_failure(part, failure, now) if failure else Change(remove=part)
        if partly or not failure:
            for decision in decisions:
                change.notes |= notes.after_delivery(decision)
            change.notes |= message.notes
        after = health.after(self._endpoint, failure, now, partly=partly)
        if after != health:
            change.notes |= after.as_note()
        self._apply(change)
        self._observe(self._name, "failed" if failure else "delivered", len(part))
        return after

    def _after_failure(self, deliveries: list[Delivery], failure: Failure, now: float) -> Change:
        """Each delivery backs off on its own, so one that the receiver cannot accept blocks no other.

        A permanent refusal is retried if it came from every recipient, as the fault may then lie with the server.
        """
        log.warning("%s: delivery failed: %s", self._name, failure.error)
        change = Change()
        for delivery in deliveries:
            attempts = delivery.attempts + 1
            due = now + back_off(attempts, MAX_RETRY_GAP_SECONDS)
            is_final = failure.permanent if delivery.reached else failure.gone
            has_expired = now - delivery.since >= self._endpoint.retry_seconds
            outcome = change.bury if is_final or has_expired else change.postpone
            outcome.append(replace(delivery, attempts=attempts, due=due, error=failure.error))
        return change

    def _apply(self, change: Change) -> None:
        self._outbox.apply(self._name, change)
        if change.bury:
            log.error("%s: %d deliveries are dead: %s", self._name, len(change.bury), change.bury[0].error)
            self._observe(self._name, "dead", len(change.bury))


def wait_for_room(outbox: Outbox, endpoints: Iterable[Endpoint]) -> None:
    """Apply backpressure: wait a few seconds while a working endpoint's outbox is over half full.

    Call it before `enqueue`, outside any transaction. It never waits for an endpoint that is failing.
    """
    deadline = time.monotonic() + BACKPRESSURE_SECONDS
    for name in (endpoint.name for endpoint in endpoints):
        while (
            time.monotonic() < deadline
            and _is_crowded(outbox, name)
            and not Health.read(outbox, name).failures
            and outbox.due(name, time.time(), 1)
        ):
            time.sleep(0.05)


def _is_crowded(outbox: Outbox, endpoint: str) -> bool:
    return outbox.sizes(endpoint).waiting > outbox.limits.waiting // 2


def resend(outbox: Outbox, endpoint: str, now: float, ids: Sequence[str] = ()) -> int:
    """Queue the dead deliveries again, or only those with these decision ids, and enable the endpoint."""
    chosen = [each for each in outbox.dead(endpoint) if not ids or each.decision["id"] in ids]
    revived = [replace(each, since=now, due=now, attempts=0, held=False, error=None) for each in chosen]
    outbox.apply(endpoint, Change(notes=Health().as_note()))
    for start in range(0, len(revived), PAGE):
        outbox.apply(endpoint, Change(add=revived[start : start + PAGE]))
    return len(revived)
