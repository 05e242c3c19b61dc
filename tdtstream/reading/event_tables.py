"""Read events from a spreadsheet, which has one row for each event, or one for each example."""

import logging
import re
from collections.abc import Iterator
from typing import Any

from tdtstream.core.event import Event
from tdtstream.reading import json_records, tables
from tdtstream.reading.fields import has_body, normalise_name, story_field_for, story_fields
from tdtstream.reading.problems import RawRecord, Unreadable, quoted
from tdtstream.reading.streams import Lines

log = logging.getLogger(__name__)

STORIES = {"examples": "example", "counter_examples": "counter-example", "confirmed": "confirmed story"}
"""The fields of an event that hold stories, each with its singular for error messages."""

LISTS = frozenset([*STORIES, "tags", "require", "exclude", "sources", "exclude_sources"])

_FIELDS = {normalise_name(name): name for name in Event.__struct_fields__} | {
    "eventid": "id",
    "eventname": "name",
}
_COLUMNS = {
    **dict.fromkeys(["example", "exampleid", "exampleids", "storyid", "storyids"], "examples"),
    "counterexample": "counter_examples",
    "notes": "note",
    "event": "id",
    "watch": "id",
    "file": "file",
}
_BOOLEANS = {"yes": "true", "y": "true", "no": "false", "n": "false"}


def field_named(key: object) -> str | None:
    """The field of an event that a key means, whatever its case and spacing."""
    return _FIELDS.get(normalise_name(key))


def event_header(lines: Lines) -> tables.Header | None:
    header = tables.find_header(lines, _column)
    columns = set(map(_column, header.names)) if header else set()
    return header if columns & {"id", "name"} and columns & {"examples", "file", "story", "query"} else None


def events_in_table(lines: Lines, header: tables.Header) -> Iterator[RawRecord]:
    """Merge the rows that share an id into one event, reported at the line of its first row."""
    columns = {name: _column(name) for name in header.names}
    if {"event", "eventid"} & set(map(normalise_name, columns)):
        columns |= {name: "story" for name in columns if normalise_name(name) == "id"}
    if unknown := [name for name, column in columns.items() if name and not column]:
        log.warning("these columns are not fields of an event, and are ignored: %s", quoted(unknown))
    events: dict[str, RawRecord] = {}
    for line, row in tables.rows(lines, header):
        try:
            if isinstance(row, Unreadable):
                raise row
            given = _row_fields(row, columns)
            key = given.get("id") or given.get("name", "")
            _merge(events.setdefault(key, RawRecord(f"line {line}", {})).item, given)
        except Unreadable as error:
            yield RawRecord(f"line {line}", error)
    yield from events.values()


def _column(name: str) -> str | None:
    """The event field that a column fills, or "story" for a field of an example. "Example 2" is "Example"."""
    return (
        field_named(name)
        or _COLUMNS.get(normalise_name(name).rstrip("0123456789"))
        or ("story" if story_field_for(name) else None)
    )


def _row_fields(row: dict[str, str], columns: dict[str, str | None]) -> dict[str, Any]:
    given: dict[str, Any] = {"examples": []}
    story = {name: cell for name, cell in row.items() if columns[name] == "story"}
    for name, cell in row.items():
        column = columns[name]
        if column in ("examples", "counter_examples") and not normalise_name(name).endswith("s"):
            given.setdefault(column, []).append(cell)
        elif column in LISTS:
            given.setdefault(column, []).extend(split_cell(cell, of_ids=column in STORIES))
        elif column == "file":
            given["examples"].append({"file": cell})
        elif column in ("follow", "adapt", "paused"):
            given[column] = _BOOLEANS.get(cell.lower(), cell)
        elif column == "sensitivity":
            given[column] = cell.replace(",", ".")
        elif column and column != "story":
            given[column] = cell
    cells = {normalise_name(name): cell for name, cell in row.items()}
    # Beside a query, a title is the watch's name and a description is its note.
    own = story_fields(story, None)
    is_story = has_body(story) if "query" in given else bool({"title", "text"} & own.keys())
    if "storyid" in cells and "text" in cells:
        given["examples"] = [story | {"id": cells["storyid"]}]
    elif not given["examples"] and is_story:
        given["examples"] = [story]
    elif "storyid" not in cells:
        if "title" in cells:
            given.setdefault("name", cells["title"])
        if "query" in given and "text" in own:
            given.setdefault("note", own["text"])
    return given


def split_cell(cell: str, *, of_ids: bool = False) -> list[Any]:
    """Split a typed list at commas, semicolons or bars. With `of_ids`, spaces separate items too."""
    if cell.startswith('["'):
        return list(json_records.decode(cell.encode()))
    if cell.startswith("[") and cell.endswith("]"):
        return [part.strip(" '") for part in cell[1:-1].split(",") if part.strip()]
    separator = r"[;,|]?\s+|[;|]" if of_ids and "://" in cell else r"[;,|\s]" if of_ids else r"[;,|\n]"
    return [part.strip() for part in re.split(separator, cell) if part.strip()]


def _merge(event: dict[str, Any], given: dict[str, Any]) -> None:
    for key, value in given.items():
        if key in LISTS:
            if event.setdefault(key, value) != value:
                event[key] += value
        elif event.setdefault(key, value) != value:
            raise Unreadable(f"{key} is {quoted(value)} here and {quoted(event[key])} in an earlier row")
