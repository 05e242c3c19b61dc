"""The HTTP API. Each route's docstring is its entry in the OpenAPI description."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import Header, HTTPException, Query, Request
from fastapi.responses import Response, StreamingResponse

from tdtstream.core.definition import Definition, Example
from tdtstream.core.errors import BadInput, Conflict
from tdtstream.core.event import MAX_EXAMPLES, Event, Settings
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.desk import explain, matches, preview, redeciding
from tdtstream.desk.desk import Desk
from tdtstream.engine.rescore.backfill import since_from
from tdtstream.reading import event_from
from tdtstream.stores.archive import NEWEST
from tdtstream.web import export, intake, records, stream
from tdtstream.web.answers import EventId, TheDesk, record
from tdtstream.web.filters import event_path
from tdtstream.web.parameters import Body, Filtered, Limit, Offset, Words, api_router, read
from tdtstream.web.records import described

api = api_router()

_VERSION = re.compile(r'(?:W/)?"?([1-9][0-9]{0,14})"?')


IfMatch = Annotated[str | None, Header(description="The version that this change is based on: its ETag.")]


@api.get("/events", **described(records.Events))
def list_events(desk: TheDesk, q: Words = "", offset: Offset = 0, limit: Limit = 100) -> Response:
    """The events by id, or those with some words in their name, id or tags."""
    found = desk.catalogue.search(q)
    return record(records.Events(len(found), found[offset : offset + limit]))


@api.post("/events", **described(records.Registered, Event, 201))
def add_event(desk: TheDesk, body: Body) -> Response:
    """Register an event. An id that is in use gives 409."""
    return _event(desk, desk.register(event_from(read(body, dict))), 201)


@api.get("/events/{event_id}", **described(records.Registered))
def get_event(desk: TheDesk, event_id: EventId) -> Response:
    """An event with its stories. The ETag is its version."""
    return _event(desk, desk.registry.get(event_id))


@api.put("/events/{event_id}", **described(records.Registered, Event))
def replace_event(desk: TheDesk, event_id: EventId, body: Body, if_match: IfMatch = None) -> Response:
    """Register an event (201), or replace its examples and settings. It is safe to send again.

    To replace those of an event that differs, it needs If-Match, and gives 412 if a person has changed the event.
    """
    event = event_from({"id": event_id} | read(body, dict))
    if event.id != event_id:
        raise BadInput(f"the body has the id {event.id!r}, but the path has {event_id!r}")
    if if_match is None:
        with suppress(Conflict):
            return _event(desk, desk.register(event), 201)
        if _is_as_given(stored := desk.registry.get(event_id), event):
            return _event(desk, stored)
    return _event(desk, desk.registry.add(event, _required(if_match)))


@api.patch("/events/{event_id}", **described(records.Registered, Settings))
def change_event(desk: TheDesk, event_id: EventId, body: Body, if_match: IfMatch = None) -> Response:
    """Change some settings, as to rename or pause. It needs If-Match, and gives 412 if the event has changed."""
    return _event(desk, desk.registry.update(event_id, read(body, dict), _required(if_match)))


@api.delete("/events/{event_id}", **described(status=204))
def remove_event(desk: TheDesk, event_id: EventId, if_match: IfMatch = None) -> Response:
    """Stop tracking an event, and forget it and its decisions."""
    desk.remove(event_id, _version(if_match))
    return Response(status_code=204)


@api.post("/events/{event_id}/examples", **described(records.Registered, records.Examples))
def add_examples(desk: TheDesk, event_id: EventId, body: Body, if_match: IfMatch = None) -> Response:
    """Add examples or counter-examples."""
    given = read(body, dict)
    counter = given.pop("counter", False)
    if given.keys() != {"examples"} or not isinstance(counter, bool):
        raise BadInput("the body has `examples`, and may have `counter`: true or false")
    stories = event_from({"id": event_id} | given).examples
    return _event(desk, desk.registry.add_examples(event_id, stories, _version(if_match), counter=counter))


@api.delete("/events/{event_id}/examples", **described(records.Registered))
def remove_example(desk: TheDesk, event_id: EventId, story_id: str, if_match: IfMatch = None) -> Response:
    """Remove an example, a counter-example, or a story that the event has learned."""
    return _event(desk, desk.registry.remove_example(event_id, story_id, _version(if_match)))


@api.post("/events/{event_id}/feedback", **described(records.Registered, records.Feedback))
def give_feedback(desk: TheDesk, event_id: EventId, body: Body, if_match: IfMatch = None) -> Response:
    """Say whether a recent story is on the event. A second verdict on a story replaces the first."""
    given = read(body, records.Feedback)
    return _event(desk, desk.judge(event_id, given.story_id, given.yes, _version(if_match)))


@api.delete("/events/{event_id}/feedback", **described(records.Registered))
def undo_feedback(desk: TheDesk, event_id: EventId, story_id: str, if_match: IfMatch = None) -> Response:
    """Take back the verdict on a story."""
    return _event(desk, desk.registry.undo(event_id, story_id, _version(if_match)))


@api.get("/events/{event_id}/decisions", **described(records.Decisions))
def list_decisions(
    desk: TheDesk,
    event_id: EventId,
    before: Annotated[int, Query(ge=0, le=NEWEST)] = NEWEST,
    limit: Limit = 100,
) -> Response:
    """The event's matches and their corrections, as they were published, the last filed first."""
    filed = desk.archive.of(desk.registry.get(event_id).id, before, limit + 1)
    following = filed[limit - 1].number if len(filed) > limit else None
    return record(records.Decisions([each.decision for each in filed[:limit]], following))


