"""What every store must do. A store's test module subclasses `StoreContract` and gives a `make_store` fixture."""

import json
import random
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from tdtstream.core.errors import Conflict
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.stores.base import Arrival, Limits
from tdtstream.stores.memory import MemoryStore
from tdtstream.text.analyser import Analyser
from tests.model import Lives, says


def random_arrival(rng):
    name = rng.randrange(12)
    return {
        "id": str(name),
        "title": rng.choice(["Six dead", "Nine dead"]),
        "status": rng.choice(["usable", "usable", "usable", "withheld", "canceled"]),
        "embargoed": rng.choice([None, None, "2098-01-01T00:00:00Z", "2099-01-01T00:00:00Z"]),
        "version": rng.choice([None, rng.randrange(8)]) if name % 2 else None,
    }


def ingest(store, *stories, origins=None):
    return Ingest(store, Analyser()).process(stories, origins)


def counts(store, word):
    n, df = store.frequencies(Analyser().count(Story("", word)).terms)
    return n, int(df[0])


def draft(store, event_id="e"):
    return Registry(store, load_profile()).draft(Event(id=event_id, examples=(Story("x", "harbour fire"),)))


class StoreContract:
    @pytest.fixture
    def store(self, make_store):
        return make_store(Limits())

    def test_a_story_sees_the_counts_up_to_and_including_itself(self, store):
        ingest(store, Story("a", "fire fire"), Story("b", "flood"), Story("c", "fire"))
        entries = store.entries([1, 2, 3])
        assert [(e.n, np.frombuffer(e.df, np.uint32).tolist()) for e in entries] == [
            (1, [1]),
            (2, [1]),
            (3, [2]),
        ]
        assert (store.seq(), counts(store, "fire"), counts(store, "unseen")) == (3, (3, 2), (3, 0))

    def test_a_repeat_is_dropped_and_a_replay_gives_the_first_result(self, store):
        story = Story("a", "harbour fire")
        first, repeat = ingest(store, story, story, origins=["0:1", "0:2"])
        ingest(store, Story("b", "fire"))
        assert repeat is None
        assert ingest(store, story, story, origins=["0:1", "0:2"]) == [first, None]
        assert ingest(store, story) == [None]
        assert counts(store, "fire") == (2, 2)

    def test_a_replay_of_a_story_no_longer_retained_keeps_its_seq(self, make_store):
        store = make_store(Limits(recent_stories=1))
        ingest(store, Story("a", "fire"), Story("b", "flood"), origins=["1", "2"])
        (again,) = ingest(store, Story("a", "fire"), origins=["1"])
        assert (again.seq, again.kind, store.seq(), counts(store, "fire")) == (1, "live", 2, (2, 1))

    def test_updates_and_retractions_are_not_counted(self, store):
        gone = Story("a", status="canceled")
        results = ingest(
            store, Story("a", "fire"), Story("a", "fire spreads"), gone, replace(gone, status="withheld")
        )
        assert [r and (r.seq, r.kind) for r in results] == [
            (1, "live"),
            (2, "update"),
            (3, "retraction"),
            None,
        ]
        assert (counts(store, "fire"), counts(store, "spreads")) == ((1, 1), (1, 0))
        assert store.find("a").seq == 3
        assert store.find("b") is None

    def test_terms_that_share_a_slot_count_it_once(self, store):
        terms = np.array([1, 2, 2**32 - 1], np.uint32)
        arrival = Arrival(
            Story("a", "x"), terms.tobytes(), np.ones(3, np.float32).tobytes(), b"", [], "", None
        )
        assert np.frombuffer(store.admit([arrival])[0].df, np.uint32).tolist() == [1, 1, 1]

    def test_a_copy_names_the_first_story(self, store):
        text = " ".join(f"word{i}" for i in range(80))
        results = ingest(store, *(Story(name, name * 3, text) for name in "abc"))
        assert [r.copy_of for r in results] == [None, "a", "a"]

    def test_old_generations_are_forgotten(self, make_store):
        store = make_store(Limits(generation=3, recent_stories=4, remembered=6))
        ingest(store, Story("first", "fire"), *(Story(str(i), "flood") for i in range(5)))
        assert counts(store, "fire") == (6, 1)
        assert ingest(store, Story("first", "fire")) == [None]
        ingest(store, Story("seventh", "flood"))
        assert (counts(store, "fire"), counts(store, "flood")) == ((4, 0), (4, 4))
        assert ingest(store, Story("first", "fire"))[0].kind == "live"
        assert [entry.seq for entry in store.entries(range(10, 0, -1))] == [8, 7, 6, 5]

    def test_a_storys_latest_version_rules_long_after_its_generation(self, make_store):
        store, day = make_store(Limits(generation=3, recent_stories=2)), datetime(2098, 1, 1, tzinfo=UTC)
        plain, numbered, dated = (
            Story("a", "fire"),
            Story("b", "flood", version=2),
            Story("c", "storm", updated=day),
        )
        killed, held = Story("d", "crash", version=1), Story("e", "budget", embargoed=day)
        ingest(store, plain, numbered, dated, killed, Story("d", status="canceled", version=2), held)
        ingest(store, *(Story(str(i), "other") for i in range(20)))
        older = [
            replace(numbered, title="rain", version=1),
            replace(dated, title="wind", updated=day.replace(2097)),
        ]
        assert ingest(store, plain, numbered, dated, held, killed, *older) == [None] * 7
        later = [
            replace(plain, title="no fire"),
            replace(numbered, embargoed=day),
            replace(killed, version=3),
        ]
        assert [each.kind for each in ingest(store, *later)] == ["update"] * 3

    def test_a_record_that_is_redelivered_generations_later_is_not_taken_for_a_repeat(self, make_store):
        store, story = make_store(Limits(generation=3)), Story("a", "fire")
        first = ingest(store, story, origins=["0:1"])
        ingest(store, *(Story(str(i), "other") for i in range(20)))
        assert ingest(store, story, story, origins=["0:1", "0:2"]) == [*first, None]

    def test_matches_are_merged_and_the_first_seq_is_kept(self, store):
        assert store.note_matches({"a": {"e": 5}, "b": {"e": 6}}) == 0
        store.note_matches({"a": {"e": 7, "f": 7}, "b": {"e": 2}})
        assert store.matches(["a", "b", "c"]) == [{"e": 5, "f": 7}, {"e": 2}, {}]

    def test_matches_that_do_not_fit_are_counted(self, make_store):
        store, ids = make_store(Limits(match_bytes=5_000)), [str(i) for i in range(400)]
        cut = sum(
            store.note_matches({name: {"event": 1} for name in ids[at : at + 100]})
            for at in (0, 100, 200, 300)
        )
        assert store.matches(ids).count({}) == cut > 0
        size = sum(len(page) for part in store.all_pages("matches") for page in part.values())
        assert 4_900 < size < 5_020

    def test_recent_stories_are_bounded_in_bytes(self, make_store):
        store = make_store(Limits(recent_bytes=35_000))
        ingest(store, *(Story(str(i), text=f"{i} " * 5_000) for i in range(6)))
        assert [entry.seq for entry in store.entries(range(1, 7))] == [4, 5, 6]

    def test_it_agrees_with_the_store_in_memory(self, make_store):
        limits, rng = Limits(generation=40, recent_stories=70), np.random.default_rng(0)
        stories = [
            Story(str(rng.integers(120)), text=" ".join(f"w{w}" for w in rng.integers(4, size=4)))
            for _ in range(300)
        ]
        store, plain = make_store(limits), MemoryStore(limits)
        for story in stories:
            assert ingest(store, story) == ingest(plain, story)

    @pytest.mark.parametrize("seed", range(4))
    def test_random_histories_come_out_as_the_model_has_them(self, store, seed):
        """Each batch is delivered twice, as after a crash, and must give the same both times."""
        rng, model, editions = random.Random(seed), Lives(), []
        for batch in range(25):
            arrivals = [random_arrival(rng) for _ in range(rng.randint(1, 20))]
            stories = [msgspec.convert(arrival, Story) for arrival in arrivals]
            origins = [f"{batch}:{at}" for at in range(len(stories))]
            results = ingest(store, *stories, origins=origins)
            assert [one and one.kind for one in results] == [model.arrive(arrival) for arrival in arrivals]
            assert ingest(store, *stories, origins=origins) == results
            editions += [(one.story.id, one.kind, one.edition or one.story.content) for one in results if one]
        assert len(set(editions)) == len(editions) > 100
        for name, versions in model.accepted.items():
            assert says(json.loads(msgspec.json.encode(store.find(name).arrival.story))) == versions[-1][1]

    def test_backgrounds_are_written_once_and_thinned(self, store):
        store.put_background(50, b"a", [])
        store.put_background(100, b"b", [50])
        store.put_background(200, b"c", [100])
        store.put_background(100, b"other", [])
        assert (store.cuts(), store.background(100), store.background(50)) == ([100, 200], b"b", None)

    def test_events_change_by_compare_and_set(self, store):
        ingest(store, Story("a", "fire"), Story("b", "flood"))
        stored = store.put_event(draft(store))
        assert (stored.registered, store.event("e")) == (2, stored)
        for stale in (draft(store), replace(stored, version=3)):
            with pytest.raises(Conflict):
                store.put_event(stale)
        ingest(store, Story("c", "storm"))
        assert store.put_event(replace(stored, version=2)).registered == 2
        assert [store.remove_event("e"), store.remove_event("e"), store.event("e")] == [True, False, None]

    def test_changes_follow_a_cursor(self, store):
        first = store.put_event(draft(store, "a"))
        start = store.changes(None)
        assert (start.changed, start.complete) == ([first], True)
        second = store.put_event(draft(store, "b"))
        assert store.changes(None, "b".__eq__).changed == [second]
        assert store.changes(start.cursor, "a".__eq__).changed == []
        store.remove_event("a")
        later = store.changes(start.cursor)
        assert later[1:] == ([second], ["a"], False)
        assert store.changes(later.cursor)[1:] == ([], [], False)
