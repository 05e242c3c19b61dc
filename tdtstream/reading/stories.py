"""One story from one item, whatever the item calls its fields."""

import logging
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec
import xxhash

from tdtstream.core.story import UNTIL_RELEASED, Status, Story
from tdtstream.reading.fields import Fields, parts_of, texts_of
from tdtstream.reading.limits import MAX_ID_CHARACTERS, MAX_STORY_BYTES
from tdtstream.reading.plain_text import plain, well_formed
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
_LONGEST_NOTICE = 300
_REMOVED = "[Removed]"
"""What NewsAPI leaves of a story, with a date in 1970."""


def story_from(item: Mapping[str, Any] | Story, fields: Fields | None = None) -> Story:
    """The story in an item. Raises Unreadable, which is a BadInput.

    Reading the result again, or its JSON, gives the same story. A time that cannot be read is logged and
    left out.
    """
    if type(item) is not dict:
        if isinstance(item, Story):
            item, fields = msgspec.structs.asdict(item), None
        elif not isinstance(item, Mapping):
            raise Unreadable(f"a story is an object with a title or a text, not {quoted(item)}")
    parts = parts_of(item, fields)
    title, text = _prose(parts.get("title")), _prose(parts.get("text"))
    if len(text) < _LONGEST_NOTICE and not (fields and "text" in fields):
        text = _fullest(text, [_prose(other) for other in texts_of(item) if other is not parts.get("text")])
    if title == _REMOVED:
        return Story(id_from(parts.get("id")) or _word(parts.get("url")) or title, status="withheld")
    if "\n" in title:
        title = plain(" ".join(title.split()))
    given, url, source = id_from(parts.get("id")), _word(parts.get("url")), _word(parts.get("source"))
    if source and not (given or url) and "date" in item and (page := _PAGE.fullmatch(source)):
        url, source = source, _word(page[1])  # trafilatura's layout
    status: Status = _WITHDRAWN.get(_code(parts["status"]), "usable") if "status" in parts else "usable"
    if not (title or text or (status != "usable" and (given or url))):
        raise Unreadable(f"no title or text among the fields {quoted(list(item))}", "no_text")
    if len(given) > MAX_ID_CHARACTERS:
        raise Unreadable(f"the id is longer than the limit of {MAX_ID_CHARACTERS} characters", "too_big")
    story_id = given or _stable_id(url, source, title, text)
    lang = _word(parts.get("lang"))
    published = _time(parts, "published", story_id)
    updated = _time(parts, "updated", story_id) if "updated" in parts else None
    embargoed = _embargo(parts, story_id) if "embargoed" in parts or "status" in parts else None
    version = _version(parts["version"]) if "version" in parts else None
    feed = _word(item["feed"]) if type(item.get("feed")) is str else None
    published, backlog = published or updated, item.get("backlog") is True
    story = Story(
        story_id, title, text, published, source, url, lang, status, embargoed, version, updated, feed, backlog
    )  # fmt: skip
    size = len(title) + len(text) + len(url or "") + len(source or "") + len(lang or "") + len(feed or "")
    if size > _SURELY_FITS and len(msgspec.json.encode(story)) > MAX_STORY_BYTES:
        raise too_big("the story", MAX_STORY_BYTES)
    return story


def story_from_text(text: str) -> Story:
    """A pasted article. Its first line is the title if it looks like one. Raises Unreadable."""
    text = _prose(text.removeprefix("\ufeff"))
    if not text:
        raise Unreadable("the article has no text", "no_text")
    first, _, rest = text.partition("\n")
    runs_on = rest[:1].islower() or first.rstrip().endswith((".", ",", "。"))
    if rest and len(first) <= _LONGEST_TITLE and not runs_on:
        return story_from({"title": first, "text": rest})
    return story_from({"text": text})


def id_from(value: object) -> str:
    """An id as text, so that 7, 7.0 and " 7" name one thing. It is empty if there is none."""
    if type(value) is str:
        return well_formed(value).strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _prose(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise Unreadable(f"a title or a text must be a string, not {quoted(value)}")
    if len(value) > MAX_STORY_BYTES:
        raise too_big("the story", MAX_STORY_BYTES)
    return plain(value)


def _fullest(text: str, others: list[str]) -> str:
    """A short "content" may be only a caption, a "Read more" or an API's notice, beside a real description."""
    other = max(others, key=len, default="")
    return (
        other if len(other) > 1.5 * len(text) or (text.isupper() and other and not other.isupper()) else text
    )


def _word(value: object) -> str | None:
    if value is None:
        return None
    word = id_from(value)
    return None if word in _MISSING else word


def _code(status: object) -> str:
    """Also reads IPTC's "stat:canceled" and the address that it stands for."""
    return re.split("[:/]", str(status))[-1].strip().lower()


def _version(value: object) -> int | None:
    """Only a whole number orders versions: "3.1" or "v2" may as well be the version of a format."""
    digits = id_from(value)
    return int(digits) if digits.isdecimal() and len(digits) <= 15 else None


def _embargo(parts: Mapping[str, Any], story_id: str) -> datetime | None:
    """An embargo whose end is not known lasts until a later version of the story lifts it."""
    given = parts.get("embargoed")
    try:
        until = None if id_from(given).lower() in ("no", "n", "false", "0") else time_from(given)
        if until or _code(parts.get("status")) != "embargoed":
            return until
        cause = "its status is embargoed, with no time"
    except ValueError as error:
        cause = f"its embargo, {quoted(given)}, has no end that can be read: {error}"
    log.warning("story %s is held until a later version releases it: %s", quoted(story_id), cause)
    return UNTIL_RELEASED


def _stable_id(url: str | None, source: str | None, title: str, text: str) -> str:
    """The time is left out, because some feeds stamp their items anew at each poll."""
    if url and len(url) <= MAX_ID_CHARACTERS:
        return url
    return xxhash.xxh3_128_hexdigest(f"{source or ''}\0{title}\0{text}".encode())


def _time(parts: Mapping[str, Any], name: str, story_id: str) -> datetime | None:
    try:
        return time_from(parts.get(name))
    except ValueError as error:
        log.warning("story %s is kept without %s %s: %s", quoted(story_id), name, quoted(parts[name]), error)
        return None
