"""The events that a briefing or an Atom feed covers: one, those with a tag, or all."""

from typing import NamedTuple

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, NotFound
from tdtstream.desk.desk import Desk


class Selection(NamedTuple):
    event: str = ""
    tag: str = ""

    @property
    def query(self) -> dict[str, str]:
        return {name: value for name, value in self._asdict().items() if value}

    def events(self, desk: Desk, filed_after: int = 0) -> list[Definition]:
        """The selected events that have a decision with an archive number above `filed_after`."""
        if self.event:
            chosen = [self.event]
        else:
            chosen = [each.id for each in desk.catalogue.search() if not self.tag or self.tag in each.tags]
        latest = desk.archive.latest()
        active = (
            desk.registry.find(event_id) for event_id in chosen if latest.get(event_id, 0) > filed_after
        )
        return [event for event in active if event]

    def title(self, desk: Desk) -> str:
        """The name to show. It also checks the selection, and raises NotFound if there is no such event or tag."""
        if self.event and self.tag:
            raise BadInput("give an event or a tag, not both")
        if self.event:
            return desk.registry.get(self.event).name
        if self.tag and self.tag not in desk.catalogue.tags():
            raise NotFound(f"no event has the tag {self.tag!r}")
        return self.tag or "All events"
