import json

import pytest

from tdtstream import Tracker
from tdtstream.core.profile import load_profile
from tdtstream.engine.discover.stage import Discover
from tdtstream.engine.pipeline import Pipeline
from tdtstream.reading import story_from
from tdtstream.stores.memory import MemoryStore
from tests.dam import BURST, RETOLD, TOLL
from tests.kit import FIRE, FOLLOW_UP, filler


@pytest.fixture
def tracker():
    tracker = Tracker()
    tracker.discover(filler(120))
    return tracker


def test_stories_on_one_happening_share_a_storyline_that_the_first_opens(tracker):
    placed = tracker.discover([BURST, FIRE, RETOLD, FOLLOW_UP, TOLL])
    dam, fire = (one["storyline"] for one in placed[:2])
    assert dam != fire
    assert [one["storyline"] for one in placed] == [dam, fire, dam, fire, dam]
    assert [one["first"] for one in placed] == [True, True, False, False, False]


def test_a_copy_adds_an_outlet_a_correction_stays_and_a_retraction_leaves(tracker):
    copy = BURST | {"id": "copy", "source": "Valley Post"}
    corrected = RETOLD | {"title": FIRE["title"], "text": FIRE["text"]}
    placed = tracker.discover([BURST, RETOLD, copy, corrected, {"id": RETOLD["id"], "status": "canceled"}])
    assert len({one["storyline"] for one in placed}) == 1
    assert [(one["kind"], one["outlets"], one["sources"]) for one in placed] == [
        ("live", 1, 1),
        ("live", 2, 2),
        ("live", 3, 2),
        ("update", 3, 2),
        ("retraction", 2, 1),
    ]


def test_a_storyline_fades_with_its_stories_and_a_successor_goes_on_from_the_saved_changes():
    profile = load_profile()
    wire = [BURST, RETOLD, *filler(60), TOLL, FIRE, *filler(10, 100), FOLLOW_UP]
    weighed = Pipeline(MemoryStore(), profile).admit(list(map(story_from, wire)))
    steady, saved, relayed = Discover(profile, window=40), {}, []
    whole = steady.process(weighed)
    assert whole[62]["first"]
    assert steady.living() <= 40
    for start in range(0, len(weighed), 7):
        successor = Discover(profile, window=40)
        successor.restore(saved)
        relayed += successor.process(weighed[start : start + 7])
        saved = {name: record for name, record in (saved | successor.take_changes()).items() if record}
    assert relayed == whole


def test_the_command_gives_what_the_tracker_does(saved, run):
    wire = [*filler(60), BURST, RETOLD]
    printed = run("discover", saved("\n".join(map(json.dumps, wire)))).records
    fields = ("story_id", "storyline", "first")
    assert [[one[name] for name in fields] for one in printed] == [
        [one[name] for name in fields] for one in Tracker().discover(wire)
    ]
