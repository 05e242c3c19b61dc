"""Read lines from a file or standard input, gzipped or not, within the size limits."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from tdtstream.core.errors import BadInput
from tdtstream.reading import workbooks
from tdtstream.reading.limits import MAX_DOCUMENT_BYTES, MAX_EXPANSION, MAX_FEED_BYTES, MIB
from tdtstream.reading.problems import Unreadable, too_big

_LOOKAHEAD = 200
_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<[?!a-zA-Z]|\xff\xfe<\0|\xfe\xff\0<")


class Lines:
    """The lines of a stream, with lookahead. It reads only on demand, so it also works on a live pipe.

    An overlong line is truncated to MAX_DOCUMENT_BYTES + 1, so that the parser can refuse it. Damaged gzip
    data raises Unreadable. A workbook gives the lines of its first sheet, as CSV.
    """

    def __init__(self, stream: io.BufferedReader) -> None:
        gzipped = stream.peek(1).startswith(b"\x1f")
        self._stream: IO[bytes] = io.BufferedReader(_Gunzip(stream), MIB) if gzipped else stream
        self._ahead = deque([self._read().removeprefix(codecs.BOM_UTF8)])
        if self._ahead[0].startswith(workbooks.MAGIC):
            self._stream = io.BytesIO(workbooks.first_sheet(self.whole()))
            self._ahead = deque([self._read()])
        self.empty = not self._ahead[0]

    def __iter__(self) -> Iterator[bytes]:
        while line := self._ahead.popleft() if self._ahead else self._read():
            yield line

    @property
    def first(self) -> bytes:
        return next(self.preview(), b"")

    def preview(self) -> Iterator[bytes]:
        """The first lines that are not blank, without consuming them."""
        size = 0
        for index in range(_LOOKAHEAD):
            if index == len(self._ahead):
                self._ahead.append(self._read())
            line = self._ahead[index]
            if not line or size > MAX_DOCUMENT_BYTES:
                return
            size += len(line)
            if not line.isspace():
                yield line

    def whole(self) -> bytes:
        """The rest of the stream. Raises Unreadable past MAX_DOCUMENT_BYTES."""
        data = b"".join(self._ahead)
        self._ahead.clear()
        data += self._stream.read(max(0, MAX_DOCUMENT_BYTES + 1 - len(data)))
        if len(data) > MAX_DOCUMENT_BYTES:
            raise too_big("the document", MAX_DOCUMENT_BYTES)
        return data

    def _read(self) -> bytes:
        line = tail = self._stream.readline(MAX_DOCUMENT_BYTES + 1)
        if len(line) > MAX_DOCUMENT_BYTES:
            while tail and not tail.endswith(b"\n"):
                tail = self._stream.readline(MIB)
        return line


class _Gunzip(io.RawIOBase):
    """Decompresses gzip, and raises Unreadable for a decompression bomb."""

    def __init__(self, packed: io.BufferedReader) -> None:
        self._packed = _ByteCounter(packed)
        self._gzip = gzip.GzipFile(fileobj=self._packed, mode="rb")
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._gzip.readinto1(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Unreadable(f"the gzip data is damaged or cut short: {error}") from None
        self._size += size
        if self._size > max(MAX_FEED_BYTES, MAX_EXPANSION * self._packed.size):
            raise Unreadable(f"the gzip data expands past the limit of {MAX_EXPANSION} times", "too_big")
        return size


class _ByteCounter(io.RawIOBase):
    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self.size = 0

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto1(buffer)
        self.size += size
        return size


def is_markup(data: bytes) -> bool:
    """Whether the data begins like XML or HTML, in UTF-8 or UTF-16."""
    return bool(_MARKUP.match(data))


def decode_markup(data: bytes, server_charset: str = "") -> str:
    """Decode XML or HTML. The server's charset is often a mere default, so a declaration in the data wins."""
    from w3lib.encoding import html_body_declared_encoding, html_to_unicode

    header = None if html_body_declared_encoding(data.lstrip()) else f"text/html; charset={server_charset}"
    return html_to_unicode(header, data.lstrip())[1]


def name_of(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def lines_in(data: bytes) -> Lines:
    return Lines(io.BufferedReader(io.BytesIO(data)))


@contextmanager
def opened(path: str | Path) -> Iterator[Lines]:
    """The lines of a file, or of standard input for "-". Raises BadInput if it cannot be opened."""
    if str(path) == "-":
        stdin = sys.stdin.buffer
        yield Lines(stdin) if isinstance(stdin, io.BufferedReader) else lines_in(stdin.read())
        return
    try:
        stream = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    with stream:
        yield Lines(stream)
