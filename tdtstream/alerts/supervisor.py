"""Run the pool for subscribers, and a dispatcher thread for each endpoint, as the endpoints come and go."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from tdtstream.alerts.channels import Channels
from tdtstream.alerts.dispatcher import TURN_SECONDS, Dispatcher, EventLookup, Observer
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.failures import TIMEOUT_SECONDS
from tdtstream.alerts.mailings import Mailer
from tdtstream.alerts.standing import Withdrawn
from tdtstream.alerts.status import EndpointPublisher
from tdtstream.alerts.subscriber_pool import SubscriberPool
from tdtstream.core.errors import TdtError
from tdtstream.database.base import Database
from tdtstream.database.outbox import Outbox

_CHECK_EVERY_SECONDS = 1
_EXPIRE_EVERY_SECONDS = 3600

log = logging.getLogger("tdtstream.alerts")


class _Running(NamedTuple):
    endpoint: Endpoint
    thread: threading.Thread
    stop: threading.Event


@contextmanager
def delivering(
    database: Database,
    endpoints: Iterable[Endpoint],
    observe: Observer | None = None,
    event_status: EventLookup | None = None,
    withdrawn: Withdrawn = lambda story_ids: (),
    desk_url: str = "",
) -> Iterator[None]:
    """Deliver in the background. On exit, wait for the requests in flight. Other alerts stay in the outbox.

    `endpoints` is iterated again every second.
    """
    stopping, running = threading.Event(), dict[str, _Running]()
    publisher, channels = EndpointPublisher(endpoints, database), Channels(database, endpoints, desk_url)
    pool = SubscriberPool(database, channels, observe, time.time, event_status, withdrawn)

    def serve(endpoint: Endpoint, stop: threading.Event) -> None:
        with closing(
            Dispatcher(database, endpoint, observe, time.time, event_status, withdrawn)
        ) as dispatcher:
            dispatcher.run(stop)

    def reconcile() -> None:
        wanted = {endpoint.name: endpoint for endpoint in endpoints}
        for name in [name for name, each in running.items() if wanted.get(name) != each.endpoint]:
            running.pop(name).stop.set()
        for name in wanted.keys() - running.keys():
            stop = threading.Event()
            thread = threading.Thread(target=serve, args=[wanted[name], stop], name=name, daemon=True)
            running[name] = _Running(wanted[name], thread, stop)
            thread.start()

    def supervise() -> None:
        expire_at = 0.0
        while not stopping.wait(_CHECK_EVERY_SECONDS):
            reconcile()
            try:
                publisher.publish()
                channels.publish_file()
                if (now := time.time()) >= expire_at:
                    for name in running:
                        Outbox(database, name).expire(now)
                    pool.expire(now)
                    expire_at = now + _EXPIRE_EVERY_SECONDS
            except TdtError as error:
                log.debug("cannot look after the outboxes: %s", error)

    reconcile()
    supervisor = threading.Thread(target=supervise, name="alerts", daemon=True)
    supervisor.start()
    mailer = Mailer(database, channels, event_status, withdrawn)
    mailing = threading.Thread(target=mailer.run, args=[stopping], name="mailing lists", daemon=True)
    mailing.start()
    subscribers = threading.Thread(target=pool.run, args=[stopping], name="subscribers", daemon=True)
    subscribers.start()
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + TURN_SECONDS + TIMEOUT_SECONDS
        supervisor.join(TURN_SECONDS)
        for each in list(running.values()):
            each.stop.set()
        for thread in [mailing, subscribers, *(each.thread for each in list(running.values()))]:
            thread.join(max(0, deadline - time.monotonic()))
