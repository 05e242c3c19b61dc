"""A story's latest version rules, long after the stream has stopped counting and retaining that story."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from tdtstream import Tracker
from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.database.recall import filed_matches
from tdtstream.stores import losses
from tdtstream.stores.base import Arrival, Limits
from tdtstream.stores.pages import TABLES
from tdtstream.stores.redis.keys import key_name
from tests.cluster.wire import decisions, empty_redis, fire, fire_event, init, other, run_through
from tests.servers import until

MATCHES = [replace(fire(number), version=2) for number in range(1, 6)]
EARLY = [*map(other, range(120)), *MATCHES, Story("fire-2", status="canceled", version=3)]
LATE = [
    replace(other(900), id="fire-1"),
    MATCHES[1],
    replace(MATCHES[2], title="Kestrel terminal may be burning", version=1),
    MATCHES[3],
    Story("fire-5", status="canceled"),
]
EXPECTED = [("fire-1", "correction"), ("fire-5", "retraction")]


def pass_by(store, count):
    """Admit stories that cost as little as a story can."""
    for start in range(0, count, 10_000):
        ids = range(start, min(start + 10_000, count))
        store.admit([Arrival(Story(f"tiny-{at}", "."), b"", b"", b"", [], "", None) for at in ids])


def kinds(decided):
    return [(each["story_id"], each["kind"]) for each in decided]


@pytest.fixture
def backend(tmp_path):
    with closing(Standalone(tmp_path / "desk.db", load_profile())) as backend:
        backend.registry.add(fire_event())
        backend.publish(EARLY)
        yield backend


def filed_after(backend, stories):
    last = backend.archive.last()
    backend.publish(stories)
    return kinds(each.decision for each in backend.archive.after(last, 100))


def test_a_tracker_under_default_limits(tmp_path):
    tracker = Tracker()
    tracker.add_event(fire_event())
    assert len(tracker.process(EARLY)) == 6
    pass_by(tracker._store, 130_000)
    tracker.save(tmp_path / "tracker")
    assert kinds(Tracker.load(tmp_path / "tracker").process(LATE)) == EXPECTED


def test_serve_under_default_limits(backend):
    pass_by(backend.store, 130_000)
    assert filed_after(backend, LATE) == EXPECTED


def test_serve_asks_its_database_about_a_match_that_the_store_has_forgotten(backend):
    with backend.db.writing() as sql:
        sql.execute("DELETE FROM lives_pages")
        sql.execute("DELETE FROM matches_pages")
    assert filed_after(backend, LATE) == EXPECTED


def test_a_match_that_does_not_fit_is_a_loss(backend):
    backend.store.limits = Limits(match_bytes=50)
    backend.publish([fire(6)])
    assert [(loss.kind, loss.count) for loss in losses.undismissed(backend.documents)] == [
        ("remembered matches", 4)
    ]


def test_a_matchs_text_stays_and_a_cut_by_size_is_a_loss(backend):
    backend.retention.change(gigabytes=1e-6)
    backend.retention.keep_up(backend._clock().timestamp() + 100, backend.documents)
    assert [(loss.where, loss.count) for loss in losses.undismissed(backend.documents)] == [("search", 120)]
    assert (backend.archive.story("other-1"), backend.archive.story("fire-1").story) == (
        None,
        backend.store.find("fire-1").arrival.story,
    )
    backend.archive.forget("fire")
    backend.retention.apply(backend._clock().timestamp() + 31 * 86_400)
    assert backend.archive.story("fire-1") is None


def test_ingest_and_score_alone_also_after_redis_is_emptied(service, cluster):
    init(cluster)
    cluster.registry.add(fire_event())
    for stage in ("ingest", "score"):
        service.worker(stage)
    run_through(cluster, [*EARLY, *map(other, range(200, 240))])
    empty_redis(cluster)
    cluster.store.limits = Limits(recent_stories=20)
    init(cluster, recover=True)
    assert cluster.store.find("fire-1") is None
    pass_by(cluster.store, 130_000)
    run_through(cluster, LATE)
    assert kinds(decisions(cluster)[6:]) == EXPECTED


def test_a_cluster_corrects_a_match_that_only_its_database_remembers(service, cluster):
    init(cluster)
    cluster.registry.add(fire_event())
    for stage in ("ingest", "score", "develop", "archive"):
        service.worker(stage)
    run_through(cluster, EARLY)
    until(lambda: filed_matches(cluster.database, ["fire-5"]))
    cluster.store.scripts.client.delete(
        *(key_name(cluster.settings.namespace, f"pages:{name}") for name in TABLES)
    )
    run_through(cluster, [replace(fire(3), title="Kestrel terminal still burns"), LATE[0]])
    until(lambda: len(decisions(cluster)) > 7)
    assert kinds(decisions(cluster)[6:]) == [("fire-3", "live"), ("fire-1", "correction")]
