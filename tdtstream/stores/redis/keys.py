"""The names of one namespace's keys and fields in Redis. All share a hash tag, and each script declares its own."""

from collections.abc import Iterable

import numpy as np

STREAM = (
    *(
        "meta",
        "arrivals",
        "heads",
        "backgrounds",
        "events",
        "versions",
        "changed",
        "removed",
        "unsaved",
        "counted",
    ),
    *(f"{name}:{half}" for half in (0, 1) for name in ("n", "df", "receipts", "bands")),
    "pages:lives",
)
"""The keys that are deleted when the store is rebuilt."""
STORE = (*STREAM, "pages:matches")
"""All of the store's keys, in the order that guard.lua expects."""


def key_name(namespace: str, name: str) -> str:
    return f"{{{namespace}}}:{name}"


def fields(keys: Iterable[int]) -> list[str]:
    """Signed 64-bit keys as fields of a hash: 16 hexadecimal digits each."""
    return np.fromiter(keys, "<i8").tobytes().hex(" ", 8).split()


def keys_of(its_fields: Iterable[bytes]) -> list[int]:
    """The reverse of `fields`."""
    keys: list[int] = np.frombuffer(bytes.fromhex(b"".join(its_fields).decode()), "<i8").tolist()
    return keys
