"""Files of gzipped MessagePack, for saved trackers and backups. The gzip checksum detects a damaged file."""

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from tdtstream.core.errors import BadInput
from tdtstream.core.formats import unpack

T = TypeVar("T")


@contextmanager
def writing(path: Path) -> Iterator[gzip.GzipFile]:
    """Write a file atomically, readable only by its owner."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            partial = Path(folder, "partial")
            partial.touch(0o600)
            with partial.open("wb") as file:
                with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as compressed:
                    yield compressed
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def reading(path: Path, written_by: str) -> Iterator[gzip.GzipFile]:
    """Raises BadInput if the file cannot be read, or if the block cannot decode it."""
    try:
        with gzip.GzipFile(path) as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError, UnicodeDecodeError, BadInput):
        raise BadInput(f"{path} is not a whole file from {written_by}") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def write_record(path: Path, record: msgspec.Struct) -> None:
    with writing(path) as file:
        file.write(msgspec.msgpack.encode(record))


def read_record(path: Path, kind: type[T], known_format: int, written_by: str) -> T:
    """Raises Incompatible for a newer format, or BadInput."""
    with reading(path, written_by) as file:
        return unpack(file.read(), kind, str(path), known_format)
