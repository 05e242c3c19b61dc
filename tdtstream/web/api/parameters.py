"""What the API's routes take, for any module that adds some."""

import re
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.responses import Response

from tdtstream.core.errors import BadInput
from tdtstream.reading import json_records

T = TypeVar("T")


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


_VERSION = re.compile(r'(?:W/)?"?([1-9][0-9]{0,14})"?')


IfMatch = Annotated[str | None, Header(description="The version that this change is based on: its ETag.")]


def version_in(if_match: str | None) -> int | None:
    if if_match is None or if_match == "*":
        return None
    if not (version := _VERSION.fullmatch(if_match)):
        raise BadInput('If-Match is an event\'s version, as in If-Match: "3"')
    return int(version[1])
