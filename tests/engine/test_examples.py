"""Changing an event's examples, by hand, by following, and by the wire's retractions."""

import copy
import json
import random

import msgspec
import pytest

from tdtstream import Tracker
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.pipeline import Pipeline
from tdtstream.reading import event_from, story_from
from tdtstream.stores.base import Limits
from tdtstream.stores.memory import MemoryStore
from tests.kit import FIRE, FOLLOW_UP, filler

FERRY = {
    "id": "ferry",
    "title": "Ferry Marisol aground off Kestrel Point",
    "text": "The ferry Marisol ran onto the Gannet reef off Kestrel Point, and lifeboats took off its passengers.",
}
TOWED = {"id": "towed", "title": "Tugs reach ferry Marisol on Gannet reef", "text": FERRY["text"][:70]}


def retold(story_id):
    """The fire's words in another order: a sure match, but no copy."""
    words = FIRE["text"].split()
    return {**FIRE, "id": story_id, "text": " ".join(random.Random(story_id).sample(words, len(words)))}


class Wire(Pipeline):
    def __init__(self, *examples, limits=None, **settings):
        super().__init__(MemoryStore(limits), load_profile())
        self.send(*filler(120), FIRE, FERRY)
        self.registry.add(Event(id="e", examples=examples, **settings))

    def send(self, *stories):
        decisions = self.process([story_from(story) for story in stories]).decisions
        return [decision for decision in decisions if decision["decision"] == "YES"]

    def matched(self, *stories):
        return [decision["story_id"] for decision in self.send(*stories)]

    @property
    def event(self):
        return self.registry.get("e")


def test_a_retracted_example_stops_teaching_with_the_next_story_and_teaches_again_once_it_is_back():
    wire, withheld = Wire("fire", "ferry"), {"id": "ferry", "status": "withheld"}
    before, after, later = ({**TOWED, "id": name} for name in ("before", "after", "later"))
    assert wire.matched(before, withheld, after, FOLLOW_UP) == ["before", "follow-up"]
    assert wire.event.withdrawn == ("ferry",)
    assert [story.id for story in wire.event.export().examples] == ["fire"]
    assert wire.matched({**FERRY, "title": "Ferry Marisol aground"}, later) == ["later"]
    assert wire.event.withdrawn == ()


def test_an_event_whose_only_example_is_retracted_says_so_and_waits_for_another():
    wire = Wire("fire")
    assert wire.matched({"id": "fire", "status": "canceled"}, FOLLOW_UP) == []
    assert "withdrawn its examples" in wire.registry.warnings(wire.event)[0]
    wire.registry.add_examples("e", ["follow-up"])
    assert wire.matched({**FIRE, "id": "again"}) == ["again"]


def test_a_retraction_changes_no_version_and_one_from_before_the_registration_changes_nothing():
    wire = Wire("fire", "ferry")
    back = {**FERRY, "title": "Ferry aground"}
    backlog = wire.admit([story_from({"id": "ferry", "status": "withheld"}), story_from(back)])
    wire.registry.add(Event(id="late", examples=("ferry",)))
    wire.score.process(backlog[:1])
    assert [(event.withdrawn, event.version) for event in wire.registry.all()] == [(("ferry",), 1), ((), 1)]


def test_examples_are_added_and_removed():
    wire = Wire("fire")
    wire.registry.feedback("e", "ferry", False)
    event = wire.registry.add_examples("e", ["ferry"])
    assert ([one.story.id for one in event.examples], event.verdicts) == (["fire", "ferry"], ())
    assert wire.registry.add_examples("e", ["ferry"]) == event
    wire.registry.remove_example("e", "fire")
    assert wire.matched(FOLLOW_UP, TOWED) == ["towed"]
    with pytest.raises(BadInput, match="needs an example"):
        wire.registry.remove_example("e", "ferry")
    with pytest.raises(NotFound, match="no example 'fire'"):
        wire.registry.remove_example("e", "fire")


def test_only_a_persons_change_makes_a_version_stale():
    wire = Wire("fire", follow=True)
    wire.send(retold("again"))
    assert ([one.story.id for one in wire.event.learned], wire.event.version) == (["again"], 1)
    changed = wire.registry.update("e", {"note": "Ask the harbour master"}, version=1)
    assert [edit.what for edit in changed.edits] == [("note",)]
    with pytest.raises(Conflict, match="now at version 2, not 1"):
        wire.registry.update("e", {"note": ""}, version=1)


