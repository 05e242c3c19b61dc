"""The query language: what it finds, what it marks, and what it refuses."""

import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdtstream.core.query.lexer import BadQuery
from tdtstream.core.query.parser import parse
from tdtstream.core.story import Story
from tdtstream.text.languages import language
from tdtstream.text.search.index import QueryIndex
from tdtstream.text.search.mentions import Mentions
from tests import queries


def reader(story):
    return Mentions(story, language(story.lang, "en"))


def marked(typed, text, title=""):
    """The mention's sentence with its marks in square brackets, or None if the story does not match."""
    story = reader(Story("s", title, text))
    if (found := story.find(parse(typed))) is None:
        return None
    mention = story.mention(found)
    sentence = mention.sentence
    for start, end in reversed(mention.marks):
        sentence = f"{sentence[:start]}[{sentence[start:end]}]{sentence[end:]}"
    return sentence


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Orsted", "[Ørsted] wins."),
        ("Ørsted", "[ORSTED]’s bid."),
        ("Espana Zurich Lodz", "[España], [Zu\u0308rich] and [Łódź]."),
        ("虎", "东北[虎]进村。"),
        ("北虎 iPhone", "东[北虎]买[ｉＰｈｏｎｅ]。"),
        ("삼성", "[삼성]전자는"),
        ("WHO", "The [WHO], who knew."),
        ("US", "Tell us, [U.S]. and [US]."),
        ('"AT&T"', "Look at T-Mobile and [AT&T], or [AT & T]."),
        ("AT&T", "[AT&T]'s"),
        ('"C++" C#', "Plan C is [C++] or [C#]."),
        ("OPEC", "[OPEC]+ met."),
        ("universit*", "[Universities] of the universe."),
        ('"electric vehic*"', "[Electric vehicles], electric cars."),
        ('"M*A*S*H"', "On [M*A*S*H]."),
        ("bank NEAR/1 run", "A [run] on [banks] made a second bank fail, not run."),
        ("(oil OR gas) NEAR/0 price", "Oil, and [gas] [prices]."),
        ("Nvidia OR (AMD chips)", "[Nvidia] and AMD."),
        ("Nvidia", "Nvidia".join("[]").replace("v", "v\u00ad")),
        ("(“Jensen\n Huang”\r\n OR ‘Lisa Su’)\u00a0–giveaway", "[Jensen Huang] met [Lisa Su]."),
        ('("dam" or "dike") and not drill', "The [dam] or the wall."),
        ("+dam && (burst || broke)", "The [dam] [broke]."),
        ("to be or not", "[To] [be] [or] [not]."),
        ('"NOT GUILTY" or acquitted', "She was [acquitted]."),
        ('"Hamas"', "[Hamas] and [HAMAS], but not Hama."),
        ('"Hama" OR Citi*', "[Hama] is a city, unlike Hamas and [Citigroup]."),
        ('"earthquake" OR "flood"', "[Floods] kill 20."),
        ("UPS SUV", "[UPS] put up [SUVs]."),
        ('"WHO says"', "The [WHO says] so, whoever else who says no."),
        ('"Theresa May"', "[THERESA MAY] goes."),
        ("Breaking: dam", "[Breaking] a [dam]."),
    ],
)
def test_what_is_found_is_marked(typed, expected):
    assert marked(typed, expected.replace("[", "").replace("]", "")) == expected


@pytest.mark.parametrize(
    ("typed", "title", "text"),
    [
        ('"C++"', "", "Vitamin C, and C+ grades"),
        ("apple -.NET", "", "Apple and .NET"),
        ("apple !fruit", "", "An apple is a fruit"),
        ("Disney+", "", "Disney films"),
        ("WHO", "", "Who knows who?"),
        ("老虎", "", "他很老，虎年出生"),
        ('"bank run"', "At the bank", "Run!"),
        ("bank NEAR/9 run", "At the bank", "Run!"),
        ("bank NEAR/9 bank", "", "One bank"),
        ("title:run", "At the bank", "Run!"),
        ("a1 b1 OR c1", "", "c1"),
        ("a1 OR b1 -c1", "", "a1 c1"),
        ("a1 OR b1 AND c1", "", "b1"),
    ],
)
def test_what_is_not_found(typed, title, text):
    assert marked(typed, text, title) is None


