"""The discover stage: give each story a storyline as it arrives."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
import xxhash

from tdtstream.core import storyline as records
from tdtstream.core.decision import iso
from tdtstream.core.formats import unpack
from tdtstream.core.profile import Profile
from tdtstream.core.storyline import Placement, outlet_of
from tdtstream.core.vectors import Weighed

FORMAT = 1
WINDOW = 50_000
_TERMS, _THRESHOLD = 60, 0.13


class _Member(msgspec.Struct, frozen=True, gc=False):
    format: int
    number: int
    story_id: str
    storyline: str
    outlet: str
    time: int
    weights: dict[int, float]


class Discover:
    """`Stateful`. How the stories are cut into batches changes nothing. Not safe for threads."""

    def __init__(self, profile: Profile, window: int = WINDOW) -> None:
        self._window = window
        self.restore({})
        self._changes: dict[str, _Member | None] | None = None

    def process(self, stories: Sequence[Weighed]) -> list[Placement]:
        """A record for each story, in order. Canaries give none, nor do retractions of unknown stories."""
        return [placed for story in stories if story.kind != "canary" and (placed := self._place(story))]

    def storylines(self) -> dict[str, list[str]]:
        """The ids of each storyline's remembered stories, in order of arrival."""
        return {name: list(members) for name, members in self._storylines.items()}

    def restore(self, records: Mapping[str, bytes]) -> None:
        self._members: dict[str, _Member] = {}
        self._slots: dict[int, _Member] = {}
        self._storylines: dict[str, dict[str, _Member]] = {}
        self._postings: dict[int, dict[str, float]] = {}
        self._count, self._changes = 0, None
        members = (unpack(record, _Member, "a storyline's story", FORMAT) for record in records.values())
        for member in sorted(members, key=lambda member: member.number):
            self._join(member)
        self._changes = {}

    def take_changes(self) -> dict[str, bytes | None]:
        changes, self._changes = self._changes or {}, {}
        return {key: member and msgspec.msgpack.encode(member) for key, member in changes.items()}

    def records(self) -> dict[str, bytes]:
        return {str(slot): msgspec.msgpack.encode(member) for slot, member in self._slots.items()}

    def _place(self, weighed: Weighed) -> Placement | None:
        story, vector = weighed.story, weighed.vector
        earlier, original = self._members.get(story.id), self._members.get(weighed.copy_of or "")
        if earlier:
            self._leave(earlier)
        if story.withdrawn:
            return earlier and self._record(weighed, earlier.storyline, False)
        if oldest := self._slots.get((self._count + 1) % self._window):
            self._leave(oldest)
        heaviest = np.argsort(-vector.weights, kind="stable")[: 0 if original else _TERMS]
        weights = dict(zip(vector.terms[heaviest].tolist(), vector.weights[heaviest].tolist(), strict=True))
        known = earlier or original
        found = known.storyline if known else self._closest(weights)
        name = found or xxhash.xxh3_64_hexdigest(f"{story.id}\0{weighed.seq}".encode())
        when = min(filter(None, (story.published, weighed.arrived)), default=None)
        time = earlier.time if earlier else int(when.timestamp()) if when else 0
        self._join(_Member(FORMAT, self._count + 1, story.id, name, outlet_of(story), time, weights))
        return self._record(weighed, name, not found)

    def _closest(self, weights: dict[int, float]) -> str | None:
        cosines: dict[str, float] = {}
        for term, weight in weights.items():
            for _, (story_id, other) in zip(
                range(20), reversed(self._postings.get(term, {}).items()), strict=False
            ):
                cosines[story_id] = cosines.get(story_id, 0) + weight * other
        best = max(cosines, key=cosines.__getitem__, default=None)
        return self._members[best].storyline if best and cosines[best] >= 2 * _THRESHOLD else None

    def _join(self, member: _Member) -> None:
        self._count, slot = member.number, member.number % self._window
        self._members[member.story_id] = self._slots[slot] = member
        self._storylines.setdefault(member.storyline, {})[member.story_id] = member
        for term, weight in member.weights.items():
            self._postings.setdefault(term, {})[member.story_id] = weight
        if self._changes is not None:
            self._changes[str(slot)] = member

    def _leave(self, member: _Member) -> None:
        slot = member.number % self._window
        del self._members[member.story_id], self._slots[slot]
        del self._storylines[member.storyline][member.story_id]
        if not self._storylines[member.storyline]:
            del self._storylines[member.storyline]
        for term in member.weights:
            del self._postings[term][member.story_id]
            if not self._postings[term]:
                del self._postings[term]
        if self._changes is not None:
            self._changes[str(slot)] = None

    def _record(self, weighed: Weighed, name: str, first: bool) -> Placement:
        story, members = weighed.story, self._storylines.get(name, {}).values()
        sources = {member.outlet: member.time for member in reversed(members) if member.weights}
        return Placement(
            format=records.FORMAT,
            id=xxhash.xxh3_128_hexdigest(f"{story.id}\0{weighed.seq}".encode()),
            kind="retraction" if story.withdrawn else "update" if weighed.kind == "update" else "live",
            story_id=story.id,
            seq=weighed.seq,
            storyline=name,
            first=first,
            merged=[],
            stories=len(members),
            outlets=len({member.outlet for member in members}),
            sources=len(sources),
            uptake=sorted(sources.values())[-records.MOST_SOURCES :],
            title=story.headline,
            text=story.text[: records.LONGEST_TEXT],
            url=story.url,
            source=story.source,
            published=iso(story.published),
            embargoed=iso(story.embargoed),
            copy_of=weighed.copy_of,
            backlog=story.backlog,
            arrived_at=iso(weighed.arrived),
        )
