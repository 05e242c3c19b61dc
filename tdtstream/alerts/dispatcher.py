"""Deliver the alerts in one endpoint's outbox at least once, retrying with exponential back-off."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import tenacity
from more_itertools import chunked
from msgspec.structs import replace

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.failures import Failure
from tdtstream.alerts.health import Health, back_off
from tdtstream.alerts.history import History
from tdtstream.alerts.planning import Message, Plan, plan
from tdtstream.alerts.recipients import Reached
from tdtstream.alerts.standing import Standing, Withdrawn, standings_of
from tdtstream.alerts.suppression import EventStatus, is_of_removed_event, is_outdated, is_rejected
from tdtstream.alerts.test_alert import is_test
from tdtstream.alerts.transport import Transport
from tdtstream.core.errors import TdtError
from tdtstream.database.base import Database
from tdtstream.database.deliveries import Delivery, Progress
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.outbox import Outbox
from tdtstream.stores import losses

PAGE = 1000
CROWDED = 5000
"""While more alerts than this are due, they are all sent in digests."""
POLL_SECONDS = 0.2
TURN_SECONDS = 2
CLAIM_SECONDS = 30
MAX_RETRY_GAP_SECONDS = 300

DeliveryOutcome = Literal["delivered", "failed", "dead"]
Observer = Callable[[str, DeliveryOutcome, int], None]
"""Called with an endpoint's name, an outcome, and the number of decisions that had it."""
EventLookup = Callable[[str], EventStatus]

log = logging.getLogger("tdtstream.alerts")


