"""What the API's routes take, for any module that adds some."""

import re
from datetime import datetime
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import Response

from tdtstream.core.errors import BadInput
from tdtstream.desk.selection import Selection
from tdtstream.engine.rescore.backfill import since_from
from tdtstream.reading import json_records

T = TypeVar("T")

_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def api_router() -> APIRouter:
    return APIRouter(prefix="/api", default_response_class=Response)


async def _body(request: Request) -> bytes:
    return await request.body()


Body = Annotated[bytes, Depends(_body)]
Limit = Annotated[int, Query(ge=1, le=1_000)]
Offset = Annotated[int, Query(ge=0)]
Words = Annotated[str, Query(max_length=2_048, description="Words to look for.")]


def read(body: bytes, kind: type[T]) -> T:
    """A JSON body as a record of the given type. Raises BadInput."""
    try:
        value: Any = json_records.decode(body)
        return msgspec.convert(value, kind)
    except (BadInput, msgspec.ValidationError) as error:
        raise BadInput(f"the body: {error}") from None


async def _selection(
    event: Annotated[str, Query(description="An event's id.")] = "",
    tag: Annotated[str, Query(description="The events with this tag; all if neither is given.")] = "",
) -> Selection:
    return Selection(event, tag)


Selected = Annotated[Selection, Depends(_selection)]


class SearchFilters(NamedTuple):
    since: datetime | None
    until: datetime | None
    source: str
    feed: str


async def _filters(
    since: Annotated[str, Query(description="The earliest day or time.")] = "",
    until: Annotated[str, Query(description="The latest day, which is included, or time.")] = "",
    source: str = "",
    feed: Annotated[str, Query(description="A feed's id.")] = "",
) -> SearchFilters:
    end = since_from(f"{until}T23:59:59.999999" if _DAY.fullmatch(until) else until)
    return SearchFilters(since_from(since), end, source.strip(), feed)


Filtered = Annotated[SearchFilters, Depends(_filters)]
