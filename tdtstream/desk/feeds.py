"""Adds, imports and exports the feeds that the desk polls."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from tdtstream.core.errors import BadInput
from tdtstream.core.feed import FeedSettings, redacted_url
from tdtstream.core.person import Person
from tdtstream.feeds.addresses import AddressGuard
from tdtstream.feeds.autodiscovery import find_feed
from tdtstream.feeds.lists import feeds_in, opml
from tdtstream.stores.feeds import FeedList, FeedReport


class Imported(msgspec.Struct):
    """`listed` counts the feeds that were already there. `skipped` has a reason for each entry that was unusable."""

    added: int
    listed: int
    skipped: list[str]


def add_feed(feeds: FeedList, address: str, settings: FeedSettings, guard: AddressGuard) -> FeedReport:
    """Add a feed, given its address or that of its site. Raises BadInput or Conflict."""
    return feeds.report(feeds.add(find_feed(address, guard), settings))


def import_feeds(feeds: FeedList, data: bytes, name: str, tags: Iterable[str] = ()) -> Imported:
    """Add the feeds of an OPML file or a list of addresses. They are not checked until their first poll."""
    skipped: list[str] = []
    given = feeds_in(data, name, skipped.append)
    if not given:
        raise BadInput(skipped[0] if skipped else f"{name} lists no feed")
    added = feeds.add_new({url: replace(each, tags=(*each.tags, *tags)) for url, each in given.items()})
    return Imported(len(added), len(given) - len(added), skipped)


def report_for(person: Person, report: FeedReport) -> FeedReport:
    """Redact a feed's address unless the person is an editor, since it may hold a password or a key."""
    return report if person.has_role("editor") else replace(report, url=redacted_url(report.url))


def export_feeds(feeds: FeedList, redact: bool = False) -> bytes:
    """Return the feeds as OPML, at their current addresses.

    Secrets are always redacted in the addresses from --feed. With `redact`, they are redacted in all.
    """
    listed = {}
    for feed in sorted(feeds.all(), key=lambda feed: (feed.added, feed.url)):
        health = feeds.health(feed)
        url = health.moved_to or feed.url
        listed[redacted_url(url) if redact or feed.from_flag else url] = replace(
            feed.settings, title=feed.settings.title or health.title
        )
    return opml(listed)
