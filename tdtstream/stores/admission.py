"""What a store in one process remembers of the stream, and the rules by which it admits a story."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdtstream.stores.base import SLOT_BITS, Arrival, Entry, key, slots


class Generation:
    """What is remembered of one span of seqs."""

    def __init__(self) -> None:
        self.n = 0
        self.df = np.zeros(2**SLOT_BITS, np.uint16)
        self.first: dict[int, tuple[str, int, bool]] = {}  # id and content: origin, seq, update
        self.latest: dict[int, int] = {}  # id: seq
        self.bands: dict[int, int] = {}


class Line(NamedTuple):
    """All that one story changed in an admission."""

    seq: int
    name: int
    version: int
    origin: str
    update: bool
    counted: bytes | None
    """Its terms, if it was counted."""
    bands: bytes  # int64: those that it was the first to have


class Admission:
    """Steps 1 to 4 of `Store.admit`. Not safe for threads."""

    def __init__(self, generation: int, retained: Callable[[int], Entry | None]) -> None:
        self.seq = 0
        self._generation, self._retained = generation, retained
        self._old, self._new = Generation(), Generation()

    def admit(self, arrival: Arrival) -> Entry | None:
        """The admission's seq moves on only for an entry that is new."""
        story, terms = arrival.story, np.frombuffer(arrival.terms, np.uint32)
        name, version = key(story.id), key(story.id, story.content)
        if first := self._new.first.get(version) or self._old.first.get(version):
            origin, seq, update = first
            if not origin or origin != arrival.origin:
                return None
            n, df = self.frequencies(terms)
            return self._retained(seq) or Entry(arrival, seq, update, n, df.tobytes(), [])

        old, new = self._advance()
        seq, update = self.seq, name in new.latest or name in old.latest
        self._note(name, version, arrival.origin, update, None if update or story.withdrawn else terms)
        similar = {old.bands.get(band) or new.bands.setdefault(band, seq) for band in arrival.bands} - {seq}
        n, df = self.frequencies(terms)
        return Entry(arrival, seq, update, n, df.tobytes(), sorted(similar))

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        where = slots(terms)
        df = self._new.df.take(where).astype(np.uint32)
        if self._old.n:
            df += self._old.df.take(where)
        return self._old.n + self._new.n, df

    def latest(self, story_id: str) -> int:
        """The seq of a story's latest version, or 0."""
        name = key(story_id)
        return self._new.latest.get(name) or self._old.latest.get(name, 0)

    def line(self, entry: Entry) -> Line:
        """What the entry that was admitted last has changed."""
        arrival, story = entry.arrival, entry.arrival.story
        bands = np.array([band for band in arrival.bands if self._new.bands.get(band) == entry.seq], np.int64)
        counted = None if entry.update or story.withdrawn else arrival.terms
        names = key(story.id), key(story.id, story.content)
        return Line(entry.seq, *names, arrival.origin, entry.update, counted, bands.tobytes())

    def catch_up(self, lines: Iterable[Line]) -> None:
        """Carry on with another admission's lines. They may skip whole generations, if they hold the last two."""
        for line in lines:
            self.seq = line.seq - 1
            _, new = self._advance()
            terms = None if line.counted is None else np.frombuffer(line.counted, np.uint32)
            self._note(line.name, line.version, line.origin, bool(line.update), terms)
            new.bands.update(dict.fromkeys(np.frombuffer(line.bands, np.int64).tolist(), line.seq))

    def forgotten(self) -> int:
        """The last seq of which nothing is remembered."""
        return max((self.seq - 1) // self._generation - 1, 0) * self._generation

    def _advance(self) -> tuple[Generation, Generation]:
        if self.seq and self.seq % self._generation == 0:
            self._old, self._new = self._new, Generation()
        self.seq += 1
        return self._old, self._new

    def _note(
        self, name: int, version: int, origin: str, update: bool, counted: NDArray[np.uint32] | None
    ) -> None:
        new = self._new
        if counted is not None:
            new.n += 1
            new.df[slots(counted)] += 1
        new.first[version] = (origin, self.seq, update)
        new.latest[name] = self.seq
