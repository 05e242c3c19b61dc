"""Streams the archive as server-sent events. A message's id is its archive number, from which a client resumes."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Annotated

import msgspec
from fastapi import Header, Query, Request
from fastapi.responses import Response
from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool

from tdtstream.core.errors import TdtError
from tdtstream.database.archive import Archive
from tdtstream.database.decisions import NEWEST
from tdtstream.web.api.openapi import described
from tdtstream.web.api.parameters import api_router
from tdtstream.web.dependencies import TheAccess, TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)

_PAGE = 500
_POLL_SECONDS = 0.2
_POLLS_A_CHECK = 5
"""How often a stream that has nothing to send checks its client's access."""


@router.get("/stream", **described(media="text/event-stream"))
def follow_decisions(
    request: Request,
    desk: TheDesk,
    access: TheAccess,
    event: Annotated[list[str] | None, Query(description="Only these events, and retractions.")] = None,
    after: Annotated[int | None, Query(ge=0, le=NEWEST, description="Resume here; 0 for all.")] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=NEWEST, description="It overrides `after`.")] = None,
) -> Response:
    """Each match and retraction as a server-sent event, from now on or from where a stream broke off."""
    last = desk.archive.last()
    start = next(number for number in (last_event_id, after, last) if number is not None)
    if start > last:  # the number is from an archive that has been replaced, so all of this archive is new
        start = 0
    messages = _messages(desk.archive, start, set(event or ()), partial(access.identify, request))
    return EventSourceResponse(messages, sep="\n")


async def _messages(
    archive: Archive, after: int, events: set[str], identify: Callable[[], object]
) -> AsyncIterator[dict[str, object]]:
    """The stream ends if the store fails, and the client then reconnects. It also ends if the client loses access."""
    yield {"id": str(after), "retry": 2_000}
    with suppress(TdtError):
        for poll in count(1):
            filed = await run_in_threadpool(archive.after, after, _PAGE)
            if (filed or poll % _POLLS_A_CHECK == 0) and not await run_in_threadpool(identify):
                return
            for after, decision in filed:
                if not events or decision["event_id"] is None or decision["event_id"] in events:
                    yield {"id": str(after), "data": msgspec.json.encode(decision).decode()}
            if len(filed) < _PAGE:
                await asyncio.sleep(_POLL_SECONDS)
