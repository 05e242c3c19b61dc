"""A decision, as it is printed, returned and published."""

from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, TypedDict

import xxhash

FORMAT = 1

Kind = Literal["live", "update", "correction", "retraction", "successor", "backfill", "canary", "storyline"]

PAUSED, EXPIRED = "the event is paused", "the event has expired"
UNFOUNDED = "the wire has withdrawn the event's examples"
REJECTED = "it has been rejected"
NOT_DECIDED = (PAUSED, EXPIRED, UNFOUNDED, REJECTED)
"""Each `ruled_out` of a correction whose event did not decide the new version on its merits."""

Marks = list[list[int]]
"""The parts of a text to highlight, in order. Each is a pair of indexes, as for a slice."""


class Origin(TypedDict):
    """The Kafka record that brought a story."""

    topic: str
    partition: int
    offset: int


class Decision(TypedDict):
    """YES or NO for one story and one event. A YES is also called a match.

    A retraction is one NO for a withdrawn story, with no event. A correction is a NO for a new version of a story
    whose earlier version matched. A successor repeats an earlier match that now leads its development, because the
    development's first story was withdrawn. The kind `storyline` goes only to endpoints that ask for it, when a
    `storyline` reaches the number of sources that they set.

    Matches that report the same news share a `development`. A match is `new` if it opens the development or changes
    one of its facts. It is `major` if it is worth interrupting a person for, which may also hold for a later match that
    is not `new`, if that match gives the development enough weight. `sentence` is the story's sentence that best states
    the news, and `outlets` counts the sources that have reported the development so far.

    If the event has a query, `sentence` is the sentence with the mention. Each pair in `marks` is where a part of the
    mention starts and ends in that sentence, counted in Unicode code points from 0.

    `carried` holds the fields and headers that ingest was told to pass on. `backlog` marks a story that was already
    old when its feed was first read; it triggers no alert. `ruled_out` says why a story that reached the threshold
    got a NO. Times are ISO 8601 in UTC. Subscribers should ignore kinds and fields that they do not know.

    `original_corrected` is only in alerts. It marks a copy of a story that has since been corrected.
    """

    format: int
    id: str
    kind: Kind
    story_id: str
    seq: int
    event_id: str | None
    event_version: int | None
    event_name: str | None
    tags: list[str]
    decision: Literal["YES", "NO"]
    score: float | None
    threshold: float | None
    scores: dict[str, float]
    terms: list[str]
    ruled_out: str | None
    title: str
    url: str | None
    source: str | None
    published: str | None
    embargoed: str | None
    copy_of: str | None
    arrived_at: str | None
    decided_at: str | None
    development: NotRequired[str]
    new: NotRequired[bool]
    major: NotRequired[bool]
    sentence: NotRequired[str]
    marks: NotRequired[Marks]
    outlets: NotRequired[int]
    backlog: NotRequired[bool]
    original_corrected: NotRequired[bool]
    storyline: NotRequired[str]
    origin: NotRequired[Origin]
    carried: NotRequired[dict[str, Any]]


def decision_id(event_id: str, story_id: str, edition: str, kind: Kind) -> str:
    """A deterministic id, which subscribers can use as an idempotency key."""
    return xxhash.xxh3_128_hexdigest(f"{len(event_id)}:{event_id}{story_id}\0{edition}\0{kind}".encode())


def changes_matches(decision: Decision) -> bool:
    """True for a match, a correction or a retraction. A successor is left out, since it repeats an earlier match."""
    is_match = decision["decision"] == "YES" and decision["kind"] != "successor"
    return is_match or decision["kind"] in ("correction", "retraction")


def headline_and_sentence(decision: Decision) -> tuple[str, str]:
    """The two lines to show for a match. The sentence replaces a truncated headline, and is empty if it repeats it."""
    title, sentence = decision["title"], decision.get("sentence", "")
    if title.endswith("…") and sentence:
        return sentence, ""
    return title, "" if title.startswith(sentence.removesuffix("…")) else sentence


def iso(time: datetime | None) -> str | None:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z") if time else None
