"""Run one dispatcher thread for each endpoint, and start or stop threads as the endpoints change."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from tdtstream.alerts import notes
from tdtstream.alerts.dispatcher import TURN_SECONDS, Dispatcher, EventLookup, Observer
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.failures import TIMEOUT_SECONDS
from tdtstream.alerts.status import EndpointPublisher
from tdtstream.core.errors import TdtError
from tdtstream.stores import losses
from tdtstream.stores.documents import Documents
from tdtstream.stores.outbox import Change, Note, Outbox

_CHECK_EVERY_SECONDS = 1

log = logging.getLogger("tdtstream.alerts")


class _Running(NamedTuple):
    endpoint: Endpoint
    thread: threading.Thread
    stop: threading.Event


@contextmanager
def delivering(
    outbox: Outbox,
    endpoints: Iterable[Endpoint],
    observe: Observer | None = None,
    event_status: EventLookup | None = None,
    documents: Documents | None = None,
) -> Iterator[None]:
    """Deliver in the background. On exit, wait for the requests in flight. Other alerts stay in the outbox.

    `endpoints` is iterated again every second. Dead deliveries are recorded as losses in `documents`.
    """
    stopping, running = threading.Event(), dict[str, _Running]()
    publisher = documents and EndpointPublisher(endpoints, outbox, documents)

    def serve(endpoint: Endpoint, stop: threading.Event) -> None:
        with closing(Dispatcher(outbox, endpoint, observe, event_status=event_status)) as dispatcher:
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
        while not stopping.wait(_CHECK_EVERY_SECONDS):
            reconcile()
            try:
                if publisher:
                    publisher.publish()
                for name in running:
                    if documents is not None:
                        report_dead(outbox, name, documents)
            except TdtError as error:
                log.debug("cannot look for dead deliveries: %s", error)

    reconcile()
    supervisor = threading.Thread(target=supervise, name="alerts", daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + TURN_SECONDS + TIMEOUT_SECONDS
        supervisor.join(TURN_SECONDS)
        for each in list(running.values()):
            each.stop.set()
        for each in list(running.values()):
            each.thread.join(max(0, deadline - time.monotonic()))


def report_dead(outbox: Outbox, endpoint: str, documents: Documents) -> None:
    """Record the deliveries that have died since the last call as a loss."""
    sizes = outbox.sizes(endpoint)
    dead, last = sizes.dead + sizes.dropped, outbox.notes(endpoint, [notes.REPORTED]).get(notes.REPORTED)
    round_number, reported = (last.version, int(last.text)) if last else (0, 0)
    if dead > reported:
        why = "they could not be delivered: see `tdtstream alerts dead`"
        losses.note(documents, "alerts", f"endpoint {endpoint}", dead - reported, why, key=str(round_number))
    if dead != reported:
        outbox.apply(endpoint, Change(notes={notes.REPORTED: Note(round_number + 1, str(dead))}))
