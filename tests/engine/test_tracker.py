import json
import logging

import pytest

from tdtstream import TdtError, Tracker
from tdtstream.cli.demo import wire as demo
from tdtstream.text.analyser import MAX_TERMS
from tests.kit import FIRE, FOLLOW_UP, UNRELATED, filler


def tracking(history=0, **settings):
    tracker = Tracker()
    tracker.process(filler(history))
    tracker.add_event({"id": "e", "name": "Selwick fire", "examples": [FIRE], **settings})
    return tracker


def said(decisions):
    return [(decision["story_id"], decision["kind"], decision["decision"]) for decision in decisions]


@pytest.mark.parametrize("history", [0, 1, 300])
def test_an_event_works_at_once(history):
    (decision,) = tracking(history).process([UNRELATED, FOLLOW_UP])
    assert (decision["story_id"], decision["event_id"], decision["event_version"]) == ("follow-up", "e", 1)
    assert decision["score"] >= decision["threshold"]
    assert {"selwick", "terminal"} <= set(decision["terms"])
    assert json.loads(json.dumps(decision)) == decision


def test_all_gives_each_no_too():
    decisions = tracking().process([UNRELATED, FOLLOW_UP], all=True)
    assert said(decisions) == [("chess", "live", "NO"), ("follow-up", "live", "YES")]


def test_the_batch_size_changes_nothing_while_an_event_warms_up():
    stories = filler(260)
    for at in (10, 49, 50, 51, 130, 255):
        stories[at] = {**FOLLOW_UP, "id": f"at-{at}", "text": f"{FOLLOW_UP['text']} {stories[at]['text']}"}
    one_by_one = tracking()
    expected = [decision for story in stories for decision in one_by_one.process([story], all=True)]
    assert tracking().process(stories, all=True) == expected
    assert [d["story_id"] for d in expected if d["decision"] == "YES"] == [
        f"at-{at}" for at in (10, 49, 50, 51, 130, 255)
    ]


def test_repeats_corrections_and_retractions():
    tracker = tracking(100)
    corrected = {
        **FOLLOW_UP,
        "text": FOLLOW_UP["text"] + " Nobody died.",
        "embargoed": "2031-05-06T09:00:00+02:00",
    }
    cancelled = {**corrected, "status": "canceled"}
    decisions = tracker.process([FOLLOW_UP, FOLLOW_UP, corrected, cancelled, cancelled])
    assert [d[1:] for d in said(decisions)] == [("live", "YES"), ("update", "YES"), ("retraction", "NO")]
    assert len({decision["id"] for decision in decisions}) == 3
    assert (decisions[1]["embargoed"], decisions[2]["event_id"]) == ("2031-05-06T07:00:00Z", None)
    assert tracker.duplicates == 2


def test_a_story_gives_the_same_terms_as_an_example_and_on_the_wire():
    story = {
        "id": "de",
        "lang": "de",
        "title": "Die H&auml;fen",
        "text": "<p>Brände in den <b>Häfen</b> der Insel</p>",
    }
    tracker = Tracker()
    tracker.add_event({"id": "e", "examples": [story]})
    (decision,) = tracker.process([story])
    assert sorted(decision["terms"]) == ["brände", "häfen", "insel"]


@pytest.mark.parametrize(
    ("example", "same", "other"),
    [
        (
            "塞尔维克港粮仓发生大火，码头已经关闭",
            "塞尔维克港粮仓大火仍在燃烧，码头关闭",
            "少年棋手卫冕全国冠军",
        ),
        (
            "セルウィック港の穀物倉庫で火災が発生",
            "セルウィック港の穀物倉庫の火災は続く",
            "少年が将棋大会で優勝した",
        ),
        ("셀윅항 곡물창고에서 화재가 발생했다", "셀윅항 곡물창고의 화재 계속", "소년이 체스 대회에서 우승"),
        ("ไฟไหม้โกดังข้าวที่ท่าเรือเซลวิก", "โกดังข้าวท่าเรือเซลวิกยังไฟไหม้", "เด็กชายชนะหมากรุก"),
    ],
)
def test_scripts_without_spaces(example, same, other):
    tracker = Tracker()
    tracker.add_event({"id": "e", "examples": [{"text": example}]})
    far, near = tracker.process([{"text": other}, {"text": same}], all=True)
    assert near["decision"] == "YES"
    assert near["score"] > 4 * far["score"]


