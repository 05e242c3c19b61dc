"""Streams the archive as server-sent events. A message's id is its archive number, from which a client resumes."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Annotated

import msgspec
from fastapi import Depends, Header, Query, Request
from fastapi.responses import Response
from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool

from tdtstream.core.decision import Decision
from tdtstream.core.errors import TdtError
from tdtstream.database import verdict_log
from tdtstream.database.decisions import NEWEST
from tdtstream.database.verdict_log import VerdictChange
from tdtstream.desk.desk import Desk
from tdtstream.web.api.openapi import described_stream
from tdtstream.web.api.parameters import api_router
from tdtstream.web.dependencies import TheAccess, TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)

_PAGE = 500
_POLL_SECONDS = 0.2
_POLLS_A_CHECK = 5
"""How often a stream that has nothing to send checks its client's access."""

Message = dict[str, object]


@dataclass(frozen=True)
class StreamFilter:
    """What a client asks for. Whatever it asks for, it gets every retraction, and its events' corrections."""

    event: Annotated[list[str] | None, Query(description="Only these events.")] = None
    tag: Annotated[list[str] | None, Query(description="Only the events with one of these tags.")] = None
    new: Annotated[bool, Query(description="Only the matches that are new.")] = False
    major: Annotated[bool, Query(description="Only the matches that are major.")] = False
    verdicts: Annotated[bool, Query(description="Also send verdicts, as the event type `verdict`.")] = False

    def covers(self, event_id: str, tags: list[str]) -> bool:
        has_tag = not self.tag or any(tag in tags for tag in self.tag)
        return has_tag and (not self.event or event_id in self.event)

    def admits(self, desk: Desk, decision: Decision) -> bool:
        """A later version of a story is sent if an earlier version was, so that the client's copy stays current."""
        if (event_id := decision["event_id"]) is None:
            return True
        if not self.covers(event_id, decision["tags"]):
            return False
        if decision["decision"] == "NO" or not (self.new or self.major):
            return True
        new, major = decision.get("new", False), decision.get("major", False)
        if decision["kind"] == "update":
            for match in desk.matches.of_stories(event_id, [decision["story_id"]]).values():
                new, major = new or match.new_at is not None, major or match.major
        return (new or not self.new) and (major or not self.major)


@router.get("/stream", **described_stream(Decision, VerdictChange))
def follow_decisions(
    request: Request,
    desk: TheDesk,
    access: TheAccess,
    wanted: Annotated[StreamFilter, Depends()],
    after: Annotated[int | None, Query(ge=0, le=NEWEST, description="Resume here; 0 for all.")] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=NEWEST, description="It overrides `after`.")] = None,
) -> Response:
    """Each match, correction and retraction as a server-sent event, from now on or from where a stream broke off."""
    if wanted.verdicts:
        desk.archive.follow_events()  # so that the verdicts from before this request are not taken for new
    last = desk.archive.last()
    start = next(number for number in (last_event_id, after, last) if number is not None)
    if start > last:  # the number is from an archive that has been replaced, so all of this archive is new
        start = 0
    return EventSourceResponse(_messages(desk, start, wanted, partial(access.identify, request)), sep="\n")


def next_messages(desk: Desk, after: int, wanted: StreamFilter) -> tuple[list[Message], int]:
    """Read a page of the archive. Return its wanted messages, and the number to go on from."""
    if wanted.verdicts:
        desk.archive.follow_events()
    last = desk.archive.last()  # what is filed between the two reads below waits for the next call
    decisions = desk.archive.after(after, _PAGE)
    verdicts = verdict_log.after(desk.backend.database, after, _PAGE) if wanted.verdicts else []
    last = min([last, *(page[-1][0] for page in (decisions, verdicts) if len(page) == _PAGE)])
    numbered = [(number, _message(number, each)) for number, each in decisions if wanted.admits(desk, each)]
    numbered += [
        (number, _message(number, each) | {"event": "verdict"})
        for number, each in verdicts
        if wanted.covers(each["event_id"], each["tags"])
    ]
    messages = [message for number, message in sorted(numbered, key=itemgetter(0)) if number <= last]
    return messages, max(last, after)


def _message(number: int, content: object) -> Message:
    return {"id": str(number), "data": msgspec.json.encode(content).decode()}


async def _messages(
    desk: Desk, after: int, wanted: StreamFilter, identify: Callable[[], object]
) -> AsyncIterator[Message]:
    """The stream ends if the store fails, and the client then reconnects. It also ends if the client loses access."""
    yield {"id": str(after), "retry": 2_000}
    with suppress(TdtError):
        for poll in count(1):
            messages, reached = await run_in_threadpool(next_messages, desk, after, wanted)
            if (messages or poll % _POLLS_A_CHECK == 0) and not await run_in_threadpool(identify):
                return
            for message in messages:
                yield message
            if reached - after < _PAGE:
                await asyncio.sleep(_POLL_SECONDS)
            after = reached
