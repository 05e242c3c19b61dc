"""Groups an event's matches into a timeline, in which each piece of news appears once with its coverage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from tdtstream.core.decision import headline_and_sentence
from tdtstream.core.definition import Definition
from tdtstream.core.outlets import outlet_of
from tdtstream.desk import matches
from tdtstream.desk.desk import Desk
from tdtstream.desk.matches import Match


@dataclass(frozen=True)
class TimelineEntry:
    """The first report of a development, or a change in one of its facts, with the standing matches that repeat it."""

    id: str
    """The id of its first story. It stays the same if that story is withdrawn and the next becomes the `lead`."""
    lead: Match
    others: list[Match]
    new: bool
    """False if the event's examples had already reported it."""
    changes_a_fact: bool
    time: datetime
    headline: str
    sentence: str

    @property
    def outlets(self) -> list[str]:
        """The outlets that reported it, the earliest first."""
        named: dict[str, str] = {}
        for match in self.lead, *self.others:
            if outlet := outlet_of(match.decision["source"], match.decision["url"]):
                named.setdefault(outlet.casefold(), outlet)
        return list(named.values())


def timeline(found: Iterable[Match]) -> list[TimelineEntry]:
    """The latest entry first. A match that has no development forms an entry with its copies."""
    developments: dict[str, list[list[Match]]] = {}
    for match in sorted(found, key=lambda match: match.new_at or match.decision["seq"]):
        groups = developments.setdefault(match.decision.get("development") or match.original, [])
        if match.new_at or not groups:
            groups.append([])
        groups[-1].append(match)
    entries = [entry for groups in developments.values() for entry in _entries(groups)]
    return sorted(entries, key=lambda entry: (entry.time, entry.lead.decision["seq"]), reverse=True)


def _entries(groups: Sequence[Sequence[Match]]) -> Iterator[TimelineEntry]:
    """The entries of one development. Each group holds a new match and the matches up to the next new one."""
    for at, group in enumerate(group for group in groups if any(match.standing for match in group)):
        standing = [match for match in group if match.standing]
        lead = next((match for match in standing if not match.embargoed), standing[0])
        others = [match for match in standing if match is not lead]
        new = bool(group[0].new_at) or "development" not in group[0].decision
        headline, sentence = headline_and_sentence(lead.decision)
        yield TimelineEntry(group[0].story_id, lead, others, new, at > 0, lead.time, headline, sentence)


def news(desk: Desk, events: Iterable[Definition]) -> Iterator[tuple[Definition, list[TimelineEntry]]]:
    """Each event with its new entries, the latest first. Embargoed stories are left out, so it is safe to export."""
    retracted = matches.retractions(desk.archive)
    for event in events:
        free = (match for match in matches.of_event(desk, event, retracted=retracted) if not match.embargoed)
        yield event, [entry for entry in timeline(free) if entry.new]
