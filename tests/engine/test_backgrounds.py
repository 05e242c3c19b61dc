import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdtstream.core import cuts
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.engine.backgrounds import load_background
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score
from tdtstream.reading import story_from
from tdtstream.stores.base import Limits
from tdtstream.stores.memory import MemoryStore
from tdtstream.text.analyser import Analyser
from tests.kit import filler


def test_a_warming_event_takes_each_early_cut_and_then_stays():
    seqs = (0, 49, 50, 1_999, 2_000, 9_000)
    assert [cuts.cut_for(0, seq) for seq in seqs] == [0, 0, 50, 1_600, 2_000, 2_000]
    assert cuts.cut_for(5_999, 9_000) == 4_000


@given(st.integers(1, 10**6))
def test_backgrounds_are_few_and_none_comes_back(number):
    now, following = cuts.kept(number * cuts.SIZE), cuts.kept((number + 1) * cuts.SIZE)
    assert len(now) <= 36
    assert set(following) - set(now) == {(number + 1) * cuts.SIZE}


@given(st.integers(2_000, 10**7), st.integers(0, 10**7))
def test_an_event_whose_background_goes_moves_to_an_older_one(registered, later):
    cut = cuts.cut_for(registered, registered + later)
    assert cut <= registered
    assert cut in cuts.kept(registered + later)


def test_a_background_holds_each_story_once_and_a_lost_one_is_replaced():
    store = MemoryStore(Limits(recent_stories=60))
    stories = [Story("a", "first"), Story("a", "second"), Story("b", status="canceled")]
    Ingest(store, Analyser()).process(stories + [Story(str(i), f"w{i}") for i in range(47)])
    assert load_background(Ingest(store, Analyser()), 50).seqs == [1, *range(4, 51)]
    assert load_background(Ingest(store, Analyser()), 4_000).cut == 50


def test_an_event_on_a_stand_in_background_is_not_modelled_again_at_each_cut():
    profile, store = load_profile(), MemoryStore(Limits(recent_stories=10))
    ingest = Ingest(store, profile.analyser)
    stories = [Story(str(i), f"w{i}") for i in range(3 * cuts.SIZE + 1)]
    ingest.process(stories[: cuts.SIZE + 1])
    Registry(store, profile).add(Event(id="e", examples=(str(cuts.SIZE),)))
    later = ingest.process(stories[cuts.SIZE + 1 :])
    store.put_background(3 * cuts.SIZE, store.background(3 * cuts.SIZE), keep=())

    score = Score(store, profile)
    score.process(later[:1])
    first = score.models["e"]
    assert first.background.cut == 3 * cuts.SIZE
    score.process(later[-1:])
    assert score.models["e"] is first


@pytest.mark.parametrize("flood", ["copies", "updates"])
def test_a_flood_of_one_story_leaves_a_background_of_distinct_ones(flood):
    store = MemoryStore()
    text = " ".join(f"flooding{word}" for word in range(70))
    same = [Story(f"copy-{at}" if flood == "copies" else "one", text=f"{text} {at}") for at in range(2_000)]
    Ingest(store, load_profile().analyser).process([*map(story_from, filler(2_000)), *same])
    seqs = load_background(Ingest(store, Analyser()), 4_000).seqs
    assert (len(seqs), sum(seq > 2_000 for seq in seqs) <= 10) == (2_000, True)


@pytest.mark.parametrize(("retained", "cut"), [(2 * cuts.SIZE, cuts.SIZE), (cuts.SIZE + 3, 2 * cuts.SIZE)])
def test_a_thinned_background_is_cut_again_only_if_all_its_stories_are_retained(retained, cut):
    stories = [Story(str(i), f"w{i}") for i in range(2 * cuts.SIZE)]
    store = MemoryStore(Limits(recent_stories=retained))
    Ingest(store, Analyser()).process(stories)
    store.put_background(2 * cuts.SIZE, store.background(2 * cuts.SIZE), keep=())
    background = load_background(Ingest(store, Analyser()), cuts.SIZE)
    assert (background.cut, len(background.seqs)) == (cut, cuts.SIZE)
