"""Export and import every table, in a form that suits both databases. A new table is included without a change here."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

import msgspec
from more_itertools import constrained_batches
from sqlalchemy import Column, MetaData, Table, TypeDecorator, func, select

from tdtstream.database.base import Database
from tdtstream.database.columns import metadata
from tdtstream.database.decisions import decisions
from tdtstream.database.stories import stories

_PART_BYTES = 4 * 2**20
_ROWS_A_FETCH = 50


class Rows(msgspec.Struct, tag=True):
    """Some of a table's rows, with their values as they are stored."""

    table: str
    columns: list[str]
    values: list[Any]
    """A list for each row."""

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.values]


def export(database: Database) -> Iterator[Rows]:
    """Yield all rows, a few megabytes at a time. Call it inside `database.snapshot()`."""
    for table in _tables().values():
        query = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_A_FETCH)
        with database.reading() as sql:
            for rows in constrained_batches(
                map(tuple, sql.execute(query)), _PART_BYTES, get_len=_size, strict=False
            ):
                yield Rows(str(table.name), [str(column.name) for column in table.c], list(rows))


def has_stories(database: Database) -> bool:
    return any(database.rows(select(table.c.number).limit(1)) for table in (stories, decisions))


def load(database: Database, rows: Rows, *, replace: bool) -> None:
    """Insert exported rows. A row whose primary key exists is skipped or, with `replace`, overwrites it."""
    table = _tables()[rows.table]
    insert = database.insert(table)
    others = {name: insert.excluded[name] for name in rows.columns if not table.c[name].primary_key}
    if replace and others and not table.info.get("by_dialect"):
        insert = insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
    elif not table.info.get("by_dialect"):  # a virtual table of SQLite takes no ON CONFLICT
        insert = insert.on_conflict_do_nothing()
    with database.writing() as sql:
        sql.execute(insert, rows.dicts())
        if database.dialect == "postgresql" and (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            sql.execute(select(func.setval(sequence, func.max(serial))))


@cache
def _tables() -> dict[str, Table]:
    """Every table, with plain column types, so that hashed and escaped values pass through unchanged."""
    for module in pkgutil.iter_modules(import_module(__package__).__path__, f"{__package__}."):
        import_module(module.name)

    def plain(column: Column[Any]) -> Column[Any]:
        kind = column.type.impl_instance if isinstance(column.type, TypeDecorator) else column.type
        return Column(column.name, kind, primary_key=column.primary_key, autoincrement=column.autoincrement)

    return {
        table.name: Table(table.name, MetaData(), *map(plain, table.c), info=table.info)
        for table in metadata.sorted_tables
    }


def _size(row: tuple[Any, ...]) -> int:
    return sum(len(value) + 50 if isinstance(value, bytes | str) else 50 for value in row)
