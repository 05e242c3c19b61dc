"""The file of a backup, which is written and read a few megabytes at a time.

Format 3 is a gzip stream of `_MAGIC` and then parts, each a length and MessagePack. `Head` is first, and `Counts` last.
Formats 1 and 2 were a single record, and are read as the same parts.
"""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.errors import require_format
from tdtstream.core.formats import unpack
from tdtstream.database import migrations
from tdtstream.database.dumps import Rows
from tdtstream.stores.base import Entry, StoreExport
from tdtstream.stores.files import reading, writing
from tdtstream.stores.lifecycle import Lifecycle
from tdtstream.stores.long_memory import paged
from tdtstream.stores.pages import Pages, Table

FORMAT = 3

_MAGIC = b"tdtstream backup\n"
_LENGTH_BYTES = 4


class Head(msgspec.Struct, tag=True):
    analyser: str
    format: int = FORMAT
    schema: int = migrations.LATEST
    """The revision of the database's tables."""


class Events(msgspec.Struct, tag=True):
    events: list[Definition]


class Ids(msgspec.Struct, tag=True):
    """Some pages of one of the store's tables of story ids. See `stores.long_memory`."""

    table: Table
    pages: Pages


class StageState(msgspec.Struct, tag=True):
    """Some records of a part of `Pipeline.stateful`."""

    name: str
    records: dict[str, bytes]


class Counts(msgspec.Struct, tag=True):
    tally: StoreExport
    backgrounds: dict[int, bytes]


class Filings(msgspec.Struct, tag=True):
    """What format 2 had in place of the database's rows."""

    matches: list[Decision]
    documents: dict[str, dict[str, bytes]]


Part = Head | Events | Ids | StageState | Rows | Counts | Filings


class _OldTally(msgspec.Struct):
    seq: int
    generations: list[bytes]
    entries: list[Entry]
    lives: dict[int, Lifecycle] = {}
    matches: dict[int, bytes] = {}


class _OldBackup(msgspec.Struct):
    """Format 2. Format 1 has no `matches` and no `documents`."""

    analyser: str
    events: list[Definition]
    backgrounds: dict[int, bytes]
    tally: _OldTally
    matches: list[Decision] = []
    documents: dict[str, dict[str, bytes]] = {}


def write_parts(path: Path, parts: Iterable[Part]) -> None:
    with writing(path) as file:
        file.write(_MAGIC)
        for packed in map(msgspec.msgpack.encode, parts):
            file.write(len(packed).to_bytes(_LENGTH_BYTES))
            file.write(packed)


def read_parts(path: Path) -> Iterator[Part]:
    """Raises Incompatible for a later release's file, and BadInput on reaching any damage."""
    with reading(path, "`tdtstream backup`") as file:
        if (start := file.read(len(_MAGIC))) != _MAGIC:
            yield from _old_parts(unpack(start + file.read(), _OldBackup, str(path), FORMAT))
            return
        frames = _frames(file)
        head = unpack(next(frames, b""), Head, str(path), FORMAT)
        require_format(f"the database in {path}", head.schema, migrations.LATEST)
        yield head
        yield from map(msgspec.msgpack.Decoder(Part).decode, frames)


def _frames(file: gzip.GzipFile) -> Iterator[bytes]:
    while length := file.read(_LENGTH_BYTES):
        yield file.read(int.from_bytes(length))


def _old_parts(backup: _OldBackup) -> Iterator[Part]:
    tally = backup.tally
    yield from (Head(backup.analyser), Events(backup.events))
    yield from (Ids(*each) for each in paged(tally.lives, tally.matches, tally.seq).items())
    yield Filings(backup.matches, backup.documents)
    yield Counts(StoreExport(tally.seq, tally.generations, tally.entries), backup.backgrounds)
