"""JSON responses, and their OpenAPI description."""

from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.responses import Response


class HttpFailure(msgspec.Struct):
    """One line that names the cause."""

    error: str


VERSION = "1"


_REFERENCE = "#/components/schemas/{name}"


_described: list[Any] = [HttpFailure]


def record(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def described(gives: Any = None, takes: Any = None, status: int = 200, media: str = "") -> dict[str, Any]:
    """A route's arguments for its JSON bodies, which FastAPI cannot see: msgspec reads and writes them."""
    success: dict[str, Any] = {"content": {media: {"schema": {"type": "string"}}}} if media else _json(gives)
    return {
        "status_code": status,
        "responses": {status: success, "default": {"description": "A failure", **_json(HttpFailure)}},
        "openapi_extra": {"requestBody": {"required": True, **_json(takes)}} if takes else None,
    }


def _json(kind: Any) -> dict[str, Any]:
    if kind is None:
        return {}
    _described.append(kind)
    (schema,), _ = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    return {"content": {"application/json": {"schema": schema}}}


def openapi(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title="tdtstream", version=VERSION, routes=app.routes)
    _, schemas = msgspec.json.schema_components(_described, ref_template=_REFERENCE)
    del schemas["Story"]["required"]  # one that comes in may lack an id
    document["components"] = {
        "schemas": schemas,
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    if app.state.token:
        document["security"] = [{"token": []}]
    return document
