import random
from datetime import UTC, date, datetime, timedelta

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.database import moments
from tdtstream.database.archive import Archive
from tdtstream.database.match_tables import synopses
from tdtstream.engine.pipeline import Pipeline
from tdtstream.engine.timeline import current_synopses
from tdtstream.scoring.moments import key_moments
from tdtstream.stores.memory import MemoryStore
from tests.database.test_archive import match

PROFILE = load_profile("default")
TEXTS = [
    "A ferry sank off the island of Varn in a storm, the coastguard said.",
    "Divers found the wreck of the ferry at a depth of forty metres.",
    "Police arrested the captain of the ferry and charged him with neglect.",
    "The transport minister resigned over lax inspections of every ferry.",
]


def report(day, text=None, seq=None, kind="live", **fields):
    published = datetime(2020, 1, day, 12, tzinfo=UTC)
    story = Story(f"s{day}", "", text or TEXTS[day - 1], published, lang="en", **fields)
    return Weighed(story, Vector(b"", b""), seq or day, "", kind)


@pytest.fixture
def archive(database):
    return Archive(database, MemoryStore())


@pytest.fixture
def told(database):
    event = Pipeline(MemoryStore(), PROFILE).registry.add(Event(id="e", examples=(report(1).story,)))
    return lambda **options: moments.event_moments(database, PROFILE.analyser, event, **options)


def test_the_moments_are_the_commands_in_any_order_of_filing(archive, told):
    stories = [report(2), report(3), report(4)]
    everything = [each.story for each in (report(1), *stories)]
    wanted = key_moments(current_synopses(everything, PROFILE.analyser, datetime.now(UTC)), 20)
    writes = [([match(each, development="d")], []) for each in stories] + [([], [each]) for each in stories]
    for write in random.Random(1).sample(2 * writes, 2 * len(writes)):
        archive.add(*write)
    assert [each[:4] for each in told()] == [(m.date, m.sentence, m.story_id, m.weight) for m in wanted]
    assert [each.development for each in told()] == [None, "d", "d", "d"]
    assert [each.story_id for each in told(first=date(2020, 1, 3), last=date(2020, 1, 3))] == ["s3"]


def test_only_the_current_version_of_what_may_be_shown_counts(archive, told):
    stories = [report(2), report(3), report(4, embargoed=datetime.now(UTC) + timedelta(days=1))]
    archive.add(map(match, stories), stories)
    assert [each.sentence for each in told()] == TEXTS[:3]
    corrected = "Divers found the wreck of the ferry at a depth of ninety metres."
    archive.add([], [report(2, corrected, 5, "update")])
    archive.add([], [report(day, None, 5 + day, "retraction", status="canceled") for day in (1, 3)])
    assert [each.sentence for each in told()] == [corrected]


def test_a_match_whose_text_was_lost_is_told_by_its_sentence(archive, told):
    lost = report(2)
    archive.add([match(replace(lost, story=replace(lost.story, title="Wreck")), sentence=TEXTS[1])])
    assert [each.sentence for each in told()] == TEXTS[:2]


def test_a_synopsis_is_stored_once_and_goes_with_the_last_match(archive, database):
    def stored():
        return database.value(select(func.count()).select_from(synopses))

    stories = [report(2), report(3), report(4)]
    archive.add([match(stories[0]), match(stories[0], "f"), match(stories[1])], stories)
    assert stored() == 2
    archive.forget("e")
    assert stored() == 1
    archive.discard("f", ["s2"])
    assert stored() == 0


def test_a_large_event_is_sampled(archive, told, monkeypatch):
    monkeypatch.setattr(moments, "MOST_MATCHES", 2)
    stories = [report(2), report(3), report(4), report(20, "A court in Varn jailed the owner for six years.")]
    archive.add(map(match, stories), stories)
    assert len(told()) == 3
    assert [each.story_id for each in told(first=date(2020, 1, 15))] == ["s20"]
