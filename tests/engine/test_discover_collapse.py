"""Wires on which a storyline could swallow its neighbours. The stories are made of random words."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.pipeline import Pipeline
from tdtstream.evaluation.clustering import b_cubed
from tdtstream.stores.memory import MemoryStore

PROFILE = load_profile()


def words(rng, subject, vocabulary, count):
    return [f"{subject}w{word}" for word in rng.choice(vocabulary, count, replace=False)]


def look_alikes():
    """200 incidents of three stories each. They happen in 30 towns, and share the words of crime reports."""
    rng = np.random.default_rng(0)
    for incident in range(200):
        town = rng.integers(30)
        for _ in range(3):
            told = words(rng, "crime", 300, 10) + words(rng, f"town{town}", 12, 4)
            yield incident, told + words(rng, f"incident{incident}", 10, 7)


def two_wars():
    """A second war breaks out when the first has 200 stories. Both have battles, which are told in the same words."""
    rng = np.random.default_rng(0)
    for at in range(600):
        war = at % 2 if at >= 200 else 0
        battle = words(rng, f"battle{at // 20}", 10, 6)
        yield war, words(rng, f"war{war}", 40, 14) + battle + words(rng, "other", 3_000, 6)


def weighed(wire, seconds_apart=None):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    stories = [
        Story(
            str(at),
            text=" ".join(told),
            published=seconds_apart and start + timedelta(seconds=at * seconds_apart),
        )
        for at, (_, told) in enumerate(wire)
    ]
    return Pipeline(MemoryStore(), PROFILE).admit(stories)


def placed_by_event(wire, seconds_apart=None):
    placed = Discover(PROFILE).process(weighed(wire, seconds_apart))
    return [(event, one["storyline"]) for (event, _), one in zip(wire, placed, strict=True)]


@pytest.mark.parametrize("seconds_apart", [None, 1])
def test_look_alikes_stay_apart_when_dates_say_nothing(seconds_apart):
    pairs = placed_by_event(list(look_alikes()), seconds_apart)
    assert b_cubed(pairs)[2] > 0.8


def test_a_large_storyline_does_not_swallow_a_related_event():
    precision, recall, _ = b_cubed(placed_by_event(list(two_wars())))
    assert precision > 0.9
    assert recall > 0.8


def test_large_storylines_go_on_alike_after_each_restart():
    stories = weighed(two_wars())
    whole, saved, relayed = Discover(PROFILE, window=150).process(stories), {}, []
    for start in range(0, len(stories), 70):
        successor = Discover(PROFILE, window=150)
        successor.restore(saved)
        relayed += successor.process(stories[start : start + 70])
        saved = {name: record for name, record in (saved | successor.take_changes()).items() if record}
        assert successor.records() == saved
    assert relayed == whole
