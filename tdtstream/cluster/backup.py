"""The events in one file, with their backgrounds and the counts, so that they score the same elsewhere."""

import gzip
import zlib
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tdtstream.cluster.facade import Cluster
from tdtstream.core import cuts
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.formats import unpack
from tdtstream.stores.redis.store import Tally

FORMAT = 1


class Backup(msgspec.Struct, frozen=True, kw_only=True):
    """On disk it is gzipped MessagePack."""

    format: int = FORMAT
    analyser: str
    events: list[Definition]
    backgrounds: dict[int, bytes]
    tally: Tally


class Restored(NamedTuple):
    events: int
    exact: bool
    """Every event has the vectors and the background that it had."""


def back_up(cluster: Cluster, path: Path) -> int:
    """Return the number of events. A file that is there stays until the new one is whole."""
    store = cluster.store
    events = cluster.registry.all()
    tally = store.tally(cuts.SIZE)
    backgrounds = {
        cut: packed for cut in store.cuts() if cut <= tally.seq and (packed := store.background(cut))
    }
    backup = Backup(
        analyser=cluster.profile.analyser.name, events=events, backgrounds=backgrounds, tally=tally
    )
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.write_bytes(gzip.compress(msgspec.msgpack.encode(backup), compresslevel=1))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return len(events)


def restore(cluster: Cluster, path: Path) -> Restored:
    """Put the backup's events in place of any with their ids, and leave the others.

    A system that has taken no story yet takes the counts and backgrounds too. One in use keeps its own.
    """
    try:
        backup = unpack(gzip.decompress(path.read_bytes()), Backup, str(path), FORMAT)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInput(f"{path} is not a whole file from `tdtstream backup`") from None
    store = cluster.store
    cluster.connect()
    comparable = backup.analyser == cluster.profile.analyser.name
    if comparable and backup.tally.seq and not store.seq():
        store.adopt(backup.tally, backup.backgrounds)
    seq, used = store.seq(), set()
    with store.together():
        for event in backup.events:
            used.add(cuts.cut_for(event.registered or 0, backup.tally.seq))
            event = event if comparable else cluster.registry.reweighed(event)
            event = replace(event, registered=min(event.registered or 0, seq))
            if (now := store.event(event.id)) is None:
                store.restore_event(event)
            elif replace(now, version=event.version) != event:
                store.restore_event(replace(event, version=max(event.version, now.version + 1)))
    same = all(store.background(cut) == backup.backgrounds.get(cut) for cut in used)
    return Restored(len(backup.events), comparable and same)