@api.get("/events/{event_id}/decisions.csv", **described(media="text/csv"))
def export_decisions(desk: TheDesk, event_id: EventId) -> Response:
    """The event's matches for a spreadsheet, one row a story."""
    found = matches.of_event(desk, desk.registry.get(event_id))
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(event_id[:80], safe='')}.csv"}
    return Response(export.as_csv(found), headers=headers, media_type="text/csv")


@api.get("/events/{event_id}/near-misses", **described(records.Decisions))
def list_near_misses(desk: TheDesk, event_id: EventId, limit: Limit = 30) -> Response:
    """The best-scoring recent stories with no match and no verdict, decided now and not published."""
    return record(records.Decisions(desk.near_misses(desk.registry.get(event_id), limit)))


@api.get("/events/{event_id}/explanation", **described(explain.Explanation))
def explain_story(desk: TheDesk, event_id: EventId, story_id: str) -> Response:
    """A recent story's scores against the threshold, and the words for and against."""
    return record(explain.explain(desk, event_id, story_id))


@api.post("/events/{event_id}/backfill", **described(records.Decisions, records.Backfill))
def backfill_event(desk: TheDesk, event_id: EventId, body: Body) -> Response:
    """Decide the retained stories that came before the event, and publish its new matches. It alerts nobody."""
    return record(
        records.Decisions(desk.backfill(event_id, since_from(read(body or b"{}", records.Backfill).since)))
    )


@api.get("/events/{event_id}/redecision", **described(redeciding.Redecision))
def plan_redecision(desk: TheDesk, event_id: EventId, since: str | None = None) -> Response:
    """The matches that would come and go if the retained stories were decided again. Nothing changes."""
    return record(redeciding.plan(desk, desk.registry.get(event_id), since_from(since)))


@api.post("/events/{event_id}/redecision", **described(redeciding.Redecision))
def redecide(
    desk: TheDesk, event_id: EventId, since: str | None = None, if_match: IfMatch = None
) -> Response:
    """Decide the retained stories again, with the event as it is now. It keeps verdicts, and alerts nobody."""
    return record(redeciding.apply(desk, event_id, _version(if_match), since_from(since)))


