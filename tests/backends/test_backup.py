"""A backup moves a desk to a cluster and back, and the system goes on as if it had never moved."""

import gzip
from contextlib import ExitStack, closing
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from tdtstream.alerts.endpoints import Webhook
from tdtstream.backends import backup
from tdtstream.backends.clustered import Clustered
from tdtstream.backends.standalone import Standalone
from tdtstream.core.errors import BadInput
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.database import dumps
from tdtstream.database.people import People
from tdtstream.database.subscriptions import Subscription, Subscriptions
from tdtstream.desk import atom_secrets
from tdtstream.desk.desk import Desk
from tdtstream.stores import losses
from tests.alerts.receivers import SECRET, Receiver, endpoints_file
from tests.cluster.wire import empty_redis, fire, fire_event, init, other, run_through
from tests.servers import until

EARLY = [*map(other, range(120)), fire(1), fire(2), Story("fire-2", status="canceled", version=2)]
PROFILE = load_profile()


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver


@pytest.fixture
def desk(tmp_path, receiver):
    """Opens the back end of a state file, with one webhook."""
    with ExitStack() as opened:

        def desk(name, profile=PROFILE):
            hook = Webhook(name="hook", url=receiver.url, secret=SECRET, copies=True)
            return opened.enter_context(closing(Standalone(tmp_path / name, profile, [hook])))

        yield desk


@pytest.fixture
def first(desk, receiver, tmp_path):
    """A desk that has sent the alert for fire-1, and has that for fire-3 waiting. Its backup is made."""
    first = desk("first.db")
    first.registry.add(fire_event())
    first.publish(EARLY)
    with first.delivering():
        until(lambda: alerted(receiver) == ["fire-1"])
    first.publish([fire(3)])
    losses.note(first.documents, "stories", "a feed", 3, "a test")
    backup.back_up(first, tmp_path / "backup")
    return first


def alerted(receiver):
    return [each["story_id"] for each in receiver.decisions if each["decision"] == "YES"]


def contents(backend):
    with backend.database.snapshot():
        rows = {}
        for part in dumps.export(backend.database):
            rows.setdefault(part.table, set()).update(part.values)
    return rows, dict(backend.stage_states()), backend.registry.all(), backend.store.seq()


def test_a_desk_moves_to_a_running_cluster_and_back(first, desk, receiver, service, cluster, tmp_path):
    init(cluster, partitions=3)
    for worker in [service.worker(stage) for stage in ("ingest", "score", "develop", "discover", "archive")]:
        worker.ready()
    clustered = Clustered(cluster)
    assert backup.restore(clustered, tmp_path / "backup") == backup.Summary(1, 4)
    assert contents(clustered)[1:] == contents(first)[1:]
    assert [each.story.id for each in Desk(clustered).recent.search("Kestrel")] == ["fire-3", "fire-1"]

    service.worker("notify", "--alerts", endpoints_file(tmp_path, hook={"url": receiver.url, "copies": True}))
    later = [fire(1), replace(fire(2), version=1), fire(4)]
    run_through(cluster, later)
    until(lambda: alerted(receiver) == ["fire-1", "fire-3", "fire-4"])
    assert backup.back_up(clustered, tmp_path / "second") == backup.Summary(1, 5)

    last = desk("last.db")
    assert backup.restore(last, tmp_path / "second").exact
    first.publish(later)
    for backend in (first, last):
        assert backend.publish([fire(4), fire(5)]) == 1
    with last.delivering():
        until(lambda: "fire-5" in alerted(receiver))
    assert alerted(receiver) == ["fire-1", "fire-3", "fire-4", "fire-5"]

    def news(backend):
        filed = [each.decision for each in backend.archive.of("fire")]
        return [(each["id"], each["score"], each["development"], each["new"]) for each in filed]

    assert news(last) == news(first)
    assert last.storylines().keys() == first.storylines().keys()
    assert [loss.count for loss in losses.undismissed(last.documents)] == [3]


