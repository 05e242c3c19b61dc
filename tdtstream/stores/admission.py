"""The rules by which every store admits stories. A store only keeps what they read and write."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from tdtstream.stores.base import Arrival, Entry, key
from tdtstream.stores.counts import Counts
from tdtstream.stores.lifecycle import Lifecycle

T = TypeVar("T")


class Receipt(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What came of the record that brought an arrival, so that the same comes of it if it is delivered again."""

    seq: int
    """For a record that was dropped, the seq of the version that followed it."""
    update: bool = False
    edition: str = ""
    dropped: bool = False


class Remembered(msgspec.Struct):
    """All that a store remembers besides the counts, or the part that a batch can touch.

    Each value has a seq, and is passed over once that is forgotten. So a store may delete it at any later time.
    """

    lives: dict[int, Lifecycle] = {}
    """By the `key` of the story's id."""
    receipts: dict[int, Receipt] = {}
    """By `receipt_key`."""
    bands: dict[int, int] = {}
    """The first seq that had each."""


class Keys(NamedTuple):
    """An arrival's places in `Remembered`, and its `Lifecycle.content`."""

    name: int
    content: int
    receipt: int | None

    @classmethod
    def of(cls, arrival: Arrival) -> "Keys":
        story = arrival.story
        content = key(story.id, story.content)
        return cls(key(story.id), content, receipt_key(arrival.origin, content) if arrival.origin else None)


def receipt_key(origin: str, content: int) -> int:
    return key(origin, str(content))


class Admission:
    """Steps 1 to 4 of `Store.admit`, for one call of it, which may take its arrivals in several parts."""

    def __init__(self, retained: Callable[[Sequence[int]], list[Entry]]) -> None:
        self._retained = retained
        self._dropped: defaultdict[int, list[int]] = defaultdict(list)
        """By story, the receipt keys of its arrivals that were dropped since its latest version."""

    def admit(
        self, arrivals: Sequence[Arrival], keys: Iterable[Keys], counts: Counts, remembered: Remembered
    ) -> tuple[list[Entry | None], list[Entry]]:
        """The result for each arrival, and the entries that are new. Changes `counts` and `remembered`."""
        results: list[Entry | None] = []
        new: list[Entry] = []
        redelivered: dict[int, int] = {}  # place among the results: seq
        for arrival, its_keys in zip(arrivals, keys, strict=True):
            receipt = remembered.receipts.get(its_keys.receipt) if its_keys.receipt is not None else None
            if receipt is None or receipt.seq <= counts.forgotten:
                if entry := self._admit(arrival, its_keys, counts, remembered):
                    new.append(entry)
            elif receipt.dropped:
                entry = None
            else:
                redelivered[len(results)] = receipt.seq
                df = counts.of(arrival.terms).tobytes()
                entry = Entry(arrival, receipt.seq, receipt.update, counts.n, df, [], receipt.edition)
            results.append(entry)
        if redelivered:
            first = {entry.seq: entry for entry in (*self._retained([*redelivered.values()]), *new)}
            for place, seq in redelivered.items():
                results[place] = first.get(seq, results[place])
        return results, new

    def _admit(self, arrival: Arrival, keys: Keys, counts: Counts, remembered: Remembered) -> Entry | None:
        story, seq = arrival.story, counts.seq + 1
        life = remembered.lives.get(keys.name)
        if life is None or life.seq <= counts.forgotten:
            life, update, edition = Lifecycle.begun(story, keys.content, seq), False, ""
        elif (overtaken := life.overtakes(story)) or life.is_repeated_by(story, keys.content):
            if not overtaken and (confirmed := life.confirmed(story)) != life:
                remembered.lives[keys.name] = confirmed
            if keys.receipt is not None:
                self._dropped[keys.name].append(keys.receipt)
            return None
        else:
            life = life.changed(story, keys.content, seq)
            update, edition = True, life.edition(story)
            # Delivered again, a repeat of the version before would now look like a return to its text.
            remembered.receipts.update(
                dict.fromkeys(self._dropped.pop(keys.name, ()), Receipt(seq, dropped=True))
            )

        remembered.lives[keys.name] = life
        if keys.receipt is not None:
            remembered.receipts[keys.receipt] = Receipt(seq, update, edition)
        counts.advance(seq)
        df = counts.of(arrival.terms) if update or story.withdrawn else counts.add(arrival.terms)
        similar = _similar(arrival.bands, remembered.bands, counts)
        return Entry(arrival, seq, update, counts.n, df.tobytes(), similar, edition)


def _similar(bands: list[int], first_seqs: dict[int, int], counts: Counts) -> list[int]:
    """The earlier seqs that some of the bands lead to. The other bands now lead to the latest seq."""
    seq = counts.seq
    if {first_seqs.setdefault(band, seq) for band in bands} <= {seq}:
        return []
    first_seqs.update((band, seq) for band in bands if first_seqs[band] <= counts.forgotten)
    return sorted({first_seqs[band] for band in bands} - {seq})


def counted_terms(entry: Entry) -> bytes | None:
    """What a new entry added to the counts, for `Counts.catch_up`."""
    return None if entry.update or entry.arrival.story.withdrawn else entry.arrival.terms


def written(before: dict[int, T], after: dict[int, T]) -> dict[int, T]:
    """What an admission has put into a copy of one of the parts of `Remembered`."""
    return {name: value for name, value in after.items() if before.get(name) is not value}
