"""Changing an event's examples, by hand and by the wire's retractions."""

import json

import msgspec
import pytest

from tdtstream import Tracker
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.engine.pipeline import Pipeline
from tdtstream.engine.score.learning import follow
from tdtstream.engine.score.withdrawals import Withdrawals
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


def test_a_worker_that_sees_only_retractions_finds_the_same():
    wire = Wire("fire", "ferry")
    worker = Withdrawals(wire.registry)
    wire.admit([story_from({"id": "ferry", "status": "withheld"})])
    worker.sync(["ferry", "filler-3"])
    assert wire.event.withdrawn == ("ferry",)
    wire.admit([story_from({**FERRY, "title": "Ferry aground"})])
    worker.sync([])
    assert wire.event.withdrawn == ()
    worker.sync(["ferry"])  # the retraction comes late, after the story is back
    assert wire.event.withdrawn == ()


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
    (match,) = wire.score.process(wire.admit([story_from(FOLLOW_UP)]))
    assert follow(wire.registry, {**match, "score": 100.0})
    assert wire.event.version == 2
    changed = wire.registry.update("e", {"note": "Ask the harbour master"}, version=1)
    assert [edit.what for edit in changed.edits] == [("note",)]
    with pytest.raises(Conflict, match="now at version 3, not 2"):
        wire.registry.update("e", {"note": ""}, version=2)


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
