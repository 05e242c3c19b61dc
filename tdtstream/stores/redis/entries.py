"""Redis stores an entry in two parts: the arrival, which can be packed before the lock is taken, and a head."""

from array import array

import msgspec

from tdtstream.stores.base import Arrival, Entry


class Head(msgspec.Struct, array_like=True, gc=False):
    seq: int
    update: bool
    n: int
    df: bytes | list[int]
    """Entries stored by format 1 have a list here."""
    similar: list[int]
    edition: str = ""


_head = msgspec.msgpack.Decoder(Head).decode
_arrival = msgspec.msgpack.Decoder(Arrival).decode


def packed_head(entry: Entry) -> bytes:
    return msgspec.msgpack.encode(
        Head(entry.seq, entry.update, entry.n, entry.df, entry.similar, entry.edition)
    )


def entry_from(packed: bytes, arrival: bytes) -> Entry:
    head = _head(packed)
    df = array("I", head.df).tobytes() if isinstance(head.df, list) else head.df
    return Entry(_arrival(arrival), head.seq, head.update, head.n, df, head.similar, head.edition)
