"""Document frequencies over the last two generations of seqs."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

SLOT_BITS = 22

_STORED = np.dtype(">u2")


def generation_of(seq: int, length: int) -> int:
    """Generations are numbered from 0, and seqs from 1."""
    return max(seq - 1, 0) // length


def last_forgotten(seq: int, length: int) -> int:
    """The highest seq that is forgotten once the stream has reached this seq."""
    return max(generation_of(seq, length) - 1, 0) * length


def slots(terms: bytes | NDArray[np.uint32]) -> NDArray[np.intp]:
    """The index of each term's counter. A fixed number of counters bounds memory however the vocabulary grows."""
    listed = np.frombuffer(terms, np.uint32) if isinstance(terms, bytes) else terms
    return (listed >> (32 - SLOT_BITS)).astype(np.intp)


class Counts:
    """N, the number of stories counted, and how many of them have each slot, as of `seq`. Not safe for threads.

    To restore saved counts, pass the result of `packed()`.
    """

    def __init__(self, generation: int, seq: int = 0, packed: Sequence[bytes] = ()) -> None:
        self.generation, self.seq = generation, seq
        self.n, self._df = 0, np.zeros(2**SLOT_BITS, np.uint32)
        self._old_n, self._old_df = 0, np.zeros(2**SLOT_BITS, np.uint16)
        """The older generation's share of `n` and `_df`."""
        for half, (n, df) in enumerate(zip(packed[::2], packed[1::2], strict=True)):
            counters = np.frombuffer(df, _STORED)
            self.n += int(n or 0)
            self._df[: len(counters)] += counters
            if half != generation_of(seq, generation) % 2:
                self._old_n = int(n or 0)
                self._old_df[: len(counters)] = counters

    @property
    def forgotten(self) -> int:
        return last_forgotten(self.seq, self.generation)

    def advance(self, seq: int) -> None:
        """Move on to a seq. On entering generation g, the stories of generation g - 2 no longer count."""
        passed = generation_of(seq, self.generation) - generation_of(self.seq, self.generation)
        for _ in range(min(passed, 2)):
            self._df -= self._old_df
            self.n -= self._old_n
            self._old_n, self._old_df = self.n, self._df.astype(np.uint16)
        self.seq = seq

    def add(self, terms: bytes) -> NDArray[np.uint32]:
        """Count a story, and return its terms' new counts. Terms that share a slot count it once."""
        where = slots(terms)
        df = self._df.take(where)
        df += 1
        self._df[where] = df
        self.n += 1
        return df

    def of(self, terms: bytes | NDArray[np.uint32]) -> NDArray[np.uint32]:
        return self._df.take(slots(terms))

    def catch_up(self, counted: Iterable[tuple[int, bytes | None]]) -> None:
        """Apply what another process admitted: each seq, with its terms if the story was counted."""
        for seq, terms in counted:
            self.advance(seq)
            if terms is not None:
                self.add(terms)

    def packed(self) -> list[bytes]:
        """N in decimal and the counters as big-endian uint16, for the even generation and then for the odd one."""
        halves = [(self.n - self._old_n, self._df - self._old_df), (self._old_n, self._old_df)]
        if generation_of(self.seq, self.generation) % 2:
            halves.reverse()
        return [part for n, df in halves for part in (b"%d" % n, df.astype(_STORED).tobytes() if n else b"")]
