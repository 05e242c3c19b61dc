"""Read CSV and TSV: find the header row and the delimiter, then yield the rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tdtstream.reading.fields import normalise_name
from tdtstream.reading.limits import MAX_DOCUMENT_BYTES
from tdtstream.reading.problems import Unreadable, not_utf8, quoted, unsupported_format
from tdtstream.reading.streams import Lines

_DELIMITERS = ",;\t|"
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_LONGEST_HEADER = 1 << 16


class Header(NamedTuple):
    """A header row. `known` counts its recognised columns, and `line` the non-blank lines above it."""

    known: int
    line: int
    delimiter: str
    names: list[str]


Row = tuple[int, dict[str, str] | Unreadable]


def find_header(lines: Lines, is_known: Callable[[str], object]) -> Header | None:
    """The first line with two known column names, or failing that one. Title rows above it are skipped."""
    best = None
    filled = (line for line in _text_lines(lines.preview()) if not line.isspace())
    for number, line in enumerate(filled):
        if "\0" in line or line.lstrip().startswith('{"'):
            break
        for delimiter in _DELIMITERS if len(line) < _LONGEST_HEADER else "":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            known = sum(bool(is_known(cell.strip())) for cell in cells)
            if known > (best.known if best else 0):
                best = Header(known, number, delimiter, [cell.strip() for cell in cells])
        if best and best.known > 1:
            break
    return best


def no_header(lines: Lines, wanted: str) -> Unreadable:
    first = next(lines.preview(), b"")
    if unread := unsupported_format(first):
        return unread
    if b"\0" in first:
        return not_utf8()
    begins = quoted(first[:200].decode(errors="replace").strip())
    return Unreadable(f"no header row names {wanted}; it begins {begins}")


def rows(lines: Lines, header: Header) -> Iterator[Row]:
    """Yield each row's line number, and its non-blank cells by column name. Empty rows are skipped."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    names = [normalise_name(name) for name in header.names]
    if twice := next((name for name, count in Counter(names).items() if name and count > 1), None):
        raise Unreadable(f"two columns are named {quoted(twice)}")
    text = _text_lines(lines)
    above = seen = 0
    while seen <= header.line:
        above += 1
        seen += not next(text).isspace()
    for number, cells in _split(text, header, above):
        if isinstance(cells, Unreadable):
            yield number, cells
        elif any(cells[len(names) :]):
            yield number, Unreadable(f"more cells than columns: quote any that hold {header.delimiter!r}")
        elif any(_NOT_UTF8.search(cell) for cell in cells if not cell.isascii()):
            yield number, not_utf8()
        elif any(cells) and cells != header.names:
            yield number, {name: cell for name, cell in zip(header.names, cells, strict=False) if cell}


def _split(text: Iterator[str], header: Header, above: int) -> Iterator[tuple[int, list[str] | Unreadable]]:
    """Split lines into cells. TSV is often unquoted, so an unpaired quotation mark in TSV is kept as text."""
    row_lines: list[str] = []

    def recorded_lines() -> Iterator[str]:
        for line in text:
            row_lines.append(line)
            yield line

    reader = csv.reader(recorded_lines(), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        number = above + reader.line_num + 1
        row_lines.clear()
        try:
            yield number, [_cell(cell) for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            if header.delimiter == "\t" and all(
                line.count("\t") == len(header.names) - 1 for line in row_lines
            ):
                yield from (
                    (at, [*map(_cell, line.split("\t"))]) for at, line in enumerate(row_lines, number)
                )
            else:
                last = above + reader.line_num
                yield (
                    number,
                    Unreadable(f"the quotation marks from here to line {last} do not pair up ({error})"),
                )


def _cell(text: str) -> str:
    """Strip spaces, and the ".0" that pandas adds to every integer in a column that has a missing value."""
    text = text.strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _text_lines(lines: Iterable[bytes]) -> Iterator[str]:
    for line in lines:
        yield from io.StringIO(line.decode(errors="surrogateescape"), newline="")
