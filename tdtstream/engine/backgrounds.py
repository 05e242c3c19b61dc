"""Cutting backgrounds from the stream, and loading them."""

from itertools import accumulate

import msgspec

from tdtstream.core import cuts
from tdtstream.core.background import FORMAT, Background
from tdtstream.core.errors import require_format
from tdtstream.engine.entries import vector_of
from tdtstream.stores.base import Store

MAX_BYTES = 24 * 2**20
"""A background of very long stories keeps the latest ones that fit."""


def cut_background(store: Store, cut: int) -> Background:
    """Store the stories up to a cut. Any worker may do so, any number of times."""
    entries = store.entries(range(cut, max(cut - cuts.SIZE, 0), -1))
    entries = [entry for entry in entries if not entry.update and entry.arrival.terms]
    sizes = accumulate(2 * len(entry.arrival.terms) + len(entry.arrival.embedding) for entry in entries)
    entries = entries[: sum(size <= MAX_BYTES for size in sizes)][::-1]
    background = Background(cut, [entry.seq for entry in entries], [vector_of(entry) for entry in entries])
    if entries:
        store.put_background(cut, msgspec.msgpack.encode(background), [*cuts.EARLY, *cuts.kept(cut)])
    return background


def load_background(store: Store, cut: int) -> Background:
    """The background at a cut or, if it is gone for good, a near one."""
    if cut == 0:
        return Background(0)
    packed = store.background(cut)
    if packed is None:
        if (background := cut_background(store, cut)).seqs:
            return background
        stored = store.cuts()
        packed = store.background(cuts.nearest([at for at in stored if at >= cuts.SIZE] or stored, cut))
    if packed is None:
        return Background(0)
    background = msgspec.msgpack.decode(packed, type=Background)
    require_format("a stored background", background.format, FORMAT)
    return background
