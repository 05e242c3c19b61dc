import pytest

from tdtstream.core.language import declared
from tdtstream.core.story import Story
from tdtstream.text import language_detection
from tdtstream.text.language_detection import (
    example_with_language,
    language_warning,
    wire_languages,
    with_language,
)
from tdtstream.text.languages import language

TEXTS = {
    "en": "The dam above the valley burst on Tuesday and flooded three villages, officials said. Rescue crews took "
    "hundreds of people away in boats while engineers looked at what was left of the wall.",
    "es": "La presa del valle se rompió el martes y las aguas inundaron tres pueblos, según las autoridades. Los "
    "equipos de rescate evacuaron a cientos de vecinos en barcas mientras los ingenieros revisaban el muro.",
    "fr": "Le barrage de la vallée a cédé mardi et les eaux ont inondé trois villages, selon les autorités. Les "
    "secours ont évacué des centaines d'habitants en barque pendant que les ingénieurs examinaient le mur.",
    "ru": "Плотина над долиной прорвалась во вторник, и вода затопила три деревни, как сообщили власти. Спасатели "
    "вывезли на лодках сотни жителей, пока инженеры осматривали то, что осталось от стены.",
}


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("en", ["en", "EN", "en-GB", "en_US.UTF-8", "eng", "English", " english ", "en, fr"]),
        ("es", ["es-MX", "spa", "Spanish", "Español"]),
        ("de", ["ger", "deu", "Deutsch"]),
        ("zh", ["zh-Hans", "zho", "cmn", "中文"]),
        ("nb", ["no", "nor", "nn-NO", "Norwegian"]),
        (None, [None, "", "und", "unknown", "n/a", "x-default", "1033", "zz"]),
    ],
)
def test_spellings_of_a_language(code, spellings):
    assert [declared(spelling) for spelling in spellings] == [code] * len(spellings)


def test_a_name_or_three_letters_give_the_terms_of_the_code():
    assert language("English", "es") is language("eng", "es") is language("en", "es")
    assert len(language("English", "es").terms("Fire at the port")) == 2


@pytest.mark.slow
@pytest.mark.parametrize("default", TEXTS)
def test_a_story_that_states_no_language_is_identified(default):
    found = {code: with_language(Story("a", text=text), default).lang for code, text in TEXTS.items()}
    assert found == {code: None if code == default else code for code in TEXTS}


@pytest.mark.slow
def test_the_first_such_story_brings_a_warning_that_names_the_setting(caplog):
    language_detection._warn_once.cache_clear()
    for _ in range(2):
        with_language(Story("a", text=TEXTS["es"]), "en")
    assert caplog.text.count('set language = "es" under [analyser]') == 1


def test_a_stated_language_a_short_text_and_english_need_no_identifier(monkeypatch):
    monkeypatch.setattr(language_detection, "_identifier", None)
    stories = [
        Story("a", text=TEXTS["es"], lang="fr"),
        Story("b", "La presa del valle se rompió el martes"),
        Story("c", text=TEXTS["en"].upper()),
        Story("d", "ACME 4TH QTR NET", "Shr 34 cts vs 1.19 dlrs Net 807,000 vs 2,858,000 " * 5),
    ]
    assert [with_language(story, "en") for story in stories] == stories


@pytest.mark.parametrize(
    ("title", "wire", "lang"),
    [
        ("Rotura presa Valdorna", {"es": 9, "en": 2}, "es"),
        ("Le barrage de Valdorne a cédé dans la nuit", {"es": 9, "fr": 2}, "fr"),
        ("The dam at Valdorna has burst", {"es": 9}, None),
        ("Rotura presa Valdorna", {}, None),
    ],
)
def test_a_short_example_takes_a_language_of_the_wire(title, wire, lang):
    assert example_with_language(Story("a", title), "en", wire).lang == lang


def test_examples_in_a_language_that_the_wire_lacks():
    wire = wire_languages([Story("a"), Story("b", lang="fra"), Story("c")], "en")
    spanish, french = Story("d", lang="es-MX"), Story("e", lang="French")
    assert "in Spanish, but the recent stories are read as English, French" in language_warning(
        [spanish], "en", wire
    )
    assert language_warning([spanish, french], "en", wire) is None
    assert language_warning([spanish], "en", {}) is None
