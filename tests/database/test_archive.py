import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.decision import decision_id
from tdtstream.core.definition import Definition
from tdtstream.core.errors import NotFound
from tdtstream.core.event import Settings
from tdtstream.core.person import Person
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.database.archive import Archive
from tdtstream.database.history import KEPT, LIVE, Change, History
from tdtstream.database.matches import Days, Matches
from tdtstream.database.removed_events import RemovedEvents
from tdtstream.stores.memory import MemoryStore
from tdtstream.web.api.csv_export import as_csv

START = datetime(2020, 1, 1, tzinfo=UTC)


def version(story_id, seq, title="12 dead", kind="live", copy_of=None, **fields):
    story = Story(story_id, title, f"Police say {title}.", START + timedelta(minutes=seq), **fields)
    return Weighed(story, Vector(b"", b""), seq, "", kind, copy_of)


def match(weighed, event="e", **fields):
    own = {"id": decision_id(event, weighed.story.id, weighed.story.content, weighed.kind), "event_id": event}
    return blank_decision(weighed, weighed.story.published) | own | {"decision": "YES", **fields}


@pytest.fixture
def archive(database):
    return Archive(database, MemoryStore())


@pytest.fixture
def matches(database):
    return Matches(database)


def test_a_periods_matches_are_counted_alike_by_day_and_by_outlet(archive, matches):
    """The first story has a date and no time, so it falls on that date in every zone."""
    stories = [version(f"s{seq}", seq, source=f"Wire {seq % 2}\0") for seq in (0, 1, 600, 601, 3_000)]
    archive.add(map(match, stories))
    day = START.date()
    for zone, seqs in (UTC, [601, 600, 1, 0]), (timezone(timedelta(hours=-5)), [601, 600, 0]):
        days = Days(day, day, zone)
        assert matches.by_day("e", days) == {day: len(seqs)}
        assert matches.by_outlet("e", days) == {"Wire 0\0": 2, "Wire 1\0": len(seqs) - 2}
        assert [each.seq for each in matches.standing_on("e", days, 9)] == seqs
        assert [each.seq for each in matches.standing_on("e", days, 1, ["Wire 0\0"])] == [600]


def test_every_one_of_6001_matches_is_in_the_timeline_and_the_export(archive, matches):
    for start in range(1, 6_002, 1_000):
        stories = [version(f"s{seq}", seq) for seq in range(start, min(start + 1_000, 6_002))]
        archive.add([match(each, development=f"d{each.seq // 3}", new=True) for each in stories], stories)
    assert matches.totals("e").standing == matches.totals("e").entries == 6_001
    entries = [entry for offset in range(0, 6_001, 2_000) for entry in matches.timeline("e", offset, 2_000)]
    assert [entry.lead.seq for entry in entries] == list(range(6_001, 0, -1))
    assert b"".join(as_csv(matches.every("e"))).count(b"\r\n") == 6_002
    assert sum(matches.histogram("e").values()) == 6_001


def test_neither_order_nor_replay_changes_the_result(archive, matches):
    for seed in range(6):
        a, b, c, event = f"a{seed}", f"b{seed}", f"c{seed}", f"e{seed}"
        stories = [version(a, 1), version(b, 2, copy_of=a), version(c, 3), version(a, 4, "2 dead", "update")]
        gone = version(c, 5, "", "retraction", status="canceled")
        writes = [([match(each, event, development="d", new=each.story.id == a)], []) for each in stories]
        writes += [([], [each]) for each in (*stories, gone)] + [([blank_decision(gone, None)], [])]
        for decisions, versions in random.Random(seed).sample(2 * writes, 2 * len(writes)):
            archive.add(decisions, versions)
        (entry,) = matches.timeline(event, 0, 10)
        assert (entry.headline, entry.others, [each.story_id for each in entry.outdated]) == (
            "2 dead",
            [],
            [b],
        )
        assert matches.totals(event)[2:] == (1, 2, 1, 1, 3)
        assert len(archive.of(event)) == 4


def test_a_version_that_the_stream_takes_for_a_new_story_still_counts(archive, matches):
    first = version("a", 1, version=1)
    archive.add([match(first)], [first])
    archive.add([], [version("a", 50_000_000, "2 dead", version=2)])
    (found,) = matches.every("e")
    assert (found.decision["title"], found.corrected, found.standing) == ("2 dead", True, True)
    archive.add([], [version("a", 90_000_000, "", version=3, status="canceled")])
    again = version("a", 130_000_000, "Old", version=1)
    archive.add([match(again)], [again])
    assert matches.totals("e").standing == 0
    with pytest.raises(NotFound, match="withdrawn"):
        archive.story("a")


def test_a_developed_decision_replaces_a_plain_one_and_keeps_its_number(archive):
    plain, developed = match(version("a", 1)), match(version("a", 1), development="d", new=True)
    for decision in plain, developed, plain, match(version("b", 2), kind="successor"):
        archive.add([decision])
    assert archive.after(0, 10) == [(1, developed)]


def test_news_is_chosen_by_time_and_leaves_out_embargoes(archive, matches):
    held = version("held", 9, embargoed=datetime(2999, 1, 1, tzinfo=UTC))
    archive.add([*(match(version(f"s{seq}", seq), "ef"[seq % 2]) for seq in range(1, 7)), match(held)])
    assert [entry.id for _, entry in matches.latest_news(["e", "f"], 3)] == ["s6", "s5", "s4"]
    assert matches.news_counts(["e", "f", "g"], Days(START.date(), START.date())).keys() == {"e", "f"}
    assert (matches.news_total("e"), matches.totals("e").entries) == (3, 4)


def test_matches_go_when_they_expire_or_their_event_does_and_numbers_never_fall(archive, matches):
    archive.add([match(version("old", 1)), match(version("new", 3_000)), match(version("old", 1), "f")])
    archive.forget("f")
    assert archive.expire(1, (START + timedelta(days=2)).timestamp()) == 1
    assert [each.story_id for each in matches.every("e")] == ["new"]
    assert (archive.latest(), archive.last(), matches.totals("e").standing) == ({"e": 2}, 3, 1)


def test_a_removed_events_matches_are_put_back_as_they_were(database, archive, matches):
    stories = [version("a", 1), version("b", 2, copy_of="a"), version("c", 3)]
    archive.add([*map(match, stories), match(stories[0], "f")], stories)
    before = list(matches.every("e")), archive.after(0, 10), archive.latest()
    removed, now = RemovedEvents(database), START.timestamp()
    event = Definition(id="e", version=1, settings=Settings(), analyser="any", examples=())
    removal = removed.keep(event, "Night desk", now)
    archive.forget("e")
    assert (removed.event(removal), [each.by for each in removed.all(now)]) == (event, ["Night desk"])
    archive.put_back("e", removed.decisions(removal))
    assert (list(matches.every("e")), archive.after(0, 10), archive.latest()) == before
    removed.expire(now + 30 * 86_400)
    assert removed.all(now) == removed.decisions(removal) == []


def test_a_history_keeps_its_latest_entries(database):
    history, author = History(database), Person("1", "a@example.org", "editor")
    history.add("e", author, [Change("registered")])
    history.add("e", author, [Change("yes", f"s{number}") for number in range(KEPT)])
    assert (history.total("e"), history.entries("e")[-1].subject) == (KEPT, "s0")
    assert history.authors("e")["yes", "s7"] == "a@example.org"
    history.move("e", LIVE, "a removal")
    assert history.entries("e") == []
