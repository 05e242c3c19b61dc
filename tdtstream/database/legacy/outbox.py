"""Import the outboxes, feeds and documents that releases without a database kept in SQLite or in Redis."""

import time
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from tdtstream.database.base import Database
from tdtstream.database.deliveries import Delivery
from tdtstream.database.documents import DatabaseDocuments, DatabaseFeedMemory
from tdtstream.database.imported_notes import ImportedNotes, imported_notes
from tdtstream.database.outbox import Outbox
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.stores import losses
from tdtstream.stores.documents import DESK_KINDS
from tdtstream.stores.redis.old_outbox import OldKeys, OldOutbox
from tdtstream.stores.redis.scripts import Scripts


def from_state_file(database: SqliteDatabase) -> None:
    """Copy and delete in one transaction."""
    file = database.file
    if not file.value("SELECT 1 FROM sqlite_master WHERE name = 'feeds'"):
        return
    with file.writing() as sql:
        tables = {name for (name,) in file.rows("SELECT name FROM sqlite_master")}
        if "feeds" not in tables:  # another process was quicker
            return
        _import_feed_memory(database, file.rows("SELECT name, value FROM feeds"))
        sql.execute("DROP TABLE feeds")
        for kind in DESK_KINDS:
            stored = file.rows("SELECT name, value FROM documents WHERE kind = ? ORDER BY rowid", kind)
            DatabaseDocuments(database).add_missing(kind, dict(stored))
            sql.execute("DELETE FROM documents WHERE kind = ?", [kind])
        if "alerts_notes" not in tables:
            return
        old_tables = [f"alerts_{name}" for name in ("endpoints", "waiting", "dead", "notes")]
        for (name,) in file.rows(" UNION ".join(f"SELECT endpoint FROM {table}" for table in old_tables)):
            waiting = file.rows("SELECT delivery FROM alerts_waiting WHERE endpoint = ?", name)
            dead = file.rows("SELECT delivery FROM alerts_dead WHERE endpoint = ? ORDER BY death", name)
            notes = file.rows("SELECT key, version, text FROM alerts_notes WHERE endpoint = ?", name)
            old = OldOutbox(
                waiting=[stored for (stored,) in waiting],
                dead=[stored for (stored,) in dead],
                notes={key: (version, text) for key, version, text in notes},
                dropped=file.value("SELECT dropped FROM alerts_endpoints WHERE endpoint = ?", name) or 0,
            )
            _import_outbox(Outbox(database, name), old)
        for table in old_tables:
            sql.execute(f"DROP TABLE {table}")


def from_redis(database: Database, scripts: Scripts) -> None:
    keys = OldKeys(scripts)
    for name in keys.endpoints():
        _import_outbox(Outbox(database, name), keys.outbox(name))
        keys.delete_outbox(name)
    for name in keys.feeds():
        _import_feed_memory(database, keys.feed_memory(name))
        keys.delete(name)


def _import_feed_memory(database: Database, stored: Iterable[tuple[str, bytes]]) -> None:
    memory = DatabaseFeedMemory(database)
    for key, value in stored:
        if memory.get(key) is None:
            memory.put(key, value)


def _import_outbox(outbox: Outbox, old: OldOutbox) -> None:
    database, notes = outbox.database, dict(old.notes)
    health, reported = notes.pop("health", None), int(notes.pop("reported", (0, "0"))[1])
    waiting, dead = ([*map(Delivery.decode, stored)] for stored in (old.waiting, old.dead))
    with outbox.changing() as sql:
        if rows := [{"key": key, "version": seq, "text": text} for key, (seq, text) in notes.items()]:
            insert = database.insert(imported_notes).values(endpoint=outbox.endpoint)
            sql.execute(insert.on_conflict_do_nothing(), rows)
        outbox.add(_held_for_later_embargoes(outbox, waiting))
        # They are marked dead as of now, so that each can be resent for the full period.
        dead = [replace(each, error=each.error or "the outbox was full") for each in dead]
        outbox.add(dead)
        outbox.move(dead, "dead", time.time())
        outbox.count_dropped(max(0, old.dropped - outbox.sizes().dropped))
        if health and not outbox.health():
            outbox.set_health(health[1].encode())
        if (unreported := len(dead) + old.dropped - reported) > 0:
            where, why = f"endpoint {outbox.endpoint}", "they could not be delivered before the upgrade"
            losses.note(DatabaseDocuments(database), "alerts", where, unreported, why, key="imported")


def _held_for_later_embargoes(outbox: Outbox, waiting: list[Delivery]) -> Iterable[Delivery]:
    """Postpone each delivery whose story has a later version with a longer embargo, as an imported note records."""
    notes = ImportedNotes(outbox.database, outbox.endpoint).read(
        ("embargo", each.decision["story_id"]) for each in waiting
    )
    for each in waiting:
        seq, end = notes.get(("embargo", each.decision["story_id"]), (-1, ""))
        is_later = seq > each.decision["seq"] and each.decision["kind"] != "retraction"
        due = datetime.fromisoformat(end).timestamp() if is_later else 0
        yield replace(each, since=due, due=due, held=False) if due > each.due else each
