"""Save one versioned record in a file, as gzipped MessagePack. The gzip checksum detects a damaged file."""

import gzip
import os
import tempfile
import zlib
from pathlib import Path
from typing import TypeVar

import msgspec

from tdtstream.core.errors import BadInput
from tdtstream.core.formats import unpack

T = TypeVar("T")


def write_record(path: Path, record: msgspec.Struct) -> None:
    """Write the file atomically, readable only by its owner."""
    packed = gzip.compress(msgspec.msgpack.encode(record), compresslevel=1)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            partial = Path(folder, "partial")
            partial.touch(0o600)
            with partial.open("wb") as file:
                file.write(packed)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def read_record(path: Path, kind: type[T], known_format: int, written_by: str) -> T:
    """Raises Incompatible for a newer format, or BadInput."""
    try:
        return unpack(gzip.decompress(path.read_bytes()), kind, str(path), known_format)
    except (gzip.BadGzipFile, EOFError, zlib.error, BadInput):
        raise BadInput(f"{path} is not a whole file from {written_by}") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
