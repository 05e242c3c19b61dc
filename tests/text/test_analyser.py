import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdtstream.core.story import Story
from tdtstream.text.analyser import MAX_TERMS, Analyser
from tdtstream.text.languages import language
from tdtstream.text.words import fold, spaced, split


def terms(text, lang=None, **settings):
    return set(Analyser(**settings).count(Story("s", text=text, lang=lang)).terms.tolist())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Fire-crews' 3rd call", ["fire", "crews", "3rd", "call"]),
        ("ＦＩＲＥ ﬁre STRAẞE", ["fire", "fire", "strasse"]),
        ("ter\u00adminal Acme™ İzmir", ["terminal", "acme", "izmir"]),
        ("港口大火2031年", ["港口", "口大", "大火", "2031", "年"]),
        ("ｶﾞｽ爆発", ["ガス", "ス爆", "爆発"]),
        ("항구에서", ["항구", "구에", "에서"]),
        ("ไฟไหม้", ["ไฟ", "ฟไ", "ไห", "หม้"]),
        ("बंदरगाह में आग।", ["बंदरगाह", "में", "आग"]),
        ("حَرِيق، ميناء", ["حَرِيق", "ميناء"]),
    ],
)
def test_words(text, words):
    assert split(text) == words


@given(st.text())
def test_composed_and_decomposed_text_give_the_same_words(text):
    assert split(unicodedata.normalize("NFD", text)) == split(unicodedata.normalize("NFC", text))


@pytest.mark.parametrize(
    ("lang", "sentence", "stems"),
    [
        (None, "The burning silos", "burn silo"),
        ("de-AT", "die Häuser und Häfen", "Haus Hafen"),
        ("FR_fr", "les incendies", "incendie"),
        ("nb-NO", "og havnene", "havn"),
        ("ru", "и пожары", "пожар"),
        ("ar", "حَرِيق", "حريق"),
    ],
)
def test_stems_and_stop_words_follow_the_language(lang, sentence, stems):
    assert terms(sentence, lang) == terms(stems, lang) != set()


def test_the_default_language_applies_where_a_story_states_none():
    assert terms("die Häuser", language="de") == terms("Haus", "de") != terms("die Häuser")
    assert terms("the fires", "und") == terms("fire")


def test_an_unknown_language_keeps_its_words():
    assert len(terms("the fire fires", "tlh")) == 3


def test_news_words_are_not_stop_words():
    assert len(terms("fire state million bill")) == 4


def test_word_pairs_tell_orders_apart():
    assert terms("dog bites") == terms("bites dog")
    assert len(terms("dog bites", pairs=True) - terms("bites dog", pairs=True)) == 1


def test_a_huge_vocabulary_keeps_its_most_frequent_terms():
    kept = terms(" ".join(f"w{i}" for i in range(MAX_TERMS + 500)) + " harbour" * 9)
    assert len(kept) == MAX_TERMS
    assert terms("harbour") <= kept


@given(st.text() | st.text("aB İßé'’-1 の中\u0301\u200b\u00ad\n"))
def test_the_scanner_gives_the_terms_and_words_of_plain_splitting(text):
    english = language("en", "en")
    words = [word for word in spaced(text).split() if english.term(word)]
    terms, spelt = english.spelt(text)
    assert (terms.tolist(), spelt) == ([english.term(word) for word in words], [fold(word) for word in words])
