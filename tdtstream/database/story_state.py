"""A story's current state. Pages, exports, the API and delivery all get it from here.

It is derived from the story's versions and from the decisions on it, so the order in which they were filed, or a
replay, makes no difference. A decision stands in for a version that is not on file.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from tdtstream.core.decision import Decision
from tdtstream.core.story import Story
from tdtstream.database import decisions
from tdtstream.database.base import Database
from tdtstream.database.decisions import Filed
from tdtstream.database.stories import Stories, Version
from tdtstream.stores.base import key
from tdtstream.stores.lifecycle import Lifecycle

_WORD = re.compile(r"\d+|[^\W\d]+")


@dataclass
class StoryState:
    """What is true of a story now, whatever was decided on its earlier versions."""

    versions: list[Version]
    """In order. An old version that the wire sent again after a later one is left out, and so is a repeat."""
    original: str
    """The id of the story that this story copies, or its own id if it is not a copy, or is one no longer."""
    original_withdrawn: bool = False
    original_corrected: bool = False
    """Whether it is a copy of a version that its original's publisher has since corrected."""

    @property
    def latest(self) -> Version:
        return self.versions[-1]

    @property
    def withdrawn(self) -> bool:
        return self.latest.story.withdrawn

    @property
    def embargoed(self) -> datetime | None:
        """The end of the latest version's embargo, which may have passed."""
        return self.latest.story.embargoed

    @property
    def corrected(self) -> bool:
        """Whether its words have changed since it first came."""
        contents = {version.content for version in self.versions if not version.story.withdrawn}
        return len(contents) > 1 or (self.versions[0].update and not self.versions[0].story.withdrawn)

    def overtakes(self, seq: int) -> bool:
        """Whether the version at this seq is out of date: a later one has come, or it was already old on arrival."""
        return seq != self.latest.seq


def story_states(
    database: Database, story_ids: Iterable[str], decided: Mapping[str, Sequence[Filed]] | None = None
) -> dict[str, StoryState]:
    """Return the state of each story that is on file. A caller that has read the decisions on them can pass those."""
    states = _own_states(database, set(story_ids), decided)
    copies = [state for story_id, state in states.items() if state.original != story_id]
    known = dict(states)
    for _ in range(2):  # once the stream has dropped an original, it names the first copy in its place
        known |= _own_states(database, {copy.original for copy in copies} - known.keys())
        for copy in copies:
            if original := known.get(copy.original):
                copy.original = original.original
    pairs = [(copy, original) for copy in copies if (original := known.get(copy.original, copy)) is not copy]
    for copy, original in pairs:
        copy.original_withdrawn = original.withdrawn
    corrected = [
        (copy, original) for copy, original in pairs if original.corrected and not original.withdrawn
    ]
    whole = Stories(database).whole({each.latest.story.id for pair in corrected for each in pair})
    for copy, original in corrected:
        copy.original_corrected = _copies_an_earlier_version(copy.latest, original, whole)
    return states


def _own_states(
    database: Database, story_ids: set[str], decided: Mapping[str, Sequence[Filed]] | None = None
) -> dict[str, StoryState]:
    if not story_ids:
        return {}
    versions = Stories(database).versions(story_ids)
    decided = decisions.by_story(database, story_ids) if decided is None else decided
    states = {}
    for story_id in story_ids:
        by_seq = {version.seq: version for version in versions.get(story_id, ())}
        for _, decision in decided.get(story_id, ()):
            if decision["seq"] not in by_seq:
                by_seq[decision["seq"]] = version_in(decision)
        if by_seq:
            kept = _in_force([by_seq[seq] for seq in sorted(by_seq)])
            is_rewritten = not (kept[-1].copy_of or kept[-1].story.withdrawn)
            states[story_id] = StoryState(kept, story_id if is_rewritten else kept[0].copy_of or story_id)
    return states


def _in_force(versions: list[Version]) -> list[Version]:
    """Drop the versions that are repeats, or that were already outdated when they arrived.

    The stream applies the same rules, but it forgets a story after a time and the database does not.
    """
    first, *later = versions
    kept = [first]
    if later:
        life = Lifecycle.begun(first.story, key(first.content), first.seq)
        for version in later:
            story, content = version.story, key(version.content)
            if not life.overtakes(story) and (version.update or not life.is_repeated_by(story, content)):
                life = life.changed(story, content, version.seq)
                kept.append(version)
    return kept


def version_in(decision: Decision) -> Version:
    """Return as much of a version as a decision records."""
    published, embargoed, arrived = (
        datetime.fromisoformat(time) if time else None
        for time in (decision["published"], decision["embargoed"], decision["arrived_at"])
    )
    story = Story(decision["story_id"], decision["title"], "", published, decision["source"], decision["url"])
    story = replace(
        story, embargoed=embargoed, status="withheld" if decision["kind"] == "retraction" else "usable"
    )
    update = decision["kind"] in ("update", "correction")
    return Version(
        story, decision["seq"], f"unknown {decision['seq']}", "", update, decision["copy_of"], arrived
    )


def _copies_an_earlier_version(
    copy: Version, original: StoryState, whole: Mapping[tuple[str, int], Story]
) -> bool:
    """Whether the copy's words are closest to a version from before the original's correction.

    The time of arrival cannot tell, since a slow outlet may run the old text after the correction.
    """
    usable = [version for version in original.versions if not version.story.withdrawn]
    with_text = all((version.story.id, version.seq) in whole for version in (copy, *usable))

    def words(version: Version) -> Counter[str]:
        text = whole[version.story.id, version.seq].text if with_text else ""
        return Counter(_WORD.findall(f"{version.headline} {text}".casefold()))

    def distance(version: Version) -> tuple[int, bool, int]:
        """On a tie, the version that was current when the copy came is closest."""
        theirs = words(version)
        return (
            (ours - theirs).total() + (theirs - ours).total(),
            version.seq > copy.seq,
            abs(version.seq - copy.seq),
        )

    ours = words(copy)
    return min(usable, key=distance).content != original.latest.content
