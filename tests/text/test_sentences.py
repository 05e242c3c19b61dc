"""Sentences that stand alone, the days that they refer to, and their counts. The texts are model-written."""

from datetime import date

import pytest

from tdtstream.core.story import Story
from tdtstream.text.dates import mentions
from tdtstream.text.facts import counts
from tdtstream.text.standalone import Fitness, fitness, trimmed_sentences

NEWS = "Salvage crews raised the ferry Halcyon on Tuesday."
HAN_NEWS = "打捞队将渡轮吊出水面。"
THURSDAY = date(2031, 3, 13)


def standalone(text, title="Ferry raised"):
    found = trimmed_sentences(Story("s", title, text))
    return [each.text for each in found if fitness(each) is Fitness.STANDALONE]


@pytest.mark.parametrize(
    "unfit",
    [
        "Divers prepare to enter the water at Port Averil.\nPhotograph: Ann Lee/Coastwire",
        "A crane lifts the wreck in Port Averil, Tuesday, March 11, 2031.",
        "A crane lifts the wreck near Port Averil March 11, 2031.",
        "Captain Joe Marsh (L) leaves the court with his lawyer.",
        "Captain Joe Marsh, left, leaves the court with his lawyer.",
        "The ferry is seen in this undated photo from the harbour.",
        "PORT AVERIL, March 11 (Coastwire) -",
        "Copyright 2031 Coastwire. All rights reserved.",
        "This material may not be published, broadcast or rewritten.",
        "In that letter, dated 2 March, the owners denied any fault.",
        "He said that the ferry had been overloaded.",
        "But the owners of the ferry denied any fault.",
        "The owners also denied that the ferry was overloaded.",
        "“The ferry was overloaded,” she said.",
        "Here is a summary of the day at the ferry inquiry.",
        "Following is the transcript of the minister's speech.",
        "Sign up for our morning briefing on the ferry inquiry.",
        "Ferry inquiry opens amid anger The owners denied any fault on Monday.",
        "A diver walks along the quay at Port Averil on Tuesday.",
        "When he returned to the harbour, the ferry had sunk.",
        "At least 20 others were injured in the sinking.",
        "Unfortunately, the ferry was overloaded that night.",
        "Clips courtesy Coast Media Divers have reached the wreck of the ferry.",
        "Footage of the wreck 11 March 2031 Court papers show that the ferry was overloaded.",
        "The Averil Republican was addressing the owners at a hearing on Tuesday.",
        "图为打捞现场。",
        "对此，船东否认超载。",
    ],
)
def test_what_cannot_stand_alone_is_passed_over(unfit):
    assert standalone(f"{unfit}\n{NEWS}") == [NEWS]


@pytest.mark.parametrize(
    ("dateline", "news"),
    [
        ("PORT AVERIL, March 11 (Coastwire) - ", NEWS),
        ("PORT AVERIL (CW) — ", NEWS),
        ("PORT AVERIL, Norland, March 11, 2031 /Coastwire/ -- ", NEWS),
        ("PORT AVERIL—", NEWS),
        ("PORT AVERIL: ", NEWS),
        ("Port Averil: ", NEWS),
        ("Port Averil, Mar 11 (CW) ", NEWS),
        ("Port Averil [Norland], March 11 (CW): ", NEWS),
        ("Port Averil, Norland -- ", NEWS),
        ("Tuesday 11 March 2031 16.20 GMT ", NEWS),
        ("海岸社青港3月11日电（记者 李安）", HAN_NEWS),
        ("【海岸网报道】", HAN_NEWS),
    ],
)
def test_a_dateline_is_trimmed(dateline, news):
    assert standalone(f"{dateline}{news}\nMore follows") == [news]


@pytest.mark.parametrize(
    "whole",
    [
        "Shares in Averil Lines (AVL. N) fell 9% after the sinking.",
        "Brig. Gen. Ann Lee of the U.S. Coast Guard opened an inquiry on Mar. 11.",
        "Averil Lines -- the ferry's owner -- denied any fault.",
        "Ann Lee — Norland's envoy — denied any fault.",
        "Ann Lee told The Coast Herald that the ferry was overloaded.",
        "船东称“渡轮没有超载。证件齐全”，并提交了记录。",
    ],
)
def test_a_sentence_is_kept_whole(whole):
    assert standalone(f"{whole}\n{NEWS}") == [whole, NEWS]


@pytest.mark.parametrize(
    ("sentence", "days"),
    [
        ("It sank on March 3, and was found on the 5th of March.", ["2031-03-03", "2031-03-05"]),
        ("It was built on Sept. 9, 1999 and sold on 2030-01-02.", ["1999-09-09", "2030-01-02"]),
        ("It was inspected on 20 December, and on 2 March last year.", ["2030-12-20", "2030-03-02"]),
        ("It was raised on Tuesday, and surveyed yesterday.", ["2031-03-11", "2031-03-12"]),
        ("It sank on Monday, March 3, and was found last Thursday.", ["2031-03-03", "2031-03-06"]),
        ("The inquiry will open on Monday, and end on 1 July.", ["2031-03-17", "2031-07-01"]),
        ("On Monday the inquiry will open.", ["2031-03-17"]),
        ("The first ferry leaves on Monday morning.", ["2031-03-17"]),
        ("Lee said on Monday that the inquiry will open soon.", ["2031-03-10"]),
        ("Some 20 may march 3 miles in March 2031, said The Sunday Times on February 30.", []),
        ("渡轮3月3日沉没，5日被找到，昨天吊出水面。", ["2031-03-03", "2031-03-05", "2031-03-12"]),
        ("去年2月9日检修，2019年12月1日下水。", ["2030-02-09", "2019-12-01"]),
        ("28日，船东在7日内提交了记录，上周五受审。", ["2031-02-28", "2031-03-07"]),
    ],
)
def test_days_are_resolved_against_the_storys_own(sentence, days):
    assert [each.day.isoformat() for each in mentions(sentence, THURSDAY)] == days


@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("de", "Die Fähre sank am 3. März und wurde am Dienstag gehoben."),
        ("es", "El ferri se hundió el 3 de marzo y fue reflotado el martes."),
        ("fr", "Le ferry a coulé le 3 mars et a été renfloué mardi."),
    ],
)
def test_other_languages_have_their_months_and_weekdays(language, sentence):
    assert [each.day.day for each in mentions(sentence, THURSDAY, language)] == [3, 11]


@pytest.mark.parametrize(
    ("sentence", "dead"),
    [
        ("In 2004, a ferry sank here and 300 people died.", []),
        ("A similar sinking killed 300 people.", []),
        ("The ferry Petrel, which sank in 1987, killing 300, had the same owner.", []),
        ("At least 12 died in the worst sinking since 1987, when 300 were killed.", [12]),
        ("At least 12 people died, ten years after a sinking that killed 300.", [12]),
        ("At least 12 people died on the ferry, which was built in 1987.", [12]),
        ("The death toll from last month's sinking rose to 14.", [14]),
        ("More than 2000 people have died since 2029.", [2000]),
        ("The sinking on 3 March 2031 killed 12 people.", [12]),
        ("2004年，当地曾发生沉船事故，造成300人死亡。", []),
    ],
)
def test_a_toll_that_is_quoted_as_background_is_left_out(sentence, dead):
    assert [each.number for each in counts(sentence, THURSDAY) if each.kind == "dead"] == dead
