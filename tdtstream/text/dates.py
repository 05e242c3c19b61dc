"""Find the days that a sentence refers to: "April 20", "on Tuesday", "yesterday", "4月20日".

The patterns are the project's own, because a general date parser takes 50 ms for 1,000 characters and reads plain
numbers as dates. The names of the months and weekdays in languages other than English come from `dateparser`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from importlib import import_module
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_DAYS_AHEAD = 45
"""A date with no year is in the past, unless it falls within this many days or its sentence is about the future."""


class Mention(NamedTuple):
    day: date
    relative: bool
    """It is written relative to the story's own day, as in "yesterday"."""
    passing: bool
    """The sentence is not about that day: it looks ahead to it, or back, as in "since the ferry sank on Monday"."""


class _Names(NamedTuple):
    """One language's words for days, in lower case."""

    months: dict[str, int]
    weekdays: dict[str, int]
    days_ago: dict[str, int]
    pattern: re.Pattern[str]


_FUTURE = re.compile(
    r"\b(?:will|would|as soon as|[’']ll|(?:due|set|expected|scheduled|slated|plans?|planning|is|are) to"
    r"|next|upcoming|deadline"
    r"|(?:scheduled|planned|set|slated|due|expected) (?:for|on)|until)\b|[将將][于於在]|定[于於]|[拟擬][于於]|预计|預計"
)
_PAST = re.compile(
    r"\b(?:[a-z]+ed|was|were|had|said|told|took|began|went|made|met|left|held|won|sank|hit|[Ss]ince)\b"
)
_SCHEDULED = re.compile(
    r"\b(?:takes place|begins|starts|(?:re)?opens|ends|expires|resumes|leaves|departs|sails|arrives) on\b"
)
_LONGEST_SENTENCE = 600
"""The rest of a longer one is not read, which bounds the cost of a text with no full stops."""
_CLAUSE = 80
"""How many characters before a day are read, to tell how the sentence uses it."""
_PASSING_BEFORE = re.compile(
    r"\b(?:(?:[Ss]ince|after|following|before|until|which|who)\b[^,;]*|(?:by|the|an?) )$"
)
_PASSING_AFTER = re.compile(r" ?[’']s\b|[^，。]{0,20}以[来來]")
_LAST_YEAR = re.compile(r",? (?:of )?last year\b")
_HAN_WEEKDAYS = {name: at for at, name in enumerate("一二三四五六日")} | {"天": 6}
_HAN_DAYS_AGO = {"今": 0, "本": 0, "昨": 1, "前": 2}
_HAN_YEARS_AGO = {"今": 0, "本": 0, "去": 1, "昨": 1, "前": 2, "明": -1}
_HAN_HINT = re.compile("[日号號일今昨天周週期]")
_HAN_DAY = re.compile(
    r"(?:(?P<year>\d{4}) ?[年년] ?|(?P<years_ago>[今本去昨前明])年)?"
    r"(?:(?<!\d)(?P<month>\d\d?) ?[月월] ?|(?P<last_month>上个?月))?"
    r"(?<![\d.第])(?P<day>\d\d?) ?(?(month)[日号號일]|日(?![内內元均间間]))"
    r"|(?P<ago>[今昨][日天晚晨早夜]|(?<![目此日之年月提])前天)"
    r"|(?P<last_week>上)?(?<!下)(?:周|週|星期)(?P<weekday>[一二三四五六日天])"
)


def reference_day(published: datetime | None) -> date | None:
    """The day against which a story's words are resolved. A placeholder such as the year 1 or 9999 gives none."""
    return published.date() if published and date.min.year + 1 < published.year < date.max.year else None


def mentions(sentence: str, today: date | None, language: str = "en") -> list[Mention]:
    """The days that a sentence refers to. `today` is the story's day; without it, only dates with a year count."""
    names, sentence = _names(language), sentence[:_LONGEST_SENTENCE]
    days = [(found, _in_words(found, today, names)) for found in names.pattern.finditer(sentence)]
    if not sentence.isascii() and _HAN_HINT.search(sentence):
        days += _in_han(sentence, today)
    return [Mention(day, bool(found["ago"]), _is_passing(found, day, today)) for found, day in days if day]


def has_past_tense(words: str) -> bool:
    return _PAST.search(words) is not None


def _is_about_future(words: str) -> bool:
    return bool(_FUTURE.search(words) or _SCHEDULED.search(words))


def _looks_ahead(found: re.Match[str]) -> bool:
    """Whether the words before a day speak of the future or, if they have no tense, those after it."""
    before = found.string[max(found.start() - _CLAUSE, 0) : found.start()]
    after = found.string[found.end() : found.end() + _CLAUSE]
    if _is_about_future(before):
        return True
    future = _FUTURE.search(after)
    return (
        future is not None and not has_past_tense(f"{before} {after[: future.start()]}") and before.isascii()
    )


def _is_passing(found: re.Match[str], day: date, today: date | None) -> bool:
    before = found.string[max(found.start() - _CLAUSE, 0) : found.start()]
    is_ahead = today is not None and day >= today and (day > today + timedelta(1) or _looks_ahead(found))
    return is_ahead or bool(_PASSING_BEFORE.search(before) or _PASSING_AFTER.match(found.string, found.end()))


