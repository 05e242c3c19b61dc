"""The queries behind the API's cursors and its stream of verdicts, on both databases."""

from tdtstream.core.definition import Definition
from tdtstream.core.event import Settings
from tdtstream.database import verdict_log
from tdtstream.database.archive import Archive
from tdtstream.database.matches import Matches
from tdtstream.stores.memory import MemoryStore
from tests.database.test_archive import START, match, version


def test_pages_of_one_row_miss_none_of_those_that_tie(database):
    stories = [version(story_id, seq) for story_id, seq in zip("abcde", (1, 2, 2, 2, 3), strict=True)]
    events, matches = ["e", "É\0"], Matches(database)
    Archive(database, MemoryStore()).add(
        [match(each, event) for each in stories for event in events], stories
    )

    rows = matches.page("e", None, 1)
    while page := matches.page("e", (rows[-1].seq, rows[-1].story_id), 1, standing=True):
        rows += page
    assert (rows, len(rows)) == (matches.page("e", None, 9), 5)

    last, *_ = rows = matches.news_openers(events, START, limit=1)
    while page := matches.news_openers(
        events, START, (last.told.timestamp(), last.seq, last.event_id, last.story_id), limit=1
    ):
        rows.append(last := page[0])
    assert (rows, len(rows)) == (matches.news_openers(events, None), 10)
    assert [entry.first for entry in matches.entries_opened_by(rows)] == rows


def test_each_event_keeps_its_latest_verdicts_until_it_is_removed(database, monkeypatch):
    monkeypatch.setattr(verdict_log, "KEPT", 2)
    last = 0
    for event_id in "e", "f":
        event = Definition(id=event_id, version=1, settings=Settings(), analyser="", examples=())
        last = verdict_log.append(database, event, {"a": True, "b": False, "c": None}, last)
    Archive(database, MemoryStore()).forget("f")
    logged = [
        (number, each["story_id"], each["verdict"]) for number, each in verdict_log.after(database, 0, 9)
    ]
    assert (last, logged) == (6, [(2, "b", False), (3, "c", None)])
