"""The discover stage: cluster stories into storylines as they arrive. docs/storylines.md has the method."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from operator import attrgetter

import msgspec
import numpy as np
import xxhash
from more_itertools import map_reduce

from tdtstream.core import storyline as placements
from tdtstream.core.decision import iso
from tdtstream.core.formats import unpack
from tdtstream.core.outlets import outlet_of
from tdtstream.core.profile import Profile
from tdtstream.core.storyline import WINDOW, Placement, Report
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.engine.discover.window import LINK_UNITS, Member, Storyline, StorylineWindow
from tdtstream.engine.weighing import require_comparable
from tdtstream.scoring.compiled.neighbours import heaviest
from tdtstream.scoring.storylines import (
    FIRST_PACE,
    LEAST_PAIR_COSINE,
    LEAST_USUAL,
    SAMPLE,
    StorylineRule,
    next_pace,
    next_usual,
    typicality,
)

FORMAT = 1

_WIRE = "wire"
_WHAT = "the state of the storylines"
_NO_WEIGHT = Vector(b"", b"")
_BY_SUPPORT = attrgetter("squared_support")


class _Wire(msgspec.Struct):
    """The saved record of the counters that belong to the stream as a whole."""

    format: int = FORMAT
    stories: int = 0
    usual: float = LEAST_USUAL
    time: int = 0
    pace: float = FIRST_PACE


class _Slot(msgspec.Struct, gc=False):
    """The saved record of one story."""

    format: int
    member: Member
    vector: Vector


class _Candidate(msgspec.Struct, gc=False):
    """A storyline that holds some of a story's neighbours."""

    storyline: Storyline
    nearest_cosine: float
    recency: float
    squared_support: float


