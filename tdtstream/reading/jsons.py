"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from tdtstream.reading.limits import MAX_DEPTH, MAX_DOCUMENT_BYTES
from tdtstream.reading.problems import RawRecord, Unreadable, not_utf8, too_big, too_deep
from tdtstream.reading.streams import Lines

_STRICT = msgspec.json.Decoder()
_LENIENT = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"[\s\ufeff]*")
_OPENING = re.compile(rb'\s*(?:\{\s*(?:["}\']|$)|\[\s*(?:[\[{\]]|$))')


def decode(data: bytes) -> Any:
    """One JSON value. It may have the NaN and the lone surrogates that Python writes. Raises Unreadable."""
    try:
        return _shallow(_STRICT.decode(data))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        pass
    text = _text(data)
    value, end = _value_at(text, _skip_space(text, 0))
    if _skip_space(text, end) < len(text):
        raise Unreadable("not JSON: more follows the first value", "not_json")
    return value


def is_json_lines(lines: Lines) -> bool:
    """Whether a whole object stands on a line of its own, even if broken lines come before it."""
    previous = b""
    for line in lines.preview():
        in_a_document = previous.endswith((b"[", b":", b"," if line[:1].isspace() else b"},"))
        if line.lstrip().startswith((b"{", b"[")) and not in_a_document:
            try:
                if isinstance(decode(line), dict) or not previous:
                    return True
            except Unreadable as error:
                if error.reason == "too_deep":
                    return True
        previous = line.strip()
    return False


def opens_json(line: bytes) -> bool:
    return bool(_OPENING.match(line))


def json_lines(lines: Lines) -> Iterator[RawRecord]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_DOCUMENT_BYTES:
            yield RawRecord(f"line {number}", too_big("the line", MAX_DOCUMENT_BYTES))
        elif not line.isspace():
            try:
                item = decode(line)
            except Unreadable as error:
                item = error
            yield RawRecord(f"line {number}", item)


def json_document(data: bytes) -> Iterator[RawRecord]:
    """The value in a document, or each of several that follow one another, as jq prints them."""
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
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise not_utf8("not_json") from None


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _value_at(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _LENIENT.raw_decode(text, start)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise Unreadable(f"not JSON: {cause} at column {error.colno}", "not_json") from error
    except ValueError:
        raise Unreadable("not JSON: a number has too many digits", "not_json") from None
    except RecursionError:
        raise too_deep() from None
    return _shallow(value), end


def _shallow(value: Any) -> Any:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return value
    raise too_deep()