@api.post("/preview", **described(preview.Preview, Event))
def preview_event(desk: TheDesk, body: Body, since: str | None = None) -> Response:
    """What an event would have matched among the recent stories, at each sensitivity. Nothing is saved."""
    draft = desk.registry.draft(event_from({"id": "draft"} | read(body, dict)))
    return record(preview.preview(desk, draft, since_from(since)))


@api.post("/stories", **described(records.Taken, Story | list[Story], 202))
def add_stories(request: Request, desk: TheDesk, body: Body, wait: bool = False) -> Response:
    """Take in stories: JSON, JSON Lines, CSV, a feed or any other input format, gzipped or not.

    It answers once no kill can lose them or, with `wait`, once they are scored.
    """
    return record(intake.take(desk, body, request.app.state.fields, "the request", wait), 202)


@api.get("/stories", **described(records.Stories))
def search_stories(
    desk: TheDesk,
    filters: Filtered,
    q: Words = "",
    like: Annotated[list[str] | None, Query(max_length=MAX_EXAMPLES, description="Stories' ids.")] = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> Response:
    """The recent stories: all, or those with an id or some words, newest first; or those `like` some, closest first."""
    if like and (q or any(filters)):
        raise BadInput("give `like` alone, with no words or filters")
    found: Sequence[Weighed]
    unknown: list[str] = []
    if like:
        alike = desk.recent.like([desk.recent.get(story_id).vector for story_id in like])
        found = [outline for outline in alike if outline.story.id not in like]
    else:
        found = searched = desk.recent.search(q, *filters)
        unknown = searched.unknown
    stories = desk.recent.whole(found[offset : offset + limit])
    return record(
        records.Stories(
            len(found), [records.Retained(s.story, s.seq, s.arrived, s.copy_of) for s in stories], unknown
        )
    )


@api.get("/stream", **described(media="text/event-stream"))
def follow_decisions(
    request: Request,
    desk: TheDesk,
    event: Annotated[list[str] | None, Query(description="Only these events, and retractions.")] = None,
    after: Annotated[
        int | None, Query(ge=0, le=NEWEST, description="An id to go on from; 0 for all.")
    ] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=NEWEST, description="It overrides `after`.")] = None,
) -> Response:
    """Each match and retraction as a server-sent event, from now on or from where a stream broke off."""
    start = stream.start(desk.archive, after if last_event_id is None else last_event_id)
    messages = stream.messages(desk.archive, start, frozenset(event or ()), request.app.state.stopping)
    return StreamingResponse(messages, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


def _event(desk: Desk, definition: Definition, status: int = 200) -> Response:
    headers = {"etag": f'"{definition.version}"'}
    if status == 201:
        headers["location"] = f"/api{event_path(definition.id)}"
    return record(
        records.registered(definition, desk.store.seq(), desk.registry.warnings(definition)), status, headers
    )


def _is_as_given(stored: Definition, event: Event) -> bool:
    def same(examples: tuple[Example, ...], given: tuple[str | Story, ...]) -> bool:
        return len(examples) == len(given) and all(
            story == example.story.id if isinstance(story, str) else story.content == example.story.content
            for example, story in zip(examples, given, strict=True)
        )

    return (
        all(getattr(stored.settings, name) == getattr(event, name) for name in Settings.__struct_fields__)
        and same(stored.examples, event.examples)
        and same(stored.counter_examples, event.counter_examples)
    )


def _version(if_match: str | None) -> int | None:
    if if_match is None or if_match == "*":
        return None
    if not (version := _VERSION.fullmatch(if_match)):
        raise BadInput('If-Match is an event\'s version, as in If-Match: "3"')
    return int(version[1])


def _required(if_match: str | None) -> int | None:
    if if_match is None:
        raise HTTPException(428, "send the event's ETag as If-Match, so that nobody's change is overwritten")
    return _version(if_match)
