"""Web pages: the article in one, and the feeds that one names."""

import re
import warnings
from contextlib import suppress
from typing import Any

from tdtstream.reading.limits import MAX_PAGE_TAGS
from tdtstream.reading.problems import Served, Unreadable
from tdtstream.reading.times import time_from

_STATED_DATES_ONLY = {"extensive_search": False, "original_date": True, "outputformat": "%Y-%m-%dT%H:%M:%S%z"}
_TIMES = "//meta[@property='article:published_time' or @itemprop='datePublished']/@content | //time/@datetime"
_LINKED_DATA_TIME = re.compile(rb'"datePublished"\s*:\s*"([^"]{1,40})"')
_LANGUAGES = (
    "/html/@lang | /html/@*[name()='xml:lang'] | //meta[@property='og:locale']/@content"
    " | //meta[translate(@http-equiv, 'CL', 'cl')='content-language']/@content"
)
_FEED_TYPES = re.compile(r"rss|atom|rdf|feed\+json", re.IGNORECASE)


def article_in(page: bytes, served: Served) -> dict[str, Any]:
    """A web page without its menus, comments and advertisements. Raises Unreadable."""
    tree = _tree(page, served)
    language = next(iter(tree.xpath(_LANGUAGES)), None)
    times = [
        *(time.decode(errors="replace") for time in _LINKED_DATA_TIME.findall(page)),
        *tree.xpath(_TIMES),
    ]
    # Asked for both at once, trafilatura also guesses the language, which is slow, and on some texts quadratic.
    about = _trafilatura().extract_metadata(tree, date_config=dict(_STATED_DATES_ONLY))
    found = _trafilatura().bare_extraction(tree, include_comments=False)
    if found is None or not found.text:
        raise Unreadable("no article was found in the web page", "no_text")
    return {
        "title": about.title,
        "text": found.text.removeprefix(f"{about.title}\n"),
        "url": about.url or served.url,
        "date": _with_hour(about.date, times),
        "source": about.sitename,
        "lang": language and str(language),
    }


def feeds_named_in(page: bytes, served: Served) -> list[str]:
    """The addresses of the feeds that a page offers. Those of comments come last."""
    with suppress(Unreadable):
        tree = _tree(page, served)
        links = [link for link in tree.xpath("//link[@href]") if _FEED_TYPES.search(link.get("type", ""))]
        links.sort(key=lambda link: "comment" in f"{link.get('title')} {link.get('href')}".lower())
        base = Served(served.absolute(next(iter(tree.xpath("//base/@href")), "")) or served.url)
        return [url for link in links if (url := base.absolute(link.get("href")))]
    return []


def _tree(page: bytes, served: Served) -> Any:
    """The server's charset counts only for a page that is not UTF-8, since servers often name a wrong one."""
    if page.count(b"<") > MAX_PAGE_TAGS:
        raise Unreadable(f"the web page is past the limit of {MAX_PAGE_TAGS:,} tags", "too_big")
    text: str | bytes = page
    for encoding in served.charset, "utf-8":
        with suppress(LookupError, ValueError):
            text = page.decode(encoding)
    if (tree := _trafilatura().load_html(text)) is None:
        raise Unreadable("no article was found in the web page", "no_text")
    return tree


def _with_hour(found: str | None, stated: list[str]) -> str | None:
    """trafilatura prefers a date in the page's address, which has no hour, to the time that the page states."""
    for time in stated[:10]:
        with suppress(ValueError):
            if found and time.startswith(found[:10]) and len(time) > 10 and time_from(time):
                return str(time)
    return found


def _trafilatura() -> Any:
    with warnings.catch_warnings(action="ignore"):  # about proxies, for downloads that are never made
        import trafilatura

    return trafilatura
