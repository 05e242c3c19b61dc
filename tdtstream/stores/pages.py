"""A compact hash table for tens of millions of story ids, which any store can keep as numbered byte strings.

An id's 64-bit key is split in two. The high bits give the number of a page. The id's record on that page consists of
the low bits, the seq at which the record was written, and a value. A page is a MessagePack array of records, oldest
first. Expired records are dropped whenever their page is written.
"""

from typing import Literal, NamedTuple

import msgspec

Table = Literal["lives", "matches"]
TABLES: tuple[Table, ...] = ("lives", "matches")

Pages = dict[int, bytes]
"""Some or all of a table's pages, by number. An empty page may be left out."""

_PAGE_BITS = 19
PAGES = 1 << _PAGE_BITS
_SEQ_AT, _VALUE_AT = 6, 11

_records = msgspec.msgpack.Decoder(list[bytes]).decode
_page = msgspec.msgpack.encode


class Record(NamedTuple):
    seq: int
    value: bytes


def page_number(key: int) -> int:
    return (key >> (64 - _PAGE_BITS)) % PAGES


def get(pages: Pages, key: int) -> Record | None:
    page, start = pages.get(page_number(key)), _start(key)
    if page and start in page:
        for record in _records(page):
            if record.startswith(start):
                return Record(_seq(record), record[_VALUE_AT:])
    return None


def put(pages: Pages, key: int, seq: int, value: bytes, expired: int = -1) -> None:
    """Add or replace an id's record, and drop the page's oldest records while their seqs are at most `expired`."""
    number, start = page_number(key), _start(key)
    records = []
    if page := pages.get(number):
        records = _records(page)
        if start in page:
            records = [record for record in records if not record.startswith(start)]
        while records and _seq(records[0]) <= expired:
            del records[0]
    records.append(start + seq.to_bytes(_VALUE_AT - _SEQ_AT) + value)
    pages[number] = _page(records)


def without_oldest(page: bytes) -> tuple[bytes, int]:
    """Return a page without its oldest record, and that record's seq."""
    oldest, *others = _records(page)
    return _page(others) if others else b"", _seq(oldest)


def _start(key: int) -> bytes:
    return (key % (1 << 8 * _SEQ_AT)).to_bytes(_SEQ_AT)


def _seq(record: bytes) -> int:
    return int.from_bytes(record[_SEQ_AT:_VALUE_AT])