class Discover:
    """The stage, which is `Stateful`. How the stories are divided into batches changes nothing. Not safe for threads.

    It remembers the last `window` stories, and saves a record for each of them and one for the stream.
    """

    def __init__(self, profile: Profile, window: int = WINDOW, rule: StorylineRule | None = None) -> None:
        self._analyser = profile.analyser.name
        self._rule = rule or StorylineRule()
        self._window, self._wire = StorylineWindow(window), _Wire()

    def process(self, stories: Sequence[Weighed]) -> list[Placement]:
        """Return each story's placement, in order. A canary has none, nor has the retraction of an unknown story."""
        require_comparable(stories, self._analyser)
        return [placed for story in stories if story.kind != "canary" and (placed := self._take(story))]

    def storylines(self) -> dict[str, list[Report]]:
        """Each storyline's remembered stories, in order of arrival."""
        return map_reduce(self._window.members.values(), lambda member: member.storyline)

    def living(self) -> int:
        """Count the storylines that have a story in the window."""
        return len(self._window.storylines)

    def restore(self, records: Mapping[str, bytes], *, track_changes: bool = True) -> None:
        """Changes are always tracked: they are slots of the window, so they cannot pile up."""
        self._window = StorylineWindow(self._window.length)
        self._wire = unpack(records[_WIRE], _Wire, _WHAT, FORMAT) if _WIRE in records else _Wire()
        slots = [unpack(record, _Slot, _WHAT, FORMAT) for key, record in records.items() if key != _WIRE]
        for slot in sorted(slots, key=lambda slot: slot.member.number):
            self._window.add(slot.member, slot.vector)
        self._window.changed.clear()

    def take_changes(self) -> dict[str, bytes | None]:
        changed, self._window.changed = self._window.changed, set()
        if not changed:
            return {}
        slots = {str(slot): self._packed(slot) if slot in self._window.slots else None for slot in changed}
        return slots | {_WIRE: msgspec.msgpack.encode(self._wire)}

    def records(self) -> dict[str, bytes]:
        slots = {str(slot): self._packed(slot) for slot in self._window.slots}
        return slots | {_WIRE: msgspec.msgpack.encode(self._wire)} if self._wire.stories else {}

    def _packed(self, slot: int) -> bytes:
        member = self._window.slots[slot]
        return msgspec.msgpack.encode(_Slot(FORMAT, member, self._window.neighbours.vector(member.number)))

    def _take(self, weighed: Weighed) -> Placement | None:
        story, window = weighed.story, self._window
        earlier = window.members.get(story.id)
        if earlier is not None:
            window.remove(earlier)
        if story.withdrawn:
            return None if earlier is None else self._placement(weighed, earlier.storyline)

        original = window.members.get(weighed.copy_of) if weighed.copy_of else None
        vector = heaviest(weighed.vector) if original is None else _NO_WEIGHT
        time = self._time(weighed) if earlier is None else earlier.time
        if earlier is not None:
            name, bridge, link = earlier.storyline, earlier.bridge, earlier.link
        elif original is not None:
            name, bridge, link = original.storyline, None, 0
        elif chosen := self._choose(vector, time, weighed.seq):
            names = [each.storyline.name for each in chosen]
            name, link = names[0], round(chosen[0].nearest_cosine * LINK_UNITS)
            bridge = (min(names), max(names)) if len(names) > 1 else None
        else:
            name, bridge, link = _digest(weighed)[:16], None, 0
        first = earlier is None and name not in window.storylines

        self._wire.stories += 1
        embargoed = int(story.embargoed.timestamp()) if story.embargoed else 0
        copy, number = original is not None, self._wire.stories
        member = Member(
            story.id,
            name,
            outlet_of(story.source, story.url) or story.feed or "",
            time,
            copy,
            embargoed,
            number,
            bridge,
            link,
        )
        window.add(member, vector)
        merged = self._merge(bridge) if bridge and earlier is None else []
        return self._placement(weighed, member.storyline, first, earlier is not None, merged)

    def _time(self, weighed: Weighed) -> int:
        """The earlier of the story's date and its arrival. With neither, it takes the time of the previous story."""
        if known := [time for time in (weighed.story.published, weighed.arrived) if time]:
            self._wire.time = int(min(known).timestamp())
        return self._wire.time

    def _choose(self, vector: Vector, time: int, seq: int) -> list[_Candidate]:
        """The best two storylines that the story could join, the best first."""
        window, wire = self._window, self._wire
        number, usual = wire.stories + 1, max(wire.usual, LEAST_USUAL)
        slots, cosines = window.neighbours.nearest(number, vector)
        wire.usual = next_usual(wire.usual, float(cosines[0]) if len(slots) else 0.0)
        if not len(slots):
            return []
        stories_apart = (number - slots) % window.length
        recency = self._rule.recency(stories_apart / wire.pace, np.abs(time - window.times[slots]))
        wire.pace = next_pace(wire.pace, int(stories_apart[0]))

        candidates = self._rank(window.storyline_of[slots].tolist(), cosines.tolist(), recency.tolist())
        for each in candidates[:2]:
            if each.storyline.size >= SAMPLE:
                mean_cosine = window.neighbours.mean_cosine(each.storyline.sample(SAMPLE), vector)
                each.squared_support *= typicality(mean_cosine, each.nearest_cosine)
        level = self._rule.level([each.squared_support for each in candidates], vector, seq)

        def passes(each: _Candidate) -> bool:
            if each.storyline.size == 1 and each.nearest_cosine < LEAST_PAIR_COSINE:
                return False
            return each.squared_support > (level * each.storyline.cohesion(usual)) ** 2

        return list(takewhile(passes, sorted(candidates[:2], key=_BY_SUPPORT, reverse=True)))

    def _rank(self, voters: list[Storyline], cosines: list[float], recency: list[float]) -> list[_Candidate]:
        """Count the neighbours' votes, which come nearest first. Return their storylines, the best supported first."""
        candidates: dict[Storyline, _Candidate] = {}
        for storyline, cosine, recent in zip(voters, cosines, recency, strict=True):
            if (each := candidates.get(storyline)) is None:
                candidates[storyline] = _Candidate(storyline, cosine, recent, cosine * cosine)
            else:
                each.squared_support += cosine * cosine
                if recent > each.recency:
                    each.recency = recent
        for each in candidates.values():
            each.squared_support *= each.recency / each.storyline.size**self._rule.bulk
        return sorted(candidates.values(), key=_BY_SUPPORT, reverse=True)

    def _merge(self, bridge: tuple[str, str]) -> list[str]:
        """If enough stories could have joined either storyline, the larger absorbs the smaller. Return the absorbed."""
        sizes = {name: self._window.storylines[name].size for name in bridge}
        absorbed, survivor = sorted(bridge, key=sizes.__getitem__)
        if not self._rule.are_one(self._window.bridges[bridge], sizes[absorbed], sizes[survivor]):
            return []
        self._window.merge(absorbed, survivor)
        return [absorbed]

    def _placement(
        self,
        weighed: Weighed,
        name: str,
        first: bool = False,
        update: bool = False,
        merged: Sequence[str] = (),
    ) -> Placement:
        story, storyline = weighed.story, self._window.storylines.get(name) or Storyline(name)
        update = update or weighed.kind == "update"
        return {
            "format": placements.FORMAT,
            "id": _digest(weighed),
            "kind": "retraction" if story.withdrawn else "update" if update else "live",
            "story_id": story.id,
            "seq": weighed.seq,
            "storyline": name,
            "first": first,
            "merged": list(merged),
            "stories": len(storyline.members),
            "outlets": len(storyline.outlets),
            "sources": len(storyline.uptake),
            "uptake": storyline.uptake[-placements.MOST_SOURCES :],
            "title": story.headline,
            "text": story.text[: placements.LONGEST_TEXT],
            "url": story.url,
            "source": story.source,
            "published": iso(story.published),
            "embargoed": iso(story.embargoed),
            "copy_of": weighed.copy_of,
            "backlog": story.backlog,
            "arrived_at": iso(weighed.arrived),
        }


def report_in(name: str, record: bytes) -> Report | None:
    """Decode one of the stage's saved records. Return None for the record that is not of a story."""
    return None if name == _WIRE else unpack(record, _Slot, _WHAT, FORMAT).member


def _digest(weighed: Weighed) -> str:
    """An id that is the same whenever it is derived again, so it serves as an idempotency key."""
    return xxhash.xxh3_128_hexdigest(f"{weighed.story.id}\0{weighed.seq}".encode())
