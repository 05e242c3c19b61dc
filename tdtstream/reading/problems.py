"""The errors, warnings and raw records that the readers pass to one another."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, NoReturn, get_args
from urllib.parse import urljoin

from tdtstream.core.errors import BadInput
from tdtstream.reading.limits import MAX_DEPTH, MIB

Reason = Literal["tombstone", "not_json", "malformed", "no_text", "too_big", "too_deep"]
REASONS: tuple[Reason, ...] = get_args(Reason)

OnProblem = Callable[[str], None]

_OTHER_FORMATS: list[tuple[bytes | tuple[bytes, ...], str]] = [
    (
        b"PAR1",
        'Parquet: convert it with pandas.read_parquet(FILE).to_json(OUT, orient="records", lines=True)',
    ),
    ((b"ARROW1", b"Obj\x01", b"SQLite format"), "Arrow, Avro or SQLite: export it as CSV or JSON Lines"),
    ((b"%PDF-", b"{\\rtf"), "PDF or RTF: save each article as plain text"),
    (
        (b"\x28\xb5\x2f\xfd", b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf"),
        "compressed with a tool other than gzip: decompress it first",
    ),
]


class Unreadable(BadInput):
    """A record that cannot be read. `reason` is one of REASONS, so it is safe as a metric's label."""

    def __init__(self, message: str, reason: Reason = "malformed") -> None:
        super().__init__(message)
        self.reason = reason


class RawRecord(NamedTuple):
    """A parsed item, an Unreadable or a ReadWarning, with its place in the file, such as "line 3"."""

    place: str
    item: Any


class ReadWarning(str):
    """A message that a reader yields among its items. Unlike an Unreadable, it skips nothing."""


class ResponseInfo(NamedTuple):
    """The address of a fetched document, and the charset in its Content-Type. Both are empty for a file."""

    url: str = ""
    charset: str = ""

    def absolute(self, link: str) -> str | None:
        try:
            return urljoin(self.url, link.strip())
        except ValueError:
            return None


def refuse(problem: str) -> NoReturn:
    """The default `on_problem` handler, which stops the reading."""
    raise BadInput(problem)


def with_location(name: str, place: str, problem: object) -> str:
    return f"{name}, {place}: {problem}" if place else f"{name}: {problem}"


def too_big(what: str, limit: int) -> Unreadable:
    return Unreadable(f"{what} is larger than the limit of {limit // MIB} MiB", "too_big")


def too_deep(limit: int = MAX_DEPTH) -> Unreadable:
    return Unreadable(f"nested deeper than the limit of {limit} levels", "too_deep")


def not_utf8(reason: Reason = "malformed") -> Unreadable:
    return Unreadable('not UTF-8 text: save it with that encoding ("CSV UTF-8" in a spreadsheet)', reason)


def unsupported_format(start: bytes) -> Unreadable | None:
    """An error that says how to convert the file, if its first bytes show a format that is not supported."""
    return next(
        (Unreadable(f"it is {what}") for magic, what in _OTHER_FORMATS if start.startswith(magic)), None
    )


def quoted(value: object) -> str:
    """A user's value, shortened to one line for use in a message."""
    shown = repr(value)
    return shown if len(shown) <= 80 else shown[:79] + "…"
