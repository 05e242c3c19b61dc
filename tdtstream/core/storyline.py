"""A story's place in a storyline, as it is printed, returned and published."""

from collections.abc import Iterable
from typing import Literal, TypedDict

import msgspec

FORMAT = 1

WINDOW = 50_000
"""How many stories are remembered. A storyline ends when the last of its stories is forgotten."""
MOST_SOURCES = 100
"""`uptake` lists at most this many sources."""
LONGEST_TEXT = 10_000
MOST_LISTED = 50
"""Breaking now lists at most this many storylines."""


class Placement(TypedDict):
    """The storyline that one version of a story got on arrival. `first` is true if the story opened it.

    An `update` stays in the storyline of its earlier version, and a `retraction` names the one that the story left.
    `merged` names the storylines that, as of this record, have become part of this one.

    The counts are the storyline's, with this story, among the stories that are remembered. `outlets` counts every
    source. `sources` counts the independent ones: those with a story that is no copy. `uptake` has the time of
    the first story of each of the latest independent sources, in ascending Unix seconds. `text` is the opening of
    the story's text. A story of the `backlog` was old when it was first seen, and alerts nobody.

    Subscribers ignore kinds and fields that they do not know. Other times are ISO 8601 in UTC.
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
    """What a storyline keeps of one of its stories. Times are in Unix seconds; `embargoed` is 0 for none."""

    story_id: str
    storyline: str
    outlet: str
    time: int
    copy: bool
    embargoed: int


def by_storyline(reports: Iterable[Report]) -> dict[str, list[Report]]:
    grouped: dict[str, list[Report]] = {}
    for report in reports:
        grouped.setdefault(report.storyline, []).append(report)
    return grouped


def has_reached(placement: Placement, sources: int, seconds: float) -> bool:
    """Whether that many independent sources have taken the storyline up within some span of that length."""
    times = placement["uptake"]
    return any(last - first <= seconds for first, last in zip(times, times[sources - 1 :], strict=False))
