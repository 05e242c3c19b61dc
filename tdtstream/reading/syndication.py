"""RSS, Atom and JSON Feed."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from tdtstream.reading.fields import parts_of
from tdtstream.reading.plain import plain
from tdtstream.reading.problems import RawRecord, Unreadable
from tdtstream.reading.times import time_from

_TAG = re.compile("<[^<>]*>")
_END_OF_FEED = re.compile(rb"</(?:\w+:)?(?:rss|feed|RDF|channel)\s*>", re.IGNORECASE)
_END_OF_ITEM = re.compile(rb"</(?:\w+:)?(?:item|entry)\s*>", re.IGNORECASE)


def records_in_feed(data: bytes) -> Iterator[RawRecord]:
    """The items of an RSS or Atom feed, well-formed or not. Raises Unreadable if it is cut short."""
    import feedparser

    try:
        # A stream, because feedparser takes bytes for the name of a file.
        feed = feedparser.parse(io.BytesIO(data.lstrip()), sanitize_html=False, resolve_relative_uris=False)
        items = [_item(entry) for entry in feed.entries]
    except Exception as error:  # on broken markup it raises many kinds, and gives entries of odd shapes
        raise Unreadable(f"the feed cannot be parsed ({type(error).__name__})") from None
    cut_short = feed.bozo and not _END_OF_FEED.search(data.replace(b"\0", b""))
    items = items[: len(_END_OF_ITEM.findall(data))] if cut_short else items
    records = [RawRecord(f"item {number}", item) for number, item in enumerate(items, 1)]
    yield from from_feed(records, feed.feed.get("title"), feed.feed.get("language"))
    if cut_short:
        raise Unreadable(f"the feed is cut short at item {len(items) + 1}")


def from_feed(records: Iterable[RawRecord], title: object, language: object) -> list[RawRecord]:
    """A feed's items with its title as their source, turned round if the newest stands first."""
    shared = {"publisher": plain(title) if isinstance(title, str) else None, "meta_lang": language}
    records = [RawRecord(place, shared | item if isinstance(item, dict) else item) for place, item in records]
    times = []
    for _, item in records:
        with suppress(ValueError):
            if isinstance(item, dict) and (time := time_from(parts_of(item, None).get("published"))):
                times.append(time)
    return records[::-1] if times and times[0] > times[-1] else records


def _item(entry: Any) -> dict[str, Any]:
    """feedparser's own times are not used: it reads some spellings wrongly, and says nothing."""
    given = dict(entry)
    contents = [content.get("value") or "" for content in given.get("content", ())]
    link = given.get("link") or ""
    return {
        "id": given.get("id"),
        "title": given.get("title"),
        "text": next((text for text in contents if _TAG.sub("", text).strip()), given.get("summary")),
        "published": given.get("published") or given.get("updated") or given.get("created"),
        "updated": _version_time(given.get("updated")),
        "source": given.get("source", {}).get("title"),
        "url": link if "/" in link else None,
        "lang": given.get("title_detail", {}).get("language"),
    }


def _version_time(updated: object) -> datetime | None:
    """A time in the future is a site's mistake, and would make every later correction look older."""
    with suppress(ValueError):
        time = time_from(updated)
        return time if time and time <= datetime.now(UTC) else None
    return None