def _in_words(found: re.Match[str], today: date | None, names: _Names) -> date | None:
    sentence = found.string
    if month := found["month"] or found["month_first"]:
        year = int(found["year"]) if found["year"] else None
        if today and _LAST_YEAR.match(sentence, found.end()):
            year = today.year - 1
        number = int(found["day"] or found["day_last"])
        return _resolve(year, names.months.get(month.casefold(), 0), number, today, sentence)
    if found["iso"]:
        year, its_month, number = map(int, found["iso"].split("-"))
        return _resolve(year, its_month, number, today, sentence)
    word = found[0].casefold()
    if today and word in names.weekdays:
        return _weekday(names.weekdays[word], today, found)
    return today - timedelta(names.days_ago[word]) if today and word in names.days_ago else None


def _in_han(sentence: str, today: date | None) -> Iterator[tuple[re.Match[str], date | None]]:
    """Chinese dates, which Japanese and Korean write in much the same way."""
    year = month = None  # "5月3日……4日" stays in the month, and the year, that the sentence last gave
    for found in _HAN_DAY.finditer(sentence):
        if found["day"]:
            year = int(found["year"]) if found["year"] else year
            if today and found["years_ago"]:
                year = today.year - _HAN_YEARS_AGO[found["years_ago"]]
            month, number = int(found["month"]) if found["month"] else month, int(found["day"])
            if today and (found["last_month"] or not month):
                is_this_month = number <= today.day + 1 or _is_about_future(sentence)
                month = today.month if is_this_month and not found["last_month"] else today.month - 1 or 12
            yield found, _resolve(year, month or 0, number, today, sentence)
        elif today and found["ago"]:
            yield found, today - timedelta(_HAN_DAYS_AGO[found["ago"][0]])
        elif today and found["last_week"]:
            yield found, today + timedelta(_HAN_WEEKDAYS[found["weekday"]] - today.weekday() - 7)
        elif today:
            yield found, _weekday(_HAN_WEEKDAYS[found["weekday"]], today, found)


def _resolve(year: int | None, month: int, number: int, today: date | None, sentence: str) -> date | None:
    """The day, or None if there is no such day. A missing year is the latest one that is not too far ahead."""
    with suppress(ValueError, OverflowError):
        if year:
            return date(year, month, number)
        if today:
            latest = today + timedelta(182 if _is_about_future(sentence) else _DAYS_AHEAD)
            return date(latest.year - ((month, number) > (latest.month, latest.day)), month, number)
    return None


def _weekday(weekday: int, today: date, found: re.Match[str]) -> date | None:
    """The latest such weekday or, if the words around it look ahead, the next one.

    Tomorrow's weekday in the past tense gives None: it may be six days ago, or today where the writer is.
    """
    back = (today.weekday() - weekday) % 7
    if found.string.endswith(("last ", "Last "), 0, found.start()):
        return today - timedelta(back or 7)
    if back and _looks_ahead(found):
        return today + timedelta(7 - back)
    return today - timedelta(back) if back < 6 else None


@lru_cache(maxsize=128)
def _names(language: str) -> _Names:
    months = {name: at for at, name in enumerate(_MONTHS.split(), 1)}
    weekdays = {name: at for at, name in enumerate(_WEEKDAYS.split())}
    if listed := _listed_by_dateparser(language):
        spellings, relative = listed
        months = {word: at for name, at in months.items() for word in spellings[name]}
        weekdays = {word: at for name, at in weekdays.items() for word in spellings[name] if len(word) > 4}
        days_ago = {word: ago for ago in (0, 1) for word in relative.get(f"{ago} day ago", ())}
        month, flags = _any_of(months), re.IGNORECASE
        weekday, ago = _any_of(weekdays), _any_of(days_ago)
    else:  # capitals tell "May" and "March" from the verbs, and "today" from the name of a newspaper
        months |= {name[:3]: at for name, at in months.items()} | {"sept": 9}
        days_ago = {"today": 0, "tonight": 0, "this morning": 0, "yesterday": 1, "last night": 1}
        month, flags = _any_of(months).title(), re.NOFLAG
        weekday, ago = _any_of(weekdays).title(), f"{_any_of(days_ago)}|Yesterday|^Today"
    initials = "" if listed else r"(?=[\dADFJMNOSTWYlty])"  # only for speed
    pattern = (
        rf"\b{initials}(?:(?:(?:{weekday}) ?,? )?"
        rf"(?:(?<![\d][.,:])(?P<day>\d\d?)(?:st|nd|rd|th|er|\.|º)? (?:of |de )?(?P<month>{month})\b"
        rf"|(?P<month_first>{month})\.? (?P<day_last>\d\d?)(?:st|nd|rd|th)?\b(?![.,:]\d|-[a-z]))"
        r"(?:\.? ?,? (?:de )?(?P<year>(?:19|20)\d\d)\b)?"
        rf"|(?P<iso>(?:19|20)\d\d-\d\d-\d\d)\b"
        rf"|(?:{weekday}|(?P<ago>{ago}))\b(?! (?:Times|Telegraph|Mirror|Express)))"
    )
    return _Names(months, weekdays, days_ago, re.compile(pattern, flags))


def _listed_by_dateparser(language: str) -> tuple[dict[str, list[str]], dict[str, list[str]]] | None:
    """A language's spellings of each month and weekday, and its phrases such as "1 day ago". None selects English."""
    if language in ("en", "zh", "ja", "ko"):
        return None
    try:
        info = import_module(f"dateparser.data.date_translation_data.{language}").info
    except ImportError:
        return None
    names = f"{_MONTHS} {_WEEKDAYS}".split()
    return {name: [word.casefold() for word in info[name]] for name in names}, info["relative-type"]


def _any_of(words: dict[str, int]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
