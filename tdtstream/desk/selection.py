"""The events that a briefing or an Atom feed covers: one, those with a tag, or all."""

from typing import NamedTuple

from tdtstream.core.errors import BadInput, NotFound
from tdtstream.desk.catalogue import EventSummary
from tdtstream.desk.desk import Desk


class Selection(NamedTuple):
    event: str = ""
    tag: str = ""

    @property
    def query(self) -> dict[str, str]:
        return {name: value for name, value in self._asdict().items() if value}

    def events(self, desk: Desk) -> dict[str, EventSummary]:
        """The selected events, by id."""
        chosen = (each for each in desk.catalogue.search() if not self.tag or self.tag in each.tags)
        return {each.id: each for each in chosen if self.event in ("", each.id)}

    def title(self, desk: Desk) -> str:
        """The name to show. It also checks the selection, and raises NotFound if there is no such event or tag."""
        if self.event and self.tag:
            raise BadInput("give an event or a tag, not both")
        if self.event:
            return desk.registry.get(self.event).name
        if self.tag and self.tag not in desk.catalogue.tags():
            raise NotFound(f"no event has the tag {self.tag!r}")
        return self.tag or "All events"
