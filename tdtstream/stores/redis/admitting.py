"""Admit stories to a store in Redis, with the computing done in the caller's process.

Redis has one thread for all workers, so it does no counting itself. It keeps a snapshot of the term counts and a log
of the stories counted since, from which each process maintains its own copy of the counts.

Processes take turns, under a lock with a time-out. One script call takes the lock, and fetches the new part of the
log and what is remembered about the batch's stories. `Admission` then decides. A second call writes the results and
releases the lock, unless the lock has timed out and passed to another process.
"""

import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import msgspec

from tdtstream.core.errors import Unavailable
from tdtstream.stores.admission import Admission, Keys, Receipt, Remembered, counted_terms, written
from tdtstream.stores.base import Arrival, Entry, Limits, StoreExport
from tdtstream.stores.counts import Counts, generation_of
from tdtstream.stores.pages import Pages, Table, page_number
from tdtstream.stores.redis.entries import packed_head
from tdtstream.stores.redis.keys import STORE, fields, keys_of
from tdtstream.stores.redis.scripts import Scripts

_BYTES_A_TURN = 4 * 2**20
"""Redis serves no other client while a script runs, so a turn is limited to some tens of milliseconds of work."""
_WAIT_SECONDS = 0.002
_PATIENCE_SECONDS = 20

_pack = msgspec.msgpack.encode
_counted = msgspec.msgpack.Decoder(list[tuple[int, bytes | None]]).decode


class _Writes:
    """Fields to set in the store's hashes, in the form that `write` in admit.lua takes."""

    def __init__(self, counts: Counts) -> None:
        self.hashes: list[tuple[int, list[str | bool]]] = []
        self.values: list[bytes] = []
        self.retained_bytes = 0
        self._length, self._forgotten = counts.generation, counts.forgotten

    def set(self, name: str, its_fields: Iterable[str], values: Sequence[bytes] | Sequence[str]) -> None:
        pairs: list[Any] = [True] * (2 * len(values))
        pairs[::2] = its_fields
        if values and isinstance(values[0], str):
            pairs[1::2] = values
        else:
            self.values += values  # type: ignore[arg-type]
        self.hashes.append((STORE.index(name) + 1, pairs))

    def retain(self, entries: Sequence[Entry], arrivals: Sequence[bytes]) -> None:
        seqs, heads = [str(entry.seq) for entry in entries], list(map(packed_head, entries))
        self.set("heads", seqs, heads)
        self.set("arrivals", seqs, arrivals)
        self.retained_bytes += sum(map(len, (*heads, *arrivals)))

    def remember(self, remembered: Remembered) -> None:
        """Write each receipt and band to the hash of its seq's generation."""
        self.set("pages:lives", map(str, remembered.lives), list(remembered.lives.values()))
        self._by_generation("receipts", remembered.receipts, attrgetter("seq"), _pack)
        self._by_generation("bands", remembered.bands, int, str)

    def _by_generation(
        self, name: str, values: Mapping[int, Any], seq_of: Callable[[Any], int], stored: Callable[[Any], Any]
    ) -> None:
        halves = defaultdict[int, dict[int, Any]](dict)
        for its_key, value in values.items():
            if (seq := seq_of(value)) > self._forgotten:
                halves[generation_of(seq, self._length) % 2][its_key] = stored(value)
        for half, its_values in halves.items():
            self.set(f"{name}:{half}", fields(its_values), list(its_values.values()))


