"""`serve --events` starts each event at the moment that `track` would, however its examples arrive."""

import json
import subprocess
import time
from contextlib import closing
from email.utils import formatdate
from itertools import count

import pytest

from tdtstream.backends.standalone import Standalone
from tdtstream.cli.serve_inputs import StoryInputs
from tdtstream.core.errors import Unavailable
from tdtstream.core.profile import load_profile
from tdtstream.desk.desk import Desk as EmbeddedDesk
from tdtstream.reading import event_from, stories_from_bytes
from tdtstream.stores import losses
from tests.commands import BIN
from tests.feeds.news_site import Site, item, rss
from tests.kit import filler
from tests.servers import until
from tests.web.running import Desk, Subject, desk_on


def saved(path, *records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def named(subject, example):
    return {"id": subject.name, "examples": [example]}


def matched(desk, subject, expected):
    return [(one["story_id"], one["kind"]) for one in desk.decisions(subject.name, expected)]


def test_examples_from_the_archive_the_file_a_request_and_a_form(backend, request, tmp_path):
    warmed, filed, posted, uploaded, absent = subjects = [Subject() for _ in range(5)]
    archive = saved(tmp_path / "archive.jsonl", *filler(120), warmed(0), warmed(1))
    live = saved(tmp_path / "live.jsonl", warmed(2), filed(1), filed(0), filed(2), warmed(3))
    events = saved(tmp_path / "events.jsonl", *(named(each, each(0)["id"]) for each in subjects))
    flags = [live, "--warm", archive, "--events", events]
    tracked = subprocess.run([BIN / "tdtstream", "track", *flags], capture_output=True, text=True).stdout
    expected = [(one["story_id"], one["score"]) for one in map(json.loads, tracked.splitlines())]
    assert [story_id for story_id, _ in expected] == [warmed(2)["id"], filed(2)["id"], warmed(3)["id"]]
    with desk_on(backend, request, tmp_path, *flags) as desk:
        until(lambda: "stories read: 5" in desk.log.read_text())
        served = desk.decisions(warmed.name, 2) + desk.decisions(filed.name, 1)
        assert sorted((one["story_id"], one["score"]) for one in served) == sorted(expected)

        desk.api("POST", "/stories", 202, json=[posted(1), posted(0), posted(2)])
        assert matched(desk, posted, 1) == [(posted(2)["id"], "live")]
        upload = saved(tmp_path / "upload.jsonl", uploaded(1), uploaded(0), uploaded(2))
        assert (
            "found=3" in desk.http.post("/stories", files={"file": upload.read_bytes()}).headers["location"]
        )
        assert matched(desk, uploaded, 1) == [(uploaded(2)["id"], "live")]

        home = desk.http.get("/events").text
        assert (absent(0)["id"] in home, posted(0)["id"] in home) == (True, False)
        assert f"no recent story has the id {absent(0)['id']!r}" in desk.log.read_text()

        late = [absent(1), absent(0), absent(2)]
        if backend == "cluster":  # from another process, as the feeds worker's stories are
            desk.run("publish", saved(tmp_path / "late.jsonl", *late), "--wait")
        else:
            desk.publish(*late)
        until(lambda: desk.api("GET", "/events")["total"] == 5)
        assert [story_id for story_id, _ in matched(desk, absent, 1)] == [absent(2)["id"]]


@pytest.mark.slow
def test_the_first_poll_waits_for_the_events_and_the_file(tmp_path):
    pasted, filed, polled, others = Subject(), Subject(), Subject(), [Subject() for _ in range(50)]
    events = saved(
        tmp_path / "events.jsonl",
        *(named(each, each(0)) for each in [*others, pasted]),
        named(filed, filed(0)["id"]),
        named(polled, f"127.0.0.1/{polled(0)['id']}"),
    )
    stories = saved(tmp_path / "stories.jsonl", *filler(1_000), filed(0))
    with Site() as site:
        newest_first = [polled(2), polled(0), polled(1), filed(1), pasted(1)]
        dates = (f"<pubDate>{formatdate(time.time() - 60 * age)}</pubDate>" for age in count())
        feed = site.serve("/rss", rss(*(item(each) + next(dates) for each in newest_first)))
        with Desk(tmp_path, None, stories, "--feed", feed, "--events", events) as desk:
            for subject, number in (pasted, 1), (filed, 1), (polled, 2):
                assert matched(desk, subject, 1) == [(f"127.0.0.1/{subject(number)['id']}", "live")]


@pytest.fixture
def embedded(tmp_path):
    with closing(Standalone(tmp_path / "desk.db", load_profile())) as backend:
        yield EmbeddedDesk(backend)


def read(*records):
    return list(stories_from_bytes(json.dumps(records).encode()))


def test_an_outage_at_the_example_does_not_lose_the_event(embedded, story, monkeypatch):
    def fail(*_):
        raise Unavailable("the disk is full")

    embedded.pending.add([event_from(named(story, story(0)["id"]))])
    stories = read(*filler(120), story(0), story(1))
    with monkeypatch.context() as patch:
        patch.setattr(embedded.backend, "publish", fail)
        with pytest.raises(Unavailable):
            embedded.pending.publish(stories)
    embedded.pending.publish(stories)
    assert [(one["story_id"], one["kind"]) for _, one in embedded.archive.of(story.name)] == [
        (story(1)["id"], "live")
    ]


def test_an_event_that_cannot_start_is_a_loss(embedded, story):
    embedded.pending.add([event_from(named(story, story(0)["id"]))])
    embedded.pending.publish(read(story(0, status="canceled")))
    (loss,) = losses.undismissed(embedded.backend.documents)
    assert (loss.kind, "canceled" in loss.why, embedded.pending.report()) == ("events", True, [])


def test_a_restart_reads_only_what_was_added_to_a_file(embedded, story, tmp_path):
    versions = [story(1), story(1, title="Corrected")]
    for records, seq in (versions, 2), (versions, 2), ([*versions, story(2)], 3), ([story(3), story(4)], 5):
        StoryInputs(embedded, None).read([str(saved(tmp_path / "live.jsonl", *records))])
        assert embedded.store.seq() == seq


def test_standard_input_is_read_whole_at_each_start(embedded, story, tmp_path, monkeypatch):
    for day in range(2):
        with saved(tmp_path / "day.jsonl", story(2 * day), story(2 * day + 1)).open() as stdin:
            monkeypatch.setattr("sys.stdin", stdin)
            StoryInputs(embedded, None).read(["-"])
    assert embedded.store.seq() == 4
