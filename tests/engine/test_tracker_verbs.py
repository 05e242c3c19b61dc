"""A Tracker answers as the desk does, and asking it changes no decision."""

import gc
import subprocess
import sys
import tempfile
from contextlib import closing

import pandas
import pytest

from tdtstream import TdtError, Tracker
from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import load_profile
from tdtstream.desk.desk import Desk
from tdtstream.desk.records import current_match
from tdtstream.embedded import journal
from tdtstream.reading import event_from, story_from
from tdtstream.stores.base import Limits
from tests.kit import FIRE, FOLLOW_UP, UNRELATED, filler

EVENTS = [{"id": "fire", "examples": [FIRE], "tags": ["port"]}, {"id": "chess", "query": "chess"}]
ARREST = {
    "id": "arrest",
    "title": "Manager arrested over Selwick grain terminal fire",
    "text": "Police arrested the manager of the Norrow terminal in Port Selwick. Its wheat silo alarms were off.",
    "source": "Evening Post",
}
WIRE = [
    story | {"published": f"2021-05-0{day}T08:00:00Z"}
    for day, story in enumerate(
        [
            FOLLOW_UP,
            FOLLOW_UP | {"id": "copy", "source": "Bay Herald"},
            UNRELATED,
            ARREST,
            {"id": "hoax", "title": "Chess banned in schools"},
            {"id": "hoax", "status": "canceled"},
            UNRELATED | {"title": "Teenager loses chess title"},
        ],
        1,
    )
]


def tracking(stories=WIRE, **options):
    tracker = Tracker()
    tracker.warm(filler(150))
    for event in EVENTS:
        tracker.add_event(event)
    tracker.process(stories, **options)
    return tracker


def ids(rows, field="story_id"):
    return [row[field] for row in rows]


@pytest.fixture(scope="module")
def read_only():
    return tracking()


def test_matches_are_those_of_the_desk_however_they_were_asked_for(read_only, tmp_path):
    with closing(Standalone(tmp_path / "desk.db", load_profile("default"))) as backend:
        backend.warm([*map(story_from, filler(150))])
        desk = Desk(backend)
        for event in EVENTS:
            desk.register(event_from(event))
        backend.publish([*map(story_from, WIRE)])
        filed = [current_match(match) for event in EVENTS for match in desk.matches.every(event["id"])]
    expected = [
        each | {"arrived_at": None, "decided_at": None} for each in sorted(filed, key=lambda m: m["seq"])
    ]
    assert ids(expected) == ["follow-up", "copy", "arrest", "hoax", "chess"]
    assert read_only.matches() == expected

    asked, plain = tracking([]), tracking([])
    for story in WIRE:
        assert asked.process([story], developments=True) == plain.process([story], developments=True)
        asked.matches()
    assert asked.matches() == expected
    asked.save(tmp_path / "saved")
    assert Tracker.load(tmp_path / "saved").matches() == expected


def test_each_answer_goes_into_a_dataframe(read_only):
    matches = pandas.DataFrame(read_only.matches("chess")).set_index("story_id")
    assert (matches.withdrawn["hoax"], matches.corrected["chess"]) == (True, True)
    assert ids(read_only.matches("chess", standing=True), "title") == ["Teenager loses chess title"]
    assert list(pandas.DataFrame(read_only.developments(since="2021-05-04")).story_id)[:1] == ["arrest"]
    briefing = pandas.DataFrame(read_only.briefing(first="2021-05-01", last="2021-05-09"))
    assert {"arrest", "chess"} <= set(briefing.story_id) <= {"follow-up", "arrest", "chess"}
    assert ARREST["title"] in read_only.briefing(tag="port", last="2021-05-07", format="markdown")
    assert list(pandas.DataFrame(read_only.search("Selwick -police")).id) == ["copy", "follow-up"]
    assert ids(read_only.search("Selwick", until="2021-05-01"), "id") == ["follow-up"]
    levels = pandas.DataFrame(read_only.preview({"query": "Selwick"})["levels"])
    assert list(levels.matches) == [3] * 9
    assert read_only.preview("fire", exclude="police")["levels"][4]["matches"] == 2
    breaking = pandas.DataFrame(read_only.breaking())
    (fire,) = breaking[breaking.title.str.contains("Selwick")].itertuples()
    assert (fire.stories, ids(fire.followed_by, "id")) == (3, ["fire"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda tracker: tracker.matches("nobody"), "nobody"),
        (lambda tracker: tracker.search("(dam"), "character 1"),
        (lambda tracker: tracker.briefing(format="pdf"), "pdf"),
        (lambda tracker: tracker.update_event("fire", sensitivty=7), "sensitivty"),
        (lambda tracker: tracker.update_event("fire", sensitivity=70), "sensitivity"),
        (lambda tracker: tracker.update_event("chess", query=None), "needs an example or a query"),
    ],
    ids=range(6),
)
def test_a_mistake_gets_its_cause(read_only, call, cause):
    with pytest.raises(TdtError, match=cause):
        call(read_only)


def test_changing_an_event_and_deciding_again(tmp_path):
    tracker = tracking()
    tracker.update_event("fire", exclude="police")
    planned = tracker.redecide("fire", dry_run=True)
    assert (ids(planned), ids(planned, "change")) == (["arrest"], ["removed"])
    assert "arrest" in ids(tracker.matches("fire"))
    assert tracker.redecide("fire") == planned
    tracker.feedback("fire", "follow-up", False)
    assert ids(tracker.matches("fire"), "verdict") == [False, False]
    tracker.save(tmp_path / "saved")
    assert Tracker.load(tmp_path / "saved").matches() == tracker.matches()

    tracker.undo_feedback("fire")
    tracker.update_event("fire", exclude=None)
    assert ids(tracker.redecide("fire"), "change") == ["added"]
    assert ids(tracker.matches("fire", standing=True)) == ["follow-up", "copy", "arrest"]
    tracker.add_example("fire", "arrest")
    tracker.remove_example("fire", "fire")
    assert ids(tracker.events()[1]["examples"], "id") == ["arrest"]

    tracker.remove_event("fire")
    tracker.add_event({"id": "fire", "query": "police"})
    assert tracker.matches("fire") == []
    tracker.backfill("fire")
    assert ids(tracker.matches("fire")) == ["arrest"]
    tracker.remove_event("fire")
    assert tracker.matches(tracker.follow("copy", "Port fire")) == tracker.matches("port-fire")


def test_memory_and_the_temporary_file_are_bounded(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(journal, "MAX_BYTES", 10_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tracker = Tracker()
    tracker._store.limits = Limits(recent_stories=20)
    tracker.add_event({"id": "all", "query": "bulletin"})
    for number, story in enumerate(filler(60), 1):
        tracker.process([story | {"title": "Bulletin"}])[0].clear()
        if number % 30 == 0:
            kept = ids(tracker.matches())
            assert 5 < len(kept) < 20
            assert kept == [f"filler-{at}" for at in range(number - len(kept), number)]
    assert (len(tracker.search()), len(list(tmp_path.iterdir()))) == (20, 1)
    assert "oldest matches are forgotten" in caplog.text
    del tracker
    gc.collect()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_deciding_loads_no_database():
    script = """
import sys, tdtstream
tracker = tdtstream.Tracker()
tracker.add_event({"id": "dam", "query": "dam"})
assert tracker.process([{"id": "1", "title": "Dam bursts"}]) and "sqlalchemy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
