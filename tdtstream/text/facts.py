"""Extract the facts whose change is news in itself: death tolls and other counts, and suspects' or victims' names."""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from tdtstream.text.sentences import OPENING, word_set


class Count(NamedTuple):
    kind: str
    """What is counted, the same in each language: "dead", "injured" and so on."""
    number: int
    revised: bool
    """The sentence says that an earlier figure was too high."""


_COUNTED = {
    "dead": "dead killed kill kills killing die died dies death deaths fatalities bodies lives toll muertos muertes"
    " fallecidos morts tués décès tote toten todesopfer getötet morti vittime mortos mortes doden погибли погибших"
    " 死亡 遇难 遇難 身亡 丧生 喪生 罹难 罹難 死",
    "injured": "injured injures injuring injuries wounded wounds wounding hurt hospitalised hospitalized heridos"
    " blessés verletzte verletzt feriti feridos gewonden пострадали ранены 受伤 受傷 伤 傷",
    "missing": "missing unaccounted trapped desaparecidos disparus vermisste vermisst dispersi vermisten"
    " 失踪 失蹤 失联 失聯 被困",
    "rescued": "rescued rescatados secourus gerettet 获救 獲救",
    "arrested": "arrested arrests detained detenidos arrêtés festgenommen arrestati detidos 被捕 逮捕 刑拘",
    "evacuated": "evacuated evacuates displaced homeless evacuados évacués evakuiert 疏散 撤离",
    "infected": "cases infected infections sickened casos cas fälle casi 确诊 確診 感染",
    "homes": "homes houses viviendas maisons häuser",
    "acres": "acres",
    "hectares": "hectares hectáreas hektar ettari 公顷",
    "barrels": "barrels",
}
_KINDS = {word: kind for kind, words in _COUNTED.items() for word in words.split()}

_UNITS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_SPELT = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split(), 1)}
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1_000, "million": 1_000_000}

_PUNCTUATION = ".,;:!?'\"’”)"
_TOKEN = re.compile(r"[$£€#]?\w+(?:[-:/'’]\w+|[.,]\d+)*%?|[,;:.!?()]")
_DIGITS = re.compile(r"\d{1,3}(?:[,.]\d{3}){1,3}|\d{1,9}")
_ABOUT = word_set(
    "at least more than over about around nearly almost some up to as many an estimated another a total of"
)
_BETWEEN = word_set(
    "people persons person others other more new now were was are is have has had been being still remain"
    " remained confirmed reported feared found left shot seriously critically badly known believed to men"
    " women children man woman child workers passengers civilians soldiers officers students residents"
    " firefighters miners crew members victims suspects protesters migrants personas personnes menschen"
    " persone pessoas человек"
)
_REACHES = word_set(
    "to at reaches reached hits hit passes passed tops topped exceeds now is stands nears a à auf"
)
_MEASURES = word_set(
    "year years month months week weeks day days hour hours minutes times percent per a p am pm miles km of"
)
_BEFORE_YEAR = word_set(
    "in the since january february march april may june july august september october november december"
)
_VERBS = word_set(
    "kill kills killed killing injured injures injuring wounded wounds wounding arrested arrests detained"
    " rescued evacuated evacuates displaced sickened"
)
_REVISED = re.compile(r"\b(?:revis|lower|correct)(?:ed|es|s)\b|\b(?:falls|drops) to\b|下调|下修|更正|修正")

_HAN_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
_HAN_NUMBER = (
    r"(?<![\d.第])(\d{1,9}|[一二两兩三四五六七八九]?十[一二三四五六七八九]?|[一二两兩三四五六七八九])"
)
_HAN_KIND = "|".join(word for word in _KINDS if word >= "\u4e00")
_HAN_HINT = re.compile(_HAN_KIND)
_HAN_COUNT = re.compile(
    rf"{_HAN_NUMBER}[余多]?(?:[人例]|[名位]\w{{0,4}}?)?(?:已|不幸|确认|仍|[重轻輕])?({_HAN_KIND})(?!人[数數])"
    rf"|({_HAN_KIND})(?:者|病例)?(?:总?人[数數])?已?(?:上?[升增]加?[至到为為]|达到?|達|下[调修][至为為]){_HAN_NUMBER}"
)