@pytest.mark.parametrize(("lang", "one", "other"), queries.ACCENTED_FORMS)
def test_forms_that_differ_in_their_accents_find_each_other(lang, one, other):
    for typed, text in (one, other), (other, one):
        story, index = reader(Story("s", text, lang=lang)), QueryIndex()
        for query in typed, f"title:{typed}":
            index.add(query, parse(query))
            assert story.find(parse(query))
        assert len(index.candidates(story)) == 2


def test_the_sentence_is_the_first_with_most_of_the_query():
    text = (
        "OSLO (Wire) - Norrow said so. It  lost\n   money. Then  Norrow   lost its chief. Norrow lost again."
    )
    assert marked("Norrow", text, "Norrow falls") == "[Norrow] said so."
    assert marked("Norrow lost", text) == "Then [Norrow] [lost] its chief."
    assert marked("falls", text, "Norrow falls") == "Norrow [falls]"
    assert marked("Oslo", text).startswith("[OSLO] (Wire)")
    late = marked("Norrow", f"{'word ' * 50_000}Norrow{' more' * 500}")
    assert (late[:5], late[-5:], "word [Norrow] more" in late, len(late) < 410) == (
        "…word",
        "more…",
        True,
        True,
    )


@pytest.mark.parametrize(
    ("pointed", "problem"),
    [
        ("dam AND ▶(burst OR flood", "never closed"),
        ("dam burst▶)", "never opened"),
        ("▶) dam", "never opened"),
        ("dam ▶“burst", "never closed"),
        ("dam ▶OR", "needs a word after"),
        ("dam OR ▶AND flood", "needs a word before"),
        ("dam ▶()", "needs a word after"),
        ("dam ▶title:", "needs a word after"),
        ("dam ▶NEAR burst", "needs a number"),
        ("dam ▶NEAR/" + "9" * 4_500 + " burst", "needs a number"),
        ("dam ▶NEAR/3 (a b)", "each side"),
        ("d▶*m", "only end a word"),
        ("▶*dam", "only end a word"),
        ("dam a▶*", "at least 2"),
        ("dam ▶site:example.org", "not one of the fields"),
        ('"dam burst"▶~5', "not an operator"),
        ("dam ▶w/5 burst", "not an operator"),
        ("dam lang:▶xx", "needs a language"),
        ("▶-drill", "only exclude"),
        ("dam OR ▶NOT drill", "only exclude"),
        ("dam NOT drill ▶OR test", "add brackets"),
        ("▶?!", "no word"),
        ("(" * 20 + "▶" + "(" * 2_000, "20 deep"),
        ("dam " * 1_250 + "▶" + "dam " * 10**6, "5,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_pointed_at(pointed, problem):
    with pytest.raises(BadQuery, match=problem) as raised:
        parse(pointed.replace("▶", ""))
    assert raised.value.position == pointed.index("▶")
    assert f"character {pointed.index('▶') + 1} " in str(raised.value)


def test_a_mistake_in_a_pasted_query_has_its_line():
    with pytest.raises(BadQuery, match=r"line 2, character 5 \(dam AND ▶\(burst\)"):
        parse("dam\nAND (burst")


@given(
    st.lists(
        st.sampled_from(
            [*"\"'-*():^~ ¦¬，虎&+#|\n\0\u0301\u200dﷺ½é", " OR ", "NOT ", " NEAR/1 ", "title:", "ab"]
        )
    ).map("".join)
)
def test_whatever_is_typed_is_matched_or_refused(typed):
    with suppress(BadQuery):
        sentence = marked(typed, typed, typed)
        assert sentence is None or "[" in sentence or not sentence


def test_the_index_finds_what_a_plain_matcher_finds_as_queries_come_and_go():
    rng, index, every = random.Random(0), QueryIndex(), dict(queries.queries(300, seed=1))
    matches = candidates = pairs = 0
    for story in queries.stories(80, seed=2):
        for typed in rng.sample(sorted(every), 40):
            index.remove(typed) if typed in index.queries else index.add(typed, parse(typed))
        read = reader(story)
        names = index.candidates(read)
        found = {typed for typed in names if read.find(index.queries[typed]) is not None}
        assert found == {typed for typed in index.queries if every[typed](story)}
        matches, candidates, pairs = matches + len(found), candidates + len(names), pairs + len(index.queries)
    assert 1_000 < matches < candidates < 0.7 * pairs
    for typed in list(index.queries):
        index.remove(typed)
    assert index._root == {}
