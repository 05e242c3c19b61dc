"""The archive as server-sent events. Each one's id is its number there, which is how a stream resumes."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated

import msgspec
from fastapi import Header, Query, Request
from fastapi.responses import Response, StreamingResponse
from starlette.concurrency import run_in_threadpool

from tdtstream.core.errors import TdtError
from tdtstream.stores.archive import NEWEST, Archive
from tdtstream.web.api.openapi import described
from tdtstream.web.api.parameters import api_router
from tdtstream.web.dependencies import TheDesk

router = api_router()

_PAGE = 500
_POLL_SECONDS = 0.2
_QUIET_SECONDS = 15


def start(archive: Archive, after: int | None) -> int:
    """A number that was never given out comes from an archive that is gone, so all of this one is new."""
    last = archive.last()
    return last if after is None else after if after <= last else 0


async def messages(
    archive: Archive, after: int, events: frozenset[str], stopping: Callable[[], bool]
) -> AsyncIterator[bytes]:
    """It ends when the server stops or the store fails, and the client then asks again."""
    yield b"retry: 2000\nid: %d\n\n" % after
    spoke = time.monotonic()
    with suppress(TdtError):
        while not stopping():
            filed = await run_in_threadpool(archive.after, after, _PAGE)
            after = filed[-1].number if filed else after
            chunk = b"".join(
                b"id: %d\ndata: %s\n\n" % (number, msgspec.json.encode(decision))
                for number, decision in filed
                if not events or decision["event_id"] is None or decision["event_id"] in events
            )
            if chunk or time.monotonic() - spoke > _QUIET_SECONDS:
                yield chunk or b"id: %d\n\n" % after
                spoke = time.monotonic()
            if len(filed) < _PAGE:
                await asyncio.sleep(_POLL_SECONDS)


@router.get("/stream", **described(media="text/event-stream"))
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
    first = start(desk.archive, after if last_event_id is None else last_event_id)
    chunks = messages(desk.archive, first, frozenset(event or ()), request.app.state.stopping)
    return StreamingResponse(chunks, media_type="text/event-stream", headers={"x-accel-buffering": "no"})