@pytest.mark.parametrize(
    ("settings", "objection"),
    [
        ({"require": ["wheat silos", "NORROW"]}, None),
        ({"require": ["silo wheat"]}, "required"),
        ({"exclude": ["all night"]}, "excluded"),
        ({"exclude": ["nigh"]}, None),
        ({"sources": ["coast courier"]}, None),
        ({"sources": ["Gazette"]}, "source"),
        ({"exclude_sources": ["Coast Courier"]}, "source"),
    ],
)
def test_words_and_sources_overrule_the_score(settings, objection):
    (decision,) = tracking(**settings).process([FOLLOW_UP], all=True)
    assert decision["decision"] == ("NO" if objection else "YES")
    assert objection in decision["ruled_out"] if objection else decision["ruled_out"] is None


def test_a_rejected_story_keeps_its_like_away_until_the_verdict_is_undone():
    tracker = tracking(100)
    like = [{**FOLLOW_UP, "id": str(i), "title": f"{FOLLOW_UP['title']} {i}"} for i in range(3)]
    assert tracker.process(like[:1])
    tracker.feedback("e", "0", False)
    assert not tracker.process(like[1:2])
    tracker.undo_feedback("e")
    assert [decision["event_version"] for decision in tracker.process(like[2:])] == [3]


def test_paused_and_removed_events_decide_nothing():
    assert not tracking(paused=True).process([FOLLOW_UP], all=True)
    tracker = tracking()
    assert tracker.process([UNRELATED], all=True)
    tracker.remove_event("e")
    assert not tracker.process([FOLLOW_UP], all=True)


def test_a_date_a_century_ahead_expires_nothing():
    dates = {"ahead": "2131-01-01", "before": "2031-05-01", "undated": None, "after": "2031-07-01"}
    stories = [{**FOLLOW_UP, "id": name, "published": date} for name, date in dates.items()]
    decisions = tracking(expires="2031-06-01T00:00:00Z").process(stories)
    assert [decision["story_id"] for decision in decisions] == ["before", "undated"]


def test_more_sensitivity_never_loses_an_alert_and_never_alerts_on_nothing():
    stories = [*demo.stories(), {"id": "nothing", "text": "zebra"}]
    found = [{d["story_id"] for d in tracking(sensitivity=level).process(stories)} for level in (1, 5, 9)]
    assert found[0] <= found[1] <= found[2]
    assert found[0] < found[2]
    assert "nothing" not in found[2]


def test_a_hundred_examples_are_the_limit():
    examples = [{**FIRE, "id": str(i)} for i in range(101)]
    tracker = Tracker()
    with pytest.raises(TdtError, match="100"):
        tracker.add_event({"id": "e", "examples": examples})
    tracker.add_event({"id": "e", "examples": examples[:100]})
    assert tracker.process([FOLLOW_UP])


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"examples": ["nowhere"]}, "no recent story has the id 'nowhere'"),
        ({"examples": [{"title": "the of and"}]}, "no word to track"),
        ({"examples": [FIRE], "require": ["?!"]}, "no word to require"),
    ],
)
def test_bad_events_are_refused_with_the_cause(event, message):
    with pytest.raises(TdtError, match=message):
        Tracker().add_event({"id": "e", **event})


def test_a_bad_story_leaves_its_batch_unprocessed():
    tracker = tracking()
    with pytest.raises(TdtError):
        tracker.process([FOLLOW_UP, {"id": "empty"}])
    assert said(tracker.process([FOLLOW_UP])) == [("follow-up", "live", "YES")]


def test_a_thin_example_gets_a_warning(caplog):
    with caplog.at_level(logging.WARNING):
        Tracker().add_event({"id": "e", "examples": [{"title": FIRE["title"]}]})
    assert "whole article" in caplog.text


def test_long_examples_may_together_have_more_terms_than_one_story_keeps():
    texts = [" ".join(f"part{part}word{word}" for word in range(MAX_TERMS + 5)) for part in range(2)]
    tracker = Tracker()
    tracker.add_event({"id": "e", "examples": [{"text": text} for text in texts]})
    assert said(tracker.process([{"id": "again", "text": texts[1]}])) == [("again", "live", "YES")]


def test_on_a_young_wire_a_place_name_or_one_word_alone_is_no_match():
    jazz = {
        "id": "jazz",
        "published": "2031-05-07T09:35:00Z",
        "title": "Port Selwick to host summer jazz festival",
        "text": "Forty bands will play at the first Port Selwick jazz festival in July, organisers said. "
        "Concerts will be held in the town hall, two churches and the botanic garden.",
    }
    tracker, stories = Tracker(), demo.stories()
    tracker.process(stories[:11])
    tracker.add_event(demo.events()[0])
    tracker.add_event(
        {"id": "film", "examples": [{"title": "Kestrel Rising is a worthy sequel, critics agree"}]}
    )
    cause = {"id": "cause", "title": "Ambry runners raise thousands for worthy cause"}
    alerted = [one["story_id"] for one in tracker.process([*stories[11:24], jazz, cause, stories[25]])]
    assert alerted == ["demo-18", "demo-20", "demo-26"]
