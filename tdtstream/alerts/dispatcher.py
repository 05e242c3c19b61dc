"""Delivery from an outbox: at least once, and with back-off."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Literal

from msgspec.structs import replace

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.health import Health, back_off
from tdtstream.alerts.planning import Message, plan
from tdtstream.alerts.suppression import NEVER, TITLE_KEPT, receipts
from tdtstream.alerts.transport import Failure, Sender
from tdtstream.core.decision import Decision
from tdtstream.core.errors import TdtError
from tdtstream.stores.outbox import Change, Note, Outbox

PAGE = 1000
POLL_SECONDS = 0.2
TURN_SECONDS = 2
CLAIM_SECONDS = 30
MAX_RETRY_GAP_SECONDS = 300
ROOM_SECONDS = 5

DeliveryOutcome = Literal["delivered", "failed", "dead"]
Observer = Callable[[str, DeliveryOutcome, int], None]
Registered = Callable[[str], float]
"""By an event's id, the last seq before it was registered: infinite if it has been removed."""

log = logging.getLogger("tdtstream.alerts")


def unobserved(endpoint: str, outcome: DeliveryOutcome, decisions: int) -> None:
    pass


class Dispatcher:
    """Serves one endpoint. Dispatchers that share an outbox take turns, so its pace holds however many run."""

    def __init__(
        self,
        outbox: Outbox,
        endpoint: Endpoint,
        observe: Observer = unobserved,
        clock: Callable[[], float] = time.time,
        registered: Registered = lambda event_id: -1,
    ) -> None:
        self._outbox, self._endpoint, self._observe, self._clock = outbox, endpoint, observe, clock
        self._name, self._registered = endpoint.name, registered
        self._owner = uuid.uuid4().hex
        self._sender = Sender(endpoint)

    def close(self) -> None:
        self._sender.close()

    def run(self, stop: threading.Event) -> None:
        """Take turns until told to stop, through any failure of the outbox."""
        failures = 0
        while not stop.is_set():
            try:
                pause, failures = 0 if self.turn() else POLL_SECONDS, 0
            except Exception as error:
                failures += 1
                pause = back_off(failures, 10)
                foreseen = isinstance(error, TdtError)
                level = logging.WARNING if foreseen else logging.ERROR
                log.log(level, "%s: cannot deliver: %s", self._name, error, exc_info=not foreseen)
            stop.wait(pause)

    def turn(self) -> bool:
        """Deal with some of what is due. False if there was nothing that this dispatcher could do now."""
        now = self._clock()
        if not self._outbox.due(self._name, now, 1) or self._health().resume_at > now:
            return False
        if not self._outbox.claim(self._name, self._owner, now, now + CLAIM_SECONDS):
            return False
        try:
            self._deliver(now)
        finally:
            self._outbox.claim(self._name, self._owner, now, 0)
        return True

    def _deliver(self, began: float) -> None:
        health = self._health()
        due = self._outbox.due(self._name, began, PAGE)
        known = self._outbox.notes(
            self._name, list({key for each in due for key in notes.about(each.decision)})
        )
        registered = cache(self._registered)
        orphans = {each.key: each for each in due if _is_orphan(each.decision, registered)}
        due = [each for each in due if each.key not in orphans]
        parcels, rest = plan(self._endpoint, due, known, began, _crowded(self._outbox, self._name))
        rest.remove += orphans.values()
        if health.disables(self._endpoint):
            error = "the endpoint is disabled since it answered HTTP 410 Gone"
            rest.bury = [replace(each, error=error) for parcel in parcels for each in parcel.deliveries]
            parcels = []
        if rest != Change():
            self._settle(rest)
        deadline = self._clock() + TURN_SECONDS
        for parcel in parcels:
            if not health.resume_at <= self._clock() <= deadline:
                break
            if parcel is not parcels[0] and self._has_changed(parcel, known):
                break
            health = self._send(parcel, health, known)

    def _has_changed(self, parcel: Message, known: dict[str, Note]) -> bool:
        """Whether word of its stories has come since it was planned, so that it must be planned again."""
        keys = [
            key(each) for each in parcel.decisions for key in (notes.retracted, notes.latest, notes.embargo)
        ]
        return any(known.get(key) != note for key, note in self._outbox.notes(self._name, keys).items())

    def _send(self, parcel: Message, health: Health, known: dict[str, Note]) -> Health:
        """Stories are noted as offered first, so one that arrives unacknowledged can still be retracted."""
        offers = {
            notes.offered(each): Note(each["seq"], each["title"][:TITLE_KEPT])
            for each in sorted(parcel.decisions, key=lambda each: each["seq"])
            if each["kind"] != "retraction"
        }
        if unnoted := {key: offer for key, offer in offers.items() if known.get(key, NEVER) < offer}:
            self._settle(Change(notes=unnoted))

        failure = self._sender.send(parcel.decisions, parcel.reason, self._clock())

        now = self._clock()
        change = self._failed(parcel, failure, now) if failure else self._delivered(parcel)
        after = health.after(self._endpoint, failure, now)
        if after != health:
            change.notes |= after.as_note()
        self._settle(change)
        self._observe(self._name, "failed" if failure else "delivered", len(parcel.deliveries))
        return after

    def _delivered(self, parcel: Message) -> Change:
        in_order = sorted(parcel.decisions, key=lambda each: each["seq"])
        noted = {key: note for each in in_order for key, note in receipts(each).items()}
        return Change(remove=parcel.deliveries, notes=noted | parcel.notes)

    def _failed(self, parcel: Message, failure: Failure, now: float) -> Change:
        """Each delivery backs off by itself, so one that the receiver cannot take blocks no other."""
        log.warning("%s: delivery failed: %s", self._name, failure.error)
        change = Change()
        for delivery in parcel.deliveries:
            attempts = delivery.attempts + 1
            due = now + back_off(attempts, MAX_RETRY_GAP_SECONDS)
            hopeless = failure.gone or now - delivery.since >= self._endpoint.retry_seconds
            fate = change.bury if hopeless else change.postpone
            fate.append(replace(delivery, attempts=attempts, due=due, error=failure.error))
        return change

    def _settle(self, change: Change) -> None:
        self._outbox.apply(self._name, change)
        if change.bury:
            log.error("%s: %d deliveries are dead: %s", self._name, len(change.bury), change.bury[0].error)
            self._observe(self._name, "dead", len(change.bury))

    def _health(self) -> Health:
        return Health.read(self._outbox, self._name)


