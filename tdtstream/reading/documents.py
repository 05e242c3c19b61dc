"""Telling a document's format by its content, and reading its stories."""

import codecs
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from tdtstream.core.story import Story
from tdtstream.reading import json_records, tables
from tdtstream.reading.fields import Fields, folded, follow, parts_of, role_of
from tdtstream.reading.id_collisions import Namesakes
from tdtstream.reading.limits import MAX_STORY_BYTES
from tdtstream.reading.problems import (
    Doubt,
    OnProblem,
    RawRecord,
    Served,
    Unreadable,
    located,
    refuse,
    too_big,
)
from tdtstream.reading.stories import story_from
from tdtstream.reading.streams import Lines, is_markup, lines_in
from tdtstream.reading.syndication import FeedItem, from_feed

log = logging.getLogger(__name__)

_NOT_SERVED = Served()
_LISTS = ("stories", "items", "articles", "results", "data", "docs", "news", "posts", "messages", "response")
_NO_VALUE = ("NA", "N/A", "#N/A", "NULL", "\\N", "NaN")
"""As R, spreadsheets and databases write an empty cell."""


def story_from_bytes(value: bytes | None, fields: Fields | None = None) -> Story:
    """The story in one Kafka record: JSON, ninjs, NewsML-G2 or NITF. Raises Unreadable."""
    value = _unframed(value)
    if not is_markup(value):
        return story_from(json_records.decode(value), fields)
    from tdtstream.reading.markup import single_item

    return story_from(single_item(value))


def fields_from_bytes(value: bytes, paths: Sequence[str]) -> dict[str, Any]:
    """The values at those dotted paths that one Kafka record has. XML has none. Raises Unreadable."""
    value = _unframed(value)
    item = None if is_markup(value) else json_records.decode(value)
    return {path: found for path in paths if (found := follow(item, path)) is not None}


def _unframed(value: bytes | None) -> bytes:
    if value is None:
        raise Unreadable("the record is a tombstone: it has no value", "tombstone")
    if len(value) > MAX_STORY_BYTES:
        raise too_big("the record", MAX_STORY_BYTES)
    if value.startswith(b"\0"):  # Schema Registry's framing: a zero byte, then a schema's id in four
        value = value[5:]
        if not json_records.opens_json(value):
            raise Unreadable("the record is in Avro or Protobuf: send it as JSON", "not_json")
    return value.removeprefix(codecs.BOM_UTF8)


def stories_from_bytes(
    data: bytes, fields: Fields | None = None, on_problem: OnProblem = refuse, name: str = "input"
) -> Iterator[Story]:
    """The stories in a document of any format that `read_stories` takes. `name` begins each problem."""
    return stories_in(_records_in_bytes(data, fields, _NOT_SERVED), fields, name, on_problem, Namesakes())


def stories_served(
    data: bytes, served: Served, on_problem: OnProblem, on_doubt: OnProblem
) -> Iterator[Story]:
    """The stories in a feed's answer, with the ids that it gives them, even if some are the same."""
    return stories_in(_records_in_bytes(data, None, served), None, "the answer", on_problem, None, on_doubt)


def stories_in(
    records: Iterable[RawRecord],
    fields: Fields | None,
    name: str,
    on_problem: OnProblem,
    namesakes: Namesakes | None,
    on_doubt: OnProblem = log.warning,
) -> Iterator[Story]:
    document = object()
    try:
        for place, item in records:
            try:
                if isinstance(item, Unreadable):
                    raise item
                story = None if isinstance(item, Doubt) else story_from(item, fields)
            except Unreadable as error:
                on_problem(located(name, place, error))
                continue
            if story is None:
                on_doubt(located(name, place, item))
            else:
                yield namesakes.told_apart(story, document) if namesakes and type(item) is FeedItem else story
    except Unreadable as error:
        on_problem(located(name, "", error))


def records_in(lines: Lines, fields: Fields | None, served: Served = _NOT_SERVED) -> Iterator[RawRecord]:
    """The items in a stream. Raises Unreadable where the rest of the stream cannot be read."""
    first = next(lines.preview(), None)
    if first is None and not any(line.strip() for line in lines):
        return
    if first and is_markup(first):
        from tdtstream.reading.markup import records_in_markup

        yield from records_in_markup(lines.whole(), served)
        return
    header = story_header(lines, fields) if first and not json_records.opens_json(first) else None
    if header:
        for number, row in tables.rows(lines, header):
            if isinstance(row, dict):
                row = {name: cell for name, cell in row.items() if cell not in _NO_VALUE}
            yield RawRecord(f"line {number}", row)
    elif (values := json_records.records_in_json(lines)) is not None:
        for record in values:
            yield from _unpacked(record, fields, served)
    else:
        raise tables.no_header(lines, "a title or a text (see --field), and it is not JSON or XML")


def _records_in_bytes(data: bytes, fields: Fields | None, served: Served) -> Iterator[RawRecord]:
    yield from records_in(lines_in(data), fields, served)


def story_header(lines: Lines, fields: Fields | None) -> tables.Header | None:
    mapped = {folded(theirs): ours for ours, theirs in (fields or {}).items()}

    def part(name: str) -> str | None:
        return mapped.get(folded(name)) or (role_of(name) or [None])[0]

    header = tables.find_header(lines, part)
    return header if header and {"title", "text"} & set(map(part, header.names)) else None


def _unpacked(record: RawRecord, fields: Fields | None, served: Served) -> Iterator[RawRecord]:
    """A story itself, or each story of an array, a JSON Feed or a news API's answer."""
    items = _list_in(record.item, fields)
    if items is None:
        yield record
        return
    records: Iterable[RawRecord] = (
        RawRecord(f"{record.place}, item {number}", item) for number, item in enumerate(items, 1)
    )
    if _is_json_feed(record.item):
        records = from_feed(records, record.item.get("title"), record.item.get("language"), served)
    yield from records


def _list_in(value: Any, fields: Fields | None) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        if (rows := _rows_of_a_frame(value)) is not None:
            return rows
        for key in _LISTS:
            if key in value and (items := _list_in(value[key], fields)) is not None:
                is_story = not _is_json_feed(value) and {"title", "text"} & parts_of(value, fields).keys()
                return None if is_story else items
    return None


def _rows_of_a_frame(value: dict[str, Any]) -> list[Any] | None:
    """pandas writes a table by column, by row number, or with the columns' names apart."""
    first = next(iter(value.values()), None)
    if isinstance(first, list) and value.keys() - {"index"} == {"columns", "data"}:
        with suppress(TypeError):
            return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    if not isinstance(first, dict) or not all(isinstance(each, dict) for each in value.values()):
        return None
    if all(map(str.isdecimal, value)):
        return list(value.values())
    if first and all(map(str.isdecimal, first)):
        return [{name: column.get(row) for name, column in value.items()} for row in first]
    return None


def _is_json_feed(value: Any) -> bool:
    return isinstance(value, dict) and "jsonfeed.org" in str(value.get("version"))
