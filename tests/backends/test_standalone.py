"""`tdtstream serve` with no Kafka and no Redis."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tdtstream import Tracker
from tdtstream.core.profile import load_profile
from tests.alerts.receivers import SECRET, Receiver
from tests.commands import BIN
from tests.feeds.news_site import Site, rss
from tests.kit import filler
from tests.servers import until
from tests.web.running import Desk

pytestmark = pytest.mark.slow


def test_a_kill_loses_nothing_acknowledged_and_changes_no_score(tmp_path, story):
    before, after = [*filler(120), story(0)], [story(1), *filler(100, 500), story(2)]
    with Desk(tmp_path, None) as desk:
        desk.publish(*before)
        desk.register("e", story(0)["id"])
        desk.api("POST", "/stories", 202, json=after[:50])
    with Desk(tmp_path, None, installed=True) as desk:
        desk.publish(*after)
        found = desk.decisions("e", 2)
        assert desk.kill(signal.SIGTERM) == 0
    tracker = Tracker()
    tracker.process(before)
    tracker.add_event({"id": "e", "examples": [story(0)["id"]]})
    unstamped = {"arrived_at": None, "decided_at": None, "current": None}
    expected = tracker.process(after, developments=True)
    assert [one | unstamped for one in found] == [one | unstamped for one in expected]
    assert {path.name for path in tmp_path.glob("*.db*") if path.stat().st_size} == {"tdtstream.db"}


def test_another_analyser_is_refused_until_the_file_is_moved_to_it(tmp_path, story):
    (tmp_path / "stories.jsonl").write_text("\n".join(map(json.dumps, [*filler(60), story(0), story(1)])))
    (tmp_path / "events.jsonl").write_text(json.dumps({"id": "e", "examples": [story(0)["id"]]}))
    (tmp_path / "pairs.toml").write_text(
        load_profile().to_toml().replace("[analyser]", "[analyser]\npairs = true")
    )
    with Desk(tmp_path, None, "stories.jsonl", "--events", "events.jsonl") as desk:
        until(lambda: "stories read: 62" in desk.log.read_text())
    refused = subprocess.run(
        [BIN / "tdtstream", "serve", "--port=0", "--profile=pairs.toml"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (refused.returncode, "--reanalyse" in refused.stderr) == (1, True)
    with Desk(tmp_path, None, "--profile=pairs.toml", "--reanalyse") as desk:
        desk.publish(story(2))
        assert [one["story_id"] for one in desk.decisions("e", 2)] == [story(1)["id"], story(2)["id"]]


def test_a_token_guards_pages_and_api(tmp_path):
    with Desk(tmp_path, None, "--token", "sesame") as desk:
        desk.api("GET", "/events", 401)
        desk.api("GET", "/events", 401, headers={"authorization": "Bearer guess"})
        assert desk.api("GET", "/events", headers={"authorization": "Bearer sesame"})["total"] == 0
        assert desk.http.get("/stories").headers["location"].startswith("/sign-in")
        assert desk.http.post("/sign-in", data={"token": "guess"}).status_code == 403
        signed_in = desk.http.post("/sign-in", data={"token": "sesame", "back": "//other.example/"})
        assert signed_in.headers["location"] == "/"
        assert desk.http.get("/stories").status_code == 200


def test_any_other_address_needs_a_token(tmp_path):
    command = [BIN / "tdtstream", "serve", "--port=0", "--host=0.0.0.0"]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (refused.returncode, "TDTSTREAM_TOKEN" in refused.stderr) == (1, True)


def test_the_demo_opens_on_the_fictional_wire(tmp_path):
    with Desk(tmp_path, None, "--web", command="demo") as desk:
        assert "Port Selwick grain fire" in desk.http.get("/").text
        assert desk.decisions("selwick-fire", 2)[1]["copy_of"] == "demo-18"


def test_a_feed_reaches_a_webhook_once_across_a_kill(tmp_path, story):
    def feed(*numbers):
        items = ("<guid>{id}</guid><title>{title}</title><description>{text}</description>" for _ in numbers)
        return site.serve(
            "/rss", rss(*(item.format(**story(n)) for item, n in zip(items, numbers, strict=True)))
        )

    with Site() as site, closing(Receiver()) as receiver:
        (tmp_path / "alerts.toml").write_text(
            f'[endpoints.hook]\ntype = "webhook"\nurl = "{receiver.url}"\nsecret = "{SECRET}"\n'
        )
        flags = ("--feed", feed(), "--feed-interval", 1, "--alerts", "alerts.toml")
        with Desk(tmp_path, None, *flags) as desk:
            desk.register("e", story(0))
            feed(1)
            until(lambda: receiver.accepted)
        feed(2, 1)
        with Desk(tmp_path, None, *flags) as desk:
            until(lambda: len({headers["webhook-id"] for headers, *_ in receiver.accepted}) == 2)
            filed = desk.decisions("e", 2)
    assert [one["story_id"] for one in filed] == [f"127.0.0.1/{story(n)['id']}" for n in (1, 2)]
    assert {headers["webhook-id"] for headers, *_ in receiver.accepted} == {one["id"] for one in filed}


def test_an_event_that_was_removed_is_not_brought_back_by_its_file(tmp_path, story):
    (tmp_path / "events.jsonl").write_text(
        "\n".join(json.dumps({"id": name, "examples": [story(0)]}) for name in "ab")
    )
    with Desk(tmp_path, None, "--events", "events.jsonl") as desk:
        until(lambda: desk.api("GET", "/events")["total"] == 2)
        desk.api("DELETE", "/events/a", 204)
    with Desk(tmp_path, None, "--events", "events.jsonl") as desk:
        until(lambda: "stays so" in desk.log.read_text())
        assert [event["id"] for event in desk.api("GET", "/events")["events"]] == ["b"]


FULL = "CREATE TRIGGER full BEFORE INSERT ON documents BEGIN SELECT RAISE(FAIL, 'disk full'); END"


@pytest.mark.parametrize(
    ("fault", "remedy"), [(FULL, "DROP TRIGGER full"), ("BEGIN IMMEDIATE", "COMMIT")], ids=["full", "locked"]
)
def test_a_desk_that_cannot_write_is_unhealthy_and_its_input_waits(tmp_path, story, fault, remedy):
    """A write waits a minute for a lock before it fails."""
    os.mkfifo(pipe := tmp_path / "wire")
    writing = os.open(pipe, os.O_RDWR)
    with pipe.open() as stdin, Desk(tmp_path, None, "-", installed=True, stdin=stdin) as desk:
        with closing(sqlite3.connect(tmp_path / "tdtstream.db", isolation_level=None)) as sql:
            sql.execute(fault)
            os.write(writing, json.dumps(story(0)).encode() + b"\n")
            until(lambda: "the input waits" in desk.log.read_text(), 200)
            assert desk.http.get("/healthz").status_code == 503
            sql.execute(remedy)
        until(lambda: desk.api("GET", "/stories")["total"] == 1 and desk.http.get("/healthz").is_success)
    os.close(writing)
