import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from operator import itemgetter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from more_itertools import map_reduce
from msgspec.structs import replace

from tdtstream import Tracker
from tdtstream.core.errors import BadInput, NotFound
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.database.retention import DAY, Retention
from tdtstream.database.search import SearchIndex
from tdtstream.desk import search as module
from tdtstream.desk.search import KeptStories
from tdtstream.engine.pipeline import Pipeline
from tdtstream.engine.rescore.recent import Recent
from tdtstream.engine.rescore.rescorer import Rescorer
from tdtstream.reading import read_events, read_stories
from tdtstream.stores.base import Limits
from tdtstream.stores.memory import MemoryStore
from tests import queries
from tests.shared import shared

PROFILE = load_profile()
START = datetime(2031, 3, 1, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


@pytest.fixture
def wire(database):
    def wire(*stories, retained=50_000):
        pipeline = Pipeline(MemoryStore(Limits(recent_stories=retained)), PROFILE)
        SearchIndex(database, PROFILE.analyser).add(pipeline.admit(stories), 0)
        return pipeline, KeptStories(pipeline.store, PROFILE.analyser, database)

    return wire


def ids(found):
    return " ".join(each.story.id for each in found)


@pytest.fixture
def recent(wire):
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


FINDS = [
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
    ("bank-run", "run"),
    ('"bankruptcy a run"', ""),
    ("measles OR queues", "run agency"),
    ("Norrow AND measles OR queues", "run"),
    ("Norrow - queues", "run"),
    ("(lang:de OR source:Herald) -who", "german month"),
    ("reykjavik", "run"),
    ("虎", "parted tiger"),
    ("老虎", "tiger"),
    ("虎 -村", "parted"),
    ("村民说，老虎", "tiger"),
    ("Haus strasse", "german"),
    ("tiger", "tiger"),
    ('"WHO warns"', "agency"),
    ('"WHO knows"', ""),
    ('Norrow -"Bankruptcies"', "run filed"),
]


def test_a_search_finds_what_was_typed(recent):
    assert [(typed, ids(recent.search(typed))) for typed, _ in FINDS] == FINDS


def test_forms_that_differ_in_their_accents_find_each_other(wire):
    forms = queries.ACCENTED_FORMS
    _, kept = wire(*(Story(f"s{at}", other, lang=lang) for at, (lang, _, other) in enumerate(forms)))
    for at, (_, one, _) in enumerate(forms):
        assert f"s{at}" in ids(kept.search(one))


def test_a_word_that_no_story_has_is_named_and_not_dropped(recent):
    found = recent.search('Selwick Norrow "bank run" -queues')
    assert (len(found), found.unknown) == (0, ["Selwick"])
    assert recent.search("measles queues").unknown == []
    assert "no word" in recent.search_or_explain("?!").mistake.problem


def test_search_and_watches_find_what_a_plain_matcher_finds(wire):
    stories, asked = queries.stories(60, seed=3), queries.queries(150, seed=4)
    deep = "bank"
    for word in queries.WORDS[1:11]:
        deep = f"(kind OR run) -(universe -({word} OR {deep}))"
    tracker, (_, kept) = Tracker(), wire(*stories)
    for typed in [*dict(asked), deep]:
        tracker.add_event({"id": str(hash(typed)), "query": typed})
    watched = map_reduce(tracker.process(stories), itemgetter("event_id"), itemgetter("story_id"))
    for typed, holds in asked:
        expected = [story.id for story in stories if holds(story)]
        assert ids(kept.search(typed)).split()[::-1] == watched.get(str(hash(typed)), []) == expected, typed
    assert ids(kept.search(deep)).split()[::-1] == watched[str(hash(deep))]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from([*'"-*():^ ¦，虎', "'", "\\", "&", "OR", "NOT ", " AND ", "NEAR", "bank"])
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


def test_only_the_latest_version_of_a_story_is_found(wire):
    pipeline, kept = wire(Story("a", "Silo fire"), Story("b", "Silo fire spreads"), retained=5)
    retained = Recent(pipeline.store, PROFILE.analyser)
    assert (ids(kept.search("fire")), ids(retained.outlines())) == ("b a", "a b")
    pipeline.admit([Story("a", "Silo flood"), Story("a", "Silo drill"), Story("b", status="canceled")])
    assert [ids(kept.search(word)) for word in ("fire", "flood", "drill")] == ["", "", "a"]
    assert (kept.versions(["a", "b"]), ids(retained.outlines())) == ({"a": 4}, "a")
    pipeline.admit([Story(str(number), f"Quay {number}") for number in range(4)])
    assert (ids(kept.search("silo")), ids(kept.outlines()), kept.count()) == ("a", "a 0 1 2 3", 5)
    assert (ids(retained.outlines()), ids(retained.outlines(after=7))) == ("0 1 2 3", "2 3")
    assert kept.get("a").story.title == "Silo drill"
    for stories, story_id in ((retained, "a"), (kept, "b")):
        with pytest.raises(NotFound):
            stories.get(story_id)


def test_versions_can_be_filed_in_any_order_and_again(database):
    pipeline, index = Pipeline(MemoryStore(), PROFILE), SearchIndex(database, PROFILE.analyser)
    first, second = pipeline.admit([Story("a", "Twelve dead"), Story("a", "Two dead")])
    for version in (second, first, second, first):
        index.add([version], 0)
    kept = KeptStories(MemoryStore(), PROFILE.analyser, database)
    assert [ids(kept.search(word)) for word in ("twelve", "two")] == ["", "a"]


def test_a_second_desk_indexes_nothing_again(wire, database, monkeypatch):
    pipeline, _ = wire(Story("a", "Silo fire"))
    monkeypatch.delattr(SearchIndex, "add")
    assert ids(KeptStories(pipeline.store, PROFILE.analyser, database).search("silo")) == "a"


def test_a_phrase_is_found_at_the_end_of_a_very_long_story(wire):
    many = " ".join(f"{number:040x}" for number in range(30_000))
    _, kept = wire(Story("long", text=f"{many} {'x' * 5_000} silo fire"), Story("short", "Fire silo"))
    typed = ('"silo fire"', "silo", "x" * 900, 'silo -"fire silo"', "silo quay")
    assert [ids(kept.search(each)) for each in typed] == ["long", "short long", "long", "long", ""]


def test_stories_get_new_vectors_when_the_analyser_changes(wire, database):
    wire(Story("a", "Silo fire spreads"))
    other = replace(PROFILE.analyser, pairs=True)
    assert (
        KeptStories(MemoryStore(), other, database).get("a").analyser == other.name != PROFILE.analyser.name
    )


def test_stories_expire_by_age_and_a_cut_by_size_is_counted(database):
    pipeline, index = Pipeline(MemoryStore(), PROFILE), SearchIndex(database, PROFILE.analyser)
    for age in range(3):
        index.add(pipeline.admit([Story(f"{age}-{at}", f"Quay w{at}") for at in range(400)]), age * DAY)
    retention = Retention(database, index)

    def kept():
        return KeptStories(pipeline.store, PROFILE.analyser, database)

    assert (retention.apply(29 * DAY), kept().count()) == (0, 1200)
    assert (retention.apply(30.5 * DAY), kept().count()) == (0, 800)
    assert ids(kept().like([kept().get("1-7").vector])[:2]) in ("1-7 2-7", "2-7 1-7")
    retention.change(gigabytes=retention.size() / 4e9)
    cut = retention.apply(30.5 * DAY)
    assert 595 < cut == 800 - kept().count() < 605
    assert ids(kept().search("w399")) == "2-399"
    retention.change(latest=50)
    assert (retention.apply(100 * DAY), kept().count()) == (0, 50)


def test_an_undated_story_does_not_move_the_time_of_a_dated_wire(wire):
    pipeline, old = wire(
        Story("a", "Silo fire", published=datetime(1987, 3, 1, tzinfo=UTC)), Story("b", "Quay shut")
    )
    assert old.now().year == 1987
    pipeline.admit([Story("c", "Quay open")])
    assert old.now().year > 2020


def test_stories_like_some_come_closest_first(recent):
    assert ids(recent.like([recent.get("run").vector])) == "run filed"


@pytest.mark.slow
def test_scoring_the_closest_stories_first_misses_no_hit(wire, monkeypatch):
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
def test_a_search_of_real_news_finds_each_story_that_has_the_characters(wire):
    stories = list(read_stories(shared("data", "chinese", "stories.jsonl.gz")))[::12]
    _, recent = wire(*stories)
    for typed in ("虎", "警方", "发生"):
        expected = {
            story.id for story in stories if re.search(r"\s*".join(typed), f"{story.title}|{story.text}")
        }
        assert expected
        assert {each.story.id for each in recent.search(typed)} >= expected
