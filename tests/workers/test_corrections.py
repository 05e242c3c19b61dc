"""A correction comes for each match that was published, and for no other, however a batch fails."""

import pytest
from kafka.errors import KafkaError
from msgspec.structs import replace

from tdtstream.core.errors import Unavailable
from tdtstream_workers.ingest import IngestStage
from tdtstream_workers.match_journal import MatchJournal
from tdtstream_workers.score import ScoreStage
from tdtstream_workers.session import Session
from tests.cluster.wire import decisions, fire, fire_event, init, other, run_through
from tests.workers.test_state import running

CORRECTED = replace(other(99), id="fire-1")


@pytest.fixture
def ingesting(cluster):
    init(cluster)
    with running(IngestStage(cluster, {})):
        cluster.publish(map(other, range(60)))
        cluster.registry.add(fire_event())
        yield


def kinds(cluster):
    return [one["kind"] for one in decisions(cluster)]


def test_a_match_in_a_failed_batch_is_not_corrected(cluster, ingesting, monkeypatch):
    commit, failed = Session.commit, []

    def pause_the_event_and_fail_once(session, polled, messages, *rest):
        if not failed and any(each.topic == cluster.settings.topic("decisions") for each in messages):
            failed.append(cluster.registry.update("fire", {"paused": True}))
            raise KafkaError("as when the worker has been fenced")
        return commit(session, polled, messages, *rest)

    monkeypatch.setattr(Session, "commit", pause_the_event_and_fail_once)
    with running(ScoreStage(cluster, everything=False)):
        run_through(cluster, [fire(1)])
        run_through(cluster, [CORRECTED])
    assert (len(failed), kinds(cluster)) == (1, [])


def test_a_match_is_corrected_though_its_scorer_ended_before_it_told_redis(cluster, ingesting, monkeypatch):
    begin = MatchJournal.begin

    def fail_after_a_match(journal):
        if journal.records.values:
            raise Unavailable("as if the worker had been killed")
        begin(journal)

    with monkeypatch.context() as patch:
        patch.setattr(MatchJournal, "begin", fail_after_a_match)
        with running(ScoreStage(cluster, everything=False)):
            run_through(cluster, [fire(1)])
    assert cluster.store.matches(["fire-1"]) == [{}]
    with running(ScoreStage(cluster, everything=False)):
        run_through(cluster, [CORRECTED, fire(2), replace(other(98), id="fire-2")])
    assert kinds(cluster) == ["live", "correction", "live", "correction"]
