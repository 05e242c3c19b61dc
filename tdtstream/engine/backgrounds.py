"""Cutting backgrounds from the stream, and loading them."""

from collections import defaultdict
from itertools import accumulate

import msgspec
import numpy as np

from tdtstream.core import cuts
from tdtstream.core.background import FORMAT, Background
from tdtstream.core.errors import require_format
from tdtstream.engine.entries import vector_of
from tdtstream.stores.base import Entry, Store

MAX_BYTES = 24 * 2**20
"""A background of very long stories keeps the latest ones that fit."""
_MOST_COPIES, _SAME = 5, 0.7


def cut_background(store: Store, cut: int) -> Background:
    """Store the stories up to a cut. Any worker may do so, any number of times.

    Where copies and later versions leave less than half a background, the one before fills it up.
    """
    entries = store.entries(range(cut, max(cut - cuts.SIZE, 0), -1))
    entries = _distinct([entry for entry in entries if not entry.update and entry.arrival.terms])
    rows = [(entry.seq, vector_of(entry)) for entry in entries]
    if len(rows) < cuts.SIZE // 2 and (earlier := _stored(store, cut - cuts.SIZE)):
        rows += list(zip(earlier.seqs, earlier.vectors, strict=True))[::-1][: cuts.SIZE - len(rows)]
    sizes = accumulate(2 * len(vector.packed_terms) + len(vector.packed_embedding) for _, vector in rows)
    rows = rows[: sum(size <= MAX_BYTES for size in sizes)][::-1]
    background = Background(cut, [seq for seq, _ in rows], [vector for _, vector in rows])
    if rows:
        store.put_background(cut, msgspec.msgpack.encode(background), [*cuts.EARLY, *cuts.kept(cut)])
    return background


def _distinct(entries: list[Entry]) -> list[Entry]:
    """Without the stories that have nearly the terms of several that are kept."""
    kept, groups = [], defaultdict[int, list[set[int]]](list)
    for entry in entries:
        if entry.similar:
            terms, group = (
                set(np.frombuffer(entry.arrival.terms, np.uint32).tolist()),
                groups[entry.similar[0]],
            )
            if sum(len(terms & other) >= _SAME * len(terms | other) for other in group) >= _MOST_COPIES:
                continue
            group[:] = [*group, terms][-4 * _MOST_COPIES :]
        kept.append(entry)
    return kept


def _stored(store: Store, cut: int) -> Background | None:
    if (packed := store.background(cut)) is None:
        return None
    background = msgspec.msgpack.decode(packed, type=Background)
    require_format("a stored background", background.format, FORMAT)
    return background


def load_background(store: Store, cut: int) -> Background:
    """The background at a cut or, if it is gone for good, a near one.

    One that was thinned out is cut again only while all its stories are retained. The last few would be no background.
    """
    if cut == 0:
        return Background(0)
    if background := _stored(store, cut):
        return background
    stored = store.cuts()
    whole = cut >= max(stored, default=0) or store.entries([max(cut - cuts.SIZE, 0) + 1])
    if whole and (background := cut_background(store, cut)).seqs:
        return background
    near = cuts.nearest([at for at in stored if at >= cuts.SIZE] or stored, cut)
    return _stored(store, near) or Background(0)
