"""Times in UTC, from the many ways in which wires spell them."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_MISSING = frozenset(["", "none", "null", "nan", "nat", "n/a"])
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS = re.compile(r"[0-9]{9,10}(\.[0-9]+)?|[0-9]{13}(\.0+)?")
_DAY_AND_MONTH = re.compile(r"(?<![0-9/.:-])([0-9]{1,2})([/.-])([0-9]{1,2})\2[0-9]{2,4}")
# A weekday in any language, a zone's long name, and the "GMT" of "GMT+2", whose sign dateutil would reverse.
_NOISE = re.compile(r"^[^\W\d]+\.?,|\([^()]*\)$|(?:GMT|UTC)(?=[+-][0-9])")
_OF = re.compile(r" de (?=\w)")
_MONTH = re.compile(r"(?<=[0-9][ -]|\. )[^\W\d_]{3,}\.?(?=,?[ -][0-9]{4})")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_LANGUAGES = "ar bg ca cs da de el es fi fr he hu id it nb nl pl pt ro ru sk sl sv tr uk"
_LACKING = "a part is lacking"
_LONGEST = 100
_ZONES = {
    -8: "PST",
    -7: "PDT MST",
    -6: "MDT CST",
    -5: "CDT EST",
    -4: "EDT",
    0: "Z UT UTC GMT WET",
    1: "BST CET WEST",
    2: "CEST EET",
    3: "EEST MSK",
    8: "HKT SGT",
    9: "JST KST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_SEASONAL = {
    "ET": "America/New_York",
    "CT": "America/Chicago",
    "MT": "America/Denver",
    "PT": "America/Los_Angeles",
}
_ZONE_NAME = re.compile(r" ([A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+){1,2}|[ECMP]T)$")
_HOUR_24 = re.compile(r"(?<=[ T])24(?=:[0-5][0-9])")
_HOURS_EAST = {name: hours for hours, names in _ZONES.items() for name in names.split()}


def time_from(value: object) -> datetime | None:
    """The time in UTC, or None if none is given. A time with no zone is in UTC.

    Raises ValueError, with the cause, for one that cannot be read or could be read in two ways.
    """
    if value is None:
        return None
    try:
        time = value if isinstance(value, datetime) else _parse(str(value).strip())
        if time is None or time.tzinfo is UTC:
            return time
        if time != time:
            return None  # pandas' NaT is a datetime
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except ArithmeticError:
        raise ValueError("it is out of range") from None


def _parse(text: str) -> datetime | None:
    if "-" not in text and _SECONDS.fullmatch(text):
        number = float(text)
        return _EPOCH + timedelta(seconds=number / 1000 if number >= 1e10 else number)
    try:
        if not text.isdigit():
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    return None if text.lower() in _MISSING else _parse_freely(text)


def _parse_freely(text: str) -> datetime:
    from dateutil import parser

    if len(text) > _LONGEST or (text.isdigit() and len(text) < len("YYYYMMDD")):
        raise ValueError("it is not a date")
    if zone := _ZONE_NAME.search(text):
        return _parse_freely(text[: zone.start()]).replace(tzinfo=_zone(zone[1]))
    if _HOUR_24.search(text):  # as in ISO 8601, it runs on into the next day
        return _parse_freely(_HOUR_24.sub("00", text)) + timedelta(days=1)
    numeric = _DAY_AND_MONTH.search(text)
    if numeric and numeric[2] != ".":
        first, second = int(numeric[1]), int(numeric[3])
        if first != second and max(first, second) <= 12:
            raise ValueError("either number could be the month; write it as YYYY-MM-DD")
    day_first = bool(numeric and numeric[2] == ".")
    text = _NOISE.sub(" ", re.sub("[年月]", "/", text).replace("日", " "))
    text = _MONTH.sub(lambda found: _in_english(found[0]), _OF.sub(" ", text))
    try:
        return parser.parse(text, default=_NoDefault(1, 1, 1), dayfirst=day_first, tzinfos=_offset)
    except (parser.ParserError, TypeError) as error:
        raise ValueError(
            "it lacks a year, a month or a day" if _LACKING in str(error) else "it is not a date"
        ) from None


class _NoDefault(datetime):
    """dateutil fills in what a date lacks from a default. This one refuses."""

    def replace(self, *_: Any, **parts: Any) -> Any:
        if not {"year", "month", "day"} <= parts.keys():
            raise ValueError(_LACKING)
        return datetime(**parts)  # noqa: DTZ001


@lru_cache(maxsize=1_000)
def _in_english(word: str) -> str:
    """A month's name, or its first letters, if they mean one month in all the languages that have them."""
    name = word.lower().rstrip(".")
    if any(month.startswith(name) for month in _MONTHS):
        return word
    known = [(each, month) for each, month in _month_names() if each.startswith(name)]
    meant = {month for each, month in known if each == name} or {month for _, month in known}
    return meant.pop() if len(meant) == 1 else word


@cache
def _month_names() -> list[tuple[str, str]]:
    tables = (
        import_module(f"dateparser.data.date_translation_data.{code}").info for code in _LANGUAGES.split()
    )
    return [(name.lower(), month) for table in tables for month in _MONTHS for name in table[month]]


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(_SEASONAL.get(name, name))
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError(f"the time zone {name} is unknown") from None


def _offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _HOURS_EAST:
        raise ValueError(f"the time zone {name} is unknown or ambiguous")
    return _HOURS_EAST[name] * 3600