class Dispatcher:
    """Serves one endpoint. Dispatchers that share an outbox take turns, so rate limits hold however many run."""

    def __init__(
        self,
        database: Database,
        endpoint: Endpoint,
        observe: Observer | None = None,
        clock: Callable[[], float] = time.time,
        event_status: EventLookup | None = None,
        withdrawn: Withdrawn = lambda story_ids: (),
        transport: Transport | None = None,
    ) -> None:
        self._endpoint, self._name, self._clock = endpoint, endpoint.name, clock
        self._outbox, self._withdrawn = Outbox(database, endpoint.name), withdrawn
        self._observe = observe or (lambda endpoint, outcome, count: None)
        self._event_status = event_status or (lambda event_id: EventStatus())
        self._owner = uuid.uuid4().hex
        self._transport = transport or Transport(endpoint)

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
        if not self._outbox.due(now, 1) or Health.read(self._outbox).resume_at > now or not self._claim():
            return False
        try:
            self._deliver(now)
        finally:
            self._outbox.claim(self._owner, now, 0)
        return True

    def _claim(self) -> bool:
        now = self._clock()
        return self._outbox.claim(self._owner, now, now + CLAIM_SECONDS)

    def _deliver(self, now: float) -> None:
        health, due = Health.read(self._outbox), self._outbox.due(now, PAGE)
        if rejected := self._rejected(due):
            with self._outbox.changing():
                self._outbox.move(rejected, "rejected", now)
                self._promote_standbys(rejected, now)
            return  # the next turn plans the others together with any replacements
        history, standings = self._look_up(due)
        windows = self._outbox.windows({each.decision["event_id"] or "" for each in due})
        crowded = len(due) == PAGE and bool(self._outbox.due(now, 1, skip=CROWDED))
        planned = plan(self._endpoint, due, history, standings, windows, now, crowded)
        self._set_aside(planned, now)
        if health.disables(self._endpoint):
            error = "the endpoint is disabled since it answered HTTP 410 Gone"
            refused = [each for message in planned.messages for each in message.deliveries]
            self._bury([replace(each, error=error) for each in refused], now)
            return
        deadline = self._clock() + TURN_SECONDS
        for message in planned.messages:
            if not health.resume_at <= self._clock() <= deadline:
                break
            if message is not planned.messages[0] and self._is_stale(message, standings):
                break
            health = self._send(message, health)

    def _look_up(self, deliveries: list[Delivery]) -> tuple[History, dict[str, Standing]]:
        decisions = [each.decision for each in deliveries]
        marks = self._outbox.storyline_marks({each["storyline"] for each in decisions if "storyline" in each})
        entries = self._outbox.entries(decisions)
        history = History(entries, (name for name, mark in marks if mark == "delivered"))
        return history, standings_of(self._outbox.database, decisions, entries, self._withdrawn)

    def _rejected(self, deliveries: list[Delivery]) -> list[Delivery]:
        """The deliveries whose event has been removed or whose story has been rejected."""

        @cache
        def status(event_id: str) -> EventStatus:
            """A No on a copy also rejects its original."""
            event = self._event_status(event_id)
            originals = self._outbox.originals(event.rejected) if event.rejected else set()
            return event._replace(rejected=event.rejected | originals)

        return [
            each
            for each in deliveries
            if (event_id := each.decision["event_id"]) is not None
            and (
                is_of_removed_event(each.decision, status(event_id))
                or is_rejected(each.decision, status(event_id))
            )
        ]

    def _set_aside(self, planned: Plan, now: float) -> None:
        """Store what the plan does not send. An update with nothing new may yet be needed as a standby."""
        if not (planned.postponed or planned.suppressed):
            return
        with self._outbox.changing():
            self._outbox.move(planned.postponed, "waiting", now)
            if self._endpoint.skips_repeats:
                repeats = [each for each in planned.suppressed if "new" in each.decision and not each.is_news]
                self._outbox.move(repeats, "standby", now)
            self._outbox.move(planned.suppressed, "suppressed", now)
            self._promote_standbys(planned.suppressed, now)

    def _promote_standbys(self, gone: list[Delivery], now: float) -> None:
        """A replacement joins the briefing or digest that the deliveries which are `gone` were held for."""
        if self._endpoint.skips_repeats:
            self._outbox.promote_standbys(
                (each.decision for each in gone), now, any(each.held for each in gone)
            )

    def _is_stale(self, message: Message, planned_with: dict[str, Standing]) -> bool:
        """Whether one of its stories was retracted, updated, embargoed or rejected after the message was planned."""
        if self._rejected(message.deliveries):
            return True
        first, *others = message.decisions
        if not (
            others or first["copy_of"] or self._outbox.has_later_version(first)
        ):  # the usual case, and quick
            return first["kind"] != "retraction" and first["story_id"] in self._withdrawn([first["story_id"]])
        history, standings = self._look_up(message.deliveries)
        return any(
            standings[each["id"]] != planned_with[each["id"]]
            or is_outdated(each, history, standings[each["id"]])
            for each in message.decisions
        )

    def _send(self, message: Message, health: Health) -> Health:
        """Send a message, or the first part of it. The deliveries of later parts stay due for the next turn."""
        outbox = self._outbox
        message = replace(message, deliveries=[*map(self._with_latest_outlets, message.deliveries)])
        deferred = self._transport.deferred(message.decisions, message.reason)
        part = [each for each in message.deliveries if each.decision["id"] not in deferred]

        # 1. Record the attempt first, so that a story that arrives but is not acknowledged can still be retracted.
        outbox.advance(part, Progress.ATTEMPTED)

        # 2. Send, saving the progress and renewing the claim after each recipient.
        def save(hashes: tuple[str, ...]) -> None:
            with outbox.changing():
                outbox.move([replace(each, reached=hashes) for each in part], "waiting", self._clock())
                outbox.advance(part, Progress.PARTLY_DELIVERED)
                self._claim()

        reached = Reached(part[0].reached, save)
        failure = self._transport.send(message.decisions, message.reason, self._clock(), reached)

        # 3. Record the outcome. An alert that reached anyone counts as sent for suppression and for rate limits.
        now, partly = self._clock(), bool(reached.hashes)
        part = [replace(each, reached=reached.hashes) for each in part]
        after = health.after(self._endpoint, failure, now, partly=partly)
        with outbox.changing():
            if failure:
                self._retry_or_bury(part, failure, now)
            else:
                outbox.move(part, "sent", now)
            if partly or not failure:
                outbox.advance(part, Progress.PARTLY_DELIVERED if failure else Progress.DELIVERED)
                storylines = {each.decision["storyline"] for each in part if "storyline" in each.decision}
                outbox.mark_storylines(((name, "delivered") for name in storylines), now)
                if message.window:
                    outbox.set_window(part[0].decision["event_id"] or "", message.window)
            if after != health:
                after.save(outbox)
            self._bury_expired(after, now)
        self._observe(self._name, "failed" if failure else "delivered", len(part))
        return after

    def _with_latest_outlets(self, delivery: Delivery) -> Delivery:
        """More outlets may have reported the development while its alert waited."""
        decision = delivery.decision
        if (
            self._endpoint.for_people
            and "outlets" in decision
            and (outlets := self._outbox.outlets(decision))
        ):
            return replace(delivery, decision={**decision, "outlets": outlets})
        return delivery

    def _retry_or_bury(self, deliveries: list[Delivery], failure: Failure, now: float) -> None:
        """Each delivery backs off on its own, so one that the receiver cannot accept blocks no other.

        A permanent refusal is retried if it came from every recipient, as the fault may then lie with the server.
        """
        log.warning("%s: delivery failed: %s", self._name, failure.error)
        retried: list[Delivery] = []
        dead: list[Delivery] = []
        for delivery in deliveries:
            attempts = delivery.attempts + 1
            due = now + back_off(attempts, MAX_RETRY_GAP_SECONDS)
            is_final = failure.permanent if delivery.reached else failure.gone
            has_expired = now - delivery.since >= self._endpoint.retry_seconds
            outcome = dead if is_final or has_expired or is_test(delivery.decision) else retried
            outcome.append(replace(delivery, attempts=attempts, due=due, error=failure.error))
        self._outbox.move(retried, "waiting", now)
        self._bury(dead, now)

    def _bury_expired(self, health: Health, now: float) -> None:
        """An endpoint that fails is tried too seldom for every alert to have a turn, so the oldest die untried."""
        cutoff = now - self._endpoint.retry_seconds
        if health.failing_since is not None and health.failing_since <= cutoff:
            self._bury(
                [replace(each, error=health.error) for each in self._outbox.due_since(cutoff, PAGE)], now
            )

    def _bury(self, deliveries: list[Delivery], now: float) -> None:
        """Stop retrying deliveries, and record that as a loss."""
        with self._outbox.changing():
            self._outbox.move((each for each in deliveries if is_test(each.decision)), "dead", now)  # no loss
            if count := self._outbox.move(deliveries, "dead", now):
                why = f"{deliveries[0].error}: {self._endpoint.resend_hint}"
                losses.note(
                    DatabaseDocuments(self._outbox.database), "alerts", self._endpoint.label, count, why
                )
                self._observe(self._name, "dead", count)


def resend(outbox: Outbox, now: float, ids: Sequence[str] = ()) -> int:
    """Queue the dead deliveries again, or only those with these decision ids, and enable the endpoint."""
    chosen = [each for each in outbox.dead() if not ids or each.decision["id"] in ids]
    chosen = [each for each in chosen if not is_test(each.decision)]
    revived = (replace(each, since=now, due=now, attempts=0, held=False, error=None) for each in chosen)
    Health().save(outbox)
    return sum(outbox.move(page, "waiting", now, was="dead") for page in chunked(revived, PAGE))
