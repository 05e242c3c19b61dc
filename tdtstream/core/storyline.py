"""Storylines: groups of stories on one happening, found automatically without any registered event."""

from typing import Literal, TypedDict

import msgspec

FORMAT = 1

WINDOW = 50_000
"""The number of recent stories that are remembered. A storyline ends when its last story is forgotten."""
MOST_SOURCES = 100
"""`uptake` lists at most this many sources."""
LONGEST_TEXT = 10_000
MOST_LISTED = 50
"""The list of breaking storylines has at most this many."""


class Placement(TypedDict):
    """The storyline that one version of a story was assigned on arrival. `first` is true if the story opened it.

    An `update` stays in the storyline of its earlier version, and a `retraction` names the storyline that the story
    left. `merged` names the storylines that were merged into this one with this record.

    The counts cover the storyline's remembered stories, including this one. `outlets` counts every source. `sources`
    counts the independent ones: those with a story that is not a copy. `uptake` lists when each of the latest
    independent sources first reported it, in ascending Unix seconds. `text` is the start of the story's text.
    `backlog` marks a story that was already old when first seen; it triggers no alert.

    Other times are ISO 8601 in UTC. Subscribers should ignore kinds and fields that they do not know.
    """

    format: int
    id: str
    kind: Literal["live", "update", "retraction"]
    story_id: str
    seq: int
    storyline: str
    first: bool
    merged: list[str]
    stories: int
    outlets: int
    sources: int
    uptake: list[int]
    title: str
    text: str
    url: str | None
    source: str | None
    published: str | None
    embargoed: str | None
    copy_of: str | None
    backlog: bool
    arrived_at: str | None


class Report(msgspec.Struct, gc=False):
    """One story's membership of a storyline. Times are in Unix seconds; `embargoed` is 0 if there is no embargo."""

    story_id: str
    storyline: str
    outlet: str
    time: int
    copy: bool
    embargoed: int


def has_reached(placement: Placement, sources: int, seconds: float) -> bool:
    """Whether that many independent sources first reported the storyline within any period of that many seconds."""
    times = placement["uptake"]
    return any(last - first <= seconds for first, last in zip(times, times[sources - 1 :], strict=False))
