import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdtstream.core.errors import BadInput, Unavailable
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.engine.pipeline import Pipeline
from tdtstream.engine.rescore import recent as module
from tdtstream.engine.rescore.recent import Recent
from tdtstream.engine.rescore.rescorer import Rescorer
from tdtstream.reading import read_events, read_stories
from tdtstream.stores.base import Limits
from tdtstream.stores.memory import MemoryStore
from tests.shared import shared

PROFILE = load_profile()
START = datetime(2031, 3, 1, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


def wire(*stories, path=None, keep=50_000):
    pipeline = Pipeline(MemoryStore(Limits(recent_stories=keep)), PROFILE)
    pipeline.admit(stories)
    return pipeline, Recent(pipeline.store, PROFILE.analyser, path)


def ids(found):
    return " ".join(each.story.id for each in found)


@pytest.fixture(scope="module")
def recent():
    return wire(
        Story("agency", "WHO warns of measles", "It may reach the U.S. soon.", day(0), "Courier", feed="a"),
        Story("pronoun", "Who will tell us?", "Nobody who knows.", day(1), "Herald", feed="a"),
        Story("month", "Vote set for May", "US envoys fly to The Hague.", day(2), "Herald", feed="b"),
        Story("filed", "Norrow Bank files for bankruptcy", "A run on the bank ended it.", day(3), "Courier"),
        Story("run", "Norrow fears a bank run", "Queues formed in Reykjavík.", day(4)),
        Story("tiger", "东北虎进村", "村民说，老虎走了。"),
        Story("parted", "他很老，虎年出生"),
        Story("german", "Neue Häuser in der Straße", lang="de"),
    )[1]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("WHO", "agency"),
        ("who", "pronoun agency"),
        ("US", "month agency"),
        ("U.S.", "month agency"),
        ("May", "month"),
        ("may", "month agency"),
        ("The hague", "month"),
        ("NORROW", "run filed"),
        ("norrow bankruptcies", "filed"),
        ("Norrow -bankruptcy", "run"),
        ("Norrow NOT bankruptcy", "run"),
        ('Norrow -"bank run"', "filed"),
        ("bank run", "run filed"),
        ('"bank run"', "run"),
        ("“bank run”", "run"),
        ('"bank run', "run"),
        ("bank-run", "run"),
        ('"bankruptcy a run"', ""),
        ("measles OR queues", "run agency"),
        ("Norrow AND measles OR queues", "run"),
        ("Norrow - queues", "run"),
        ("-Norrow -虎 -who", "german month"),
        ("reykjavik", "run"),
        ("虎", "parted tiger"),
        ("老虎", "tiger"),
        ("虎 -村", "parted"),
        ("村民说，老虎", "tiger"),
        ("Haus strasse", "german"),
        ("tiger", "tiger"),
    ],
)
def test_a_search_finds_what_was_typed(recent, typed, expected):
    assert ids(recent.search(typed)) == expected


def test_a_word_that_no_story_has_is_named_and_not_dropped(recent):
    found = recent.search('Selwick Norrow "bank run" -queues')
    assert (len(found), found.unknown, found.words) == (0, ["Selwick"], ["Selwick", "Norrow", "bank run"])
    assert recent.search("measles queues").unknown == []
    assert (len(recent.search("?!")), recent.search("?!").unknown) == (0, ["?!"])
    with pytest.raises(BadInput, match="up to 1,000 characters"):
        recent.search("bank " * 300)


@given(
    st.lists(
        st.sampled_from([*'"-*():^ ¦，虎', "OR", "NOT ", " AND ", "NEAR", "bank"])
        | st.sampled_from("\0\u0301\u200dﷺ½é")
    )
)
def test_whatever_is_typed_is_text_to_the_index(recent, pieces):
    with suppress(BadInput):
        assert len(recent.search("".join(pieces))) <= recent.count()


