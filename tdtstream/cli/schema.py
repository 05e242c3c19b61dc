"""`tdtstream schema`: the published formats as JSON Schema, generated from the types that the code uses."""

import json
from enum import StrEnum
from typing import Any

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.event import Event
from tdtstream.core.story import Story


class SchemaName(StrEnum):
    story = "story"
    event = "event"
    decision = "decision"


TYPES = {SchemaName.story: Story, SchemaName.event: Event, SchemaName.decision: Decision}


def schema(record: SchemaName) -> None:
    """Print the JSON Schema of a story, an event or a decision."""
    print(json.dumps(schema_of(record), indent=2))


def schema_of(record: SchemaName) -> dict[str, Any]:
    """The type's own schema, with the two rules that types cannot state.

    A story that comes in may lack an id, but must say something or withdraw one. Later releases may add kinds.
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
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **document}
