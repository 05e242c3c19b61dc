"""The entries of an event's timeline, in which each piece of news appears once with its coverage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from tdtstream.core.decision import Marks, headline_and_sentence
from tdtstream.database.match import Match


@dataclass(frozen=True)
class TimelineEntry:
    """The first report of a development, or a change in one of its facts, with the standing matches that repeat it."""

    id: str
    """The id of its first story. It stays the same if that story is withdrawn and the next becomes the `lead`."""
    lead: Match
    others: list[Match]
    outdated: list[Match]
    """Other outlets' copies of what its stories said before a correction."""
    new: bool
    """False if the event's examples had already reported it."""
    changes_a_fact: bool
    first: Match
    """Its first standing match. That is also the `lead`, unless it is embargoed and another is not."""

    @property
    def time(self) -> datetime:
        return self.first.time

    @property
    def major(self) -> bool:
        """Whether it was worth interrupting a person for, at first or once more sources had taken it up."""
        return any(match.major for match in (self.lead, *self.others))

    @property
    def headline(self) -> str:
        return headline_and_sentence(self.lead.decision)[0]

    @property
    def sentence(self) -> str:
        return headline_and_sentence(self.lead.decision)[1]

    @property
    def marks(self) -> Marks:
        """The mention in `sentence`, if the event has a query."""
        return self.lead.decision.get("marks", [])

    @property
    def outlets(self) -> list[str]:
        """The outlets that reported it, the earliest first."""
        named: dict[str, str] = {}
        for match in self.lead, *self.others:
            if outlet := match.outlet:
                named.setdefault(outlet.casefold(), outlet)
        return list(named.values())


def entries_of(development: Sequence[Match]) -> Iterator[TimelineEntry]:
    """Divide a development's matches into entries. Each has a new match and the matches up to the next new one."""
    groups: list[list[Match]] = []
    for match in sorted(development, key=lambda match: (match.new_at or match.seq, match.story_id)):
        if match.new_at or not groups:
            groups.append([])
        groups[-1].append(match)
    outdated = [match for group in groups for match in group if match.original_corrected and match.accepted]
    for at, group in enumerate(group for group in groups if any(match.standing for match in group)):
        standing = [match for match in group if match.standing]
        lead = next((match for match in standing if not match.embargoed), standing[0])
        ids = {match.story_id for match in standing}
        yield TimelineEntry(
            id=group[0].story_id,
            lead=lead,
            others=[match for match in standing if match is not lead],
            outdated=[match for match in outdated if match.original in ids],
            new=bool(group[0].new_at) or "development" not in group[0].decision,
            changes_a_fact=at > 0,
            first=standing[0],
        )
