"""How stores pack the record of which events have matched a story. Corrections are sent to those events."""

from collections.abc import Mapping

import msgspec

Matches = dict[str, int]
"""By event id, the seq of the first version of the story that it matched."""

_unpack = msgspec.msgpack.Decoder(Matches).decode


def unpacked(packed: bytes | None) -> Matches:
    return _unpack(packed) if packed else {}


def merged(packed: bytes | None, more: Mapping[str, int]) -> bytes:
    if packed:
        known = _unpack(packed)
        more = known | {event_id: min(seq, known.get(event_id, seq)) for event_id, seq in more.items()}
    return msgspec.msgpack.encode(more)