class Admitter:
    """This process's copy of the counts, loaded on first use, and its turns at admitting stories. Safe for threads."""

    def __init__(self, scripts: Scripts, retained: Callable[[Sequence[int]], list[Entry]]) -> None:
        self._call, self._retained = scripts.call, retained
        self._lock = threading.Lock()
        self._counts: Counts | None = None
        self._epoch = ""

    @contextmanager
    def counts(self, limits: Limits) -> Iterator[Counts]:
        """Bring the counts up to date, and lock them for reading within the block."""
        with self._lock:
            counts = self._counts
            if counts and (counted := self._call("counted_since", self._epoch, counts.seq)):
                yield _caught_up(counts, *counted)
            else:
                yield self._load(limits)

    def admit(self, arrivals: Sequence[Arrival], limits: Limits) -> list[Entry | None]:
        admission = Admission(self._retained, limits)
        results: list[Entry | None] = []
        packed: list[bytes] = []
        size = 0
        for end, arrival in enumerate(arrivals, 1):
            packed.append(_pack(arrival))
            size += len(packed[-1])
            if end == len(arrivals) or size >= _BYTES_A_TURN:
                with self._lock:
                    results += self._take_turn(admission, arrivals[len(results) : end], packed, limits)
                packed, size = [], 0
        return results

    def adopt(self, tally: StoreExport, backgrounds: Mapping[int, bytes], limits: Limits) -> bool:
        counts = Counts(limits.generation, tally.seq, tally.generations)
        entries = tally.entries[-limits.recent_stories :]
        writes = _Writes(counts)
        writes.retain(entries, [_pack(entry.arrival) for entry in entries])
        writes.remember(Remembered(bands=tally.bands()))
        writes.set("backgrounds", map(str, backgrounds), list(backgrounds.values()))
        oldest = entries[0].seq if entries else tally.seq + 1
        summary = _pack((tally.seq, counts.n, oldest, writes.retained_bytes, writes.hashes))
        return bool(self._call("adopt", uuid.uuid4().hex, summary, *writes.values, *tally.generations))

    def pages(self, table: Table, numbers: Sequence[int]) -> Pages:
        return _pages(numbers, self._call("pages", table, _as_fields(numbers)))

    def put_pages(self, table: Table, pages: Pages, header: bytes | None) -> bool:
        writes = [
            (STORE.index(f"pages:{table}") + 1, [part for number in pages for part in (str(number), True)])
        ]
        checked = int(header is not None)
        return bool(self._call("put_pages", table, checked, header or b"", _pack(writes), *pages.values()))

    def _take_turn(
        self, admission: Admission, arrivals: Sequence[Arrival], packed: Sequence[bytes], limits: Limits
    ) -> list[Entry | None]:
        keys = list(map(Keys.of, arrivals))
        packed_by_identity = dict(zip(map(id, arrivals), packed, strict=True))
        numbers = [page_number(each.name) for each in keys]
        asked = (
            ("receipts", fields(each.receipt for each in keys if each.receipt is not None)),
            ("bands", fields(band for arrival in arrivals for band in arrival.bands)),
        )
        holder = uuid.uuid4().hex
        counts, before = self._begin_turn(holder, numbers, _pack(asked), limits)

        self._counts = None  # if the write below fails, these counts are ahead of Redis
        after = Remembered(dict(before.lives), dict(before.receipts), dict(before.bands))
        results, new = admission.admit(arrivals, keys, counts, after)
        writes = _Writes(counts)
        writes.retain(new, [packed_by_identity[id(entry.arrival)] for entry in new])
        lives, receipts = written(before.lives, after.lives), written(before.receipts, after.receipts)
        writes.remember(Remembered(lives, receipts, written(before.bands, after.bands)))
        bounds = (limits.generation, limits.recent_stories, limits.recent_bytes)
        summary = _pack((counts.seq, counts.n, writes.retained_bytes, bounds, writes.hashes))
        counted = _pack([(entry.seq, counted_terms(entry)) for entry in new]) if new else b""
        ending = self._call("end_turn", holder, summary, counted, *writes.values)
        if ending == b"lost":
            raise Unavailable("this process was too slow to finish its turn at admitting stories")
        self._counts = counts

        if ending == b"snapshot":
            self._call("put_snapshot", self._epoch, counts.seq, *counts.packed())
        return results

    def _begin_turn(
        self, holder: str, numbers: list[int], asked: bytes, limits: Limits
    ) -> tuple[Counts, Remembered]:
        counts, deadline = self._counts or self._load(limits), time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            counted, found = self._call(
                "begin_turn", holder, self._epoch, counts.seq, _as_fields(numbers), asked
            )
            counts = _caught_up(counts, *counted) if counted else self._load(limits)
            if found:
                lives, receipts, bands = found
                first_seqs = dict(zip(keys_of(bands[::2]), map(int, bands[1::2]), strict=True))
                return counts, Remembered(_pages(numbers, lives), _latest(receipts), first_seqs)
            time.sleep(_WAIT_SECONDS)
        raise Unavailable("other processes have had every turn at admitting stories")

    def _load(self, limits: Limits) -> Counts:
        epoch, seq, generations, counted = self._call("snapshot")
        counts = Counts(limits.generation, seq, [part or b"" for part in generations])
        self._epoch, self._counts = epoch.decode(), _caught_up(counts, *counted)
        return counts


def _caught_up(counts: Counts, seq: int, log: list[bytes]) -> Counts:
    for part in log:
        counts.catch_up(_counted(part))
    counts.advance(seq)
    return counts


def _latest(pairs: Sequence[bytes]) -> dict[int, Receipt]:
    """Decode alternating fields and receipts from both generations. Keep each key's receipt with the highest seq."""
    values = map(msgspec.msgpack.Decoder(Receipt).decode, pairs[1::2])
    return dict(sorted(zip(keys_of(pairs[::2]), values, strict=True), key=lambda pair: pair[1].seq))


def _as_fields(numbers: Iterable[int]) -> bytes:
    return _pack(list(map(str, numbers)))


def _pages(numbers: Sequence[int], found: Sequence[bytes | None]) -> Pages:
    return {number: page for number, page in zip(numbers, found, strict=True) if page}
