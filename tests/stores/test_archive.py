"""What every archive must do."""

import uuid

import pytest

from tdtstream.stores.archive import RETRACTIONS, Bounds, worth_filing
from tdtstream.stores.redis.archive import RedisArchive
from tdtstream.stores.redis.store import RedisStore
from tdtstream.stores.sqlite.archive import SqliteArchive
from tdtstream.stores.sqlite.database import Database
from tests.alerts.receivers import decision, retraction, stories


@pytest.fixture(params=["sqlite", pytest.param("redis", marks=pytest.mark.servers)])
def make(request, tmp_path):
    if request.param == "sqlite":
        return lambda **bounds: SqliteArchive(Database(tmp_path / "state.db"), Bounds(**bounds))
    store = RedisStore(
        request.getfixturevalue("servers").env["TDTSTREAM_REDIS"], uuid.uuid4().hex, "analyser"
    )
    store.create()
    return lambda **bounds: RedisArchive(store.scripts, Bounds(**bounds))


def seqs(archive, event="flood"):
    return [filed.decision["seq"] for filed in archive.of(event)]


def test_each_match_is_filed_once_and_a_developed_one_takes_its_place(make):
    archive = make()
    archive.add([*stories(2), decision("s3", seq=3, decision="NO"), *stories(2)])
    first = archive.of("flood")[-1]
    archive.add([developed := first.decision | {"development": "d", "new": True}, *stories(1)])
    assert (seqs(archive), archive.of("flood")[-1]) == ([2, 1], (first.number, developed))


def test_an_event_keeps_its_latest_decisions_and_takes_none_from_another(make):
    archive = make(per_event=3)
    archive.add([decision("other", "fire"), *stories(5)])
    assert (seqs(archive), seqs(archive, "fire")) == ([5, 4, 3], [1])


def test_past_the_bound_in_bytes_the_oldest_go(make):
    (row,) = worth_filing(stories(1, first=10))
    archive = make(total_bytes=20 * len(row.packed))
    for one in stories(60, first=10):
        archive.add([one])
    kept = seqs(archive)
    assert 5 <= len(kept) <= 20
    assert kept == list(range(69, 69 - len(kept), -1))


def test_a_retraction_that_goes_takes_the_matches_that_it_overtook(make):
    archive = make(per_event=2)
    archive.add([*stories(2), retraction("s1", 3), retraction("x", 4), retraction("y", 5)])
    assert (seqs(archive), seqs(archive, RETRACTIONS)) == ([2], [5, 4])


def test_an_enormous_title_that_matches_many_events_empties_no_archive(make):
    archive = make(total_bytes=2**20)
    archive.add(stories(3))
    archive.add(decision("huge", f"event{number}", 4, title="word " * 700_000) for number in range(40))
    assert (seqs(archive), seqs(archive, "event0")) == ([3, 2, 1], [4])
