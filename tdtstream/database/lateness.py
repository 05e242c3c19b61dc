"""Date the news that arrived after its story's own date, because the story was late or was updated.

On a live wire, late news belongs to the day of its arrival. In a replayed archive every story is late, so
each keeps its own date. The stories that arrived just before and after the late story show whether the wire
is live.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from sqlalchemy import select, true

from tdtstream.core.days import is_date_only
from tdtstream.database.base import Database
from tdtstream.database.match import Match
from tdtstream.database.search import search
from tdtstream.database.stories import Version, stories, unpack_version
from tdtstream.database.story_state import StoryState

_NEIGHBOURS = 10
"""How many stories to look at on each side of a late story."""
_PROMPT = timedelta(minutes=1)
_FRESH = timedelta(days=1)
_SAME_REPLAY = timedelta(hours=1)
"""Versions of a story that arrive further apart than this are not from one replay."""


def mark_late_news(database: Database, found: Iterable[Match], states: Mapping[str, StoryState]) -> None:
    """Set `late` on those of these matches that are new, and could be told only after their stories' dates."""
    suspects = [
        (match, version, version.arrived)
        for match in found
        if (state := states.get(match.story_id)) and not match.decision.get("backlog")
        for version in state.versions
        if version.seq == match.new_at and version.arrived and version.arrived - match.time > _PROMPT
    ]
    wire = _dated_versions(database, {seq for _, version, _ in suspects for seq in _around(version)})
    for match, version, arrived in suspects:
        neighbours = [wire[seq] for seq in _around(version) if seq in wire and seq != version.seq]
        told = _first_told(version, arrived, states[match.story_id].versions[0], neighbours)
        match.late = told if told and told > match.time else None


def _first_told(
    version: Version, arrived: datetime, first: Version, neighbours: list[Version]
) -> datetime | None:
    story, is_update = version.story, version.update or version is not first
    is_live = 2 * sum(map(_is_fresh, neighbours)) > len(neighbours)
    before = (each.story.published for each in neighbours if each.seq < version.seq)
    wire_time = min(max(filter(None, before), default=story.published or arrived), arrived)
    if is_update:
        if is_live or arrived - (first.arrived or arrived) > _SAME_REPLAY:
            return arrived
        return min(story.updated or wire_time, arrived)
    if not is_live:
        return None
    if not _is_fresh(version):
        return arrived
    # The last hours of a replay are fresh too. They are in order, so the wire's time leaves them where they are.
    return None if story.published and is_date_only(story.published) else wire_time


def _is_fresh(version: Version) -> bool:
    """Whether it arrived within a day of its date. A date with no time is allowed one more day."""
    published, arrived = version.story.published, version.arrived
    return bool(published and arrived and arrived - published < _FRESH * (1 + is_date_only(published)))


def _around(version: Version) -> range:
    return range(version.seq - _NEIGHBOURS, version.seq + _NEIGHBOURS + 1)


def _dated_versions(database: Database, seqs: set[int]) -> dict[int, Version]:
    """Return the dated versions that have these seqs, by seq.

    A feed's backlog is left out, since its age does not show whether the wire is live.
    """
    if not seqs:
        return {}
    query = select(stories.c.version).join(search, search.c.number == stories.c.number)
    rows = database.rows(query.where(database.among(search.c.seq, seqs), search.c.dated == true()))
    versions = (unpack_version(packed) for (packed,) in rows)
    return {each.seq: each for each in versions if each.story.published and not each.story.backlog}
