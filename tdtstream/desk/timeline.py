"""An event's matches as a timeline: each turn of the story once, with the coverage behind it."""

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
class Turn:
    """The opening of a development, or a change in one of its facts. Only matches that stand are in it."""

    id: str
    """It stays the same when the lead is withdrawn, and the next match stands for the turn."""
    lead: Match
    others: list[Match]
    new: bool
    """False if the event's examples had told of it already."""
    changes_a_fact: bool

    @property
    def time(self) -> datetime:
        return self.lead.time

    @property
    def headline(self) -> str:
        return headline_and_sentence(self.lead.decision)[0]

    @property
    def sentence(self) -> str:
        return headline_and_sentence(self.lead.decision)[1]

    @property
    def outlets(self) -> list[str]:
        """Those that are known, in the order in which they had it."""
        named: dict[str, str] = {}
        for match in self.lead, *self.others:
            if outlet := outlet_of(match.decision["source"], match.decision["url"]):
                named.setdefault(outlet.casefold(), outlet)
        return list(named.values())


def turns(found: Iterable[Match]) -> list[Turn]:
    """The latest first. A match that has not passed the develop stage is a turn of its own, with its copies."""
    spans: dict[str, list[list[Match]]] = {}
    for match in sorted(found, key=lambda match: match.told or match.decision["seq"]):
        of_development = spans.setdefault(match.decision.get("development") or match.original, [])
        if match.told or not of_development:
            of_development.append([])
        of_development[-1].append(match)
    made = [turn for each in spans.values() for turn in _turns_of_development(each)]
    return sorted(made, key=lambda turn: (turn.time, turn.lead.decision["seq"]), reverse=True)


def _turns_of_development(spans: Sequence[Sequence[Match]]) -> Iterator[Turn]:
    """Each span runs from one new match to the next."""
    is_open = False
    for span in spans:
        if standing := [match for match in span if match.standing]:
            lead = next((match for match in standing if not match.embargoed), standing[0])
            new = bool(span[0].told) or "development" not in span[0].decision
            others = [match for match in standing if match is not lead]
            yield Turn(span[0].story_id, lead, others, new, changes_a_fact=is_open)
            is_open = True


def news(desk: Desk, events: Iterable[Definition]) -> Iterator[tuple[Definition, list[Turn]]]:
    """Each event with its new turns, the latest first, as they may leave the desk: with nothing under embargo."""
    retracted = matches.retractions(desk.archive)
    for event in events:
        free = (match for match in matches.of_event(desk, event, retracted=retracted) if not match.embargoed)
        yield event, [turn for turn in turns(free) if turn.new]
