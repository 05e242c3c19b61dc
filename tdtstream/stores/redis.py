"""A store in Redis, shared by any number of processes. Each call is one script, and so atomic."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tdtstream.definition import FORMAT, Definition
from tdtstream.errors import Conflict
from tdtstream.formats import unpack
from tdtstream.stores.base import Arrival, Changes, Entry, Limits, key, slots
from tdtstream.stores.redis_scripts import Scripts

T = TypeVar("T")

_PER_CALL = 250
_BYTES_PER_CALL = 2**20
"""Redis serves nobody else while a script runs, so each is given a few milliseconds of work."""

_pack = msgspec.msgpack.encode
_head = msgspec.msgpack.Decoder(tuple[int, bool, int, list[int], list[int]]).decode
_arrival = msgspec.msgpack.Decoder(Arrival).decode


class State(NamedTuple):
    epoch: str
    """Another one each time that the store is made anew."""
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
        self.scripts = Scripts(url, namespace, analyser)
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

    def state(self) -> State:
        epoch, analyser, *numbers = self._call("state")
        return State(epoch.decode(), analyser.decode(), *numbers)

    def admit(self, arrivals: Sequence[Arrival]) -> list[Entry | None]:
        entries: list[Entry | None] = []
        packed: list[bytes] = []
        size = 0
        for end, arrival in enumerate(arrivals, 1):
            packed.append(_pack(arrival))
            size += len(packed[-1])
            if end == len(arrivals) or len(packed) == _PER_CALL or size >= _BYTES_PER_CALL:
                part = arrivals[len(entries) : end]
                heads = self.scripts.admit(self._describe(part), *packed)
                entries += [
                    _entry(head, one) if head else None for head, one in zip(heads, part, strict=True)
                ]
                packed, size = [], 0
        return entries

    def _describe(self, arrivals: Sequence[Arrival]) -> bytes:
        """The distinct slots of a batch, and for each story its keys and its places in that list, from 1."""
        terms = np.frombuffer(b"".join(arrival.terms for arrival in arrivals), np.uint32)
        distinct, inverse = np.unique(slots(terms), return_inverse=True)
        places, start, stories = (inverse + 1).tolist(), 0, []
        for arrival in arrivals:
            story, end = arrival.story, start + len(arrival.terms) // 4
            name, version = f"{key(story.id):x}", f"{key(story.id, story.content):x}"
            bands = [f"{band:x}" for band in arrival.bands]
            stories.append((name, version, arrival.origin, story.withdrawn, places[start:end], bands))
            start = end
        limits = (self.limits.generation, self.limits.recent_stories, self.limits.recent_bytes)
        return _pack((limits, _counters(distinct), stories))

    def seq(self) -> int:
        return self.state().seq

    def frequencies(self, terms: NDArray[np.uint32]) -> tuple[int, NDArray[np.uint32]]:
        n, df = msgspec.msgpack.decode(self._call("frequencies", _pack(_counters(slots(terms)))))
        return n, np.array(df, np.uint32)

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        return [
            _entry(head, _arrival(arrival))
            for part in _parts(seqs)
            for head, arrival in zip(*self._call("entries", *part), strict=True)
            if head
        ]

    def find(self, story_id: str) -> Entry | None:
        return next(iter(self.entries([self._call("find", f"{key(story_id):x}")])), None)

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
        changed, removed = self._call("revisions")
        flat = changed + removed
        return {name.decode(): int(revision) for name, revision in zip(flat[::2], flat[1::2], strict=True)}

    def unsaved(self) -> list[str]:
        """The events whose latest change nobody has reported `saved`."""
        return [event_id.decode() for event_id in self._call("unsaved")]

    def saved(self, events: Sequence[Revised]) -> list[str]:
        """Note that these revisions are safe elsewhere. Return the ids that have a later one."""
        pairs = [field for event in events for field in (event.id, event.revision)]
        return [event_id.decode() for event_id in self._call("saved", *pairs)]


def _counters(where: NDArray[np.uint32]) -> list[str]:
    return [f"#{slot}" for slot in where.tolist()]


def _entry(head: bytes, arrival: Arrival) -> Entry:
    seq, update, n, df, similar = _head(head)
    return Entry(arrival, seq, update, n, np.array(df, np.uint32).tobytes(), similar)


def _packed_head(entry: Entry) -> bytes:
    return _pack(
        (entry.seq, entry.update, entry.n, np.frombuffer(entry.df, np.uint32).tolist(), entry.similar)
    )


def _parts(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + _PER_CALL] for start in range(0, len(items), _PER_CALL))