def _is_orphan(decision: Decision, registered: Registered) -> bool:
    """Whether its event has been removed since, even if another now has the id."""
    if decision["event_id"] is None:
        return False
    since = registered(decision["event_id"])
    return since == math.inf or (decision["kind"] != "successor" and since >= decision["seq"])


def wait_for_room(outbox: Outbox, endpoints: Iterable[Endpoint]) -> None:
    """Let working endpoints catch up, for ROOM_SECONDS at most, so that reading a backlog does not bury it.

    Call it before `enqueue`, outside any transaction. It never waits for an endpoint that is failing.
    """
    deadline = time.monotonic() + ROOM_SECONDS
    for name in (endpoint.name for endpoint in endpoints):
        while (
            time.monotonic() < deadline
            and _crowded(outbox, name)
            and not Health.read(outbox, name).failures
            and outbox.due(name, time.time(), 1)
        ):
            time.sleep(0.05)


def _crowded(outbox: Outbox, endpoint: str) -> bool:
    return outbox.sizes(endpoint).waiting > outbox.limits.waiting // 2


def resend(outbox: Outbox, endpoint: str, now: float, ids: Sequence[str] = ()) -> int:
    """Give the dead deliveries, or those of these decisions, a new start, and enable the endpoint again."""
    chosen = [each for each in outbox.dead(endpoint) if not ids or each.decision["id"] in ids]
    revived = [replace(each, since=now, due=now, attempts=0, held=False, error=None) for each in chosen]
    outbox.apply(endpoint, Change(notes=Health().as_note()))
    for start in range(0, len(revived), PAGE):
        outbox.apply(endpoint, Change(add=revived[start : start + PAGE]))
    return len(revived)
