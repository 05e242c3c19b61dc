"""What the API takes and gives, besides stories, events and decisions, and its OpenAPI description."""

from datetime import datetime
from typing import Annotated

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.desk.catalogue import EventState, EventSummary, summary


class Events(msgspec.Struct):
    total: int
    events: list[EventSummary]


class Feedback(msgspec.Struct, forbid_unknown_fields=True):
    story_id: str
    yes: bool


class Registered(msgspec.Struct):
    """`event` is what PUT takes. The verdicts are no part of it, and PUT keeps them."""

    event: Event
    version: int
    state: EventState
    registered: int
    verdicts: list[Feedback]
    warnings: list[str]


class Decisions(msgspec.Struct):
    """`next` is the `before` of the following page, or null on the last."""

    decisions: list[Decision]
    next: int | None = None


class Backfill(msgspec.Struct, forbid_unknown_fields=True):
    since: Annotated[str | None, msgspec.Meta(description="A time; all that is retained if absent")] = None


class Examples(msgspec.Struct, forbid_unknown_fields=True):
    """Each is a story, or the id of a recent one."""

    examples: list[str | Story]
    counter: Annotated[bool, msgspec.Meta(description="Add them as counter-examples")] = False


class Retained(msgspec.Struct):
    story: Story
    seq: int
    arrived_at: datetime | None
    copy_of: str | None


class Stories(msgspec.Struct):
    """`unknown` has the words that were asked for and that no story has."""

    total: int
    stories: list[Retained]
    unknown: list[str]


def registered(definition: Definition, seq: int, warnings: list[str]) -> Registered:
    event = Event(
        id=definition.id,
        examples=tuple(example.story for example in definition.examples),
        counter_examples=tuple(example.story for example in definition.counter_examples),
        **msgspec.structs.asdict(definition.settings),
    )
    brief = summary(definition, seq)
    verdicts = [Feedback(verdict.example.story.id, verdict.yes) for verdict in definition.verdicts]
    return Registered(event, brief.version, brief.state, brief.registered, verdicts, warnings)
