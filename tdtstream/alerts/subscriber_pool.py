"""Deliver to any number of subscribers with a few threads. One query finds the outboxes that have an alert due."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec.structs import replace

from tdtstream.alerts.channels import Channels
from tdtstream.alerts.dispatcher import DeliveryOutcome, Dispatcher, EventLookup, Observer
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.failures import Failure
from tdtstream.alerts.health import Health
from tdtstream.alerts.recipients import Reached
from tdtstream.alerts.standing import Withdrawn
from tdtstream.alerts.subscriber import Subscriber, briefing_times, grouped_by_topic, label_of
from tdtstream.alerts.subscriber_mail import MailTransport
from tdtstream.alerts.transport import Transport
from tdtstream.core.decision import Decision
from tdtstream.core.errors import TdtError
from tdtstream.database import subscriber_outboxes
from tdtstream.database.base import Database
from tdtstream.database.outbox import Outbox
from tdtstream.database.people import People
from tdtstream.database.subscriptions import Subscription, Subscriptions

THREADS = 4
"""For mail, and as many again for channels, so that a mail server that is down delays no channel."""
POLL_SECONDS = 0.5

_LONGEST_REST_SECONDS = 5
"""A paused outbox is looked at this often, since sending a test ends the pause."""

log = logging.getLogger("tdtstream.alerts")


class _Unconfigured(Transport):
    """Stands for a mail server or a channel that is gone. Its alerts are retried, in case it is put back."""

    def send(self, decisions: list[Decision], reason: str | None, now: float, reached: Reached) -> Failure:
        is_channel = self._endpoint.name.startswith("#")
        return Failure("the channel is no longer set up" if is_channel else "no mail server is set up")


class SubscriberPool:
    def __init__(
        self,
        database: Database,
        channels: Channels,
        observe: Observer | None = None,
        clock: Callable[[], float] = time.time,
        event_status: EventLookup | None = None,
        withdrawn: Withdrawn = lambda story_ids: (),
    ) -> None:
        self._database, self._channels, self._clock = database, channels, clock
        self._observe, self._event_status, self._withdrawn = observe, event_status, withdrawn
        self._people, self._subscriptions = People(database), Subscriptions(database)
        self._resume_at: dict[str, float] = {}
        """By outbox. It is infinite while the outbox has a turn or waits for a thread."""

    def run(self, stop: threading.Event) -> None:
        """Deliver until `stop` is set, and then wait for the messages in flight."""
        pools = {prefix: ThreadPoolExecutor(THREADS, "subscribers") for prefix in "@#"}
        while not stop.wait(POLL_SECONDS):
            now = self._clock()
            try:
                names = self.due()
            except TdtError as error:
                log.debug("cannot look for subscribers' alerts: %s", error)
                continue
            for name in names:
                if self._resume_at.get(name, 0) <= now and not stop.is_set():
                    self._resume_at[name] = math.inf
                    pools[name[0]].submit(self._serve, name, stop)
        for pool in pools.values():
            pool.shutdown(cancel_futures=True)

    def due(self) -> list[str]:
        return subscriber_outboxes.with_alerts_due(self._database, self._clock())

    def _serve(self, name: str, stop: threading.Event) -> None:
        resume_at = math.inf
        try:
            if not stop.is_set():
                self.turn(name)
            resume_at = Health.read(Outbox(self._database, name)).resume_at
        except TdtError as error:
            log.warning("%s: cannot deliver: %s", label_of(name), error)
        except Exception:
            log.exception("%s: cannot deliver", label_of(name))
        self._resume_at[name] = min(resume_at, self._clock() + _LONGEST_REST_SECONDS)

    def turn(self, name: str) -> bool:
        """Give one outbox a turn, under its subscriptions as they are now. See `Dispatcher.turn`.

        If they change during the turn, the alerts that it has postponed are planned again.
        """
        planned_with = self._subscriptions.of_outbox(name)
        subscriber, transport = self._route(name, planned_with)
        lookups = self._event_status, self._withdrawn
        with closing(
            Dispatcher(self._database, subscriber, self._count, self._clock, *lookups, transport)
        ) as dispatcher:
            has_worked = dispatcher.turn()
        if has_worked and self._subscriptions.of_outbox(name) != planned_with:  # such as a new briefing hour
            Outbox(self._database, name).release(self._clock())
        return has_worked

    def _route(self, name: str, own: list[Subscription]) -> tuple[Endpoint, Transport]:
        subscriber = Subscriber(
            name=name, by_topic=grouped_by_topic(own), now=self._clock(), desk_url=self._channels.desk_url()
        )
        if name.startswith("#"):
            if channel := self._channels.endpoint(name[1:]):
                times = (
                    briefing_times(min(own, key=lambda each: each.send != "briefing").hours) if own else None
                )
                return replace(subscriber, url=channel.url), Transport(replace(channel, briefing=times))
            return subscriber, _Unconfigured(subscriber)
        person, server = self._people.get(name[1:]), self._channels.mail_server()
        subscriber = replace(subscriber, hours=self._subscriptions.hours(name[1:]))
        if person is None:
            subscriber = replace(subscriber, by_topic={}, exists=False)
        if person is None or server is None:
            return subscriber, _Unconfigured(subscriber)
        return subscriber, MailTransport(subscriber, person, server, self._subscriptions)

    def _count(self, name: str, outcome: DeliveryOutcome, count: int) -> None:
        """All mail is counted under one name, so that the metrics do not grow with the number of people."""
        if self._observe:
            self._observe(name if name.startswith("#") else "@mail", outcome, count)

    def expire(self, now: float) -> None:
        """Expire each outbox, and delete what belonged to people who have been removed."""
        self._subscriptions.expire(now)
        for name in subscriber_outboxes.every_name(self._database):
            if name.startswith("@") and self._people.get(name[1:]) is None:
                subscriber_outboxes.delete(self._database, name)
            else:
                Outbox(self._database, name).expire(now)