_LONG_AGO = re.compile(
    r"\b(?:(?:years?|months|decades?) (?:ago|earlier|before|after)|last (?:year|month)|earlier this year|similar"
    r"|previous|(?:19|20)\d\d(?! (?:people|dead|killed|homes|acres)))\b"
    r"|[去前]年|年前|曾[经經造导導致发發]|(?:19|20)\d\d(?=年)"
)
_RECORD = re.compile(r"\b(?:worst|deadliest|largest|biggest|strongest|most \w+)\b[^,;]*?\b(?:since|after)\b")
_RUNNING_TOTAL = re.compile(r"\b(?:since|rose|rise[ns]|climb\w+|now|so far|revised)\b|[升增]至|以来|累计")
_CLAUSE_BREAK = re.compile(r"[;，；]|,(?!\d)| [-—–]+ ")


def _without_background(folded: str, today: date | None) -> str:
    """A sentence up to the clause in which it turns to an earlier happening, as in "the worst since 2004, when ..."."""
    if record := _RECORD.search(folded):
        folded = folded[: record.end()]
    for old in _LONG_AGO.finditer(folded):
        is_current = old[0].isdigit() and (today is None or not 1900 <= int(old[0]) < today.year)
        if not is_current and not _RUNNING_TOTAL.search(folded):
            breaks = [each.start() for each in _CLAUSE_BREAK.finditer(folded, 0, old.start())]
            return folded[: breaks[-1]] if breaks else ""
    return folded


def counts(sentence: str, today: date | None = None) -> list[Count]:
    """Find the counts in a sentence, as in "12 dead", "the toll rose to 1,200" and "造成3人死亡".

    Those of an earlier happening, which the sentence quotes as background, are left out. `today` is the story's day.
    """
    folded = sentence.casefold()
    found = list(_counts(folded))
    if found and (current := _without_background(folded, today)) != folded:
        return list(_counts(current))
    return found


def _counts(folded: str) -> Iterator[Count]:
    for kind, number in _spaced_counts(folded):
        yield Count(kind, number, bool(_REVISED.search(folded)))
    if not folded.isascii() and _HAN_HINT.search(folded):
        for found in _HAN_COUNT.finditer(folded):
            kind, number = _KINDS[found[2] or found[3]], _han_number(found[1] or found[4])
            yield Count(kind, number, bool(_REVISED.search(folded)))


def _spaced_counts(folded: str) -> Iterator[tuple[str, int]]:
    spaced = folded
    for mark in _PUNCTUATION:
        spaced = spaced.replace(mark, " ")
    if _KINDS.keys().isdisjoint(spaced.split()):  # most sentences end here
        return
    words = _TOKEN.findall(folded)
    for at, word in enumerate(words):
        if (number := _number(word)) is None:
            continue
        before, after = words[max(at - 12, 0) : at], words[at + 1 : at + 7]
        if after and after[0] in _SCALES:
            number, after = number * _SCALES[after[0]], after[1:]
        is_year = len(word) == 4 and 1900 <= number <= 2100 and not _BEFORE_YEAR.isdisjoint(before[-1:])
        if is_year or (after and after[0] in _MEASURES):
            continue
        if kind := _kind_after(after) or _kind_before(before):
            yield kind, number


def _kind_after(words: list[str]) -> str | None:
    """What the words after a number say was counted. One unknown noun is skipped, as in "six fishermen are missing"."""
    rest = [word for word in words if word not in _BETWEEN]
    if rest and rest[0] not in _KINDS and rest[0].isalpha() and len(rest[0]) > 3:
        rest = rest[1:]
    if len(rest) > 1 and rest[0] in _VERBS and (rest[0].endswith(("ing", "s")) or rest[1] == "the"):
        return None  # the number is the verb's subject, as in "two men killing ..."
    return _KINDS.get(rest[0]) if rest and rest[0] != "toll" else None


def _kind_before(words: list[str]) -> str | None:
    rest = list(words)
    while rest and rest[-1] in _ABOUT:
        rest.pop()
    if rest and rest[-1] in _VERBS and words[-1] not in ("at", "a", "an", "of", "as"):
        return _KINDS[rest[-1]]
    if not _REACHES.isdisjoint(words[-3:]) and ("toll" in words or "number" in words):
        return next((_KINDS[word] for word in reversed(words) if word in _KINDS), None)
    return None


def _number(word: str) -> int | None:
    if word[0].isdigit():
        return int(re.sub("[,.]", "", word)) if _DIGITS.fullmatch(word) else None
    tens, _, units = word.partition("-")
    return _SPELT[tens] + _SPELT.get(units, 0) if tens in _SPELT and (not units or units in _SPELT) else None


