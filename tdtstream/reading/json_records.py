"""Parse JSON and JSON Lines leniently: NaN, raw line breaks in strings and lone surrogates are accepted."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tdtstream.reading.limits import MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_JSON_VALUES
from tdtstream.reading.problems import RawRecord, Unreadable, not_utf8, too_big, too_deep
from tdtstream.reading.streams import Lines

_DECODER = json.JSONDecoder(strict=False)
_FILLED = re.compile(r"[^\s\ufeff]|\Z")
_OPENING = re.compile(rb'\s*(?:\{\s*(?:["}\']|$)|\[\s*(?:[\[{\]]|$))')
_SURROGATE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def decode(data: bytes) -> Any:
    """One JSON value. Raises Unreadable."""
    text = _text(data)
    value, end = _value_at(text, _skip_space(text, 0))
    if end < len(text) and _skip_space(text, end) < len(text):
        raise Unreadable("not JSON: more follows the first value", "not_json")
    return value


def starts_like_json(line: bytes) -> bool:
    return bool(_OPENING.match(line))


def records_in_json(lines: Lines) -> Iterator[RawRecord] | None:
    """The values in JSON Lines or JSON, or None if the stream is neither."""
    if _is_json_lines(lines):
        return _json_lines(lines)
    return _json_document(lines.whole()) if starts_like_json(lines.first) else None


def _is_json_lines(lines: Lines) -> bool:
    """Whether one of the first lines is a complete JSON object. Broken lines may come before it."""
    previous = b""
    for line in lines.preview():
        in_a_document = previous.endswith((b"[", b":", b"," if line[:1].isspace() else b"},"))
        if line.lstrip().startswith((b"{", b"[")) and not in_a_document:
            try:
                if isinstance(decode(line), dict) or not previous:
                    return True
            except Unreadable as error:
                if error.reason != "not_json":
                    return True
        previous = line.strip()
    return False


def _json_lines(lines: Lines) -> Iterator[RawRecord]:
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            try:
                yield RawRecord(f"line {number}", decode(line))
            except Unreadable as error:
                yield RawRecord(f"line {number}", error)


def _json_document(data: bytes) -> Iterator[RawRecord]:
    """Yield the document's value, or each of several concatenated values, as jq prints them."""
    text, line, end = _text(data), 1, 0
    while (start := _skip_space(text, end)) < len(text):
        line += text.count("\n", end, start)
        try:
            value, end = _value_at(text, start)
        except Unreadable as error:
            yield RawRecord(f"line {getattr(error.__cause__, 'lineno', line)}", error)
            return
        yield RawRecord(f"line {line}", value)
        line += text.count("\n", start, end)


def _text(data: bytes) -> str:
    """Decode the bytes. Values are counted before parsing, because `[],` grows from 3 bytes to 64 in memory."""
    if len(data) > MAX_DOCUMENT_BYTES:
        raise too_big("the line", MAX_DOCUMENT_BYTES)
    if len(data) > MAX_JSON_VALUES and sum(map(data.count, b",[{")) > MAX_JSON_VALUES:
        raise Unreadable(f"the JSON is past the limit of {MAX_JSON_VALUES:,} commas and brackets", "too_big")
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise not_utf8("not_json") from None
    return _SURROGATE.sub(lambda found: r"\ufffd" if found[1] else found[0], text) if "\\" in text else text


def _skip_space(text: str, start: int) -> int:
    return next(_FILLED.finditer(text, start)).start()


def _value_at(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise Unreadable(f"not JSON: {cause} at column {error.colno}", "not_json") from error
    except ValueError:
        raise Unreadable("not JSON: a number has too many digits", "not_json") from None
    except RecursionError:
        raise too_deep() from None
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return value, end
    raise too_deep()
