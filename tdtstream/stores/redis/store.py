"""A store in Redis, shared by any number of processes. Each call is one script, and so atomic."""

import uuid
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tdtstream.core.definition import FORMAT, Definition
from tdtstream.core.errors import Conflict
from tdtstream.core.formats import unpack
from tdtstream.stores.base import Arrival, Changes, Entry, Limits, key, slots
from tdtstream.stores.redis.scripts import Argument, Scripts

T = TypeVar("T")

_PER_CALL = 500
_BYTES_PER_CALL = 2**20
"""Redis serves nobody else while a script runs, so each is given some tens of milliseconds of work."""

_Head = tuple[int, bool, int, list[int], list[int]]
"""An entry without its arrival."""

_pack = msgspec.msgpack.encode
_heads = msgspec.msgpack.Decoder(list[_Head | None]).decode
_head = msgspec.msgpack.Decoder(_Head).decode
_arrival = msgspec.msgpack.Decoder(Arrival).decode


class StoreState(NamedTuple):
    epoch: str
    """Another one each time that the store is made anew, or Redis restarts."""
    analyser: str
    seq: int
    oldest: int
    """The first seq that is retained."""
    counted: int
    events: int


class Revised(NamedTuple):
    """An event as it stands. Revisions order all changes to all events; a removed one has no definition."""

    id: str
    revision: int
    definition: Definition | None
    unsaved: bool = False


class Tally(msgspec.Struct, frozen=True):
    """What another store needs to weigh the next story, and cut the next background, as this one would."""

    seq: int
    generations: list[bytes]
    entries: list[Entry]


