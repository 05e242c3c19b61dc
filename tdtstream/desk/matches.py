"""An event's decisions as a reader wants them: one entry a story, copies under their original."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from tdtstream.core.decision import Decision
from tdtstream.engine.recent import when
from tdtstream.stores.archive import RETRACTIONS, Archive


@dataclass
class Match:
    decision: Decision
    withdrawn: bool = False
    copies: list["Match"] = field(default_factory=list)

    @property
    def time(self) -> datetime:
        times = (self.decision["published"], self.decision["arrived_at"])
        return when(*(datetime.fromisoformat(time) if time else None for time in times))


def retractions(archive: Archive) -> dict[str, int]:
    """The seq at which each story was last withdrawn."""
    decisions = sorted((each.decision for each in archive.of(RETRACTIONS)), key=lambda each: each["seq"])
    return {decision["story_id"]: decision["seq"] for decision in decisions}


def matches(archive: Archive, event_id: str, withdrawn: dict[str, int], limit: int = -1) -> list[Match]:
    """The latest decision on each story, the last to arrive first."""
    decisions = sorted((each.decision for each in archive.of(event_id, limit=limit)), key=lambda d: d["seq"])
    latest = {decision["story_id"]: decision for decision in decisions}
    found = [Match(each, withdrawn.get(story_id, 0) > each["seq"]) for story_id, each in latest.items()]
    return sorted(found, key=lambda match: -match.decision["seq"])


def folded(newest_first: Iterable[Match]) -> list[Match]:
    """Copies go under their original or, if that is no match, under the first of them."""
    heads: dict[str, Match] = {}
    for match in reversed(list(newest_first)):
        head = heads.setdefault(match.decision["copy_of"] or match.decision["story_id"], match)
        if head is not match:
            head.copies.append(match)
    return list(reversed(heads.values()))