def test_a_follower_keeps_its_latest_confident_matches_and_no_copy():
    wire = Wire("fire")
    wire.send(retold("too early"))
    wire.registry.update("e", {"follow": True})
    assert wire.matched({**FIRE, "id": "copy"}) == ["copy"]
    assert wire.event.learned == ()
    names = [f"match {number}" for number in range(wire.profile.drift.matches + 2)]
    wire.send(*map(retold, names))
    assert [one.story.id for one in wire.event.learned] == names[2:]
    assert [one.story.id for one in wire.event.examples] == ["fire"]


@pytest.mark.parametrize(
    "unteach",
    [
        lambda wire: wire.registry.remove_example("e", "a"),
        lambda wire: wire.registry.feedback("e", "a", True),
        lambda wire: wire.send({"id": "a", "status": "canceled"}),
    ],
)
def test_a_learned_story_that_is_removed_judged_or_retracted_does_not_come_back(unteach):
    wire = Wire("fire", follow=True)
    wire.send(retold("a"), retold("b"))
    unteach(wire)
    wire.send(retold("c"))
    assert [one.story.id for one in wire.event.learned] == ["b", "c"]


def test_a_retraction_holds_though_a_person_changed_the_event_without_knowing_of_it():
    wire = Wire("fire", "ferry", follow=True)
    wire.send(retold("a"))
    unaware = Registry(wire.store, wire.profile, learned=copy.deepcopy(wire.score.state))
    wire.send({"id": "ferry", "status": "withheld"})
    unaware.remove_example("e", "a")
    assert wire.matched(TOWED) == []


def test_a_withdrawn_example_that_was_removed_teaches_when_it_is_back_and_added_again():
    wire = Wire("fire", "ferry")
    wire.send({"id": "ferry", "status": "withheld"})
    wire.registry.remove_example("e", "ferry")
    wire.send({**FERRY, "title": "Ferry Marisol aground"})
    wire.registry.add_examples("e", ["ferry"])
    assert wire.matched(TOWED) == ["towed"]


def test_an_event_forgets_when_it_stops_following_or_is_registered_anew():
    wire = Wire("fire", follow=True)
    wire.send(retold("a"))
    wire.registry.add(Event(id="e", examples=("fire",)))
    wire.registry.update("e", {"follow": True})
    wire.send(retold("b"))
    assert [one.story.id for one in wire.event.learned] == ["b"]
    wire.registry.remove("e")
    wire.registry.add(Event(id="e", examples=("fire",), follow=True))
    wire.send(retold("c"))
    assert [one.story.id for one in wire.event.learned] == ["c"]
    wire.registry.remove("e")
    wire.send(retold("d"))
    assert wire.score.state.records() == {}


def test_learned_examples_fit_in_one_record_however_long_they_are():
    wire = Wire("fire", follow=True)
    long = [{**retold(name), "text": " ".join([retold(name)["text"]] * 2_000)} for name in "abcdefgh"]
    assert len(wire.send(*long)) == 8
    assert 0 < len(wire.event.learned) < 8
    assert max(map(len, wire.score.state.records().values())) < 10**6


def test_an_events_own_stories_can_be_named_after_they_have_left_the_store():
    wire = Wire("fire", limits=Limits(recent_stories=10))
    wire.registry.feedback("e", "ferry", True)
    wire.send(*filler(20, start=200))
    assert wire.store.find("fire") is None
    event = wire.registry.add(Event(id="e", name="Fire", examples=("fire",)))
    assert event.examples[0].story.title == FIRE["title"]
    assert [verdict.yes for verdict in wire.registry.feedback("e", "ferry", False).verdicts] == [False]


@pytest.mark.parametrize("yes", [True, False])
def test_an_export_keeps_every_verdict(yes):
    wire, judged = Wire("fire"), [f"filler-{at}" for at in range(115)]
    for story_id in judged:
        wire.registry.feedback("e", story_id, yes)
    exported = json.loads(msgspec.json.encode(wire.event.export()))
    again = Pipeline(MemoryStore(), wire.profile).registry.add(event_from(exported))
    assert [one.story.id for one in (again.positives[1:] if yes else again.negatives)] == judged
    tracker = Tracker()
    tracker.add_event(exported)
    assert tracker.events() == [exported]
