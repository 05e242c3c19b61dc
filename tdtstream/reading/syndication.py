"""RSS, Atom and JSON Feed."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from tdtstream.reading.fields import parts_of
from tdtstream.reading.plain_text import plain
from tdtstream.reading.problems import RawRecord, Served, Unreadable
from tdtstream.reading.times import time_from

_TAG = re.compile("<[^<>]*>")
# feedparser would take a picture's caption or title for the item's own.
_MEDIA_TEXT = re.compile(rb"<(/?media:)(?=description|title)")
_END_OF_FEED = re.compile(rb"</(?:\w+:)?(?:rss|feed|RDF|channel)\s*>", re.IGNORECASE)
_END_OF_ITEM = re.compile(rb"</(?:\w+:)?(?:item|entry)\s*>", re.IGNORECASE)


class FeedItem(dict[str, Any]):
    """An item of a feed, whose id may be another article's too."""


def records_in_feed(data: bytes, served: Served) -> Iterator[RawRecord]:
    """The items of an RSS or Atom feed, well-formed or not. Raises Unreadable if it is cut short."""
    import feedparser

    try:
        # A stream, because feedparser takes bytes for the name of a file.
        feed = feedparser.parse(
            io.BytesIO(_MEDIA_TEXT.sub(rb"<\1unread-", data)),
            sanitize_html=False,
            resolve_relative_uris=False,
        )
        items = [_item(entry) for entry in feed.entries]
    except Exception as error:  # on broken markup it raises many kinds, and gives entries of odd shapes
        raise Unreadable(f"the feed cannot be parsed ({type(error).__name__})") from None
    cut_short = feed.bozo and not _END_OF_FEED.search(data)
    items = items[: len(_END_OF_ITEM.findall(data))] if cut_short else items
    records = [RawRecord(f"item {number}", item) for number, item in enumerate(items, 1)]
    base = served if served.url else Served(feed.feed.get("link") or "")
    yield from from_feed(records, feed.feed.get("title"), feed.feed.get("language"), base)
    if cut_short:
        raise Unreadable(f"the feed is cut short at item {len(items) + 1}")


def from_feed(records: Iterable[RawRecord], title: object, language: object, base: Served) -> list[RawRecord]:
    """A feed's items with its title as their source, turned round if the newest stands first."""
    shared = {"publisher": plain(title) if isinstance(title, str) else None, "meta_lang": language}
    records = [
        RawRecord(place, _placed(shared | item, base) if isinstance(item, dict) else item)
        for place, item in records
    ]
    times = []
    for _, item in records:
        with suppress(ValueError):
            if isinstance(item, dict) and (time := time_from(parts_of(item, None).get("published"))):
                times.append(time)
    return records[::-1] if times and times[0] > times[-1] else records


def _placed(item: dict[str, Any], base: Served) -> FeedItem:
    """A relative link is made absolute. Where it stands for the id, it does so as it was written."""
    if isinstance(link := item.get("url"), str) and "://" not in link:
        url = base.absolute(link) if "/" in link or "." in link or "?" in link else None
        item |= {
            "id": item.get("id") or (link if "/" in link else None),
            "url": url if "/" in (url or "") else None,
        }
    return FeedItem(item)


def _item(entry: Any) -> dict[str, Any]:
    """feedparser's own times are not used: it reads some spellings wrongly, and says nothing."""
    given = dict(entry)
    contents = [content.get("value") or "" for content in given.get("content", ())]
    return {
        "id": given.get("id"),
        "title": given.get("title"),
        "text": next((text for text in contents if _TAG.sub("", text).strip()), None),
        "summary": given.get("summary"),
        "snippet": given.get("media_unread-description"),
        "published": given.get("published") or given.get("updated") or given.get("created"),
        "updated": _version_time(given.get("updated")),
        "source": given.get("source", {}).get("title"),
        "url": given.get("link"),
        "lang": given.get("title_detail", {}).get("language"),
    }


def _version_time(updated: object) -> datetime | None:
    """A time in the future is a site's mistake, and would make every later correction look older."""
    with suppress(ValueError):
        time = time_from(updated)
        return time if time and time <= datetime.now(UTC) else None
    return None
