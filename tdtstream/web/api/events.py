"""The API's routes for registering and changing events."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import msgspec
from fastapi import HTTPException, Request
from fastapi.responses import Response

from tdtstream.core.addresses import event_path
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput, Conflict
from tdtstream.core.event import Event, Settings
from tdtstream.core.story import Story
from tdtstream.desk.catalogue import EventState, EventSummary, summary
from tdtstream.desk.desk import Desk
from tdtstream.web.api.cursors import Cursor, key_in, page_of
from tdtstream.web.api.examples import EventReader
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, Limit, Offset, Tag, Version, Words, api_router, parse_body
from tdtstream.web.dependencies import EventId, TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)


class Events(msgspec.Struct):
    total: int
    events: list[EventSummary]
    next: str | None


class Tags(msgspec.Struct):
    tags: list[str]


class Feedback(msgspec.Struct, forbid_unknown_fields=True):
    story_id: str
    yes: bool

    @classmethod
    def of(cls, event: Definition) -> list["Feedback"]:
        return [cls(verdict.example.story.id, verdict.yes) for verdict in event.verdicts]


class Registered(msgspec.Struct):
    """`event` is what PUT takes. It leaves out the verdicts, which PUT keeps.

    `learned` has the ids of the matches that the event has taken as further examples.
    """

    event: Event
    version: int
    state: EventState
    registered: int
    verdicts: list[Feedback]
    warnings: list[str]
    learned: list[str]


class Examples(msgspec.Struct, forbid_unknown_fields=True):
    """Each example is a story, the id of a recent story, or an article's web address."""

    examples: list[str | Story]
    counter: Annotated[bool, msgspec.Meta(description="Add them as counter-examples")] = False


@router.get("/events", **described(Events))
def list_events(
    desk: TheDesk, q: Words = "", tag: Tag = "", cursor: Cursor = "", offset: Offset = 0, limit: Limit = 100
) -> Response:
    """List the events in order of id. With `q`, only those that have its words in their name, id or tags."""
    after = key_in(cursor, str, offset) or ""
    found = [each for each in desk.catalogue.search(q) if not tag or tag in each.tags]
    rest = [each for each in found if each.id > after][offset:]
    return as_json(Events(len(found), *page_of(rest, limit, lambda each: each.id)))


@router.get("/tags", **described(Tags))
def list_tags(desk: TheDesk) -> Response:
    """The tags that the events have."""
    return as_json(Tags(desk.catalogue.tags()))


@router.post("/events", **described(Registered, Event, 201))
def add_event(desk: TheDesk, body: Body) -> Response:
    """Register an event. An id that is in use gives 409."""
    return _event_response(desk, desk.register(EventReader(desk).read(parse_body(body, dict))), 201)


@router.get("/events/{event_id}", **described(Registered))
def get_event(desk: TheDesk, event_id: EventId) -> Response:
    """An event with its stories. The ETag is its version."""
    return _event_response(desk, desk.registry.get(event_id))


@router.put("/events/{event_id}", **described(Registered, Event, also=201))
def replace_event(
    request: Request, desk: TheDesk, event_id: EventId, body: Body, version: Version
) -> Response:
    """Register an event (201), or replace its examples and settings. It is safe to send again.

    Changing an existing event needs If-Match, and gives 412 if a person has changed the event since that version.
    """
    event = EventReader(desk).read({"id": event_id} | parse_body(body, dict))
    if event.id != event_id:
        raise BadInput(f"the body has the id {event.id!r}, but the path has {event_id!r}")
    if "if-match" not in request.headers:
        with suppress(Conflict):
            return _event_response(desk, desk.register(event), 201)
        if is_unchanged(stored := desk.registry.get(event_id), event):
            return _event_response(desk, stored)
    _require_if_match(request)
    return _event_response(desk, desk.registry.add(event, version))


