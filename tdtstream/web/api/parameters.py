"""The parameters that several of the API's routes take."""

import re
from collections.abc import Sequence
from typing import Annotated, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Header, Query, Request, params
from fastapi.responses import Response

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.query.parser import LONGEST_QUERY
from tdtstream.reading import json_records
from tdtstream.web.dependencies import EventId, TheDesk

T = TypeVar("T")
_VERSION = re.compile(r'(?:W/)?"?([1-9][0-9]{0,14})"?')
IfMatch = Annotated[str | None, Header(description="The version that this change is based on: its ETag.")]


def api_router(role: Sequence[params.Depends]) -> APIRouter:
    """`role` is one of the declarations in `web.roles`."""
    return APIRouter(prefix="/api", dependencies=role, default_response_class=Response)


async def _body(request: Request) -> bytes:
    return await request.body()


def _event(desk: TheDesk, event_id: EventId) -> Definition:
    return desk.registry.get(event_id)


async def _version(if_match: IfMatch = None) -> int | None:
    if if_match is None or if_match == "*":
        return None
    if not (version := _VERSION.fullmatch(if_match)):
        raise BadInput('If-Match must be an event\'s version, as in If-Match: "3"')
    return int(version[1])


TheEvent = Annotated[Definition, Depends(_event)]
Version = Annotated[int | None, Depends(_version)]
Body = Annotated[bytes, Depends(_body)]
Limit = Annotated[int, Query(ge=1, le=1_000)]
Offset = Annotated[int, Query(ge=0)]
Words = Annotated[str, Query(max_length=LONGEST_QUERY, description="Words to look for.")]


def parse_body(body: bytes, kind: type[T]) -> T:
    """Decode a JSON body as the given type. Raises BadInput."""
    try:
        return msgspec.convert(json_records.decode(body), kind)
    except (BadInput, msgspec.ValidationError) as error:
        raise BadInput(f"the body: {error}") from None
