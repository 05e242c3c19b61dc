"""A small fictional newswire. Its places, companies and events are made up, and its stories model-written."""

from pathlib import Path

from tdtstream.event import Event
from tdtstream.reading import read_events, read_stories
from tdtstream.story import Story

_FOLDER = Path(__file__).parent


def stories() -> list[Story]:
    return list(read_stories(_FOLDER / "stories.jsonl"))


def events() -> list[Event]:
    return read_events(_FOLDER / "events.jsonl")
