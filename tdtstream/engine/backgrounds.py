"""Backgrounds: samples of up to 2,000 earlier stories, which events use as their negative examples."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

import msgspec

from tdtstream.core import cuts
from tdtstream.core.background import FORMAT, Background
from tdtstream.core.errors import require_format
from tdtstream.engine.weighing import Weigher, vector_of
from tdtstream.stores.base import Entry, Store

MAX_BYTES = 24 * 2**20
"""A background of very long stories keeps only the latest stories that fit in this size."""
_MOST_COPIES = 5


def cut_background(weigher: Weigher, cut: int) -> Background:
    """Store the background that ends at the seq `cut`. Any worker may do so, any number of times.

    A background keeps at most five copies of any story, and no later versions. If that leaves it less than half full,
    it is topped up from the previous background.
    """
    store = weigher.store
    newest_first = store.entries(range(cut, max(cut - cuts.SIZE, 0), -1))
    entries = [entry for entry in newest_first if not entry.update and entry.arrival.terms]
    rows = [(entry.seq, vector_of(entry)) for entry in _with_few_copies(weigher, entries)]
    if len(rows) < cuts.SIZE // 2 and (earlier := _stored(store, cut - cuts.SIZE)):
        rows += list(zip(earlier.seqs, earlier.vectors, strict=True))[::-1][: cuts.SIZE - len(rows)]
    sizes = accumulate(2 * len(vector.packed_terms) + len(vector.packed_embedding) for _, vector in rows)
    rows = rows[: sum(size <= MAX_BYTES for size in sizes)][::-1]
    background = Background(cut, [seq for seq, _ in rows], [vector for _, vector in rows])
    if rows:
        store.put_background(cut, msgspec.msgpack.encode(background), [*cuts.EARLY, *cuts.kept(cut)])
    return background


def _with_few_copies(weigher: Weigher, entries: list[Entry]) -> Iterator[Entry]:
    copies = Counter[str | None]()
    for entry in entries:
        copies[original := weigher.copy_of(entry)] += 1
        if original is None or copies[original] <= _MOST_COPIES:
            yield entry


def _stored(store: Store, cut: int) -> Background | None:
    if (packed := store.background(cut)) is None:
        return None
    background = msgspec.msgpack.decode(packed, type=Background)
    require_format("a stored background", background.format, FORMAT)
    return background


def load_background(weigher: Weigher, cut: int) -> Background:
    """Return the background at a cut or, if that is gone for good, the nearest stored one.

    A deleted background is cut again only if all its stories are still retained, since a few would be a poor sample.
    """
    store = weigher.store
    if cut == 0:
        return Background(0)
    if background := _stored(store, cut):
        return background
    stored = store.cuts()
    whole = cut >= max(stored, default=0) or store.entries([max(cut - cuts.SIZE, 0) + 1])
    if whole and (background := cut_background(weigher, cut)).seqs:
        return background
    near = cuts.nearest([at for at in stored if at >= cuts.SIZE] or stored, cut)
    return _stored(store, near) or Background(0)
