"""Read the items of RSS, Atom and JSON Feed."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from tdtstream.reading.fields import story_fields
from tdtstream.reading.plain_text import to_plain_text
from tdtstream.reading.problems import RawRecord, ResponseInfo, Unreadable
from tdtstream.reading.times import time_from

_TAG = re.compile("<[^<>]*>")
# feedparser would take a picture's caption or title for the item's own.
_MEDIA_TEXT = re.compile(r"<(/?media:)(?=description|title)")
_LONGEST_CAPTION = 350
_STANDARD_TEXT = ("description", "summary", "content", "content:encoded", "body")
_TEXT_ELEMENT = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<(?!media:(?!text))(description|summary|content:encoded|full[-_]?description|(?:[\w-]{1,30}:)?"
    r"(?:(?:full|main|article|story|news|body|content)[-_.]?){0,2}(?:text|body|content|article|story|html|full))"
    r"(?:\s[^<>]*)?(?<!/)>(.*?)(?:(</\1\s*>)|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_END_OF_FEED = re.compile(r"</(?:\w+:)?(?:rss|feed|RDF|channel)\s*>", re.IGNORECASE)
_END_OF_ITEM = re.compile(r"</(?:\w+:)?(?:item|entry)\s*>", re.IGNORECASE)


class FeedItem(dict[str, Any]):
    """Marks an item as coming from a feed, where different articles sometimes share an id."""


def records_in_feed(xml: str, info: ResponseInfo) -> Iterator[RawRecord]:
    """The items of an RSS or Atom feed, well-formed or not. Raises Unreadable if it is cut short."""
    import feedparser

    try:
        # Pass a stream, because feedparser would try to open plain bytes as a file name.
        feed = feedparser.parse(
            io.BytesIO(_TEXT_ELEMENT.sub(_as_full_text, _MEDIA_TEXT.sub(r"<\1unread-", xml)).encode()),
            response_headers={"content-type": "application/xml; charset=utf-8"},
            sanitize_html=False,
            resolve_relative_uris=False,
        )
        items = [_item(entry) for entry in feed.entries]
    except Exception as error:  # broken markup makes feedparser raise anything, or return malformed entries
        raise Unreadable(f"the feed cannot be parsed ({type(error).__name__})") from None
    cut_short = feed.bozo and not _END_OF_FEED.search(xml)
    items = items[: len(_END_OF_ITEM.findall(xml))] if cut_short else items
    records = [RawRecord(f"item {number}", item) for number, item in enumerate(items, 1)]
    base = info if info.url else ResponseInfo(feed.feed.get("link") or "")
    yield from feed_records(records, feed.feed.get("title"), feed.feed.get("language"), base)
    if cut_short:
        raise Unreadable(f"the feed is cut short at item {len(items) + 1}")


def feed_records(
    records: Iterable[RawRecord], title: object, language: object, base: ResponseInfo
) -> list[RawRecord]:
    """A feed's items, oldest first. The feed's title and language are their default source and language."""
    shared = {"publisher": to_plain_text(title) if isinstance(title, str) else None, "meta_lang": language}
    records = [
        RawRecord(place, _with_absolute_link(shared | item, base) if isinstance(item, dict) else item)
        for place, item in records
    ]
    times = []
    for _, item in records:
        with suppress(ValueError):
            if isinstance(item, dict) and (time := time_from(story_fields(item, None).get("published"))):
                times.append(time)
    return records[::-1] if times and times[0] > times[-1] else records


def _with_absolute_link(item: dict[str, Any], base: ResponseInfo) -> FeedItem:
    """Make a relative link absolute. An item with no id keeps the link, as it was written, as its id."""
    if isinstance(link := item.get("url"), str) and "://" not in link:
        url = base.absolute(link) if "/" in link or "." in link or "?" in link else None
        item |= {
            "id": item.get("id") or (link if "/" in link else None),
            "url": url if "/" in (url or "") else None,
        }
    return FeedItem(item)


def _as_full_text(element: re.Match[str]) -> str:
    """Rename a publisher's own element for the article, such as <yandex:full-text>, to one that feedparser reads."""
    name, text, end_tag = element.groups()
    is_custom = end_tag and name.lower() not in _STANDARD_TEXT and not name.startswith(("atom:", "a10:"))
    is_caption = end_tag and name.lower() == "media:text" and len(text) <= _LONGEST_CAPTION
    return f"<fullitem>{text}</fullitem>" if is_custom and not is_caption else element[0]


def _item(entry: Any) -> dict[str, Any]:
    """The fields of an entry. Times stay as text, because feedparser silently misreads some spellings."""
    given = dict(entry)
    contents = [content.get("value") or "" for content in given.get("content", ())]
    return {
        "id": given.get("id"),
        "title": given.get("title"),
        "text": max(contents, key=lambda text: len(_TAG.sub("", text).strip()), default=None),
        "summary": given.get("summary"),
        "snippet": given.get("media_unread-description"),
        "published": given.get("published") or given.get("updated") or given.get("created"),
        "updated": _version_time(given.get("updated")),
        "source": given.get("source", {}).get("title") or given.get("news_source"),
        "url": given.get("link"),
        "lang": given.get("title_detail", {}).get("language"),
    }


def _version_time(updated: object) -> datetime | None:
    """The time of an item's version. A future time is dropped, or every later correction would look older."""
    with suppress(ValueError):
        time = time_from(updated)
        return time if time and time <= datetime.now(UTC) else None
    return None
