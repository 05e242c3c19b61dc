"""The parameters that several of the API's routes take."""

import re
from collections.abc import Sequence
from typing import Annotated, TypeVar, get_args, get_origin

import msgspec
from fastapi import APIRouter, Depends, Header, Query, Request, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.responses import Response

from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.query.parser import LONGEST_QUERY
from tdtstream.reading import json_records
from tdtstream.reading.problems import quoted
from tdtstream.web.dependencies import EventId, TheDesk

T = TypeVar("T")
_VERSION = re.compile(r'(?:W/)?"?([1-9][0-9]{0,14})"?')
IfMatch = Annotated[str | None, Header(description="The version that this change is based on: its ETag.")]


def api_router(role: Sequence[params.Depends]) -> APIRouter:
    """`role` is one of the declarations in `web.roles`. The routes refuse parameters that they do not know."""
    dependencies = [Depends(_refuse_unknown_parameters), *role]
    return APIRouter(prefix="/api", dependencies=dependencies, default_response_class=Response)


async def _refuse_unknown_parameters(request: Request) -> None:
    """Also refuse a second value for a parameter that takes one, since the first would be ignored."""
    given = request.query_params
    if not given:
        return
    known = {
        field.alias: field.field_info.annotation
        for field in get_flat_params(request.scope["route"].dependant)
        if isinstance(field.field_info, params.Query)
    }
    for name in given:
        if name not in known:
            takes = ", ".join(sorted(known)) or "none"
            raise BadInput(f"this route has no parameter {quoted(name)}: it takes {takes}")
        takes_several = list in map(get_origin, (known[name], *get_args(known[name])))
        if len(set(given.getlist(name))) > 1 and not takes_several:
            raise BadInput(f"{name}: give it only once")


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
Offset = Annotated[int, Query(ge=0, le=2**53, description="How many rows to skip.")]
Tag = Annotated[str, Query(description="Only the events with this tag.")]
Words = Annotated[str, Query(max_length=LONGEST_QUERY, description="Words to look for.")]


def parse_body(body: bytes, kind: type[T]) -> T:
    """Decode a JSON body as the given type. Raises BadInput."""
    try:
        return msgspec.convert(json_records.decode(body), kind)
    except (BadInput, msgspec.ValidationError) as error:
        raise BadInput(f"the body: {error}") from None
