"""XML and HTML: which kind a document is, and a parse that reaches nothing outside it."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

from lxml import etree

from tdtstream.reading import iptc
from tdtstream.reading.limits import MAX_DEPTH
from tdtstream.reading.problems import RawRecord, Unreadable, too_deep
from tdtstream.reading.syndication import records_in_feed

_FEEDS = ("rss", "feed", "rdf")
_PAGES = ("html", "head", "body", "meta", "title", "main", "article", "section", "div", "h1", "p")
_ROOT = re.compile(rb"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?([A-Za-z][\w.-]*)", re.DOTALL)
_RISKY_ENTITY = re.compile(rb"""<!ENTITY(?!\s+\w+\s+["'](?:[^"'&%<]|&#\w+;){0,32}["']\s*>)""")
_STATED_DATES_ONLY = {"extensive_search": False, "original_date": True, "outputformat": "%Y-%m-%dT%H:%M:%S%z"}
_TOO_DEEP = etree.XPath("boolean(" + "/*" * (MAX_DEPTH + 1) + ")")


def records_in_markup(data: bytes) -> Iterator[RawRecord]:
    """The items of a feed, a web page, or a NewsML-G2 or NITF document. Raises Unreadable."""
    kind = _kind(data)
    if kind in _PAGES:
        yield RawRecord("", _article(data))
    elif kind in _FEEDS:
        _refuse_entities(data)
        yield from records_in_feed(data)
    else:
        yield from (RawRecord(f"line {line}", item) for line, item in iptc.items_in(_parse(data)))


def single_item(data: bytes) -> dict[str, Any]:
    """The one story of a NewsML-G2 or NITF record. Pictures that come with a text are passed over."""
    if _kind(data) in _PAGES + _FEEDS:
        raise Unreadable("a record holds one story, not a feed or a web page: send it with tdtstream publish")
    items = [item for _, item in iptc.items_in(_parse(data))]
    items = [item for item in items if item.get("class") == "text"] or items
    if len(items) > 1:
        raise Unreadable(f"a record holds one story, not {len(items)}: send it with tdtstream publish")
    return items[0]


def is_web_page(data: bytes) -> bool:
    return data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") and _kind(data) in _PAGES


def _kind(data: bytes) -> str:
    names = (tag[1] for tag in _ROOT.finditer(data[: 1 << 16].replace(b"\0", b"")) if tag[1])
    return next(names, b"").decode().lower()


def _refuse_entities(data: bytes) -> None:
    if _RISKY_ENTITY.search(data.replace(b"\0", b"")):
        raise Unreadable("the XML declares an entity that is external, nested or long, which is not allowed")


def _parse(data: bytes) -> etree._Element:
    _refuse_entities(data)
    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise too_deep() from None
        raise Unreadable(f"not well-formed XML: {' '.join(error.msg.split())[:200]}") from None
    if _TOO_DEEP(root):
        raise too_deep()
    return root


def _article(page: bytes) -> dict[str, Any]:
    """A web page without its menus, comments and advertisements."""
    with warnings.catch_warnings(action="ignore"):  # about proxies, for downloads that are never made
        import trafilatura

    found: Any = trafilatura.bare_extraction(
        page, with_metadata=True, include_comments=False, date_extraction_params=_STATED_DATES_ONLY
    )
    if found is None or not found.text:
        raise Unreadable("no article was found in the web page", "no_text")
    text = found.text.removeprefix(f"{found.title}\n")
    return {
        "title": found.title,
        "text": text,
        "url": found.url,
        "date": found.date,
        "source": found.sitename,
    }
