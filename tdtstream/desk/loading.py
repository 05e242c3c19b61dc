"""Taking in a file of stories and a file of events together."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tdtstream.core.errors import BadInput, Conflict, NotFound, Unavailable
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.engine.events.schedule import Schedule

log = logging.getLogger("tdtstream.desk")

_STARTED = "started-events"
"""The kind of document that marks each event that a file has given, so that one that is removed stays removed."""
_RETRY_SECONDS = 1


def load(desk: Desk, stories: Iterable[Story], events: Sequence[Event], batch_size: int) -> int:
    """Publish stories, and return how many. Each new event starts after its last example, as in `track`.

    It outlasts an outage, since a pipe cannot be read again.
    """
    new: dict[str, Event] = {}
    _patiently(lambda: new.update(_new(desk, events)))
    count = 0
    for batch, due in Schedule(new.values()).steps(stories, batch_size):
        _patiently(partial(desk.backend.publish, batch, wait=bool(due)))
        count += len(batch)
        for event in due:
            _patiently(partial(_start, desk, new.pop(event.id)))
    for event in new.values():  # its examples may have come in an earlier run
        _patiently(partial(_start, desk, event))
    return count


def _new(desk: Desk, events: Sequence[Event]) -> dict[str, Event]:
    started, new = desk.backend.documents.all(_STARTED) if events else {}, {}
    for event in events:
        exists = desk.store.event(event.id) is not None
        if event.id not in started and not exists:
            new[event.id] = event
        elif event.id not in started:
            desk.backend.documents.put(_STARTED, event.id, b"1")
        elif not exists:
            log.warning(
                f"event {event.id!r} was removed, and stays so: `tdtstream events add` brings it back"
            )
    return new


def _start(desk: Desk, event: Event) -> None:
    try:
        desk.register(event)
    except (BadInput, NotFound, Conflict) as error:
        log.warning(error)
    else:
        desk.backend.documents.put(_STARTED, event.id, b"1")


def _patiently(work: Callable[[], object]) -> None:
    told = None
    while True:
        try:
            work()
        except Unavailable as error:
            if str(error) != told:
                told = str(error)
                log.warning(f"the input waits: {error}")
            time.sleep(_RETRY_SECONDS)
        else:
            return
