"""Whatever is stuck shows in `status`, the API, the home page and the metrics, and clears with its cause."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tdtstream.alerts.dispatcher import resend
from tdtstream.alerts.endpoints import Webhook
from tdtstream.alerts.health import Health, url_digest
from tdtstream.alerts.status import EndpointPublisher
from tdtstream.backends.databases import database_of, documents_of
from tdtstream.backends.monitor import Monitor
from tdtstream.core.errors import Unavailable
from tdtstream.core.feed import FeedHealth, FeedSettings
from tdtstream.database.deliveries import Delivery
from tdtstream.database.outbox import Outbox
from tdtstream.stores.feeds import FeedList
from tdtstream.stores.sqlite import health
from tdtstream.stores.sqlite.state_file import StateFile
from tests.alerts.receivers import SECRET, decision
from tests.servers import until
from tests.web.running import Desk, Subject, desk_on

HOOK = Webhook(name="hook", url="http://127.0.0.1/", secret=SECRET)


def kinds(desk):
    return [problem["kind"] for problem in desk.api("GET", "/status")["problem_details"]]


def metric(desk, kind):
    families = text_string_to_metric_families(desk.http.get("/metrics").text)
    samples = [one for family in families for one in family.samples if one.name == "tdtstream_problems"]
    return sum(one.value for one in samples if one.labels["kind"] == kind)


def assert_shown_everywhere(desk, kind, cause):
    until(
        lambda: cause in desk.http.get("/").text and metric(desk, kind), what="the home page and the metric"
    )
    assert kind in kinds(desk)
    status = json.loads(desk.run("status", "--json", status=1))
    (problem,) = [problem for problem in status["problem_details"] if problem["kind"] == kind]
    assert cause in problem["message"]
    assert timedelta(0) < datetime.now(UTC) - datetime.fromisoformat(problem["since"]) < timedelta(minutes=5)


def assert_clears(desk):
    until(lambda: not kinds(desk) and "caution" not in desk.http.get("/events").text, what="all to be well")
    time.sleep(1.5)  # `serve` rewrites its health file once a second
    assert "Nothing is wrong" in desk.run("status")


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["alone", pytest.param("cluster", marks=pytest.mark.servers)])
def test_a_failing_endpoint_and_a_broken_alerts_file(backend, request, tmp_path):
    story = Subject()
    with desk_on(backend, request, tmp_path) as desk:
        desk.register("e", story(0))
        assert kinds(desk) == []
        desk.every.answer = lambda body: 500
        desk.publish(story(1))
        good = (file := tmp_path / "alerts.toml").read_text()
        file.write_text("[endpoints")
        assert_shown_everywhere(desk, "endpoint_failing", "HTTP 500")
        desk.every.answer = lambda body: 204
        assert_shown_everywhere(desk, "alerts_file_unreadable", "is not TOML")
        assert desk.http.get("/healthz").is_success
        file.write_text(good)
        assert_clears(desk)


@pytest.mark.slow
def test_status_knows_from_another_process_that_serve_cannot_write(tmp_path):
    """A limit on file size is a full disk that only `serve` meets."""
    with Desk(tmp_path, None) as desk:
        desk.flags = ["--state", tmp_path / "tdtstream.db"]
        unlimited = resource.prlimit(desk.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(desk.process.pid, resource.RLIMIT_FSIZE, (8_192, unlimited[1]))
        until(lambda: kinds(desk), what="an idle desk to notice")
        time.sleep(1.5)
        assert_shown_everywhere(desk, "state_file_failing", "cannot be written")
        assert desk.http.get("/readyz").status_code == 503
        resource.prlimit(desk.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert_clears(desk)
        assert desk.kill(signal.SIGTERM) == 0
        assert not (tmp_path / "tdtstream.db-health").exists()


@pytest.fixture
def db(tmp_path):
    with closing(StateFile(tmp_path / "state.db")) as opened:
        yield opened


@pytest.fixture
def outbox(db):
    outbox = Outbox(database_of(db), "hook")
    EndpointPublisher([HOOK], outbox.database).publish()
    return outbox


@pytest.fixture
def problems(db, run):
    """Require `status` to show problems of just these kinds, and return what it printed."""

    def require(*expected):
        (status,) = run("status", "--json", "--state", db.path, status=int(bool(expected))).records
        assert [problem["kind"] for problem in status["problem_details"]] == list(expected)
        return "\n".join(status["problems"])

    return require


@pytest.fixture
def later(monkeypatch):
    """Move the clock forward."""
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def test_an_alert_is_overdue_only_after_it_was_due(outbox, problems, later):
    now = time.time()
    outbox.add([Delivery(decision=decision(), since=now - 86_400, due=now + 3_600)])
    later(3_630)
    problems()
    later(3_700)
    assert "Alerts waiting: 1" in problems("endpoint_overdue")


def test_one_failed_attempt_is_no_problem_but_an_alert_that_is_always_refused_is(outbox, problems):
    now = time.time()
    refused = Delivery(decision=decision(), since=now, due=now + 1, attempts=1, error="HTTP 413")
    outbox.add([refused])
    Health(failures=1, failing_since=now).save(outbox)
    problems()
    again = Delivery(decision=decision(), since=now, due=now + 200, attempts=9, error="HTTP 413")
    outbox.move([again], "waiting", now)
    Health().save(outbox)
    assert "HTTP 413" in problems("endpoint_failing")


def test_an_endpoint_is_disabled_until_it_is_enabled_or_has_a_new_url(db, outbox, problems):
    gone = Health(failures=1, gone=url_digest(HOOK), failing_since=time.time())
    gone.save(outbox)
    assert "410" in problems("endpoint_disabled")
    resend(outbox, time.time())
    problems()
    gone.save(outbox)
    moved = Webhook(name="hook", url="http://127.0.0.1/new", secret=SECRET)
    EndpointPublisher([moved], outbox.database).publish()
    problems()


def test_alerts_that_wait_for_a_removed_endpoint_are_a_loss(db, outbox, problems, run):
    outbox.add([Delivery(decision=decision(), since=0, due=0)])
    EndpointPublisher([], outbox.database).publish()
    assert "endpoint hook: 1" in problems("losses")
    run("losses", "dismiss", "--state", db.path)
    problems()


def test_many_failing_feeds_are_summed_up_and_dated_to_their_last_good_poll(db, problems):
    feeds, now = FeedList(documents_of(db)), datetime.now(UTC)
    failing = FeedHealth(
        next_poll=now, last_good_poll=datetime(2020, 1, 2, tzinfo=UTC), error="it answered 500"
    )
    for number in range(12):
        feeds.set_health(feeds.add(f"http://127.0.0.1/{number}", FeedSettings()), failing)
    lines = problems(*["feed_failing"] * 12).splitlines()
    assert (len(lines), "since 2020-01-02" in lines[0], "2 more" in lines[-1]) == (11, True, True)


def test_a_serve_that_was_killed_or_hangs_is_reported(db, problems, later):
    health.HealthFile(db).write([])
    problems()
    later(40)
    assert "stopped reporting" in problems("stage_stopped")


def test_a_serve_that_an_error_has_ended_is_reported(db, problems):
    with pytest.raises(Unavailable), Monitor(db).running():
        raise Unavailable("the feeds cannot be polled")
    assert "the feeds cannot be polled" in problems("stage_stopped")


def test_a_disk_that_refuses_even_the_health_file_is_reported(db, problems):
    file, unlimited = health.HealthFile(db), resource.getrlimit(resource.RLIMIT_FSIZE)
    file.write([])
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, unlimited[1]))
    try:
        file.write([])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    assert "cannot write to its disk" in problems("state_file_failing")
    file.write([])
    problems()


@pytest.mark.parametrize(
    ("total", "free", "low"), [(10**11, 10**8, True), (10**12, 10**9, False), (10**8, 10**7, False)]
)
def test_a_disk_is_nearly_full_by_both_bytes_and_share(problems, monkeypatch, total, free, low):
    usage = shutil.disk_usage(".")._replace(total=total, free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    problems(*["disk_nearly_full"] * low)


def test_a_locked_a_hung_and_a_deleted_state_file(db, later):
    monitor = Monitor(db)
    with closing(sqlite3.connect(db.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        (writer := threading.Thread(target=health.probe_write, args=[db])).start()
        until(lambda: db.open_write)
        assert monitor.why_unhealthy() is None
        later(15)
        assert "another process has locked it" in monitor.why_unhealthy()
    writer.join()
    assert monitor.why_unhealthy() is None
    with db.writing():
        later(200)
        assert "hangs in a write" in monitor.why_unhealthy()
    os.remove(db.path)  # noqa: PTH107
    assert "deleted or moved" in monitor.why_unhealthy()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_dead_thread_is_reported_to_other_processes(db, problems):
    monitor = Monitor(db)
    with monitor.running():
        threading.Thread(target=lambda: 1 / 0, name="alerts").start()
        until(lambda: health.HealthFile(db).read())
        assert "the thread alerts died of ZeroDivisionError" in problems("stage_stopped")
        assert monitor.why_unhealthy()
    problems()


def test_a_task_that_fails_for_an_outage_leaves_serve_live_but_one_that_hangs_does_not(db, later):
    monitor = Monitor(db)
    monitor.report("indexing", Unavailable("no answer"))
    assert monitor.status().problems == []
    later(10)
    assert "indexing is failing: no answer" in monitor.status().problems[0]
    assert monitor.why_unhealthy() is None
    monitor.report("indexing", None)
    assert monitor.status().problems == []
    later(1_000)
    assert "indexing hangs" in monitor.why_unhealthy()
