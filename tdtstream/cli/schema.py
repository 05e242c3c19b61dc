"""`tdtstream schema`: the published formats as JSON Schema, generated from the types that the code uses."""

import json
from typing import Any, Literal

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.event import Event
from tdtstream.core.story import Story

SchemaName = Literal["story", "event", "decision"]
TYPES = {"story": Story, "event": Event, "decision": Decision}


def schema(record: SchemaName) -> None:
    """Print the JSON Schema of a story, an event or a decision."""
    print(json.dumps(schema_of(record), indent=2))


def schema_of(record: SchemaName) -> dict[str, Any]:
    """The type's own schema, with the changes that types cannot express.

    An incoming story may lack an id, but must have a title or a text, or be a withdrawal. And a decision's `kind` is
    open-ended, since later releases may add kinds.
    """
    document = msgspec.json.schema(TYPES[record])
    if story := document["$defs"].get("Story"):
        del story["required"]
        story["anyOf"] = [
            {"required": ["title"], "properties": {"title": {"minLength": 1}}},
            {"required": ["text"], "properties": {"text": {"minLength": 1}}},
            {"required": ["id", "status"], "properties": {"status": {"not": {"const": "usable"}}}},
        ]
    if decision := document["$defs"].get("Decision"):
        fields = decision["properties"]
        fields["kind"] = {"type": "string", "examples": fields["kind"]["enum"]}
    if record == "event":  # it needs examples or a query
        document["$defs"]["Event"]["anyOf"] = [
            {"required": ["examples"], "properties": {"examples": {"minItems": 1}}},
            {"required": ["query"], "properties": {"query": {"minLength": 1}}},
        ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **document}
