import pytest
from msgspec.structs import replace

from tdtstream.core.errors import BadInput, Conflict, Incompatible, NotFound
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.stage import Score
from tdtstream.reading import story_from
from tdtstream.stores.memory import MemoryStore
from tests.kit import FIRE, FOLLOW_UP, filler


class System:
    def __init__(self):
        self.store, self.profile = MemoryStore(), load_profile()
        self.registry, self.score = Registry(self.store, self.profile), Score(self.store, self.profile)

    def ingest(self, *stories):
        return Ingest(self.store, self.profile.analyser).process([story_from(story) for story in stories])


@pytest.fixture
def system():
    system = System()
    system.ingest(*filler(120), FIRE)
    system.registry.add(Event(id="e", examples=("fire",)))
    return system


def test_an_event_registered_during_a_backlog_alerts_only_on_later_stories(system):
    backlog = system.ingest({**FOLLOW_UP, "id": "a"}, {**FOLLOW_UP, "id": "b"})
    system.registry.add(Event(id="late", examples=("a",)))
    system.registry.add(Event(id="e", examples=("fire", "a")))
    decisions = system.score.process(backlog + system.ingest(FOLLOW_UP))
    assert [(d["story_id"], d["event_id"]) for d in decisions] == [
        ("b", "e"),
        ("follow-up", "e"),
        ("follow-up", "late"),
    ]


def test_an_example_keeps_the_vector_that_it_arrived_with(system):
    (arrived,) = system.ingest(FOLLOW_UP)
    system.ingest(*filler(30, start=500))
    for example in ("follow-up", story_from(FOLLOW_UP)):
        assert system.registry.draft(Event(id="x", examples=(example,))).examples[0].vector == arrived.vector


def test_a_stale_edit_is_refused_and_an_empty_one_makes_no_version(system):
    assert system.registry.update("e", {"name": "Fire"}, version=1).version == 2
    assert system.registry.update("e", {"name": "Fire"}).version == 2
    with pytest.raises(Conflict):
        system.registry.update("e", {"paused": True}, version=1)
    with pytest.raises(Conflict):
        system.registry.add(Event(id="e", examples=("fire",)), version=0)
    with pytest.raises(BadInput, match="sensitivity"):
        system.registry.update("e", {"sensitivity": 12})


def test_a_second_verdict_replaces_the_first(system):
    system.ingest(FOLLOW_UP)
    system.registry.feedback("e", "follow-up", True)
    assert [verdict.yes for verdict in system.registry.feedback("e", "follow-up", False).verdicts] == [False]
    assert system.registry.undo("e", "follow-up").verdicts == ()
    with pytest.raises(NotFound):
        system.registry.undo("e")


def test_another_analyser_or_a_newer_format_stops_the_scorer(system):
    (story,) = system.ingest(FOLLOW_UP)
    for foreign in (replace(story, analyser="v0"), replace(story, format=2)):
        with pytest.raises(Incompatible):
            system.score.process([foreign])
    german = replace(system.profile, analyser=replace(system.profile.analyser, language="de"))
    with pytest.raises(Incompatible, match="event 'e'"):
        Score(system.store, german).refresh()
