"""One contract for both back ends."""

from contextlib import closing, suppress

import pytest
import redis
from msgspec.structs import replace

from tdtstream.alerts.endpoints import Slack
from tdtstream.alerts.routing import enqueue
from tdtstream.core.errors import Incompatible, Unavailable
from tdtstream.stores.outbox import Change, Delivery, Note
from tdtstream.stores.redis.outbox import RedisOutbox
from tdtstream.stores.sqlite.database import Database
from tdtstream.stores.sqlite.outbox import SqliteOutbox
from tests.alerts.receivers import decision
from tests.servers import free_port


def delivery(seq, due=100.0, **fields):
    return Delivery(decision=decision(f"s{seq}", seq=seq, **fields), since=due, due=due)


def test_deliveries_come_back_whole_by_time_then_story_and_only_when_due(connect):
    late, tenth, ninth = delivery(1, 1.8e9 + 0.001), delivery(10), delivery(9, title='"\0\\ 洪水 🌊')
    connect().apply("a", Change(add=[late, tenth, ninth]))
    outbox = connect()
    assert outbox.due("a", 1.8e9, 10) == [ninth, tenth]
    assert outbox.due("a", late.due, 10) == [ninth, tenth, late]
    assert outbox.due("a", late.due, 1) == [ninth]
    assert outbox.due("b", late.due, 10) == []


def test_adding_again_keeps_the_back_off(connect):
    outbox, first = connect(), delivery(1)
    tried = replace(first, attempts=3, due=500.0)
    for change in [Change(add=[first]), Change(postpone=[tried]), Change(add=[first])]:
        outbox.apply("a", change)
    assert outbox.due("a", 499, 10) == []
    assert outbox.due("a", 500, 10) == [tried]


def test_a_late_courier_brings_nothing_back(connect):
    outbox, one = connect(), delivery(1)
    for change in [Change(add=[one]), Change(remove=[one]), Change(postpone=[one]), Change(bury=[one])]:
        outbox.apply("a", change)
    assert outbox.sizes("a") == (0, 0, 0)


def test_the_dead_keep_their_error_until_added_again(connect):
    outbox, one = connect(), delivery(1)
    outbox.apply("a", Change(add=[one]))
    for _ in range(2):
        outbox.apply("a", Change(bury=[replace(one, error="HTTP 500")]))
    assert [each.error for each in outbox.dead("a")] == ["HTTP 500"]
    outbox.apply("a", Change(add=[one]))
    assert (outbox.dead("a"), outbox.due("a", 100, 10)) == ([], [one])


def test_a_full_outbox_buries_the_oldest_then_drops_and_counts(connect):
    outbox = connect(waiting=3, dead=4)
    outbox.apply("other", Change(add=[delivery(1)]))
    for first in (1, 6):
        outbox.apply("a", Change(add=[delivery(seq) for seq in range(first, first + 5)]))
    assert [each.decision["seq"] for each in outbox.due("a", 100, 10)] == [8, 9, 10]
    assert [each.decision["seq"] for each in outbox.dead("a")] == [4, 5, 6, 7]
    assert (outbox.sizes("a"), outbox.sizes("other")) == ((3, 4, 3), (1, 0, 0))


def test_a_note_keeps_its_highest_version(connect):
    outbox = connect()
    for note in [Note(1_800_000_000_000, "old"), Note(1_800_000_000_000, "two words"), Note(9, "stale")]:
        outbox.apply("a", Change(notes={"key": note, "empty": Note(0)}))
    found = outbox.notes("a", ["key", "empty", "absent"])
    assert found == {"key": (1_800_000_000_000, "two words"), "empty": (0, "")}
    assert outbox.notes("a", []) == outbox.notes("b", ["key"]) == {}


def test_the_notes_written_longest_ago_are_forgotten(connect):
    outbox = connect(notes=3)
    for key in "abcad":
        outbox.apply("a", Change(notes={key: Note(1)}))
    assert set(outbox.notes("a", list("abcd"))) == set("cad")


def test_a_claim_excludes_others_until_it_ends(connect):
    one, other = connect(), connect()
    assert one.claim("a", "one", now=0, until=30)
    assert not other.claim("a", "other", now=29, until=59)
    assert other.claim("b", "other", now=29, until=59)
    assert other.claim("a", "other", now=30, until=60)
    assert not one.claim("a", "one", now=31, until=0)
    assert other.claim("a", "other", now=32, until=0)
    assert one.claim("a", "one", now=33, until=63)


def test_a_newer_format_is_refused(connect):
    outbox = connect()
    outbox.apply("a", Change(add=[replace(delivery(1), format=2)]))
    with pytest.raises(Incompatible, match="upgrade"):
        outbox.due("a", 100, 1)


@pytest.mark.parametrize(("commits", "waiting"), [(False, 0), (True, 1)])
def test_sqlite_joins_the_callers_transaction(tmp_path, commits, waiting):
    with closing(Database(tmp_path / "state.sqlite")) as db:
        outbox = SqliteOutbox(db)
        with suppress(KeyboardInterrupt), db.writing():
            enqueue(outbox, [Slack(name="a", url="http://127.0.0.1/")], [decision()], 0)
            if not commits:
                raise KeyboardInterrupt
        assert outbox.sizes("a").waiting == waiting


def test_a_store_that_cannot_be_used_is_unavailable(tmp_path):
    (tmp_path / "notes.txt").write_text("These are notes, not a database.")
    with pytest.raises(Unavailable, match="not a database"):
        SqliteOutbox(Database(tmp_path / "notes.txt"))
    with pytest.raises(Unavailable, match="refused"):
        RedisOutbox(redis.from_url(f"redis://127.0.0.1:{free_port()}"), "test").sizes("a")
