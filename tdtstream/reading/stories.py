"""Build a `Story` from one parsed item."""

import logging
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec
import xxhash

from tdtstream.core.story import UNTIL_RELEASED, Status, Story
from tdtstream.reading.fields import Fields, story_fields, text_candidates, unwrap
from tdtstream.reading.limits import MAX_ID_CHARACTERS, MAX_STORY_BYTES
from tdtstream.reading.notices import LONGEST_NOTICE, is_notice
from tdtstream.reading.plain_text import fix_surrogates, to_plain_text
from tdtstream.reading.problems import Unreadable, quoted, too_big
from tdtstream.reading.times import time_from

log = logging.getLogger(__name__)

_WITHDRAWN: dict[str, Status] = {
    "withheld": "withheld",
    "canceled": "canceled",
    "cancelled": "canceled",
    "killed": "canceled",
}
_MISSING = frozenset(["", "None", "null"])
_PAGE = re.compile(r"https?://([^/\s]+)/\S+")
_SURELY_FITS = MAX_STORY_BYTES // 8  # JSON spends at most six bytes on a character
_LONGEST_TITLE = 200
_LONGEST_CAPTION = 300
_TIME_OF_DAY = re.compile(r"[0-9]{1,2}:[0-9]{2}[0-9:.]*(?: ?[AP]M)?", re.IGNORECASE)
_LOCAL_TIME = re.compile(rf"[ T]{_TIME_OF_DAY.pattern}$", re.IGNORECASE)
_TIME_NAMES = {
    "published": ("time",),
    "utc": ("Time (GMT)", "Time (UTC)"),
    "embargoed": ("embargo time",),
    "zone": ("time zone", "timezone", "tz"),
}
_TIME_KEYS = {
    spelling: role
    for role, names in _TIME_NAMES.items()
    for name in names
    for spelling in (name, name.replace(" ", "_"), name.title(), name.capitalize(), name.upper())
}
_ROUNDED = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+")
_REMOVED = "[Removed]"
"""The title that NewsAPI gives to a deleted story, along with a date in 1970."""


def story_from(item: Mapping[str, Any] | Story, fields: Fields | None = None) -> Story:
    """Build the story that an item describes. Raises Unreadable, which is a BadInput.

    Reading the result again, or its JSON, gives the same story. A time that cannot be read is logged and
    left out.
    """
    if type(item) is not dict:
        if isinstance(item, Story):
            item, fields = msgspec.structs.asdict(item), None
        elif not isinstance(item, Mapping):
            raise Unreadable(f"a story is an object with a title or a text, not {quoted(item)}")
    parts = story_fields(item, fields)
    if "text" not in parts and isinstance(nested := item.get("fields") or item.get("attributes"), Mapping):
        texts = {key: value for key, value in nested.items() if isinstance(value, str)}
        parts = story_fields(texts, None) | parts  # the Guardian's layout, and JSON:API's
    title, text = _text_field(parts.get("title")), _text_field(parts.get("text"))
    if not (fields and "text" in fields) and len(candidates := text_candidates(item)) > 1:
        text = _best_text(title, text, [other for other in candidates if other is not parts.get("text")])
    if title == _REMOVED:
        return Story(id_from(parts.get("id")) or _short_field(parts.get("url")) or title, status="withheld")
    if "\n" in title:
        title = to_plain_text(" ".join(title.split()))
    given, url, source = (
        id_from(parts.get("id")),
        _short_field(parts.get("url")),
        _short_field(parts.get("source")),
    )
    if source and not (given or url) and "date" in item and (page := _PAGE.fullmatch(source)):
        url, source = source, _short_field(page[1])  # trafilatura's layout
    if not source and isinstance(item.get("feed"), Mapping):  # Miniflux's layout
        source = _short_field(unwrap(item["feed"]))
    status: Status = (
        _WITHDRAWN.get(_status_code(parts["status"]), "usable") if "status" in parts else "usable"
    )
    if not (title or text or (status != "usable" and (given or url))):
        raise Unreadable(f"no title or text among the fields {quoted(list(item))}", "no_text")
    if "\n" in given and isinstance(item.get("id"), list):
        raise Unreadable("the id is a list: write one JSON object for each story")
    if "E+" in given and _ROUNDED.fullmatch(given):
        raise Unreadable(
            f"a spreadsheet has rounded the id to {given}: format the ids as text, and export again"
        )
    if len(given) > MAX_ID_CHARACTERS:
        raise Unreadable(f"the id is longer than the limit of {MAX_ID_CHARACTERS} characters", "too_big")
    story_id = given or _stable_id(url, source, title, text)
    lang = _short_field(parts.get("lang"))
    if not _TIME_KEYS.keys().isdisjoint(item):
        _join_times(parts, {role: item[key] for key, role in _TIME_KEYS.items() if item.get(key)}, story_id)
    published = _time(parts, "published", story_id)
    updated = _time(parts, "updated", story_id) if "updated" in parts else None
    embargoed = _embargo(parts, story_id) if "embargoed" in parts or "status" in parts else None
    version = _version(parts["version"]) if "version" in parts else None
    feed = _short_field(item["feed"]) if type(item.get("feed")) is str else None
    published, backlog = published or updated, item.get("backlog") is True
    story = Story(
        story_id, title, text, published, source, url, lang, status, embargoed, version, updated, feed, backlog
    )  # fmt: skip
    size = len(title) + len(text) + len(url or "") + len(source or "") + len(lang or "") + len(feed or "")
    if size > _SURELY_FITS and len(msgspec.json.encode(story)) > MAX_STORY_BYTES:
        raise too_big("the story", MAX_STORY_BYTES)
    return story


