"""A decision, as it is printed, returned and published."""

from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, TypedDict

import xxhash

FORMAT = 1

Kind = Literal["live", "update", "correction", "retraction", "successor", "backfill", "canary", "storyline"]


class Origin(TypedDict):
    """The Kafka record that brought a story."""

    topic: str
    partition: int
    offset: int


class Decision(TypedDict):
    """YES or NO for one story and one event. A retraction is one NO for the whole story, with no event.

    A correction is a NO that tells of a later version, which got no YES, of a story that the event had matched.
    A successor is an earlier match that now stands for a development whose first story was withdrawn.
    Matches that report one turn of an event share a `development`; one is `new` if it opens the development or
    changes one of its facts. `sentence` is the story's own that best says so, and `outlets` counts the sources
    that have the development so far. `carried` holds the fields and headers that ingest was told to pass on.
    A story of the `backlog` was old when its feed was first read, and alerts nobody. The kind `storyline` goes only
    to the endpoints that ask for it: its story brought that `storyline` to the number of sources that they named.

    Subscribers ignore kinds and fields that they do not know. Times are ISO 8601 in UTC.
    `ruled_out` says why a story that reached its threshold got a NO.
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
    sentence: NotRequired[str]
    outlets: NotRequired[int]
    backlog: NotRequired[bool]
    storyline: NotRequired[str]
    origin: NotRequired[Origin]
    carried: NotRequired[dict[str, Any]]


def decision_id(event_id: str, story_id: str, edition: str, kind: Kind) -> str:
    """The same whenever it is derived again, so it serves as an idempotency key."""
    return xxhash.xxh3_128_hexdigest(f"{len(event_id)}:{event_id}{story_id}\0{edition}\0{kind}".encode())


def headline_and_sentence(decision: Decision) -> tuple[str, str]:
    """The sentence is empty if it would repeat the headline, and takes the place of one that is cut off."""
    title, sentence = decision["title"], decision.get("sentence", "")
    if title.endswith("…") and sentence:
        return sentence, ""
    return title, "" if title.startswith(sentence.removesuffix("…")) else sentence


def iso(time: datetime | None) -> str | None:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z") if time else None
