import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tdtstream.backends.standalone import Standalone
from tdtstream.core.errors import BadInput, Incompatible, Unavailable
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.database.outbox import Outbox
from tdtstream.stores.base import Limits
from tdtstream.stores.memory import MemoryStore
from tdtstream.stores.sqlite.state_file import StateFile
from tdtstream.stores.sqlite.store import SqliteStore
from tests.stores.contract import StoreContract, counts, ingest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


class TestSqliteStore(StoreContract):
    @pytest.fixture
    def make_store(self, path):
        return lambda limits: SqliteStore(StateFile(path), limits=limits)


def test_stores_that_share_a_file_and_restart_agree_with_one_in_memory(path):
    limits, rng = Limits(generation=15, recent_stories=25), np.random.default_rng(1)
    bodies = [" ".join(f"w{w}" for w in rng.integers(500, size=60)) for _ in range(12)]
    plain, stores = MemoryStore(limits), [SqliteStore(StateFile(path), limits=limits) for _ in range(3)]
    copies = 0
    for step in range(240):
        if step % 7 == 0:
            stores[0] = SqliteStore(StateFile(path), limits=limits)
        story = Story(str(rng.integers(60)), text=bodies[rng.integers(12)])
        (weighed,) = ingest(stores[2 if step % 80 == 0 else step % 2], story)
        assert [weighed] == ingest(plain, story)
        copies += bool(weighed and weighed.copy_of)
    assert copies > 20


def test_a_failed_transaction_leaves_no_count_behind(path):
    store = SqliteStore(StateFile(path))
    ingest(store, Story("a", "fire"))

    def fail():
        with store.db.writing():
            ingest(store, Story("b", "fire"))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (store.seq(), counts(store, "fire")) == (1, (1, 1))
    assert ingest(store, Story("b", "fire"))[0].seq == 2


def test_a_file_that_cannot_be_used_is_refused_and_left_alone(path, tmp_path):
    SqliteStore(StateFile(path), "one")
    with pytest.raises(Incompatible, match="is one, but the profile's is two"):
        SqliteStore(StateFile(path), "two")
    with StateFile(path).writing() as sql:
        sql.execute("PRAGMA user_version = 999")
    with pytest.raises(Incompatible, match="upgrade"):
        StateFile(path)

    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE accounts (name)")
    with pytest.raises(BadInput, match="another program"):
        StateFile(tmp_path / "other.db")
    (notes := tmp_path / "notes.txt").write_text("notes " * 100)
    with pytest.raises(Unavailable, match="not a database"):
        StateFile(notes)
    assert notes.read_text() == "notes " * 100


def test_every_thread_and_the_outbox_write_through_one_connection(path, monkeypatch):
    connections, connect = [], sqlite3.connect

    def recorded(*arguments, **options):
        connections.append(connect(*arguments, **options | {"check_same_thread": False}))
        return connections[-1]

    monkeypatch.setattr(sqlite3, "connect", recorded)
    with closing(Standalone(path, load_profile())) as backend, ThreadPoolExecutor(1) as other_thread:
        backend.documents.put("kind", "one", b"1")
        other_thread.submit(backend.documents.put, "kind", "two", b"2").result()
        Outbox(backend.database, "endpoint").set_health(b"{}")
        assert sum(connection.total_changes > 0 for connection in connections) == 1


def test_another_process_cannot_write_between_a_commit_and_its_checkpoint(path):
    """SQLite's own lock is free from the commit on. A second `StateFile` stands for the other process."""
    first, second, written = StateFile(path), StateFile(path), threading.Event()

    def write():
        with second.writing():
            written.set()

    with ThreadPoolExecutor(1) as other_thread, first.writing() as sql:
        sql.commit()
        other_thread.submit(write)
        assert not written.wait(0.3)
    assert written.is_set()
