"""Read and validate events, from a mapping or a file."""

from collections.abc import Iterator, Mapping
from datetime import MAXYEAR
from pathlib import Path
from typing import Any

import msgspec

from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.core.query.parser import parse
from tdtstream.core.story import Story
from tdtstream.reading import json_records
from tdtstream.reading.event_tables import LISTS, STORIES, event_header, events_in_table, field_named
from tdtstream.reading.fields import Fields
from tdtstream.reading.files import read_example
from tdtstream.reading.plain_text import fix_surrogates
from tdtstream.reading.problems import RawRecord, Unreadable, quoted, with_location
from tdtstream.reading.stories import id_from, story_from
from tdtstream.reading.streams import Lines, name_of, opened
from tdtstream.reading.tables import no_header
from tdtstream.reading.times import time_from


def event_from(item: Mapping[str, Any] | Event, fields: Fields | None = None) -> Event:
    """Validate an event. `fields` applies to its example stories. No file is ever opened. Raises BadInput."""
    return _event(item, fields, folder=None)


def read_events(path: str | Path, fields: Fields | None = None) -> list[Event]:
    """The events in JSON Lines, JSON or CSV. Raises BadInput at the first fault, with its line.

    In a file, an example may also be {"file": PATH}, relative to the events file.
    """
    events: dict[str, Event] = {}
    name = name_of(path)
    try:
        with opened(path) as lines:
            records = list(_records(lines))
    except Unreadable as error:
        raise BadInput(with_location(name, "", error)) from None
    for place, item in records:
        try:
            if isinstance(item, Unreadable):
                raise item
            event = _event(item, fields, Path(path).parent)
            if events.setdefault(event.id, event) != event:
                raise BadInput(f"an earlier event also has the id {quoted(event.id)}")
        except BadInput as error:
            raise BadInput(with_location(name, place, error)) from None
    if not events:
        raise BadInput(f"{name} holds no event")
    return list(events.values())


def _records(lines: Lines) -> Iterator[RawRecord]:
    first = next(lines.preview(), None)
    if first is None:
        return
    if not json_records.starts_like_json(first) and (header := event_header(lines)):
        yield from events_in_table(lines, header)
        return
    values = json_records.records_in_json(lines)
    if values is None:
        raise no_header(lines, "id and examples or query, and it is not JSON")
    for place, value in values:
        items = value.get("events") if isinstance(value, dict) else value
        if isinstance(items, list):
            yield from (RawRecord(f"{place}, item {number}", item) for number, item in enumerate(items, 1))
        else:
            yield RawRecord(place, value)


def _event(item: object, fields: Fields | None, folder: Path | None) -> Event:
    if isinstance(item, Event):
        item, fields = msgspec.structs.asdict(item), None
    if not isinstance(item, Mapping):
        raise BadInput(f"an event is an object with an id and examples or a query, not {quoted(item)}")
    given = {field_named(key) or fix_surrogates(str(key)): value for key, value in item.items()}
    given = {key: value for key, value in given.items() if value is not None}
    event_id = given.get("id", given.get("name"))
    if type(event_id) not in (str, int, float) or not id_from(event_id):
        raise BadInput("an event needs an id or a name")
    given["id"] = id_from(event_id)
    try:
        return _validated(given, fields, folder)
    except (ValueError, msgspec.ValidationError) as error:
        cause = " ".join(str(error).replace("`$.", "`").split())
        raise BadInput(f"event {quoted(given['id'])}: {cause}") from None


def _validated(given: dict[str, Any], fields: Fields | None, folder: Path | None) -> Event:
    for key in LISTS & given.keys():
        values = given[key] if isinstance(given[key], list | tuple) else [given[key]]
        if key in STORIES:
            given[key] = list(dict.fromkeys(_examples(values, key, fields, folder)))
        else:
            given[key] = [id_from(value) if type(value) in (str, int) else value for value in values]
    if type(given.get("query")) in (int, float):
        given["query"] = id_from(given["query"])
    if isinstance(query := given.get("query"), str):
        given["query"] = fix_surrogates(query).rstrip()
        if given["query"]:
            parse(given["query"])
    if not given.get("examples") and not given.get("query"):
        raise BadInput("it needs examples (one or more stories, or their ids) or a query")
    if type(given.get("name")) in (str, int):
        given["name"] = id_from(given["name"])
    try:
        given["expires"] = time_from(given.get("expires"))
    except ValueError as error:
        raise BadInput(f"expires {quoted(given['expires'])} cannot be read: {error}") from None
    if given["expires"] and given["expires"].year == MAXYEAR:  # how databases write "never"
        given["expires"] = None
    stories = {key: tuple(given.get(key, ())) for key in STORIES}
    # msgspec cannot convert a union of str and Story, so placeholders stand in while it checks the lengths.
    placeholders = {key: [""] * len(examples) for key, examples in stories.items()}
    return msgspec.structs.replace(msgspec.convert(given | placeholders, Event, strict=False), **stories)


def _examples(values: Any, key: str, fields: Fields | None, folder: Path | None) -> Iterator[str | Story]:
    for number, value in enumerate(values, 1):
        try:
            if isinstance(value, Mapping) and value.keys() == {"file"}:
                if folder is None:
                    raise BadInput("only an events file can refer to a file: give the story itself")
                if not isinstance(value["file"], str):
                    raise BadInput(f"{quoted(value['file'])} is not the name of a file")
                yield from read_example((folder / value["file"]).absolute(), fields)
            elif isinstance(value, Mapping | Story):
                yield story_from(value, fields)
            elif type(value) in (str, int, float) and id_from(value):
                yield id_from(value)
            else:
                raise BadInput(f"{quoted(value)} is neither a story nor a story's id")
        except BadInput as error:
            raise BadInput(f"{STORIES[key]} {number}: {error}") from None
