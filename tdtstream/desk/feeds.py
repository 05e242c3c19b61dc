"""Adding feeds to the list, and taking the list away."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from tdtstream.core.errors import BadInput
from tdtstream.core.feed import FeedSettings, redacted_url
from tdtstream.feeds.addresses import AddressGuard
from tdtstream.feeds.autodiscovery import find_feed
from tdtstream.feeds.lists import feeds_in, opml
from tdtstream.stores.feeds import FeedList, FeedReport


class Imported(msgspec.Struct):
    """`listed` were on the list already, and are left as they were. `skipped` says why for each that is no address."""

    added: int
    listed: int
    skipped: list[str]


def add_feed(feeds: FeedList, address: str, settings: FeedSettings, guard: AddressGuard) -> FeedReport:
    """The address may be a site's. Raises BadInput or Conflict."""
    return feeds.report(feeds.add(find_feed(address, guard), settings))


def import_feeds(feeds: FeedList, data: bytes, name: str, tags: Iterable[str] = ()) -> Imported:
    """From OPML, or a list of addresses. Nothing is fetched: each feed's first poll shows how it stands."""
    skipped: list[str] = []
    given = feeds_in(data, name, skipped.append)
    if not given:
        raise BadInput(skipped[0] if skipped else f"{name} lists no feed")
    added = feeds.add_new({url: replace(each, tags=(*each.tags, *tags)) for url, each in given.items()})
    return Imported(len(added), len(given) - len(added), skipped)


def export_feeds(feeds: FeedList) -> bytes:
    """As OPML, each at the address where it now is. The keys in what --feed names stay with the operator."""
    listed = {}
    for feed in sorted(feeds.all(), key=lambda feed: (feed.added, feed.url)):
        health = feeds.health(feed)
        url = health.moved_to or feed.url
        listed[redacted_url(url) if feed.from_flag else url] = replace(
            feed.settings, title=feed.settings.title or health.title
        )
    return opml(listed)