@pytest.mark.parametrize("step", ["put_pages", "restore_event", "adopt"])
@pytest.mark.parametrize("where", ["file", pytest.param("cluster", marks=pytest.mark.servers)])
def test_a_restore_that_is_killed_can_be_run_again(first, desk, tmp_path, monkeypatch, request, where, step):
    if where == "cluster":
        init(cluster := request.getfixturevalue("cluster"))
    target = Clustered(cluster) if where == "cluster" else desk("target.db")

    with monkeypatch.context() as patched:
        patched.setattr(target.store, step, Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            backup.restore(target, tmp_path / "backup")
    for _ in range(2):
        assert backup.restore(target, tmp_path / "backup").exact
        assert contents(target) == contents(first)
    assert target.store.lives(["fire-2"])["fire-2"].status == "canceled"


def test_a_backup_is_of_one_moment(first, desk, tmp_path, monkeypatch):
    before, writer = contents(first), desk("first.db")
    monkeypatch.setattr(first, "catch_up", lambda: writer.publish([fire(7)]) * [])
    backup.back_up(first, tmp_path / "backup")
    backup.restore(target := desk("target.db"), tmp_path / "backup")
    assert contents(target) == before != contents(first)


def test_a_system_in_use_keeps_its_own_and_gains_the_rest(first, desk, tmp_path):
    target = desk("target.db")
    target.registry.add(fire_event("own"))
    target.publish([*map(other, range(500, 700)), fire(9)])
    backup.restore(target, tmp_path / "backup")
    assert {each.story.id for each in Desk(target).recent.search("Kestrel")} == {"fire-1", "fire-3", "fire-9"}
    assert [len(target.archive.of(event)) for event in ("own", "fire")] == [1, 3]


@pytest.mark.parametrize("where", ["file", pytest.param("cluster", marks=pytest.mark.servers)])
def test_a_younger_system_in_use_still_corrects_the_restored_matches(first, desk, tmp_path, request, where):
    if where == "cluster":
        init(cluster := request.getfixturevalue("cluster"))
    target = Clustered(cluster) if where == "cluster" else desk("target.db")
    target.warm([other(999)])
    backup.restore(target, tmp_path / "backup")
    target.warm([Story("fire-1", status="canceled")])
    assert target.store.seq() == first.store.seq() + 1
    assert Desk(target).matches.of_stories("fire", ["fire-1"])["fire-1"].withdrawn


def test_a_restore_does_not_undo_a_retraction_that_the_system_has_had(first, desk, tmp_path):
    target = desk("target.db")
    target.publish([Story("fire-1", status="canceled")])
    backup.restore(target, tmp_path / "backup")
    assert "fire-1" not in {each.story_id for each in Desk(target).matches.every("fire") if each.standing}
    assert "fire-1" not in {each.story.id for each in Desk(target).recent.search("Kestrel")}


def test_a_recovery_gives_out_no_seq_that_a_backup_brought(first, cluster, cli, tmp_path):
    init(cluster)
    backup.restore(Clustered(cluster), tmp_path / "backup")
    empty_redis(cluster)
    cli("init", "--recover")
    assert cluster.store.seq() == first.store.seq()


def test_a_restore_brings_back_no_subscription_or_address_that_was_ended(first, tmp_path):
    person, stored = People(first.database).add("ann@example.org", "admin"), Subscriptions(first.database)
    stored.add(subscription := Subscription(person.id, "fire", "", "new"))
    atom_secrets.secret_of(first.documents, person.id, "fire")
    backup.back_up(first, tmp_path / "backup")
    stored.remove([subscription])
    atom_secrets.revoke(first.documents, person.id, "fire")
    backup.restore(first, tmp_path / "backup")
    assert (stored.of_person(person.id), atom_secrets.every(first.documents)) == ([], [])


def test_a_backup_cannot_overwrite_the_state_file(first):
    with pytest.raises(BadInput, match="the state file itself"):
        backup.back_up(first, first.db.path)


def test_a_backup_moves_to_another_analyser(first, desk, tmp_path):
    target = desk("target.db", replace(PROFILE, analyser=replace(PROFILE.analyser, pairs=True)))
    assert not backup.restore(target, tmp_path / "backup").exact
    assert (target.publish([fire(1), fire(4)]), target.archive.of("fire")[0].decision["seq"]) == (1, 125)
    assert Desk(target).near_misses(target.registry.get("fire"), 5) == []


@pytest.mark.parametrize("step", ["put_pages", "restore_event"])
def test_a_killed_move_to_another_analyser_still_brings_the_old_ids(first, desk, tmp_path, monkeypatch, step):
    monkeypatch.setattr(backup.cuts, "SIZE", 10)
    backup.back_up(first, tmp_path / "backup")
    target = desk("target.db", replace(PROFILE, analyser=replace(PROFILE.analyser, pairs=True)))
    with monkeypatch.context() as patched:
        patched.setattr(target.store, step, Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            backup.restore(target, tmp_path / "backup")
    backup.restore(target, tmp_path / "backup")
    assert target.publish([other(0)]) == 1, "a repeat is dropped"


def test_a_damaged_backup_changes_nothing(first, desk, tmp_path):
    whole, target = (tmp_path / "backup").read_bytes(), desk("target.db")
    for damaged in (whole[:-20], gzip.compress(gzip.decompress(whole)[:-5_000])):
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(BadInput, match="not a whole file"):
            backup.restore(target, tmp_path / "damaged")
    assert (target.registry.all(), dumps.has_stories(target.database)) == ([], False)
