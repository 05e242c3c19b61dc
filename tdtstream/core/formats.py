"""Reading a stored or published record that carries a format version."""

from typing import TypeVar

import msgspec

from tdtstream.core.errors import BadInput, require_format

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int = 0


def unpack(packed: bytes, kind: type[T], what: str, known: int, *, json: bool = False) -> T:
    """Decode MessagePack or JSON. Raises Incompatible for a newer format, whatever its shape, or BadInput."""
    decode = msgspec.json.decode if json else msgspec.msgpack.decode
    try:
        require_format(what, decode(packed, type=_Versioned).format, known)
        return decode(packed, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"{what} cannot be read: {error}") from None
