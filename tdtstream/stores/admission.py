"""Admission: deciding whether an incoming story is new, a new version, or a repeat.

Every store applies these same rules. A store itself only keeps the data that the rules read and write.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from tdtstream.core.story import Story
from tdtstream.stores.base import Arrival, Entry, Limits, key
from tdtstream.stores.counts import Counts
from tdtstream.stores.lifecycle import CONTENTS, Lifecycle, get_life, put_life
from tdtstream.stores.pages import Pages

T = TypeVar("T")


class Receipt(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The result of admitting one Kafka record, kept so that a redelivery of the record gets the same result."""

    seq: int
    """The seq that the story was given. For a dropped record, the seq of the story's next version."""
    update: bool = False
    edition: str = ""
    dropped: bool = False


class Remembered(msgspec.Struct):
    """What a store keeps to recognise repeats and copies: all of it, or the part that one batch can touch.

    A receipt or a band is ignored once its seq's generation is forgotten, so a store may delete it lazily.
    """

    lives: Pages = {}
    receipts: dict[int, Receipt] = {}
    """By `receipt_key`."""
    bands: dict[int, int] = {}
    """For each band (see `Arrival.bands`), the first seq that had it."""


class Keys(NamedTuple):
    """An arrival's keys in `Remembered.lives` and `Remembered.receipts`, and its `Lifecycle.content`."""

    name: int
    content: int
    receipt: int | None

    @classmethod
    def of(cls, arrival: Arrival) -> "Keys":
        story = arrival.story
        content = key(story.id, story.content)
        receipt = receipt_key(arrival.origin, content) if arrival.origin else None
        return cls(key(story.id), content % CONTENTS, receipt)


def content_of(story: Story) -> int:
    """See `Lifecycle.content`."""
    return key(story.id, story.content) % CONTENTS


def receipt_key(origin: str, content: int) -> int:
    return key(origin, str(content))


class Admission:
    """Steps 1 to 4 of one call of `Store.admit`. The call may pass its arrivals in several parts."""

    def __init__(self, retained: Callable[[Sequence[int]], list[Entry]], limits: Limits) -> None:
        self._retained, self._remembered_seqs = retained, limits.remembered
        self._dropped: defaultdict[int, list[int]] = defaultdict(list)
        """By story, the receipt keys of its arrivals that were dropped since its latest version."""

    def admit(
        self, arrivals: Sequence[Arrival], keys: Iterable[Keys], counts: Counts, remembered: Remembered
    ) -> tuple[list[Entry | None], list[Entry]]:
        """Return the result for each arrival, and the new entries. Updates `counts` and `remembered` in place."""
        results: list[Entry | None] = []
        new: list[Entry] = []
        redelivered: dict[int, int] = {}  # maps an index in `results` to the seq that it first got
        for arrival, its_keys in zip(arrivals, keys, strict=True):
            receipt = remembered.receipts.get(its_keys.receipt) if its_keys.receipt is not None else None
            if its_keys.receipt is not None and (receipt is None or receipt.seq <= counts.forgotten):
                receipt = _late_receipt(arrival.story, its_keys, remembered)
            if receipt is None:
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
        life, expired = get_life(remembered.lives, keys.name), counts.seq - self._remembered_seqs
        if life is None or life.seq <= expired:
            life, update, edition = Lifecycle.begun(story, keys.content, seq), False, ""
        elif (overtaken := life.overtakes(story)) or life.is_repeated_by(story, keys.content):
            if not overtaken and (confirmed := life.confirmed(story)) != life:
                put_life(remembered.lives, keys.name, confirmed)
            if keys.receipt is not None:
                self._dropped[keys.name].append(keys.receipt)
            return None
        else:
            life = life.changed(story, keys.content, seq)
            update, edition = True, life.edition(story)
            # If a dropped repeat of the previous version were redelivered now, it would look like a new version.
            remembered.receipts.update(
                dict.fromkeys(self._dropped.pop(keys.name, ()), Receipt(seq, dropped=True))
            )

        if keys.receipt is not None:
            remembered.receipts[keys.receipt] = Receipt(seq, update, edition)
            life = replace(life, receipt=_shortened(keys.receipt))
        put_life(remembered.lives, keys.name, life, expired)
        counts.advance(seq)
        df = counts.of(arrival.terms) if update or story.withdrawn else counts.add(arrival.terms)
        similar = _similar(arrival.bands, remembered.bands, counts)
        return Entry(arrival, seq, update, counts.n, df.tobytes(), similar, edition)


def _late_receipt(story: Story, keys: Keys, remembered: Remembered) -> Receipt | None:
    """Recognise the record that brought a story's latest version, after that record's receipt was forgotten.

    A worker may crash before it commits a batch, and other workers may admit generations of stories before the batch is
    delivered again. Its stories must not then be dropped as repeats.
    """
    life = get_life(remembered.lives, keys.name)
    if life and keys.receipt and (life.receipt, life.content) == (_shortened(keys.receipt), keys.content):
        return Receipt(life.seq, life.changes > 0, life.edition(story))
    return None


def _shortened(receipt: int) -> int:
    return receipt % (2**32 - 1) + 1


def _similar(bands: list[int], first_seqs: dict[int, int], counts: Counts) -> list[int]:
    """Return the earlier seqs that share a band with the latest story, and record its other bands as its own."""
    seq = counts.seq
    if {first_seqs.setdefault(band, seq) for band in bands} <= {seq}:
        return []
    first_seqs.update((band, seq) for band in bands if first_seqs[band] <= counts.forgotten)
    return sorted({first_seqs[band] for band in bands} - {seq})


def counted_terms(entry: Entry) -> bytes | None:
    """What a new entry added to the counts, for `Counts.catch_up`."""
    return None if entry.update or entry.arrival.story.withdrawn else entry.arrival.terms


def written(before: dict[int, T], after: dict[int, T]) -> dict[int, T]:
    """The items that an admission added to, or replaced in, a copy of one of `Remembered`'s dictionaries."""
    return {name: value for name, value in after.items() if before.get(name) is not value}
