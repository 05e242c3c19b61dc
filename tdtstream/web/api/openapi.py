"""JSON responses, and their OpenAPI description."""

from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.responses import Response


class HttpFailure(msgspec.Struct):
    """`error` names the cause in one line."""

    error: str


_REFERENCE = "#/components/schemas/{name}"
_described: list[Any] = [HttpFailure]


def as_json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def described(
    response: Any = None,
    request: Any = None,
    status: int = 200,
    media: str = "",
    *,
    also: int | None = None,
) -> dict[str, Any]:
    """A route decorator's arguments that describe its bodies. FastAPI cannot infer them from msgspec types.

    `media` lists the types of text that it may answer with, separated by spaces. `also` is a second status of success.
    """
    content = {name: {"schema": {"type": "string"}} for name in media.split()}
    content |= _json(response).get("content", {})
    success = {"content": content} if content else {}
    responses = dict.fromkeys((status, also or status), success)
    return {
        "status_code": status,
        "responses": {**responses, "default": {"description": "A failure", **_json(HttpFailure)}},
        "openapi_extra": {"requestBody": {"required": True, **_json(request)}} if request else None,
    }


def described_stream(*messages: Any) -> dict[str, Any]:
    """As `described`, for server-sent events. The data of each is one of the `messages`, in JSON."""
    arguments = described(media="text/event-stream")
    schemas = [_json(each)["content"]["application/json"]["schema"] for each in messages]
    arguments["responses"][200]["content"]["text/event-stream"]["x-data-schema"] = {"oneOf": schemas}
    return arguments


def _json(model: Any) -> dict[str, Any]:
    if model is None:
        return {}
    _described.append(model)
    (schema,), _ = msgspec.json.schema_components([model], ref_template=_REFERENCE)
    return {"content": {"application/json": {"schema": schema}}}


def openapi(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title="tdtstream", version="1", routes=app.routes)
    _, schemas = msgspec.json.schema_components(_described, ref_template=_REFERENCE)
    del schemas["Story"]["required"]  # an incoming story may lack an id
    document["components"] = {
        "schemas": schemas,
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    document["security"] = [{"token": []}] if app.state.token else [{"token": []}, {}]
    return document
