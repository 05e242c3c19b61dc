"""What a store must do. Stores are thin: policy sits in the stages above them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from tdtstream.core.analysis import Weighting
from tdtstream.core.definition import Definition
from tdtstream.core.story import Story
from tdtstream.stores.lifecycle import Lifecycle
from tdtstream.stores.matches import Matches


def key(*parts: str) -> int:
    """A signed 64-bit name for an id, or for an id and a content."""
    return xxhash.xxh3_64_intdigest("\0".join(parts).encode()) - 2**63


class Limits(msgspec.Struct, frozen=True):
    """How much a store remembers."""

    generation: int = 50_000
    """Counts, ids and bands last for this generation of seqs and the next. At most 65,535: counters are uint16."""
    recent_stories: int = 50_000
    recent_bytes: int = 512 * 2**20
    matched_stories: int = 100_000
    matched_bytes: int = 16 * 2**20
    """A story's matches last at least until so many stories, or so many bytes of matches, were noted after them."""


class Arrival(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An analysed story, on its way into the store."""

    story: Story
    terms: bytes  # uint32, ascending
    tf: bytes  # float32
    embedding: bytes
    bands: list[int]
    """Signed 64-bit keys that near-identical stories are likely to share."""
    origin: str
    """The record that brought it, such as topic, partition and offset. Empty if it cannot come again."""
    arrived: datetime | None
    weighting: Weighting = Weighting()


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An arrival, with what the store knew at that moment."""

    arrival: Arrival
    seq: int
    update: bool
    """Its id had been seen before."""
    n: int
    df: bytes  # uint32, one for each term
    similar: list[int]
    """The seqs that first had any of its bands, ascending and distinct."""
    edition: str = ""
    """See `Weighed.edition`."""


class StoreExport(msgspec.Struct, frozen=True):
    """What another store needs to admit the next story, and cut the next background, as this one would."""

    seq: int
    generations: list[bytes]
    """See `Counts.packed`."""
    entries: list[Entry]
    """The latest ones, oldest first."""
    lives: dict[int, Lifecycle] = {}
    matches: dict[int, bytes] = {}
    """Both are by the `key` of the story's id."""

    def bands(self) -> dict[int, int]:
        """The first of the entries that has each band."""
        return {band: entry.seq for entry in reversed(self.entries) for band in entry.arrival.bands}


class Changes(NamedTuple):
    cursor: int
    changed: list[Definition]
    removed: list[str]
    complete: bool
    """`changed` holds every event: forget any other."""


class Store(Protocol):
    """Any call may raise Unavailable, and Emptied if the store has lost its contents."""

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        """Take in stories in order, each atomically.

        1. If its origin has brought it before, it is a redelivery, and gives what it gave then (if that entry is no
           longer retained, one with the same seq, `update` and `edition`, and today's counts).
           If the `Lifecycle` of its id overtakes it, or is repeated by it, it gives None.
        2. Otherwise it takes the next seq. Seq s is in generation (s - 1) // Limits.generation; on entering
           generation g, all that generation g - 2 remembered is forgotten.
        3. If its id is new and it is not withdrawn, it adds 1 to N and to each of its slots.
        4. Its id now leads to this seq, as does each of its bands that led nowhere.
        5. It is retained, and the oldest entries go while there are more than the limits allow.
        """

    def seq(self) -> int:
        """The last seq given out; 0 at first."""

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        """N, and how many of those stories have each term."""

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        """Those of the seqs that are retained, in the order asked."""

    def find(self, story_id: str) -> Entry | None:
        """The story's latest version, if it is retained."""

    def note_matches(self, matches: Mapping[str, Matches]) -> None:
        """By story id, add to the events that have matched it. Of two seqs for one event, the lower stays."""

    def matches(self, story_ids: Sequence[str]) -> list[Matches]:
        """What was noted of each story, and is still within the limits."""

    def put_background(self, cut: int, packed: bytes, keep: Sequence[int]) -> None:
        """Store a background unless it exists. Delete those with an earlier cut that is not in `keep`."""

    def background(self, cut: int) -> bytes | None: ...

    def cuts(self) -> list[int]:
        """The stored backgrounds, ascending."""

    def put_event(self, definition: Definition) -> Definition:
        """Compare and set: raise Conflict unless the stored version (0 if none) is `definition.version - 1`.

        If `registered` is None, set it to the current seq in the same atomic step. Return what was stored.
        """

    def remove_event(self, event_id: str) -> bool:
        """Return whether it existed."""

    def event(self, event_id: str) -> Definition | None: ...

    def changes(self, cursor: int | None, holds: Callable[[str], bool] = bool) -> Changes:
        """The events changed or removed since a cursor; all events for None, or for a cursor that is too old.

        Cheap when nothing has changed: scorers call it for every batch. A shard reads only the events that it `holds`.
        """


class LastingStore(Store, Protocol):
    """A store that outlives its process, and so can be backed up and restored."""

    def tally(self, entries: int) -> StoreExport:
        """With up to so many entries."""

    def adopt(self, tally: StoreExport, backgrounds: Mapping[int, bytes]) -> bool:
        """Carry on from another store. Return False, with nothing done, if this one has taken a story."""

    def restore_event(self, definition: Definition) -> Definition:
        """Store a definition as it is, whatever version is there now."""
