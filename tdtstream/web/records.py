"""What the API takes and gives, besides stories, events and decisions, and its OpenAPI description."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.desk.catalogue import EventState, EventSummary, summary
from tdtstream.web.answers import HttpFailure

VERSION = "1"
_REFERENCE = "#/components/schemas/{name}"
_described: list[Any] = [HttpFailure]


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


class Taken(msgspec.Struct):
    """Repeats count as accepted. `skipped` says why for the first hundred that could not be read.

    In front of a cluster, `repeats` is known only to a request that waits.
    """

    accepted: int
    refused: int
    skipped: list[str]
    repeats: int | None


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


def described(gives: Any = None, takes: Any = None, status: int = 200, media: str = "") -> dict[str, Any]:
    """A route's arguments for its JSON bodies, which FastAPI cannot see: msgspec reads and writes them."""
    success: dict[str, Any] = {"content": {media: {"schema": {"type": "string"}}}} if media else _json(gives)
    return {
        "status_code": status,
        "responses": {status: success, "default": {"description": "A failure", **_json(HttpFailure)}},
        "openapi_extra": {"requestBody": {"required": True, **_json(takes)}} if takes else None,
    }


def _json(kind: Any) -> dict[str, Any]:
    if kind is None:
        return {}
    _described.append(kind)
    (schema,), _ = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    return {"content": {"application/json": {"schema": schema}}}


def openapi(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title="tdtstream", version=VERSION, routes=app.routes)
    _, schemas = msgspec.json.schema_components(_described, ref_template=_REFERENCE)
    del schemas["Story"]["required"]  # one that comes in may lack an id
    document["components"] = {
        "schemas": schemas,
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    if app.state.token:
        document["security"] = [{"token": []}]
    return document
