"""Parse dates and times to UTC. An ambiguous date is an error, never a guess."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

_MISSING = frozenset(["", "0", "none", "null", "nan", "nat", "n/a", "-", "0000-00-00", "0000-00-00 00:00:00"])
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNIX_TIME = re.compile(r"[0-9]{9,10}(\.[0-9]+)?|[0-9]{13}(\.0+)?")
_RFC_822 = re.compile(r"\d\d? \w{3} \d{4} [\d:]{5,8} (?:GMT|[+]\d{4}|-(?!0000)\d{4})")
_DAY_AND_MONTH = re.compile(r"(?<![0-9/.:-])([0-9]{1,2})([/.-])([0-9]{1,2})\2[0-9]{2,4}")
_WEEKDAY_OR_COMMENT = re.compile(r"^[^\W\d]+\.?,|\([^()]*\)$")
_ZONE_IN_BRACKETS = re.compile(r" ?\(([A-Z]{1,3}T|UTC|(?:GMT|UTC)?[+-][0-9:]+|[A-Z][a-z]{3,}/[\w/-]+)\)$")
_OFFSET = re.compile(r":[0-9]{2}(?:\.[0-9]+)? ?(?:Z|GMT|UTC|[+-][0-9]{2})")
_HOUR_24 = re.compile(r"(?<=[ T])24(?=:[0-5][0-9])")
_LANGUAGES = "en ar bg ca cs da de el es fi fr he hu id it ja ko nb nl pl pt ro ru sk sl sv tr uk zh"
_MAX_LENGTH = 100
_FORMATS = {8: ["%Y%m%d"], 12: ["%Y%m%d%H%M"], 14: ["%Y%m%d%H%M%S"], 30: ["%a %b %d %H:%M:%S %z %Y"]}
"""Formats that dateparser does not try by itself, by their length. The last is Twitter's."""
# dateparser reads abbreviations such as CET. Two cases are handled here: regions with summer time, such as
# Europe/Paris or ET, which it lacks, and abbreviations that several zones share, at which it would guess.
_REGION = re.compile(r" ((?:US|[A-Z][a-z]+)(?:/[A-Z][A-Za-z_-]+){1,2}|[ECMP]T)$")
_US_REGIONS = {"ET": "US/Eastern", "CT": "US/Central", "MT": "US/Mountain", "PT": "US/Pacific"}
_AMBIGUOUS_ZONE = re.compile(r"(?<![+-][0-9]{4} )\b(?:IST|AST|GST|AMT|SST|ECT)\b")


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
    if "-" not in text and _UNIX_TIME.fullmatch(text):
        number = float(text)
        return _EPOCH + timedelta(seconds=number / 1000 if number >= 1e10 else number)
    if not text.isdigit():
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if text.lower() in _MISSING:
        return None
    if len(text) > _MAX_LENGTH or (text.isdigit() and len(text) < len("YYYYMMDD")):
        raise ValueError("it is not a date")
    if not _OFFSET.search(text.rpartition("(")[0]):
        text = _ZONE_IN_BRACKETS.sub(r" \1", text)
    return _parse_written(_WEEKDAY_OR_COMMENT.sub("", text).strip())


@lru_cache(maxsize=1_000)
def _parse_written(text: str) -> datetime:
    if _RFC_822.fullmatch(text):  # most feeds' dates, which the standard library parses far faster
        with suppress(ValueError):
            return parsedate_to_datetime(text)
    if region := _REGION.search(text):
        try:
            tzinfo = ZoneInfo(_US_REGIONS.get(region[1], region[1]))
            return _parse_written(text[: region.start()]).replace(tzinfo=tzinfo)
        except (KeyError, OSError):
            raise ValueError(f"the time zone {region[1]} is unknown") from None
    if zone := _AMBIGUOUS_ZONE.search(text):
        raise ValueError(f"the time zone {zone[0]} is ambiguous")
    if _HOUR_24.search(text):  # as in ISO 8601, 24:10 is ten past midnight on the next day
        return _parse_written(_HOUR_24.sub("00", text)) + timedelta(days=1)
    settings: dict[str, object] = {"STRICT_PARSING": True, "PARSERS": ["absolute-time", "custom-formats"]}
    if numeric := _DAY_AND_MONTH.search(text):
        first, second = int(numeric[1]), int(numeric[3])
        if numeric[2] != "." and first != second and max(first, second) <= 12:
            raise ValueError("either number could be the month; write it as YYYY-MM-DD")
        if (
            numeric[2] == "-"
            and len(numeric[0]) == len("YY-MM-DD")
            and second <= 12
            and numeric[0][-2:] <= "31"
        ):
            raise ValueError("either end could be the year; write it as YYYY-MM-DD")
        settings["DATE_ORDER"] = "MDY" if second > 12 else "DMY"
    import dateparser

    time: datetime | None = dateparser.parse(
        text, _FORMATS.get(len(text)), _LANGUAGES.split(), settings=settings
    )
    if time is None:
        raise ValueError("it is not a date, or it lacks a year, a month or a day")
    return time
