"""Why a record cannot be used, and how a reader says so."""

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
        "packed with another tool than gzip: unpack it",
    ),
]


class Unreadable(BadInput):
    """A record that holds no story. `reason` is one of REASONS, and so can label a metric."""

    def __init__(self, message: str, reason: Reason = "malformed") -> None:
        super().__init__(message)
        self.reason = reason


class RawRecord(NamedTuple):
    """One item of a file and its place there, such as "line 3". The item is an Unreadable if it is broken."""

    place: str
    item: Any


class Doubt(str):
    """In place of an item: what a reader had to guess. It is a warning, and nothing is skipped."""


class Served(NamedTuple):
    """What a web server said of a document."""

    url: str = ""
    charset: str = ""

    def absolute(self, link: str) -> str | None:
        try:
            return urljoin(self.url, link.strip())
        except ValueError:
            return None


def refuse(problem: str) -> NoReturn:
    """The default answer to a problem: stop reading."""
    raise BadInput(problem)


def located(name: str, place: str, problem: object) -> str:
    return f"{name}, {place}: {problem}" if place else f"{name}: {problem}"


def too_big(what: str, limit: int) -> Unreadable:
    return Unreadable(f"{what} is larger than the limit of {limit // MIB} MiB", "too_big")


def too_deep(limit: int = MAX_DEPTH) -> Unreadable:
    return Unreadable(f"nested deeper than the limit of {limit} levels", "too_deep")


def not_utf8(reason: Reason = "malformed") -> Unreadable:
    return Unreadable('not UTF-8 text: save it with that encoding ("CSV UTF-8" in a spreadsheet)', reason)


def other_format(start: bytes) -> Unreadable | None:
    """What a file is, if it is of a known kind that is not read, and the way out."""
    return next(
        (Unreadable(f"it is {what}") for magic, what in _OTHER_FORMATS if start.startswith(magic)), None
    )


def quoted(value: object) -> str:
    """A user's value, short and on one line, for a message."""
    shown = repr(value)
    return shown if len(shown) <= 80 else shown[:79] + "…"