def story_from_text(text: str) -> Story:
    """Build a story from a pasted article. The first line is the title if it looks like one. Raises Unreadable."""
    text = _text_field(text.removeprefix("\ufeff"))
    if not text:
        raise Unreadable("the article has no text", "no_text")
    first, _, rest = text.partition("\n")
    runs_on = rest[:1].islower() or first.rstrip().endswith((".", ",", "。"))
    if rest and len(first) <= _LONGEST_TITLE and not runs_on:
        return story_from({"title": first, "text": rest})
    return story_from({"text": text})


def id_from(value: object) -> str:
    """An id as text, so that 7, 7.0 and " 7" are the same id. A missing id gives an empty string."""
    if type(value) is str:
        return fix_surrogates(value).strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _join_times(parts: dict[str, Any], given: Mapping[str, object], story_id: str) -> None:
    """A table may have a date, its time of day and its time zone in separate columns."""
    for field in ("published", "embargoed"):
        utc_hour = given.get("utc") if field == "published" else None
        day, hour, zone = (
            parts.get(field),
            utc_hour or given.get(field),
            None if utc_hour else given.get("zone"),
        )
        if type(day) is str and ":" not in day and type(hour) is str and _TIME_OF_DAY.fullmatch(hour):
            parts[field] = day = f"{day} {hour}"
        if type(day) is str and type(zone) is str and zone[:1].isalpha() and _LOCAL_TIME.search(day):
            try:
                parts[field] = time_from(f"{day} {zone}")
            except ValueError:
                log.warning(
                    "story %s is dated in UTC: the time zone %s is not known", quoted(story_id), quoted(zone)
                )


def _text_field(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise Unreadable(f"a title or a text must be a string, not {quoted(value)}")
    if len(value) > MAX_STORY_BYTES:
        raise too_big("the story", MAX_STORY_BYTES)
    return to_plain_text(value)


def _best_text(title: str, text: str, others: list[object]) -> str:
    """Prefer the description to a text that is only a caption, a "Read more" or a notice."""
    if len(text) > LONGEST_NOTICE:
        return text
    other = max((_text_field(each) for each in others if isinstance(each, str)), key=len, default="")
    shouts = text.isupper() and other and not other.isupper()
    is_caption = len(text) < _LONGEST_CAPTION and (len(other) > 1.5 * len(text) or shouts)
    return other if is_caption or is_notice(text, title, other) else text


def _short_field(value: object) -> str | None:
    if value is None:
        return None
    word = id_from(value)
    return None if word in _MISSING else word


def _status_code(status: object) -> str:
    """The status in lower case, also from IPTC's forms "stat:canceled" and "http://…/canceled"."""
    return re.split("[:/]", str(status))[-1].strip().lower()


def _version(value: object) -> int | None:
    """Only a whole number orders versions: "3.1" or "v2" may as well be the version of a format."""
    digits = id_from(value)
    return int(digits) if digits.isdecimal() and len(digits) <= 15 else None


def _embargo(parts: Mapping[str, Any], story_id: str) -> datetime | None:
    """When the embargo ends. If the end is unknown, it lasts until a later version of the story lifts it."""
    given = parts.get("embargoed")
    try:
        until = None if id_from(given).lower() in ("no", "n", "false", "0", "00:00") else time_from(given)
        if until or _status_code(parts.get("status")) != "embargoed":
            return until
        cause = "its status is embargoed, with no time"
    except ValueError as error:
        cause = f"its embargo, {quoted(given)}, has no end that can be read: {error}"
    log.warning("story %s is held until a later version releases it: %s", quoted(story_id), cause)
    return UNTIL_RELEASED


def _stable_id(url: str | None, source: str | None, title: str, text: str) -> str:
    """An id for a story that has none. It ignores the time, which some feeds change at every poll."""
    if url and len(url) <= MAX_ID_CHARACTERS:
        return url
    return xxhash.xxh3_128_hexdigest(f"{source or ''}\0{title}\0{text}".encode())


def _time(parts: Mapping[str, Any], name: str, story_id: str) -> datetime | None:
    try:
        return time_from(parts.get(name))
    except ValueError as error:
        log.warning("story %s is kept without %s %s: %s", quoted(story_id), name, quoted(parts[name]), error)
        return None
