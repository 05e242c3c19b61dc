"""The tables' shared metadata, and column types that behave the same on SQLite and on PostgreSQL."""

import re
from typing import Any

import xxhash
from sqlalchemy import BigInteger, Dialect, Integer, MetaData, Text, TypeDecorator

metadata = MetaData()

Serial = BigInteger().with_variant(Integer(), "sqlite")
"""A 64-bit primary key that the database assigns. SQLite assigns only keys that are declared INTEGER."""

_UNSTORABLE = re.compile("[\0\x01\ud800-\udfff]")
_ESCAPED = re.compile("\x01([0-9a-f]{4})")


class AnyText(TypeDecorator[str]):
    """Text that may hold NUL or a lone surrogate. Each is stored as U+0001 and four hex digits, and read back whole.

    PostgreSQL cannot index a value of more than about 2,700 bytes, so look up longer text in a `Hashed` column.
    """

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _UNSTORABLE.sub(lambda found: f"\x01{ord(found[0]):04x}", value)

    def process_result_value(self, value: Any, dialect: Dialect) -> str | None:
        return value and _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)


class Hashed(TypeDecorator[str]):
    """A column that stores an id of any length as a 128-bit hash. Queries pass the id, but cannot read it back."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else xxhash.xxh3_128_hexdigest(value.encode(errors="surrogatepass"))
