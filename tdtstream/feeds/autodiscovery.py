"""What an answer holds, and the feed of a site whose address was given."""

import asyncio
from collections import Counter
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin

from tdtstream.core.errors import BadInput
from tdtstream.core.feed import redacted_url
from tdtstream.core.story import Story
from tdtstream.feeds.addresses import AddressGuard, Forbidden, checked_url, typed_url
from tdtstream.feeds.fetching import Answer, FetchFailed, fetch
from tdtstream.reading.documents import stories_served
from tdtstream.reading.markup import is_web_page
from tdtstream.reading.pages import feeds_named_in

_USUAL_PATHS = ("/feed", "/rss", "/rss.xml", "/feed.xml", "/atom.xml", "/index.xml")
_MOST_NAMED = 4
_SECONDS = 10
"""For each request, while a person waits."""


class Contents(NamedTuple):
    """`skipped` has a line for each item that cannot be used, and `doubts` one for each guess."""

    stories: list[Story]
    title: str
    skipped: list[str]
    doubts: list[str]


def contents_of(answer: Answer) -> Contents:
    """Raises FetchFailed if the answer has faults and no story."""
    if is_web_page(answer.body):
        raise FetchFailed("the answer is a web page, not a feed")
    skipped: list[str] = []
    doubts: list[str] = []
    stories = list(stories_served(answer.body, answer.served, skipped.append, doubts.append))
    if skipped and not stories:
        raise FetchFailed(skipped[0])
    sources = Counter(story.source or "" for story in stories).most_common(1)
    title = sources[0][0] if sources and 2 * sources[0][1] > len(stories) else ""
    return Contents(stories, title, skipped, doubts)


async def feed_at(page: Answer, guard: AddressGuard, timeout: float) -> tuple[str, Answer]:
    """The first feed that a page names, or else one at a usual path of its site. Raises FetchFailed."""
    named = await asyncio.to_thread(feeds_named_in, page.body, page.served)
    for url in [*named[:_MOST_NAMED], *(urljoin(page.served.url, path) for path in _USUAL_PATHS)]:
        with suppress(FetchFailed, BadInput):
            answer = await fetch(checked_url(url), guard, timeout)
            if (await asyncio.to_thread(contents_of, answer)).stories or url in named:
                return answer.moved_to or url, answer
    raise FetchFailed("the answer is a web page, and no feed was found on its site")


def find_feed(address: str, guard: AddressGuard) -> str:
    """The address of the feed that someone means. Raises BadInput if it is forbidden, or a site with no feed.

    One that does not answer is taken as it is, and will show as failing.
    """
    url = typed_url(address)
    try:
        answer = asyncio.run(fetch(url, guard, _SECONDS))
    except Forbidden as error:
        raise BadInput(f"the address is refused: {error}") from None
    except FetchFailed:
        return url
    try:
        return asyncio.run(feed_at(answer, guard, _SECONDS))[0] if is_web_page(answer.body) else url
    except FetchFailed:
        raise BadInput(f"{redacted_url(url)} is a web page, and no feed was found on its site") from None
