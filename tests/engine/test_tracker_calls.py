"""What a program can ask of a Tracker besides decisions."""

import pandas
import pytest

from tdtstream import TdtError, Tracker
from tests.kit import FIRE, FOLLOW_UP, UNRELATED, filler


def tracking():
    tracker = Tracker()
    tracker.warm(filler(150))
    tracker.add_event({"id": "fire", "examples": [FIRE]})
    return tracker


def test_a_dataframe_with_its_own_column_names_and_gaps_decides_as_dictionaries_do():
    stories = [{**FOLLOW_UP, "published": "2031-05-02T08:00:00Z"}, UNRELATED]
    frame = pandas.DataFrame(stories).rename(columns={"title": "kopf", "text": "rumpf"})
    frame["published"] = pandas.to_datetime(frame["published"])
    mapped = Tracker(fields={"title": "kopf", "text": "rumpf"})
    mapped.warm([{"id": each["id"], "rumpf": each["text"]} for each in filler(150)])
    mapped.add_event(
        {"id": "fire", "examples": [{"id": "fire", "kopf": FIRE["title"], "rumpf": FIRE["text"]}]}
    )
    assert mapped.process(frame, all=True) == tracking().process(stories, all=True)


def test_a_refused_row_is_named_and_no_row_of_its_batch_is_taken():
    tracker = tracking()
    frame = pandas.DataFrame([FOLLOW_UP, {"id": "empty"}], index=["first", "second"])
    with pytest.raises(TdtError, match="row second"):
        tracker.process(frame)
    with pytest.raises(TdtError, match="row 1"):
        tracker.process([FOLLOW_UP, {"id": "empty"}])
    assert [each["story_id"] for each in tracker.process([FOLLOW_UP])] == ["follow-up"]


def test_the_listed_events_can_be_added_to_another_tracker():
    tracker, other = tracking(), Tracker()
    (event,) = tracker.events()
    other.add_event(event)
    assert other.events() == [event]
    assert event["examples"][0]["title"] == FIRE["title"]


def test_warming_decides_nothing_and_a_backfill_finds_what_came_before():
    tracker = Tracker()
    tracker.warm([*filler(150), {**FOLLOW_UP, "published": "2031-05-02"}, UNRELATED])
    tracker.add_event({"id": "fire", "examples": [FIRE]})
    assert [(each["story_id"], each["kind"]) for each in tracker.backfill("fire")] == [
        ("follow-up", "backfill")
    ]
    assert tracker.backfill("fire", since="2031-06-01") == []


def test_an_explanation_gives_the_decision_and_its_words():
    tracker = tracking()
    tracker.process([FOLLOW_UP, UNRELATED])
    match, other = tracker.explain("fire", "follow-up"), tracker.explain("fire", "chess")
    assert (match["decision"], other["decision"]) == ("YES", "NO")
    assert "selwick" in str(match["words_for"]).lower()
    assert "selwick" in str(other["words_missing"]).lower()
    with pytest.raises(TdtError, match="nobody"):
        tracker.explain("fire", "nobody")