@router.patch("/events/{event_id}", **described(Registered, Settings))
def change_event(
    request: Request, desk: TheDesk, event_id: EventId, body: Body, version: Version
) -> Response:
    """Change some settings, such as `name` or `paused`. It needs If-Match, and gives 412 if the event has changed."""
    _require_if_match(request)
    return _event_response(desk, desk.registry.update(event_id, parse_body(body, dict), version))


@router.delete("/events/{event_id}", **described(status=204))
def remove_event(desk: TheDesk, event_id: EventId, version: Version) -> Response:
    """Stop tracking an event. It can be restored for 30 days, with its decisions."""
    desk.remove(event_id, version)
    return Response(status_code=204)


@router.post("/events/{event_id}/examples", **described(Registered, Examples))
def add_examples(desk: TheDesk, event_id: EventId, body: Body, version: Version) -> Response:
    """Add examples or counter-examples."""
    given = parse_body(body, dict)
    counter = given.pop("counter", False)
    if given.keys() != {"examples"} or not isinstance(counter, bool):
        raise BadInput("the body has `examples`, and may have `counter`: true or false")
    stories = EventReader(desk).read({"id": event_id} | given).examples
    return _event_response(desk, desk.registry.add_examples(event_id, stories, version, counter=counter))


@router.delete("/events/{event_id}/examples", **described(Registered))
def remove_example(desk: TheDesk, event_id: EventId, story_id: str, version: Version) -> Response:
    """Remove an example, a counter-example, or a story that the event has learned."""
    return _event_response(desk, desk.registry.remove_example(event_id, story_id, version))


@router.post("/events/{event_id}/feedback", **described(Registered, Feedback))
def give_feedback(desk: TheDesk, event_id: EventId, body: Body, version: Version) -> Response:
    """Say whether a recent story is on the event. A second verdict on a story replaces the first."""
    given = parse_body(body, Feedback)
    return _event_response(desk, desk.judge(event_id, given.story_id, given.yes, version))


@router.delete("/events/{event_id}/feedback", **described(Registered))
def undo_feedback(desk: TheDesk, event_id: EventId, story_id: str, version: Version) -> Response:
    """Take back the verdict on a story."""
    return _event_response(desk, desk.registry.undo(event_id, story_id, version))


def _event_response(desk: Desk, definition: Definition, status: int = 200) -> Response:
    event = Event(
        id=definition.id,
        examples=tuple(example.story for example in definition.examples),
        counter_examples=tuple(example.story for example in definition.counter_examples),
        **msgspec.structs.asdict(definition.settings),
    )
    brief, warnings = summary(definition, desk.store.seq()), desk.registry.warnings(definition)
    verdicts, learned = Feedback.of(definition), [example.story.id for example in definition.learned]
    headers = {"etag": f'"{definition.version}"'}
    if status == 201:
        headers["location"] = f"/api{event_path(definition.id)}"
    registered = Registered(event, brief.version, brief.state, brief.registered, verdicts, warnings, learned)
    return as_json(registered, status, headers)


def is_unchanged(stored: Definition, event: Event) -> bool:
    """Whether an event that is sent again has the settings and the examples that are stored, or is their export."""

    def same(own: Sequence[str | Story], given: Sequence[str | Story]) -> bool:
        return len(own) == len(given) and all(
            isinstance(kept, Story)
            and (story == kept.id if isinstance(story, str) else story.content == kept.content)
            for kept, story in zip(own, given, strict=True)
        )

    export = stored.export()
    forms = (
        ([each.story for each in stored.examples], [each.story for each in stored.counter_examples]),
        (export.examples, export.counter_examples),
    )
    return all(
        getattr(stored.settings, name) == getattr(event, name) for name in Settings.__struct_fields__
    ) and any(
        same(examples, event.examples) and same(counters, event.counter_examples)
        for examples, counters in forms
    )


def _require_if_match(request: Request) -> None:
    if "if-match" not in request.headers:
        raise HTTPException(428, "send the event's ETag as If-Match, so that nobody's change is overwritten")