def _han_number(written: str) -> int:
    if written.isdecimal():
        return int(written)
    tens, ten, units = written.rpartition("十")
    return (10 * _HAN_DIGITS.get(tens, 1) if ten else 0) + _HAN_DIGITS.get(units, 0)


_STEPS = {
    "arrested": r"\b(?:arrested|detained)\b|被捕|逮捕|刑拘",
    "charged": r"\b(?:charged|indicted)\b|被起诉|提起公诉",
    "convicted": r"\b(?:convicted|found guilty|pleads guilty)\b",
    "acquitted": r"\bacquitted\b",
    "sentenced": r"\bsentenced\b|获刑|被判",
    "resigned": r"\b(?:resigns|steps down)\b|辞职",
}
_STEP = re.compile("|".join(f"(?P<{kind}>{words})" for kind, words in _STEPS.items()))


def steps(headline: str) -> Iterator[Count]:
    """Find the steps of a legal case that a headline reports, as in "Engineer arrested". Each gets the number 1."""
    return (Count(found.lastgroup or "", 1, False) for found in _STEP.finditer(headline.casefold()))


_NAMING = ("identif", "name", "naming", "suspect", "arrest", "charge", "gunman", "detain")
_WORD = r"[A-ZÀ-Þ][a-zß-ÿ'’]*[A-Z]?[a-zß-ÿ]+(?:-[A-Za-z][a-z]+)?"
_PERSON = rf"({_WORD}(?: (?:[A-Z]\. )?{_WORD}){{1,2}})"
_AGE = r"(?:\d\d?-year-old )?(?:[a-z]+ ){0,3}?"
_NAMED = re.compile(
    rf"(?i:identif\w+|\bnam(?:e[ds]?|ing))\b[^.;]{{0,80}}?\b(?:[Aa]s|is) {_AGE}{_PERSON}"
    rf"|\b(?:[Ss]uspect|[Gg]unman)(?: is| was| ?[,:])? {_AGE}{_PERSON}(?! [A-Z])"
    rf"|\b(?:arrest(?:ed|s)?|charge[ds]?|detain(?:ed|s)?|name[ds]?|identif(?:y|ie[ds])) (?:\d\d?-year-old )?{_PERSON}"
    rf"|{_PERSON}(?: ?,[^.;]{{1,50}}?,)? (?:(?:was|is|has|had|been|now) )*"
    r"(?:arrested|charged|named|identified|detained)\b(?! (?:the|an?|him|her|them|[A-Z]))"
)
_NO_PERSON = word_set(
    "police sheriff department office county city state authorities officials prosecutors investigators"
    " court the in of as and for with after to is was monday tuesday wednesday thursday friday saturday"
    " sunday"
)
_HAN_NAMED = re.compile(r"(?:嫌疑人|嫌犯|疑犯|凶手|死者)(?:[为為是系]?(\w某)|(?:名叫|名为|确认为)(\w\w))")


def named(sentence: str) -> Iterator[str]:
    """Find the people whom a sentence names as a suspect or a victim, or says were arrested or charged."""
    if any(map(sentence.lower().__contains__, _NAMING)):
        for found in _NAMED.finditer(sentence):
            name = found[found.lastindex or 0]
            if _NO_PERSON.isdisjoint(name.lower().split()):
                yield name
    if not sentence.isascii():
        yield from (found[1] or found[2] for found in _HAN_NAMED.finditer(sentence))


_CORRECTION = re.compile(
    r"(?m)^\W{0,3}(?:correct(?:ed|ion|s)|korrektur|corrección|rectificatif|更正)\b ?[-–—:：]"
    r"|\b(?:earlier|previous|original) version of this (?:story|article|report)"
    r"|\b(?:story|article) (?:has been|was) (?:corrected|(?:updated|amended) to correct)|\(corrects "
)
_NEGATION = re.compile(r"\b(?:not|never|nicht)\b|\b[a-z]{1,6}n[’']t\b|并未|並未|没有|沒有")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|be|been|has|have|had|do|does|did|will|can)\b")


def is_correction(title: str, text: str) -> bool:
    """Whether a story says that it corrects itself. Publishers say so at its start or at its end."""
    return _CORRECTION.search(f"{title}\n{text[:OPENING]}\n{text[-OPENING:]}".casefold()) is not None


def without_negation(headline: str) -> tuple[str, bool]:
    """The headline without "not" and without the verbs that change with it, and whether it had a "not"."""
    affirmed, negations = _NEGATION.subn("", headline.casefold())
    return _AUXILIARY.sub("", affirmed), negations > 0
