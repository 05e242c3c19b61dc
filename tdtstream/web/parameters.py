"""What the API's routes take, for any module that adds some."""

from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import Response

from tdtstream.core.errors import BadInput
from tdtstream.reading import jsons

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
        value: Any = jsons.decode(body.removeprefix(b"\xef\xbb\xbf"))
        return msgspec.convert(value, kind)
    except (BadInput, msgspec.ValidationError) as error:
        raise BadInput(f"the body: {error}") from None
