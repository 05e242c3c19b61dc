"""Taking in a file of stories and a file of events together."""

import logging
from collections.abc import Iterable, Sequence

from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.engine.schedule import Schedule

log = logging.getLogger("tdtstream.desk")


def load(desk: Desk, stories: Iterable[Story], events: Sequence[Event], batch_size: int) -> int:
    """Publish stories, and return how many. Each new event starts after its last example, as in `track`."""
    new = {event.id: event for event in events if desk.store.event(event.id) is None}
    count = 0
    for batch, due in Schedule(new.values()).steps(stories, batch_size):
        desk.backend.publish(batch, wait=bool(due))
        count += len(batch)
        for event in due:
            _start(desk, new.pop(event.id))
    for event in new.values():  # its examples may have come in an earlier run
        _start(desk, event)
    return count


def _start(desk: Desk, event: Event) -> None:
    try:
        desk.register(event)
    except (BadInput, NotFound, Conflict) as error:
        log.warning(error)
