"""Detect a document's format from its content, and read its stories."""

import codecs
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tdtstream.core.story import Story
from tdtstream.reading import json_records, tables
from tdtstream.reading.fields import Fields, normalise_name, story_field_for, value_at_path
from tdtstream.reading.id_collisions import IdCollisions
from tdtstream.reading.json_layouts import story_list
from tdtstream.reading.limits import MAX_STORY_BYTES
from tdtstream.reading.problems import (
    OnProblem,
    RawRecord,
    ReadWarning,
    ResponseInfo,
    Unreadable,
    quoted,
    refuse,
    too_big,
    with_location,
)
from tdtstream.reading.stories import story_from
from tdtstream.reading.streams import Lines, is_markup, lines_in
from tdtstream.reading.syndication import FeedItem, feed_records

log = logging.getLogger(__name__)

_FROM_FILE = ResponseInfo()
_MISSING_VALUES = ("NA", "N/A", "#N/A", "NULL", "\\N", "NaN")
"""How R, spreadsheets and databases write an empty cell."""
_EXPECTED_FIELDS = ("id", "title", "text", "published", "source", "url")
_PROMISING_KEY = re.compile(
    "(?:_i|I)[dD]$|(?i:source|media|outlet|publi|site|date|time|url|link|text|body|content)"
)


def story_from_bytes(value: bytes | None, fields: Fields | None = None) -> Story:
    """The story in one Kafka record: JSON, ninjs, NewsML-G2 or NITF. Raises Unreadable."""
    value = _payload(value)
    if not is_markup(value):
        return story_from(json_records.decode(value), fields)
    from tdtstream.reading.markup import single_item

    return story_from(single_item(value))


def fields_from_bytes(value: bytes, paths: Sequence[str]) -> dict[str, Any]:
    """The values that a JSON record has at the dotted paths. An XML record has none. Raises Unreadable."""
    value = _payload(value)
    item = None if is_markup(value) else json_records.decode(value)
    return {path: found for path in paths if (found := value_at_path(item, path)) is not None}


def _payload(value: bytes | None) -> bytes:
    if value is None:
        raise Unreadable("the record is a tombstone: it has no value", "tombstone")
    if len(value) > MAX_STORY_BYTES:
        raise too_big("the record", MAX_STORY_BYTES)
    if value.startswith(b"\0"):  # Schema Registry's framing: a zero byte, then a four-byte schema id
        value = value[5:]
        if not json_records.starts_like_json(value):
            raise Unreadable("the record is in Avro or Protobuf: send it as JSON", "not_json")
    return value.removeprefix(codecs.BOM_UTF8)


def stories_from_bytes(
    data: bytes, fields: Fields | None = None, on_problem: OnProblem = refuse, name: str = "input"
) -> Iterator[Story]:
    """The stories in a document of any format that `read_stories` takes. Error messages begin with `name`."""
    return stories_in(records_in_bytes(data, fields), fields, name, on_problem, IdCollisions())


def stories_in(
    records: Iterable[RawRecord],
    fields: Fields | None,
    name: str,
    on_problem: OnProblem,
    collisions: IdCollisions | None,
    on_warning: OnProblem = log.warning,
) -> Iterator[Story]:
    """Convert one document's records to stories. `collisions`, if given, renames feed items that share an id."""
    document = object()
    for place, item in with_final_error(records):
        if isinstance(item, ReadWarning):
            on_warning(with_location(name, place, item))
            continue
        try:
            if isinstance(item, Unreadable):
                raise item
            story = story_from(item, fields)
        except Unreadable as error:
            on_problem(with_location(name, place, error))
        else:
            yield collisions.resolve(story, document) if collisions and type(item) is FeedItem else story


def with_final_error(records: Iterable[RawRecord]) -> Iterator[RawRecord]:
    """Yield the records. If an error stops the reading, yield that error as the last record."""
    try:
        yield from records
    except Unreadable as error:
        yield RawRecord("", error)


def records_in(lines: Lines, fields: Fields | None, info: ResponseInfo = _FROM_FILE) -> Iterator[RawRecord]:
    """Yield the items of a stream. Raises Unreadable if the rest of the stream cannot be read."""
    first = next(lines.preview(), None)
    if first is None and not any(line.strip() for line in lines):
        return
    if first and is_markup(first):
        from tdtstream.reading.markup import records_in_markup

        yield from records_in_markup(lines.whole(), info)
        return
    header = story_header(lines, fields) if first and not json_records.starts_like_json(first) else None
    if header:
        yield from _unused_keys_warning(header.names, header.names, fields)
        for number, row in tables.rows(lines, header):
            if isinstance(row, dict):
                row = {name: cell for name, cell in row.items() if cell not in _MISSING_VALUES}
            yield RawRecord(f"line {number}", row)
    elif (values := json_records.records_in_json(lines)) is not None:
        for number, record in enumerate(
            item for value in values for item in _json_items(value, fields, info)
        ):
            if number == 0 and type(record.item) is dict:
                promising = filter(_PROMISING_KEY.search, record.item)
                yield from _unused_keys_warning(record.item, promising, fields)
            yield record
    else:
        raise tables.no_header(lines, "a title or a text (see --field), and it is not JSON or XML")


def records_in_bytes(
    data: bytes, fields: Fields | None, info: ResponseInfo = _FROM_FILE
) -> Iterator[RawRecord]:
    yield from records_in(lines_in(data), fields, info)


def story_header(lines: Lines, fields: Fields | None) -> tables.Header | None:
    """The header row of a table of stories, or None if no row names a title or a text."""
    header = tables.find_header(lines, lambda key: _field_for(key, fields))
    return (
        header if header and {"title", "text"} & {_field_for(key, fields) for key in header.names} else None
    )


def _field_for(key: str, fields: Fields | None) -> str | None:
    for field, path in (fields or {}).items():
        if normalise_name(key) in (normalise_name(path), normalise_name(path.partition(".")[0])):
            return field
    return (story_field_for(key) or [None])[0]


def _unused_keys_warning(
    keys: Iterable[str], suspects: Iterable[str], fields: Fields | None
) -> Iterator[RawRecord]:
    """Warn if an expected story field is missing, and list the unused keys among `suspects` that might hold it."""
    found = {_field_for(key, fields) for key in keys}
    missing = [field for field in _EXPECTED_FIELDS if field not in found]
    unused = [quoted(key) for key in suspects if key and not _field_for(key, fields)]
    if missing and unused and found & {"title", "text"}:
        message = (
            f"nothing was found for {', '.join(missing)}, and these are unused: {', '.join(unused[:40])}"
        )
        yield RawRecord("", ReadWarning(f"{message}. To use one, give --field {missing[0]}=NAME"))


def _json_items(record: RawRecord, fields: Fields | None, info: ResponseInfo) -> Iterable[RawRecord]:
    """The record itself if it is one item, or else each item that it holds."""
    place, value = record
    try:
        items = story_list(value, fields)
    except Unreadable as error:
        return [RawRecord(place, error)]
    if items is None:
        return [record]
    records = (RawRecord(f"{place}, item {number}", item) for number, item in enumerate(items, 1))
    if isinstance(value, dict) and "jsonfeed.org" in str(value.get("version")):
        return feed_records(records, value.get("title"), value.get("language"), info)
    return records
