import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from tdtstream import Tracker
from tdtstream.cli.app import app
from tdtstream.core.errors import BadInput
from tdtstream.reading import event_from, story_from

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"


def published(name):
    return Draft202012Validator(json.loads((SCHEMAS / f"{name}.json").read_text()))


def readable(read, item):
    try:
        return bool(read(item))
    except BadInput:
        return False


@pytest.mark.parametrize("name", ["story", "event", "decision"])
def test_the_published_schema_is_current(name):
    printed = json.loads(CliRunner().invoke(app, ["schema", name]).stdout)
    Draft202012Validator.check_schema(printed)
    assert printed == published(name).schema, f"run: tdtstream schema {name} > docs/schemas/{name}.json"


@pytest.mark.parametrize(
    ("story", "valid"),
    [
        ({"title": "Levee fails"}, True),
        ({"id": "a", "text": "The river rose.", "published": "2026-03-01T09:00:00Z", "desk": "home"}, True),
        ({"id": "a", "status": "canceled"}, True),
        ({"id": "a", "status": "usable"}, False),
        ({"id": "a", "title": ""}, False),
        ({"status": "canceled"}, False),
    ],
)
def test_the_story_schema_agrees_with_the_reader(story, valid):
    assert published("story").is_valid(story) == readable(story_from, story) == valid


@pytest.mark.parametrize(
    ("fields", "valid"),
    [
        ({"examples": ["s1", {"text": "The river rose."}], "tags": ["uk"], "sensitivity": 7}, True),
        ({"examples": []}, False),
        ({"examples": ["s1"], "sensitivity": 10}, False),
        ({"examples": ["s1"], "colour": "red"}, False),
    ],
)
def test_the_event_schema_agrees_with_the_reader(fields, valid):
    event = {"id": "flood", **fields}
    assert published("event").is_valid(event) == readable(event_from, event) == valid


def test_real_decisions_and_unknown_kinds_fit_the_decision_schema():
    story = {"title": "Levee fails at Marlow Bend", "text": "The river Ash flooded Marlow Bend overnight."}
    tracker = Tracker()
    tracker.add_event({"id": "flood", "examples": [story]})
    match, retraction = tracker.process([{"id": "a", **story}, {"id": "a", "status": "canceled"}])
    schema = published("decision")
    for decision in [match, retraction, match | {"kind": "new"}]:
        schema.validate(decision)
    assert not schema.is_valid(match | {"decision": "MAYBE"})
