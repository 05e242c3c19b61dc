"""Watches, and events that have a query, in `Tracker` and in files."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tdtstream import TdtError, Tracker
from tdtstream.reading import read_events, read_stories
from tests.kit import filler
from tests.shared import shared

CHIPS = {"id": "chips", "query": '(Nvidia OR "Jensen Huang") -giveaway', "tags": ["tech"]}
LAUNCH = {
    "id": "launch",
    "title": "Nvidia launches a faster chip",
    "text": "Nvidia showed the chip in Taipei.",
}
PASSING = {"id": "passing", "title": "Markets close higher", "text": "Banks led. Jensen Huang sold shares."}
SPAM = {"id": "spam", "title": "Nvidia giveaway"}


@pytest.fixture
def tracker():
    tracker = Tracker()
    tracker.add_event(CHIPS)
    return tracker


def brief(decisions):
    return [(each["story_id"], each["kind"], each["decision"], each["ruled_out"]) for each in decisions]


def test_a_match_has_its_marked_sentence_and_ranks_by_prominence(tracker):
    launch, passing = tracker.process([LAUNCH, SPAM, PASSING], developments=True)
    assert (passing["sentence"], passing["marks"]) == ("Jensen Huang sold shares.", [[0, 12]])
    assert (passing["terms"], passing["tags"]) == (["Jensen Huang"], ["tech"])
    assert launch["score"] > passing["score"] >= passing["threshold"]
    assert launch["development"] != passing["development"]


def test_reports_of_one_happening_are_grouped_and_only_the_first_is_major(tracker):
    again = LAUNCH | {"id": "again", "title": "Faster Nvidia chip launches"}
    first, second = tracker.process([LAUNCH, again], developments=True)
    assert first["development"] == second["development"]
    assert (first["major"], second["major"]) == (True, False)


def test_on_a_busy_watch_a_mention_in_the_headline_is_major_before_one_in_passing(tracker):
    def story(number, subject):
        text = " ".join(each["text"] for each in filler(6, start=10 * number))
        title = f"{subject} opens the w{number}a plant near w{number}b"
        published = datetime(2031, 1, 1, tzinfo=UTC) + timedelta(days=number)
        return {"id": str(number), "title": title, "text": f"{text}. Nvidia agreed.", "published": published}

    stories = [story(number, "Norrow" if number % 12 else "Nvidia") for number in range(1, 73)]
    later = tracker.process(stories, developments=True)[24:]
    leading = [each["major"] for each in later if "Nvidia" in each["title"]]
    assert all(leading)
    assert sum(each["major"] for each in later) < len(later) / 4


def test_every_no_is_given_in_order_with_those_of_other_events(tracker):
    tracker.add_event({"id": "a", "examples": [LAUNCH | {"id": "pasted"}]})
    tracker.add_event({"id": "z", "query": CHIPS["query"], "exclude_sources": ["Courier"]})
    decisions = tracker.process([SPAM, PASSING | {"source": "Courier"}], all=True)
    assert [each["event_id"] for each in decisions] == ["a", "chips", "z"] * 2
    assert brief(decisions[4:]) == [
        ("passing", "live", "YES", None),
        ("passing", "live", "NO", "its source is excluded"),
    ]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, "this version does not match"),
        ({"paused": True}, "the event is paused"),
        ({"expires": "2031-01-01"}, "the event has expired"),
    ],
)
def test_a_correction_says_why(tracker, change, reason):
    tracker.process([LAUNCH])
    tracker.add_event(CHIPS | change)
    later = LAUNCH | {"text": "It was a giveaway.", "published": "2031-02-01"}
    assert brief(tracker.process([later])) == [("launch", "correction", "NO", reason)]


def test_a_correction_says_that_the_examples_are_withdrawn():
    tracker = Tracker()
    tracker.process([*filler(60), LAUNCH])
    tracker.add_event({"id": "launch", "examples": ["launch"]})
    assert tracker.process([LAUNCH | {"id": "again"}])
    _, correction = tracker.process([{"id": "launch", "status": "canceled"}, PASSING | {"id": "again"}])
    assert correction["ruled_out"] == "the wire has withdrawn the event's examples"


def test_verdicts_remove_a_match_and_leave_the_watch_a_watch(tmp_path):
    tracker = Tracker()
    tracker.process([LAUNCH, SPAM, PASSING])
    tracker.add_event(CHIPS)
    assert [each["story_id"] for each in tracker.backfill("chips")] == ["launch", "passing"]
    tracker.feedback("chips", "launch", False)
    tracker.feedback("chips", "passing", True)
    assert [each["story_id"] for each in tracker.backfill("chips")] == ["passing"]
    assert [each["story_id"] for each in tracker.timeline("chips")] == ["passing"]
    assert tracker.questions() == []
    tracker.save(tmp_path / "saved")
    exported = Tracker()
    exported.add_event(*tracker.events())
    assert "examples" not in exported.events()[0]
    for each in (Tracker.load(tmp_path / "saved"), exported):
        alike = {"id": "alike", "title": "Nvidia launches a faster chip again"}
        assert brief(each.process([alike])) == [("alike", "live", "YES", None)]
    why = tracker.explain("chips", "spam")
    words = [[each["word"] for each in why[f"words_{side}"]] for side in ("for", "against", "missing")]
    assert (why["decision"], words) == ("NO", [["Nvidia"], ["giveaway"], ["Jensen Huang"]])


def test_with_examples_too_the_query_must_hold_and_the_examples_decide():
    tracker, news = Tracker(), "unveils a folding phone with a titanium hinge in Cupertino"
    tracker.warm([each | {"title": "Apple"} if at % 4 else each for at, each in enumerate(filler(120))])
    tracker.add_event({"id": "apple", "query": "Apple", "examples": [{"title": f"Apple {news}"}]})
    titles = [f"Apple {news} today", f"A rival {news}", "Apple harvest suffers from frost"]
    yes, rival, fruit = tracker.process([{"title": title} for title in titles], all=True)
    assert (yes["decision"], yes["marks"]) == ("YES", [[0, 5]])
    assert (rival["decision"], rival["ruled_out"]) == ("NO", "it does not match the query")
    assert (fruit["decision"], fruit["ruled_out"]) == ("NO", None)
    tracker.add_event({"id": "apple", "query": "Apple"})
    assert len(tracker.process([{"title": "Apple pie"}], all=True)) == 1
    tracker.remove_event("apple")
    assert tracker.process([{"title": "Apple tart"}], all=True) == []


def watching_acme(*titles):
    tracker = Tracker()
    tracker.add_event({"id": "acme", "query": "Acme"})
    tracker.process(
        [{"id": str(at), "title": title, "published": "2031-03-04"} for at, title in enumerate(titles)]
    )
    return tracker


def test_undoing_a_no_restores_a_mention_that_was_updated_meanwhile():
    tracker = watching_acme("Acme buys Beta")
    tracker.feedback("acme", "0", False)
    tracker.process([{"id": "0", "title": "Acme buys Beta for $5bn"}])
    assert tracker.matches("acme", standing=True) == []
    tracker.undo_feedback("acme")
    assert [each["title"] for each in tracker.matches("acme", standing=True)] == ["Acme buys Beta for $5bn"]


def test_the_timeline_has_the_matches_as_they_stand_and_not_those_of_a_changed_query():
    tracker = watching_acme(
        "Acme buys Beta for five billion dollars", "Zeta wins the football cup in extra time"
    )
    tracker.update_event("acme", query="Zeta")
    assert [each["story_id"] for each in tracker.timeline("acme", 9, 9)] == ["0"]
    with pytest.raises(TdtError, match="True or False"):
        tracker.feedback("acme", "0", "no")
    tracker.feedback("acme", "0", False)
    tracker.feedback("acme", "1", True)
    assert [each["story_id"] for each in tracker.timeline("acme", 9, 9)] == ["1"]


def test_a_mention_with_a_yes_can_still_be_followed_as_an_event():
    tracker = watching_acme("Acme buys Beta for five billion dollars")
    tracker.feedback("acme", "0", True)
    assert tracker.follow("0") != "acme"


def test_an_export_that_comes_back_leaves_its_verdicts_as_verdicts():
    tracker = watching_acme("Acme buys Beta")
    tracker.feedback("acme", "0", False)
    tracker.add_event(tracker.events()[0] | {"name": "Acme Inc."})
    tracker.undo_feedback("acme", "0")
    assert tracker.matches("acme")[0]["standing"]


def test_search_marks_its_mentions_and_a_story_with_the_query_as_its_id_hides_none():
    found = watching_acme("Terminal 1 is closed", "Wheat harvest is up").search("1")
    assert [(each["id"], each["marks"]) for each in found] == [("1", []), ("0", [[9, 10]])]


def test_watches_are_read_from_a_table_and_a_mistake_has_its_line(tmp_path):
    path = tmp_path / "watches.csv"
    path.write_text('Name;Query;Tags\nChips;"Nvidia OR\n""Jensen Huang""";a,b\n', encoding="utf-8")
    (watch,) = read_events(path)
    assert (watch.id, watch.query, watch.examples) == ("Chips", 'Nvidia OR\n"Jensen Huang"', ())
    path.write_text("id,query\ngood,Nvidia\nbad,Nvidia AND (chips\n")
    with pytest.raises(TdtError, match=r"line 3: event 'bad'.* character 12 "):
        read_events(path)


@pytest.mark.slow
def test_a_watch_on_a_name_finds_what_a_plain_text_search_finds():
    stories = list(read_stories(shared("data", "timelines", "stories.jsonl.gz")))
    names = ["Hayward", "Transocean", "Mubarak", "Assad", "Obama", "Conrad Murray", "Lehman Brothers"]
    names += [
        "Hamas",
        "Hama",
        "UPS",
        "Citi",
        "Roberts",
        "Adams",
        "Boeing",
    ]  # each has the stem of another word
    tracker, found = Tracker(), {name: set() for name in names}
    for name in names:
        tracker.add_event({"id": name, "query": f'"{name}"'})
    for match in tracker.process(stories):
        found[match["event_id"]].add(match["story_id"])
        start, end = match["marks"][0]
        assert match["sentence"][start:end].lower().startswith(match["event_id"][:5].lower())
    texts = {each.id: f"{each.title} _ {each.text}".lower() for each in stories}
    for name in names:
        pattern = r"(?<![^\W_]){}(?![^\W_])".format(name.replace(" ", r"\W+"))
        first, plain = name.split()[0].lower(), re.compile(pattern, re.IGNORECASE)
        assert found[name] == {each for each, text in texts.items() if first in text and plain.search(text)}
        assert found[name]
