"""A small fictional newswire. Its places, companies and events are made up, and its stories are model-written."""

from pathlib import Path

from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.reading import read_events, read_stories

_FOLDER = Path(__file__).parent


def stories() -> list[Story]:
    return list(read_stories(_FOLDER / "stories.jsonl"))


def events() -> list[Event]:
    return read_events(_FOLDER / "events.jsonl")
