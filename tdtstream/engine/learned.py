"""What events have learned from the stream: the score stage's records, and how they combine with a definition.

People change an event's definition, and each change is a new version. Learning changes only these records.
The score stage alone writes them, in the order of the stream, so every deployment learns the same things.

A definition's own `prominence`, `learned` and `withdrawn` are where learning starts, and the records override them.
A record carries the event's `registered`, so that it is ignored if another event is registered under the same id.
"""

from typing import Protocol

import msgspec
from msgspec.structs import replace

from tdtstream.core.definition import Definition, Example
from tdtstream.core.formats import unpack
from tdtstream.scoring.prominence import MatchedSeqs, RecentMatches

FORMAT = 2
"""In format 1, `Learned` had only `recent`, and all else was written to the definition."""

LEARNED, WITHDRAWN = "learn", "withdrawals"
"""The two parts of the stage's state. In each, a record is named after its event."""


class Learned(msgspec.Struct):
    """What an event has learned from its own matches."""

    recent: RecentMatches
    registered: int | None = None
    restarts: int | None = None
    """The definition's `restarts`. If that has since risen, `prominence` and `examples` are ignored."""
    prominence: int = 0
    examples: tuple[Example, ...] = ()
    matched: MatchedSeqs = MatchedSeqs()
    format: int = FORMAT


class Withdrawn(msgspec.Struct):
    """The ids of an event's stories that the wire has retracted."""

    registered: int | None
    story_ids: tuple[str, ...]
    format: int = FORMAT


def with_learning(event: Definition, learned: Learned | None, withdrawn: Withdrawn | None) -> Definition:
    """Return a stored definition with what its event has learned since."""
    if learned and (learned.registered, learned.restarts) == (event.registered, event.restarts):
        given = {example.story.id for example in event.given}
        examples = tuple(example for example in learned.examples if example.story.id not in given)
        event = replace(
            event,
            prominence=learned.prominence if event.settings.adapt else 0,
            learned=examples if event.settings.follow else (),
        )
    if withdrawn and withdrawn.registered == event.registered:
        given = {example.story.id for example in event.given}
        event = replace(
            event, withdrawn=tuple(story_id for story_id in withdrawn.story_ids if story_id in given)
        )
    return event


class SavedRecords(Protocol):
    """Reads the score stage's records from outside that stage. `part` is LEARNED or WITHDRAWN."""

    def get(self, part: str, name: str) -> bytes | None: ...

    def all(self, part: str) -> dict[str, bytes]: ...


def with_saved_learning(event: Definition, learned: bytes | None, withdrawn: bytes | None) -> Definition:
    """`with_learning`, for records as they are saved."""
    what = f"what event {event.id!r} has learned"
    return with_learning(
        event,
        unpack(learned, Learned, what, FORMAT) if learned else None,
        unpack(withdrawn, Withdrawn, what, FORMAT) if withdrawn else None,
    )
