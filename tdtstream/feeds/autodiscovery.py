"""Find a site's feed from the address of one of its pages."""

import asyncio
from contextlib import suppress
from urllib.parse import urljoin

from tdtstream.core.errors import BadInput
from tdtstream.core.feed import redacted_url
from tdtstream.feeds.addresses import AddressGuard, Forbidden, checked_url, typed_url, with_credentials
from tdtstream.feeds.contents import read_feed
from tdtstream.feeds.fetching import FetchFailed, Response, fetch
from tdtstream.reading.markup import is_web_page
from tdtstream.reading.pages import feed_links

_USUAL_PATHS = ("/feed", "/rss", "/rss.xml", "/feed.xml", "/atom.xml", "/index.xml")
_MAX_LINKS = 4
_TIMEOUT = 10
"""Seconds for each request. It is short because a person is waiting."""


async def discover_feed(
    page_url: str, page: Response, guard: AddressGuard, timeout: float
) -> tuple[str, Response]:
    """The first feed that the page links to, or else one at a usual path of the site. Raises FetchFailed."""
    linked = await asyncio.to_thread(feed_links, page.body, page.info)
    for link in [*linked[:_MAX_LINKS], *(urljoin(page.info.url, path) for path in _USUAL_PATHS)]:
        with suppress(FetchFailed, BadInput):
            url = with_credentials(checked_url(link), page.moved_to or page_url)
            response = await fetch(url, guard, timeout)
            if (await asyncio.to_thread(read_feed, response)).stories or link in linked:
                return response.moved_to or url, response
    raise FetchFailed("the response is a web page, and no feed was found on its site")


def find_feed(address: str, guard: AddressGuard) -> str:
    """The feed's address, given that of the feed or of its site. Raises BadInput if it is forbidden or has no feed.

    An address that does not respond is returned as it is, and its polls will show as failing.
    """
    url = typed_url(address)
    try:
        response = asyncio.run(fetch(url, guard, _TIMEOUT))
    except Forbidden as error:
        raise BadInput(f"the address is refused: {error}") from None
    except FetchFailed:
        return url
    try:
        return (
            asyncio.run(discover_feed(url, response, guard, _TIMEOUT))[0]
            if is_web_page(response.body)
            else url
        )
    except FetchFailed:
        raise BadInput(f"{redacted_url(url)} is a web page, and no feed was found on its site") from None