def test_filters_work_with_and_without_words(recent):
    assert ids(recent.search("", since=day(1), until=day(3))) == "month pronoun"
    assert ids(recent.search("who", since=day(1))) == "pronoun"
    assert ids(recent.search("", source="courier")) == "filed agency"
    assert ids(recent.search("may", source="Herald", feed="b")) == "month"
    assert ids(recent.search("filed", feed="a")) == ""
    assert (recent.sources(), recent.feeds()) == (["Courier", "Herald"], ["a", "b"])


def test_only_the_latest_retained_version_of_a_story_is_found():
    pipeline, recent = wire(Story("a", "Silo fire"), Story("b", "Silo fire spreads"), keep=5)
    assert ids(recent.search("fire")) == "b a"
    pipeline.admit([Story("a", "Silo flood"), Story("a", "Silo drill"), Story("b", status="canceled")])
    assert [ids(recent.search(word)) for word in ("fire", "flood", "drill")] == ["", "", "a"]
    assert recent.versions(["a", "b"]) == {"a": 4}
    pipeline.admit([Story(str(number), f"Quay {number}") for number in range(4)])
    assert (ids(recent.search("silo")), ids(recent.outlines()), recent.count()) == ("", "0 1 2 3", 4)


def test_an_index_on_disk_goes_on_with_its_store_and_starts_again_with_another(tmp_path, monkeypatch):
    path = tmp_path / "index"
    pipeline, first = wire(Story("a", "Silo fire"), path=path)
    first.refresh()
    pipeline.admit([Story("b", "Silo drill")])
    indexed, tokens = [], module.tokens
    monkeypatch.setattr(
        module, "tokens", lambda story, *rest: indexed.append(story.id) or tokens(story, *rest)
    )
    assert (
        ids(Recent(pipeline.store, PROFILE.analyser, path).search("silo"))
        == ids(first.search("silo"))
        == "b a"
    )
    assert indexed == ["b"]
    _, other = wire(Story("x", "Quay"), Story("y", "Quay shut"), Story("z", "Silo"), path=path)
    assert (ids(other.search("silo")), other.count()) == ("z", 3)


def test_a_damaged_index_says_what_to_do(tmp_path):
    (tmp_path / "index").write_text("not a database " * 100)
    with pytest.raises(Unavailable, match="delete it"):
        wire(path=tmp_path / "index")[1].count()


def test_an_undated_story_does_not_move_the_time_of_a_dated_wire():
    pipeline, old = wire(
        Story("a", "Silo fire", published=datetime(1987, 3, 1, tzinfo=UTC)), Story("b", "Quay shut")
    )
    assert old.now().year == 1987
    pipeline.admit([Story("c", "Quay open")])
    assert old.now().year > 2020


def test_stories_like_some_come_closest_first(recent):
    assert ids(recent.like([recent.get("run").vector])) == "run filed"


@pytest.mark.slow
def test_scoring_the_closest_stories_first_misses_no_hit(monkeypatch):
    monkeypatch.setattr(module, "_ROUND", 500)
    pipeline, recent = wire(*read_stories(shared("data", "headlines", "stories.jsonl.gz")))
    rescorer, everything = Rescorer(pipeline.store, PROFILE), list(recent.outlines())
    for given_event in read_events(shared("data", "headlines", "events.jsonl"))[::30]:
        event = pipeline.registry.add(Event(id=given_event.id, examples=given_event.examples))
        floor = min(rescorer.thresholds(event).values())
        expected = [hit.story.seq for hit in rescorer.hits(event, everything, floor)]
        assert expected
        assert [hit.story.seq for hit in recent.hits(rescorer, event, floor)] == expected


@pytest.mark.slow
def test_a_search_of_real_news_finds_each_story_that_has_the_characters():
    stories = list(read_stories(shared("data", "chinese", "stories.jsonl.gz")))[::12]
    _, recent = wire(*stories)
    for typed in ("虎", "警方", "发生"):
        expected = {
            story.id for story in stories if re.search(r"\s*".join(typed), f"{story.title}|{story.text}")
        }
        assert expected
        assert {each.story.id for each in recent.search(typed)} >= expected
