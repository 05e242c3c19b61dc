"""Back up and restore events, verdicts, feeds and matches, in one file that suits both `serve` and a cluster.

The term counts and the backgrounds are included, so that the events score the same after a restore.
"""

from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from more_itertools import chunked
from msgspec.structs import replace

from tdtstream.backends.base import Backend
from tdtstream.core import cuts
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.database.archive import Archive
from tdtstream.scoring.model import anchor_of
from tdtstream.stores.base import StoreExport
from tdtstream.stores.files import read_record, write_record
from tdtstream.stores.lifecycle import Lifecycle
from tdtstream.stores.long_memory import paged
from tdtstream.stores.pages import TABLES, Pages, Table

FORMAT = 3

KINDS = ("feeds", "feed-health", "atom-secrets", "started-events")
"""The kinds of document that are backed up. The other kinds describe the running of one particular system."""
_PAGE = 2_000


class _Tally(StoreExport, frozen=True):
    """Format 2 had the memory of ids here, by the `key` of each id."""

    lives: dict[int, Lifecycle] = msgspec.field(default_factory=dict)
    matches: dict[int, bytes] = msgspec.field(default_factory=dict)


class Backup(msgspec.Struct, frozen=True, kw_only=True):
    """Format 1 has no `matches` and no `documents`."""

    format: int = FORMAT
    analyser: str
    events: list[Definition]
    backgrounds: dict[int, bytes]
    tally: _Tally
    pages: dict[Table, Pages] = {}
    matches: list[Decision] = []
    """The archive, in the order filed."""
    documents: dict[str, dict[str, bytes]] = {}


class Restored(NamedTuple):
    events: int
    matches: int
    exact: bool
    """Whether every event has the same vectors and background as before, and so gives the same scores."""


def back_up(backend: Backend, path: Path) -> Backup:
    store = backend.store
    with backend.together():
        events, tally = backend.registry.all(), store.tally(cuts.SIZE)
        backup = Backup(
            analyser=backend.registry.profile.analyser.name,
            events=events,
            backgrounds={
                cut: packed for cut in store.cuts() if cut <= tally.seq and (packed := store.background(cut))
            },
            tally=_Tally(tally.seq, tally.generations, tally.entries),
            pages={table: dict(ChainMap(*store.all_pages(table))) for table in TABLES},
            matches=list(_filed(backend.archive)),
            documents={kind: backend.documents.all(kind) for kind in KINDS},
        )
    write_record(path, backup)
    return backup


def read_backup(path: Path) -> Backup:
    return read_record(path, Backup, FORMAT, "`tdtstream backup`")


def restore(backend: Backend, backup: Backup) -> Restored:
    """Restore the backup's events and feeds, replacing any with the same ids. It sends no alerts.

    A system that has no stories yet also gets the counts and backgrounds. A system in use keeps its own.
    """
    store, registry = backend.store, backend.registry
    comparable = backup.analyser == registry.profile.analyser.name
    if comparable and backup.tally.seq and not store.seq():
        tally = backup.tally
        for table, pages in (backup.pages or paged(tally.lives, tally.matches, tally.seq)).items():
            store.put_pages(table, pages)
        store.adopt(backup.tally, backup.backgrounds)
    with backend.together():
        seq, used = store.seq(), set()
        for event in backup.events:
            used.add(cuts.cut_for(anchor_of(event, registry.profile), backup.tally.seq))
            event = event if comparable else registry.reweighed(event)
            event = replace(event, registered=min(event.registered or 0, seq))
            if (now := registry.find(event.id)) is None:
                store.restore_event(event)
            elif replace(now, version=event.version, restarts=event.restarts) != event:
                version, restarts = max(event.version, now.version + 1), now.restarts + 1
                store.restore_event(replace(event, version=version, restarts=restarts))
        for page in chunked(backup.matches, _PAGE):
            backend.archive.add(page)
        for kind, documents in backup.documents.items():
            for name, value in documents.items():
                backend.documents.put(kind, name, value)
    same = all(store.background(cut) == backup.backgrounds.get(cut) for cut in used)
    return Restored(len(backup.events), len(backup.matches), comparable and same)


def _filed(archive: Archive) -> Iterator[Decision]:
    number = 0
    while page := archive.after(number, _PAGE):
        yield from (filed.decision for filed in page)
        number = page[-1].number
