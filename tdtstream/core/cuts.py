"""The schedule of backgrounds, the sets of earlier stories that serve events as negative examples.

A cut is a seq (position in the stream) at which a background is taken. Cuts come at the EARLY seqs, and then every
SIZE stories. The schedule depends on seqs alone, so no decision depends on timing.
"""

from collections.abc import Sequence
from functools import lru_cache

SIZE = 2_000
EARLY = (50, 100, 200, 400, 800, 1_600)
_RECENT = 25
"""How many of the latest backgrounds are all kept. They reach as far back as the retained stories do."""
_SPACINGS = (32, 128, 512, 2_048, 8_192)


def last_cut(seq: int) -> int:
    """The latest cut at or before a seq; 0 stands for the empty background."""
    return seq // SIZE * SIZE or max((cut for cut in EARLY if cut <= seq), default=0)


def next_cut(seq: int) -> int:
    return next((cut for cut in EARLY if cut > seq), (seq // SIZE + 1) * SIZE)


def is_cut(seq: int) -> bool:
    return seq % SIZE == 0 or seq in EARLY


@lru_cache(maxsize=64)
def kept(seq: int) -> tuple[int, ...]:
    """The full backgrounds that exist at a seq, ascending: the last 25, and up to 10 ever sparser older ones.

    Background number n is the one cut at seq n · SIZE. For each spacing, the latest two of the numbers 1, 1 + spacing,
    1 + 2 · spacing, … are kept. A background that has been dropped is never needed again. When an event's background
    is dropped, its model must be rebuilt. The spacings are wide so that this happens only about once each time that
    the event's age grows fourfold.
    """
    last = seq // SIZE
    numbers = {last - back for back in range(_RECENT)}
    for spacing in _SPACINGS:
        latest = 1 + (last - 1) // spacing * spacing
        numbers |= {latest, latest - spacing}
    return tuple(sorted(number * SIZE for number in numbers if 0 < number <= last))


def warming(registered: int, seq: int) -> bool:
    """Whether an event is still waiting for a full background."""
    return max(registered, seq) < SIZE


def cut_for(registered: int, seq: int) -> int:
    """The cut of the background that an event uses once the stream has reached a seq."""
    return _between_cuts(last_cut(registered), last_cut(max(registered, seq)))


@lru_cache(maxsize=1_024)
def _between_cuts(own: int, latest: int) -> int:
    return latest if warming(own, latest) else nearest(kept(latest), own)


def nearest(cuts: Sequence[int], seq: int) -> int:
    """The last cut at or before a seq, else the oldest. A later background may be full of the event's own stories."""
    return max((cut for cut in cuts if cut <= seq), default=min(cuts, default=0))
