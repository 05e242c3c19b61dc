"""The interface of a store, which holds term counts, recent stories, backgrounds and the events' definitions.

Each version of a story that a store admits gets a seq: its position in the stream, from 1. Seqs are grouped in
generations of fixed length, and counts are kept for the current generation and the one before. The most recent
stories are also retained in full. Ids are remembered for far longer: see long_memory.py.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
from tdtstream.stores.pages import Pages, Table

Matches = dict[str, int]
"""By event id, the seq of the first version of the story that it matched."""


def key(*parts: str) -> int:
    """A signed 64-bit hash of an id, or of an id and a content."""
    return xxhash.xxh3_64_intdigest("\0".join(parts).encode()) - 2**63


class Limits(msgspec.Struct, frozen=True):
    """How much a store remembers."""

    generation: int = 50_000
    """The number of seqs in a generation. At most 65,535, since the counters are uint16."""
    recent_stories: int = 50_000
    recent_bytes: int = 512 * 2**20
    remembered: int = 32_000_000
    """A story's id is remembered for this many seqs after its latest version: 32 days at a million stories a day."""
    match_bytes: int = 2**30
    """The size limit of the table that records which events matched which stories."""


class Arrival(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An analysed story, on its way into the store."""

    story: Story
    terms: bytes  # uint32, ascending
    tf: bytes  # float32
    embedding: bytes
    bands: list[int]
    """Locality-sensitive hashes: near-identical stories are likely to share at least one."""
    origin: str
    """Identifies the Kafka record that carried the story. Empty if the story cannot be redelivered."""
    arrived: datetime | None
    weighting: Weighting = Weighting()


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An admitted story, with the counts at that moment: `n` stories, of which `df` had each of its terms."""

    arrival: Arrival
    seq: int
    update: bool
    """Whether this is a new version of a known story."""
    n: int
    df: bytes  # uint32, one for each term
    similar: list[int]
    """The earlier seqs that share a band with it, ascending: the stories that it may be a copy of."""
    edition: str = ""
    """See `Weighed.edition`."""


class StoreExport(msgspec.Struct, frozen=True):
    """What another store needs to admit the next story, and cut the next background, as this one would."""

    seq: int
    generations: list[bytes]
    """See `Counts.packed`."""
    entries: list[Entry]
    """The latest ones, oldest first."""

    def bands(self) -> dict[int, int]:
        """Map each band to the seq of the first entry that has it."""
        return {band: entry.seq for entry in reversed(self.entries) for band in entry.arrival.bands}


class Changes(NamedTuple):
    cursor: int
    changed: list[Definition]
    removed: list[str]
    complete: bool
    """If true, `changed` holds every event, and the caller should forget all others."""


class Store(Protocol):
    """Any call may raise Unavailable, and Emptied if the store has lost its contents."""

    limits: Limits

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        """Admit stories in order, each atomically. Return an entry for each, or None if it is dropped.

        1. A redelivery (an `origin` seen before) gets the same result as the first time. If that entry is no longer
           retained, it gets one with the same seq, `update` and `edition`, and the current counts. A story that
           repeats its latest version, or is older than that version, is dropped.
        2. Any other story gets the next seq. Seq s is in generation (s - 1) // Limits.generation. On entering
           generation g, the store forgets generation g - 2.
        3. If the story's id is new and it is not withdrawn, it adds 1 to N and to the counter of each of its terms.
        4. The story's id now maps to this seq, as does each of its bands that was not mapped yet.
        5. The entry is retained, and the oldest entries are deleted while the limits are exceeded.
        """

    def seq(self) -> int:
        """The last seq given out; 0 at first."""

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        """Return N, the number of stories counted, and how many of them have each term."""

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        """The entries of those seqs that are still retained, in the order asked."""

    def retained(self) -> range:
        """The seqs from the oldest entry that is retained to the last seq."""

    def find(self, story_id: str) -> Entry | None:
        """The story's latest version, if it is retained."""

    def lives(self, story_ids: Iterable[str]) -> dict[str, Lifecycle]:
        """The lifecycles of those of these stories that are remembered."""

    def put_lives(self, lives: Mapping[str, Lifecycle]) -> None:
        """Set some stories' lifecycles. No other process may be admitting stories meanwhile."""

    def note_matches(self, matches: Mapping[str, Matches]) -> int:
        """For each story id, record more events that have matched it. Of two seqs for one event, the lower is kept.

        Return how many other stories' matches were forgotten early, to stay within `Limits.match_bytes`.
        """

    def matches(self, story_ids: Sequence[str]) -> list[Matches]:
        """The matches recorded for each story, as far as they are still within the limits."""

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
        """The events changed or removed since a cursor. All events if the cursor is None or too old.

        It is cheap when nothing has changed, since scorers call it for every batch. `holds` filters the events by id,
        for a scorer that has only one shard of them.
        """


class LastingStore(Store, Protocol):
    """A store that outlives its process, and so can be backed up and restored."""

    def all_pages(self, table: Table) -> Iterator[Pages]:
        """Export a table of the long memory, in parts."""

    def put_pages(self, table: Table, written: Pages) -> bool:
        """Import a part of another store's table. Do so before `adopt`."""

    def tally(self, entries: int) -> StoreExport:
        """Export the store's state for a backup, with up to this many of the latest entries."""

    def adopt(self, tally: StoreExport, backgrounds: Mapping[int, bytes]) -> bool:
        """Start from another store's export. Return False, and do nothing, if this store has admitted any story."""

    def skip_to(self, seq: int) -> None:
        """Give out no seq up to this one, so that later versions follow those that a backup brings."""

    def restore_event(self, definition: Definition) -> Definition:
        """Store a definition as it is, whatever version is there now."""
