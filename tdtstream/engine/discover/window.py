"""What the discover stage remembers: the latest stories, each in its storyline."""

from bisect import bisect_left, insort
from collections import Counter
from typing import TypeVar

import numpy as np

from tdtstream.core.storyline import Report
from tdtstream.core.vectors import Vector
from tdtstream.scoring.compiled.neighbours import Neighbours

Key = TypeVar("Key")

LINK_UNITS = 1_000
"""Links are whole numbers, so that their sum is the same after a restart."""


class Member(Report):
    """A story in its storyline. `number` is its place among the stories that the stage has seen."""

    number: int
    bridge: tuple[str, str] | None
    """The two storylines that it could have joined, if there were two. Such stories make storylines merge."""
    link: int = 0
    """Its cosine to the nearest story of the storyline that it joined, in `LINK_UNITS`, or 0 if there is none."""


class Storyline:
    """A storyline's members, and the counts that follow from them."""

    __slots__ = (
        "_linked",
        "_links",
        "_originals",
        "_reports",
        "members",
        "name",
        "outlets",
        "size",
        "uptake",
    )

    def __init__(self, name: str) -> None:
        self.name = name
        self.members: dict[int, Member] = {}
        self.outlets: dict[str, int] = {}
        self.size = 0
        """How many members are not copies."""
        self.uptake: list[int] = []
        """When each independent source first reported it, ascending."""
        self._reports: dict[str, list[int]] = {}
        self._originals: list[int] = []
        self._links = self._linked = 0

    def cohesion(self, usual: float) -> float:
        """The mean link of the members that are not copies. A member with no link counts as `usual`."""
        return (self._links / LINK_UNITS + usual * (self.size - self._linked)) / self.size

    def sample(self, count: int) -> list[int]:
        """The numbers of members that are not copies, spread evenly from the oldest on."""
        return [self._originals[place * self.size // count] for place in range(count)]

    def add(self, member: Member) -> None:
        self.members[member.number] = member
        self.outlets[member.outlet] = self.outlets.get(member.outlet, 0) + 1
        if not member.copy:
            self.size += 1
            self._links += member.link
            self._linked += member.link > 0
            insort(self._originals, member.number)
            times = self._reports.setdefault(member.outlet, [])
            if times:
                _remove_sorted(self.uptake, times[0])
            insort(times, member.time)
            insort(self.uptake, times[0])

    def remove(self, member: Member) -> None:
        del self.members[member.number]
        _count_down(self.outlets, member.outlet)
        if not member.copy:
            self.size -= 1
            self._links -= member.link
            self._linked -= member.link > 0
            _remove_sorted(self._originals, member.number)
            times = self._reports[member.outlet]
            _remove_sorted(self.uptake, times[0])
            _remove_sorted(times, member.time)
            if times:
                insort(self.uptake, times[0])
            else:
                del self._reports[member.outlet]


class StorylineWindow:
    """A ring buffer of members. Only they and their vectors are saved, since all else follows from them."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.slots: dict[int, Member] = {}
        self.times, self.storyline_of = np.zeros(length, np.int64), np.empty(length, object)
        """Each slot's time and storyline, in flat arrays so that counting votes is quick."""
        self.members: dict[str, Member] = {}
        """By story id, in order of number."""
        self.storylines: dict[str, Storyline] = {}
        self.bridges = Counter[tuple[str, str]]()
        self.neighbours = Neighbours(length)
        self.changed: set[int] = set()
        """The slots that have changed since this was last cleared."""

    def add(self, member: Member, vector: Vector) -> None:
        """Add a member, in the slot of the oldest."""
        slot = member.number % self.length
        if slot in self.slots:
            self.remove(self.slots[slot])
        self.slots[slot] = self.members[member.story_id] = member
        self.neighbours.add(member.number, vector)
        if member.storyline not in self.storylines:
            self.storylines[member.storyline] = Storyline(member.storyline)
        self.times[slot] = member.time
        self._join(member)
        if member.bridge:
            self.bridges[member.bridge] += 1

    def _join(self, member: Member) -> None:
        slot = member.number % self.length
        self.storyline_of[slot] = storyline = self.storylines[member.storyline]
        storyline.add(member)
        self.changed.add(slot)

    def remove(self, member: Member) -> None:
        slot, storyline = member.number % self.length, self.storylines[member.storyline]
        del self.slots[slot], self.members[member.story_id]
        self.neighbours.remove(member.number)
        storyline.remove(member)
        if not storyline.members:
            del self.storylines[member.storyline]
        if member.bridge:
            _count_down(self.bridges, member.bridge)
        self.changed.add(slot)

    def merge(self, absorbed: str, survivor: str) -> None:
        for member in self.storylines.pop(absorbed).members.values():
            member.storyline = survivor
            self._join(member)


def _remove_sorted(numbers: list[int], number: int) -> None:
    del numbers[bisect_left(numbers, number)]


def _count_down(counts: dict[Key, int], key: Key) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]
