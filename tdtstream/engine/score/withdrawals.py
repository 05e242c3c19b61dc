"""An example that the wire retracts stops teaching, and teaches again if the wire brings it back."""

from collections import defaultdict

from tdtstream.core.definition import Definition
from tdtstream.core.vectors import Weighed
from tdtstream.engine.learned import FORMAT, Withdrawn
from tdtstream.engine.stateful import Records


class Withdrawals:
    """Holds which of the stories that people gave to each event are withdrawn. Not safe for threads."""

    def __init__(self) -> None:
        self.records = Records(Withdrawn, "an event's withdrawn examples", FORMAT)
        self._given: dict[str, tuple[str, ...]] = {}
        """By event, the ids of the stories that people gave it."""
        self.events_with: defaultdict[str, list[str]] = defaultdict(list)
        """The reverse: by story, the ids of the events."""

    def adopt(self, event: Definition) -> None:
        """Take in an event that is new or has changed."""
        self._unindex(event.id)
        self._given[event.id] = tuple({example.story.id for example in event.given})
        for story_id in self._given[event.id]:
            self.events_with[story_id].append(event.id)
        if (record := self.records.values.get(event.id)) and record.story_ids != event.withdrawn:
            self.records.put(
                event.id, Withdrawn(event.registered, event.withdrawn)
            )  # a person removed a story

    def forget(self, event_id: str) -> None:
        self._unindex(event_id)
        self.records.put(event_id, None)

    def _unindex(self, event_id: str) -> None:
        for story_id in self._given.pop(event_id, ()):
            self.events_with[story_id].remove(event_id)
            if not self.events_with[story_id]:
                del self.events_with[story_id]

    def apply(self, event: Definition, version: Weighed) -> bool:
        """Note the status of a later version of one of the event's stories. Return whether that changes the event."""
        story, withdrawn = version.story, set(event.withdrawn)
        if version.seq <= (event.registered or 0) or story.withdrawn == (story.id in withdrawn):
            return False
        self.records.put(event.id, Withdrawn(event.registered, tuple(sorted(withdrawn ^ {story.id}))))
        return True
