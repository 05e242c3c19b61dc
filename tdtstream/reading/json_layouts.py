"""Find the stories inside a JSON value: an array, an API's response, a feed reader's export or a data frame."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tdtstream.reading.fields import Fields, has_body, story_field_for, story_fields, unwrap
from tdtstream.reading.problems import Unreadable

_LIST_KEYS = "items entries stories articles results data docs news posts messages response".split()  # noqa: SIM905
_COLLECTION_KEYS = ("items", "entries", "articles", "stories")
_ATTACHMENTS = re.compile(
    "image|photo|media|video|related|association|rendition|comment|error", re.IGNORECASE
)
_TEXT_FIELDS = {"title", "text"}
_MAIN_FIELDS = {"id", "title", "text", "url", "published"}


def story_list(value: Any, fields: Fields | None) -> list[Any] | None:
    """The items that a value holds, or None if the value is itself one item. Raises Unreadable."""
    if not isinstance(value, dict):
        return [*_expanded(value, fields)] if isinstance(value, list) else None
    nested = [key for key, member in value.items() if isinstance(member, list | dict)]
    if not nested or has_body(value):
        return None
    if (rows := _data_frame_rows(value, fields)) is not None:
        return rows
    own = story_fields(value, fields).keys()
    if fields and "text" in fields and "text" in own:
        return None
    found: list[Any] | None = None
    for key in sorted(nested, key=lambda key: key not in _LIST_KEYS):
        items = None if _ATTACHMENTS.search(key) else story_list(value[key], fields)
        if items is None:
            continue
        if found is None and _holds_stories(key, items, set(own), fields):
            found = items
        elif found and _are_alike(found, items, fields):
            found = [*found, *items]
    return found


def _expanded(items: list[Any], fields: Fields | None) -> Iterator[Any]:
    """Replace each item that is a collection, such as a feed among feeds or a data frame, by its own items."""
    for item in items:
        inner = None
        if isinstance(item, dict) and _may_be_collection(item, fields):
            with suppress(Unreadable):  # one item's fault must not cost the others
                inner = story_list(item, fields)
        yield from inner or [item]


def _may_be_collection(item: dict[str, Any], fields: Fields | None) -> bool:
    if all(isinstance(member, list) for member in item.values()):
        return True
    return not item.keys().isdisjoint(_COLLECTION_KEYS) and "published" not in story_fields(item, fields)


def _are_alike(items: list[Any], others: list[Any], fields: Fields | None) -> bool:
    """Whether two lists both hold stories, as "starred" and "unread" do, but not "articles" and "categories"."""
    found = _first_fields(items, fields).keys()
    return found == _first_fields(others, fields).keys() and not found.isdisjoint(("text", "published"))


def _first_fields(items: list[Any], fields: Fields | None) -> dict[str, Any]:
    return story_fields(items[0], fields) if items and isinstance(items[0], dict) else {}


def _holds_stories(key: str, items: list[Any], own: set[str], fields: Fields | None) -> bool:
    """Whether the list under an object's `key` holds stories. `own` is the story fields that the object itself has.

    A collection may have a title of its own, such as "Starred", and a story may have lists of its own.
    """
    first = _first_fields(items, fields)
    if key in _LIST_KEYS and not own & _TEXT_FIELDS:
        return True
    if key in ("items", "entries") or (key in _COLLECTION_KEYS and items and not own & {"id", "url"}):
        return bool(first.keys() & _TEXT_FIELDS) if items else "published" not in own
    is_dated_story = own >= {"title", "published"}
    return is_complete_story(first) and ("text" in first or "published" in first) and not is_dated_story


def is_complete_story(found: dict[str, Any]) -> bool:
    """Whether an object has enough story fields to be taken for a story where none is expected."""
    return len(found.keys() & _MAIN_FIELDS) >= 3


def _data_frame_rows(table: dict[str, Any], fields: Fields | None) -> list[Any] | None:
    """The rows of a table that pandas or R wrote by column, by index, or with separate column names."""
    names, data = table.get("columns"), table.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    field_of = {key: (story_field_for(key) or [""])[0] for key in table}
    field_of |= {key: field for field, key in (fields or {}).items() if key in table}
    has_text = bool(_TEXT_FIELDS & set(field_of.values()))
    if not all(isinstance(member, dict) for member in table.values()):
        return _rows_of_lists(table, field_of) if has_text else None
    if has_text:
        if any(unwrap(table[key]) for key in table if field_of[key]):
            return None
        columns, table = table, {}
        for key, cells in columns.items():
            for index, cell in cells.items():
                table.setdefault(index, {})[key] = cell
    elif not all(_is_row(index, row, fields) for index, row in table.items()):
        return None
    return [row if index.isdecimal() else {"document_id": index} | row for index, row in table.items()]


def _is_row(index: str, row: dict[str, Any], fields: Fields | None) -> bool:
    is_wrapper = index in (*_LIST_KEYS, "feed") or _ATTACHMENTS.match(index)
    return index.isdecimal() or (not is_wrapper and not _TEXT_FIELDS.isdisjoint(story_fields(row, fields)))


def _rows_of_lists(table: dict[str, Any], field_of: dict[str, str]) -> list[Any] | None:
    """The rows of {"title": [...], "text": [...]}. One story may have lists too, such as its paragraphs."""
    columns = {key: cells for key, cells in table.items() if isinstance(cells, list) and len(cells) > 1}
    listed = {field_of[key] for key, cells in columns.items() if not any(isinstance(c, dict) for c in cells)}
    single = {field_of[key] for key in table.keys() - columns.keys()}
    lengths = {len(cells) for key, cells in columns.items() if field_of[key] in _MAIN_FIELDS}
    if not listed & _TEXT_FIELDS or single & {"id", "url", "title"}:
        return None
    if len(lengths) > 1 and listed & {"id", "url", "published"}:
        raise Unreadable("the columns have different lengths: write one JSON object for each story")
    is_only_list = len(listed & _MAIN_FIELDS) == 1 and (listed == {"text"} or len(columns) < len(table))
    if len(lengths) > 1 or is_only_list:
        return None
    columns = {key: cells for key, cells in columns.items() if len(cells) in lengths}
    shared = {key: table[key] for key in table.keys() - columns.keys() if field_of[key]}
    return [shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
