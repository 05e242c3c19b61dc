"""Migrate a state file to this release's format.

The script `migrations/N_name.sql` produces format N, which the state file records as its `user_version`.
A new state file runs every script. Never edit a released script: add a new one.
"""

import sqlite3
from collections.abc import Iterator
from importlib.resources import files

import msgspec

from tdtstream.stores.base import Entry, key
from tdtstream.stores.lifecycle import Lifecycle, life_from_format_1
from tdtstream.stores.long_memory import paged

MIGRATIONS = {
    int(script.name.partition("_")[0]): script
    for script in files(__package__).joinpath("migrations").iterdir()
    if script.name.endswith(".sql")
}
FORMAT = max(MIGRATIONS)


def migrate(sql: sqlite3.Connection) -> None:
    """Run the missing migrations. They join the caller's transaction, so either all take effect or none does."""
    (found,) = sql.execute("PRAGMA user_version").fetchone()
    sql.create_function("life_from_format_1", 4, _life)
    sql.create_function("story_key", 1, lambda decision: key(msgspec.json.decode(decision)["story_id"]))
    sql.create_function("packed_matches", 1, lambda json: msgspec.msgpack.encode(msgspec.json.decode(json)))
    sql.create_function("move_to_pages", 0, lambda: _move_to_pages(sql))
    for number in range(found + 1, FORMAT + 1):
        for statement in _statements(MIGRATIONS[number].read_text(encoding="utf-8")):
            sql.execute(statement).fetchall()
        sql.execute(f"PRAGMA user_version = {number}")


def _life(seq: int, content: int, update: int, entry: bytes | None) -> bytes:
    story = msgspec.msgpack.decode(entry, type=Entry).arrival.story if entry else None
    return msgspec.msgpack.encode(life_from_format_1(seq, content, bool(update), story))


def _move_to_pages(sql: sqlite3.Connection) -> None:
    rows = sql.execute("SELECT name, packed FROM lives")
    lives = {name: msgspec.msgpack.decode(packed, type=Lifecycle) for name, packed in rows}
    matches = dict(sql.execute("SELECT name, packed FROM matches ORDER BY noted"))
    ((seq,),) = sql.execute("SELECT max(seq) FROM counted")
    for table, pages in paged(lives, matches, seq or 0).items():
        sql.executemany(f"INSERT INTO {table}_pages VALUES (?, ?)", pages.items())


def _statements(script: str) -> Iterator[str]:
    """Split a script into statements. `executescript` cannot be used, because it commits the open transaction."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
