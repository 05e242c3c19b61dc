"""A store in Redis, shared by any number of processes. Each change is one script, and so atomic."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
from more_itertools import chunked
from msgspec.structs import replace
from numpy.typing import NDArray

from tdtstream.core.definition import FORMAT, Definition
from tdtstream.core.errors import Conflict
from tdtstream.core.formats import unpack
from tdtstream.stores.base import Arrival, Changes, Entry, Limits, StoreExport
from tdtstream.stores.long_memory import LongMemory
from tdtstream.stores.pages import Pages, Table
from tdtstream.stores.redis.admitting import Admitter
from tdtstream.stores.redis.entries import entry_from
from tdtstream.stores.redis.scripts import Argument, Run, Scripts

_parts = partial(chunked, n=500)
_pack = msgspec.msgpack.encode


class StoreState(NamedTuple):
    epoch: str
    """A random token that changes whenever the store is rebuilt or Redis restarts."""
    analyser: str
    seq: int
    oldest: int
    """The first seq that is retained."""
    counted: int
    events: int


class Revised(NamedTuple):
    """An event with its revision, a number that orders all changes to all events. A removed event has no definition."""

    id: str
    revision: int
    definition: Definition | None
    unsaved: bool = False


class RedisStore(LongMemory):
    """See `LastingStore` for the contract. Safe for threads. Until `create` is called, every call raises Emptied."""

    def __init__(self, url: str, namespace: str, analyser: str = "", limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.scripts = Scripts(url, namespace, analyser, self.restarted)
        self._call = self.scripts.call
        self._admitter = Admitter(self.scripts, self.entries)

    def create(self) -> None:
        """Start an empty store, unless there is one."""
        self.scripts.create(0, 0, replace=False)

    def begin_again(self, seq: int, revision: int) -> None:
        """Delete everything, and continue from a seq and a revision. Others get Emptied until `open` is called."""
        self.scripts.create(seq, revision, replace=True)

    def open(self) -> None:
        self._call("open")
        self.scripts.building = ""

    def restarted(self, run: Run) -> None:
        """Called before a restarted Redis is used. A subclass can override it to restore lost writes."""
        self.resume(run, 0, 0, [])

    def found_after_restart(self, run: Run) -> tuple[int, dict[str, int]]:
        """The seq and the `revisions` that Redis holds after a restart, before any lost writes are restored."""
        seq = self.scripts.call_unchecked(run, "state")[2]
        return seq, _revisions(*self.scripts.call_unchecked(run, "revisions"))

    def resume(self, run: Run, seq: int, revision: int, lost: Sequence[Revised]) -> bool:
        """Restore lost changes, continue from at least this seq and revision, and start a new epoch.

        Return False, and do nothing, if another process did so first.
        """
        start = (uuid.uuid4().hex, seq, revision, self.limits.generation, self.limits.recent_stories)
        changes: list[Argument] = []
        for event in lost:
            found = event.definition
            stored = (found.version, found.registered or 0, _pack(found)) if found else (0, 0, b"")
            changes += (event.id, event.revision, *stored)
        return bool(self.scripts.call_unchecked(run, "resume", *start, *changes))

    def state(self) -> StoreState:
        epoch, analyser, *numbers = self._call("state")
        return StoreState(epoch.decode(), analyser.decode(), *numbers)

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        return self._admitter.admit(arrivals, self.limits)

    def seq(self) -> int:
        return self.state().seq

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        with self._admitter.counts(self.limits) as counts:
            return counts.n, counts.of(terms)

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        return [
            entry_from(head, arrival)
            for part in _parts(seqs)
            for head, arrival in zip(*self._call("entries", _pack(list(map(str, part)))), strict=True)
            if head
        ]

    def withdrawn(self, story_ids: Sequence[str]) -> set[str]:
        """The ids among these whose latest version is a withdrawal."""
        return {story_id for story_id, life in self.lives(story_ids).items() if life.status != "usable"}

    def retained(self) -> range:
        state = self.state()
        return range(state.oldest, state.seq + 1)

    def pages(self, table: Table, numbers: Iterable[int]) -> Pages:
        return self._admitter.pages(table, list(numbers))

    def put_pages(self, table: Table, written: Pages, header: bytes | None = None) -> bool:
        return self._admitter.put_pages(table, written, header)

    def put_background(self, cut: int, packed: bytes, keep: Sequence[int]) -> None:
        self._call("put_background", cut, packed, *keep)

    def background(self, cut: int) -> bytes | None:
        packed: bytes | None = self._call("background", cut)
        return packed

    def cuts(self) -> list[int]:
        return sorted(map(int, self._call("cuts")))

    def tally(self, entries: int) -> StoreExport:
        with self._admitter.counts(self.limits) as counts:
            seq, generations = counts.seq, counts.packed()
        return StoreExport(seq, generations, self.entries(range(max(seq - entries, 0) + 1, seq + 1)))

    def adopt(self, tally: StoreExport, backgrounds: Mapping[int, bytes]) -> bool:
        return self._admitter.adopt(tally, backgrounds, self.limits)

    def skip_to(self, seq: int) -> None:
        self._call("skip_to", seq, self.limits.generation, self.limits.recent_stories)

    def put_event(self, definition: Definition) -> Definition:
        return self._put(definition, expected=definition.version - 1)

    def restore_event(self, definition: Definition) -> Definition:
        return self._put(definition, expected="")

    def _put(self, definition: Definition, expected: int | str) -> Definition:
        given = "" if definition.registered is None else definition.registered
        registered = self._call(
            "put_event", definition.id, expected, definition.version, given, _pack(definition)
        )
        if registered is None:
            raise Conflict(f"event {definition.id!r} was changed by someone else")
        return replace(definition, registered=registered)

    def remove_event(self, event_id: str) -> bool:
        return bool(self._call("remove_event", event_id))

    def event(self, event_id: str) -> Definition | None:
        return next(self.revised([event_id])).definition

    def changes(self, cursor: int | None, holds: Callable[[str], bool] = bool) -> Changes:
        cursor, complete, changed, removed = self._call("changes", "" if cursor is None else cursor)
        found = self.revised(list(filter(holds, map(bytes.decode, changed))))
        definitions = [event.definition for event in found if event.definition]
        return Changes(cursor, definitions, [event_id.decode() for event_id in removed], bool(complete))

    def revised(self, event_ids: Sequence[str]) -> Iterator[Revised]:
        for part in _parts(event_ids):
            for event_id, found in zip(part, self._call("events", *part), strict=True):
                revision, unsaved, version, packed = found
                definition = None
                if packed:
                    definition = unpack(packed, Definition, f"event {event_id!r}", FORMAT)
                    definition = replace(definition, registered=msgspec.msgpack.decode(version)[1])
                yield Revised(event_id, revision, definition, bool(unsaved))

    def revisions(self) -> dict[str, int]:
        """The revision of each event, including recently removed ones."""
        return _revisions(*self._call("revisions"))

    def unsaved(self) -> list[str]:
        """The events whose latest change has not yet been reported as `saved`."""
        return [event_id.decode() for event_id in self._call("unsaved")]

    def saved(self, events: Sequence[Revised]) -> list[str]:
        """Record that these revisions are saved in Kafka. Return the ids of events that have changed again since."""
        pairs = _pack([(event.id, event.revision) for event in events])
        return [event_id.decode() for event_id in self._call("saved", pairs)]


def _revisions(changed: list[bytes], removed: list[bytes]) -> dict[str, int]:
    flat = changed + removed
    return {name.decode(): int(revision) for name, revision in zip(flat[::2], flat[1::2], strict=True)}