class RedisStore:
    """See `Store` for the contract. Safe for threads. Until `create` is called, every call raises Emptied."""

    def __init__(self, url: str, namespace: str, analyser: str = "", limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.scripts = Scripts(url, namespace, analyser, self.restarted)
        self._call = self.scripts.call

    def create(self) -> None:
        """Start an empty store, unless there is one."""
        self.scripts.create(0, 0, replace=False)

    def begin_again(self, seq: int, revision: int) -> None:
        """Delete everything, and count on from a seq and a revision. Others find it Emptied until `open`."""
        self.scripts.create(seq, revision, replace=True)

    def open(self) -> None:
        self._call("open")
        self.scripts.building = ""

    def restarted(self, run: str) -> None:
        """Called before a restarted Redis is used. A store that has a record of its writes looks for lost ones."""
        self.resume(run, 0, 0, [])

    def found_after_restart(self, run: str) -> tuple[int, dict[str, int]]:
        """The seq and the `revisions` that Redis came back with."""
        seq = self.scripts.call_unchecked(run, "state")[2]
        return seq, _revisions(*self.scripts.call_unchecked(run, "revisions"))

    def resume(self, run: str, seq: int, revision: int, lost: Sequence[Revised]) -> bool:
        """Put back lost changes, go on from no less than a seq and a revision, and begin an epoch.

        Return False, with nothing done, if another caller was first.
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
        entries: list[Entry | None] = []
        packed: list[bytes] = []
        size = 0
        for end, arrival in enumerate(arrivals, 1):
            packed.append(_pack(arrival))
            size += len(packed[-1])
            if end == len(arrivals) or len(packed) == _PER_CALL or size >= _BYTES_PER_CALL:
                part = arrivals[len(entries) : end]
                heads = _heads(_array(len(part), self.scripts.admit(self._describe(part), *packed)))
                entries += [head and _entry(head, one) for head, one in zip(heads, part, strict=True)]
                packed, size = [], 0
        return entries

    def _describe(self, arrivals: Sequence[Arrival]) -> bytes:
        """A batch's distinct slots, the fields that it looks up, and each story's places among the slots, from 1."""
        terms = np.frombuffer(b"".join([arrival.terms for arrival in arrivals]), np.uint32)
        distinct, inverse = np.unique(slots(terms), return_inverse=True)
        places, start, stories = (inverse + 1).tolist(), 0, []
        for arrival in arrivals:
            end = start + len(arrival.terms) // 4
            stories.append((arrival.origin, arrival.story.withdrawn, places[start:end], len(arrival.bands)))
            start = end
        fields = {
            "latest": _fields([key(one.story.id) for one in arrivals]),
            "first": _fields([key(one.story.id, one.story.content) for one in arrivals]),
            "bands": _fields([band for one in arrivals for band in one.bands]),
        }
        limits = (self.limits.generation, self.limits.recent_stories, self.limits.recent_bytes)
        return _pack((limits, _counters(distinct), fields, stories))

    def seq(self) -> int:
        return self.state().seq

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        n, df = msgspec.msgpack.decode(self._call("frequencies", _pack(_counters(slots(terms)))))
        return n, np.array(df, np.uint32)

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        return [
            _entry(_head(head), _arrival(arrival))
            for part in _parts(seqs)
            for head, arrival in zip(*self._call("entries", _pack(list(map(str, part)))), strict=True)
            if head
        ]

    def find(self, story_id: str) -> Entry | None:
        return next(iter(self.entries([self._call("find", *_fields([key(story_id)]))])), None)

    def put_background(self, cut: int, packed: bytes, keep: Sequence[int]) -> None:
        self._call("put_background", cut, packed, *keep)

    def background(self, cut: int) -> bytes | None:
        packed: bytes | None = self._call("background", cut)
        return packed

    def cuts(self) -> list[int]:
        return sorted(map(int, self._call("cuts")))

    def tally(self, entries: int) -> Tally:
        seq, generations = self._call("counts")
        latest = self.entries(range(max(seq - entries, 0) + 1, seq + 1))
        return Tally(seq, [part or b"" for part in generations], latest)

    def adopt(self, tally: Tally, backgrounds: Mapping[int, bytes]) -> bool:
        """Carry on from another store. Return False, with nothing done, if this one has taken a story."""
        entries = [part for one in tally.entries for part in (one.seq, _packed_head(one), _pack(one.arrival))]
        cuts = [part for pair in backgrounds.items() for part in pair]
        start = (uuid.uuid4().hex, tally.seq, len(tally.entries))
        return bool(self._call("adopt", *start, *tally.generations, *entries, *cuts))

    def put_event(self, definition: Definition) -> Definition:
        return self._put(definition, expected=definition.version - 1)

    def restore_event(self, definition: Definition) -> Definition:
        """Store a definition as it is, whatever version is there now."""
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

    def changes(self, cursor: int | None) -> Changes:
        cursor, complete, changed, removed = self._call("changes", "" if cursor is None else cursor)
        found = self.revised([event_id.decode() for event_id in changed])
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
        """Those of all events, and of the ones removed lately."""
        return _revisions(*self._call("revisions"))

    def unsaved(self) -> list[str]:
        """The events whose latest change nobody has reported `saved`."""
        return [event_id.decode() for event_id in self._call("unsaved")]

    def saved(self, events: Sequence[Revised]) -> list[str]:
        """Note that these revisions are safe elsewhere. Return the ids that have a later one."""
        pairs = _pack([(event.id, event.revision) for event in events])
        return [event_id.decode() for event_id in self._call("saved", pairs)]


def _counters(where: NDArray[np.uint32]) -> list[str]:
    return [f"#{slot}" for slot in where.tolist()]


def _fields(keys: list[int]) -> list[str]:
    return np.array(keys, "<i8").tobytes().hex(" ", 8).split()


def _array(length: int, items: bytes) -> bytes:
    """A MessagePack array, from its packed items end to end."""
    return b"\xdc" + length.to_bytes(2) + items


def _revisions(changed: list[bytes], removed: list[bytes]) -> dict[str, int]:
    flat = changed + removed
    return {name.decode(): int(revision) for name, revision in zip(flat[::2], flat[1::2], strict=True)}


def _entry(head: _Head, arrival: Arrival) -> Entry:
    seq, update, n, df, similar = head
    return Entry(arrival, seq, update, n, array("I", df).tobytes(), similar)


def _packed_head(entry: Entry) -> bytes:
    return _pack(
        (entry.seq, entry.update, entry.n, np.frombuffer(entry.df, np.uint32).tolist(), entry.similar)
    )


def _parts(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + _PER_CALL] for start in range(0, len(items), _PER_CALL))
