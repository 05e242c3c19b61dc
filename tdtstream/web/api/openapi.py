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
    response: Any = None, request: Any = None, status: int = 200, media: str = ""
) -> dict[str, Any]:
    """A route decorator's arguments that describe its bodies. FastAPI cannot infer them from msgspec types."""
    success = {"content": {media: {"schema": {"type": "string"}}}} if media else _json(response)
    return {
        "status_code": status,
        "responses": {status: success, "default": {"description": "A failure", **_json(HttpFailure)}},
        "openapi_extra": {"requestBody": {"required": True, **_json(request)}} if request else None,
    }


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
